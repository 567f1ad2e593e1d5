"""Child processes, the git wrapper, and the settings that choose where they run."""

import os
import select
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from herdbook.git.command import git
from herdbook.local import settings
from herdbook.model.errors import InvalidError, UnsupportedError
from herdbook.system.deadline import Stopped
from herdbook.system.process import run

PATIENCE = 30


def sh(script, **options):
    return run(["sh", "-c", script], **{"cwd": ".", "timeout": PATIENCE, **options})


@pytest.fixture
def lifeline(home):
    """Reads a FIFO that children hold open. It gives b"" once the last of them is dead."""
    os.mkfifo(home / "lifeline")
    pipe = os.open(home / "lifeline", os.O_RDONLY | os.O_NONBLOCK)

    def read():
        assert select.select([pipe], [], [], PATIENCE)[0], "a process is still alive"
        return os.read(pipe, 100)

    yield read
    os.close(pipe)


STUBBORN_FAMILY = "exec 3>lifeline; trap '' TERM; sleep 300 & echo up >&3; wait"


def test_output_status_directory_and_environment(tmp_path):
    done = sh('pwd -P; echo "$WORD$HOME" >&2; exit 3', cwd=tmp_path, env={"WORD": "hay"})
    assert done == (3, f"{tmp_path.resolve()}\n".encode(), b"hay\n")


@pytest.mark.parametrize("data", [None, b"", b"x" * 3_000_000], ids=["none", "empty", "large"])
def test_input_is_sent_whole_and_then_ends(data):
    assert sh("cat", input=data).stdout == (data or b"")


def test_a_child_may_ignore_its_input():
    assert sh("exec <&-; echo done", input=b"x" * 3_000_000).stdout == b"done\n"


def test_a_child_cannot_take_our_own_input():
    script = (
        "from herdbook.system.process import run; run(['cat'], cwd='.', timeout=30); print(input())"
    )
    done = subprocess.run([sys.executable, "-c", script], input=b"request\n", capture_output=True)
    assert done.stdout == b"request\n"


def test_the_deadline_holds_after_the_child_closes_its_pipes():
    with pytest.raises(TimeoutError):
        sh("exec >&- 2>&-; sleep 300", timeout=0.1)


def test_stop_ends_even_a_family_that_ignores_term(lifeline):
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(sh, STUBBORN_FAMILY, stop=stop)
        assert lifeline() == b"up\n"
        stop.set()
        with pytest.raises(Stopped):
            call.result()
    assert lifeline() == b""


def test_a_stopped_child_gets_to_clean_up(home, lifeline):
    stop = threading.Event()
    script = "trap ': >cleaned; exit' TERM; sleep 300 & echo up >lifeline; wait"
    with ThreadPoolExecutor() as pool:
        call = pool.submit(sh, script, stop=stop)
        assert lifeline() == b"up\n"
        stop.set()
        assert isinstance(call.exception(), Stopped)
    assert (home / "cleaned").exists()


def test_a_silent_grandchild_gets_to_clean_up(home, monkeypatch):
    monkeypatch.setattr("herdbook.system.groups._GRACE", PATIENCE)
    os.mkfifo(home / "ready")
    slow = "trap 'sleep 0.05; : >cleaned; exit' TERM; echo >ready; while :; do :; done"
    sh(f"({slow}) >/dev/null 2>&1 & read _ <ready")
    assert (home / "cleaned").exists()


def test_nothing_starts_once_stopped(home):
    stop = threading.Event()
    stop.set()
    with pytest.raises(Stopped):
        sh(": >started", stop=stop)
    assert not (home / "started").exists()


def test_a_grandchild_ends_with_a_normal_exit(lifeline):
    assert sh("exec 3>lifeline; sleep 300 & echo done") == (0, b"done\n", b"")
    assert lifeline() == b""


def test_a_grandchild_that_left_the_group_cannot_hang_the_call():
    script = "import subprocess as s; print(s.Popen(['sleep', '300'], start_new_session=True).pid)"
    done = run([sys.executable, "-c", script], cwd=".", timeout=PATIENCE)
    os.kill(int(done.stdout), signal.SIGKILL)
    assert done.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=["kill", "interrupt"])
def test_children_die_with_their_caller(lifeline, number):
    # Input arrives only after the watchdog knows of the child.
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from herdbook.system.process import run\n"
        f"run(['sh', '-c', {'cat; ' + STUBBORN_FAMILY!r}], cwd='.', timeout=300, input=b'')"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.DEVNULL) as caller:
        try:
            assert lifeline() == b"up\n"
        finally:
            caller.send_signal(number)
    assert lifeline() == b""


def test_no_descriptor_is_left_open():
    before = len(os.listdir("/dev/fd"))
    sh("cat", input=b"x")
    with pytest.raises(FileNotFoundError):
        run(["./absent"], cwd=".", timeout=PATIENCE)
    assert len(os.listdir("/dev/fd")) <= before


def test_git_ignores_an_inherited_repository_but_not_inherited_settings(home, monkeypatch):
    for name in ("ours", "theirs"):
        git("init", name, cwd=home)
    monkeypatch.setenv("GIT_DIR", str(home / "theirs/.git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(home / "theirs/.git/index"))
    monkeypatch.setenv("GIT_TRACE", "1")
    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", "user.name")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", "Ada")
    assert git("rev-parse", "--git-path", "index", cwd="ours") == (0, b".git/index\n", b"")
    assert git("config", "user.name", cwd="ours").stdout == b"Ada\n"


def test_git_never_asks_for_a_password(home):
    askpass = home / "askpass"
    askpass.write_text("#!/bin/sh\necho typed\n")
    askpass.chmod(0o755)
    request = b"url=https://localhost\n"
    done = git("-c", f"core.askPass={askpass}", "credential", "fill", cwd=home, input=request)
    assert b"terminal prompts disabled" in done.stderr


def test_missing_git_is_told_from_a_missing_directory(home, monkeypatch):
    with pytest.raises(FileNotFoundError):
        git("version", cwd=home / "absent")
    monkeypatch.setenv("PATH", str(home))
    with pytest.raises(UnsupportedError, match="Install git"):
        git("version", cwd=home)


def save_settings(data):
    settings.home().mkdir(exist_ok=True)
    (settings.home() / "config.json").write_bytes(data)


@pytest.mark.parametrize("data", [None, b"", b" \n", b'\xef\xbb\xbf{"later": 1, "token": null}'])
def test_default_settings(data):
    if data is not None:
        save_settings(data)
    assert settings.load() == settings.Settings(vault=None, token=None, token_host="github.com")


@pytest.mark.parametrize(
    "data",
    [b'{"token": "hush",}', b'{"token": ["hush"]}', b'"hush"', '{"token":"hush"}'.encode("utf-16")],
)
def test_broken_settings_name_the_file_and_not_the_token(data):
    save_settings(data)
    with pytest.raises(InvalidError, match=r"config\.json is not .* or delete it") as caught:
        settings.load()
    assert "hush" not in str(caught.value.as_dict())


def test_settings_do_not_print_their_token():
    assert "hush" not in repr(settings.Settings(token="hush"))


def test_vault_path_order(home, monkeypatch):
    assert settings.vault_path(None) == home / ".herdbook/vault"
    save_settings(b'{"vault": "beside"}')
    assert settings.vault_path(None) == home / ".herdbook/beside"
    save_settings(b'{"vault": "~/saved"}')
    monkeypatch.setenv("HERDBOOK_VAULT", "")
    assert settings.vault_path(None) == home / "saved"
    monkeypatch.setenv("HERDBOOK_VAULT", "~/inherited")
    assert settings.vault_path(None) == home / "inherited"
    assert settings.vault_path("given") == home / "given"

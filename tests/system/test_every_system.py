"""What `system/` promises, asked in a way that every operating system can answer."""

import errno
import os
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from herdbook.model.errors import BusyError
from herdbook.operations.caller import is_profile_name
from herdbook.store.worktree import WorkTree
from herdbook.sync.remote import is_network
from herdbook.system import bare, files, flow, flushing, process, staging
from herdbook.system.bare import native
from herdbook.system.deadline import Stopped
from herdbook.system.lock import Lock
from support import HERDBOOK, WINDOWS

windows_only = pytest.mark.skipif(not WINDOWS, reason="only Windows can go wrong in this way")
# Text mode would change the line ends, and stop at Ctrl-Z.
AWKWARD = b"one\ntwo\r\n\x1a\xff three\n"
HOLD = """
import os, time
from herdbook.system import bare
bare.try_lock(bare.native.open("lock", os.O_RDWR | os.O_CREAT)) and print("held", flush=True)
time.sleep(300)
"""
# Leaves a child that holds the lock, which shows whether that child lives.
PARENT = f"""
import subprocess, sys, time
child = subprocess.Popen([sys.executable, "-c", {HOLD!r}], stdout=subprocess.PIPE)
assert child.stdout.readline()
open("ready", "w").close()
time.sleep(float(sys.argv[1]))
"""


def python(script, *args, timeout=60, **options):
    argv = [sys.executable, "-c", script, *args]
    return process.run(argv, cwd=".", timeout=timeout, **options)


@contextmanager
def started(script):
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as child:
        try:
            yield child
        finally:
            child.kill()


def wait_for(condition):
    ends = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < ends
        time.sleep(0.01)


def assert_freed():
    with Lock(Path("lock").absolute(), "still held").held(20):
        pass


def test_a_lock_excludes_writers_but_no_reader_and_dies_with_its_holder(home):
    (home / "lock").write_bytes(b"text")
    with started(HOLD) as holder:
        assert holder.stdout.readline()
        with pytest.raises(BusyError), Lock(home / "lock", "busy").held(0.05):
            pass
        assert (home / "lock").read_bytes() == b"text"
    assert_freed()


def test_two_locks_of_one_process_exclude_each_other(home):
    with bare.BriefLock("lock") as alone:
        assert alone
        with pytest.raises(BusyError), Lock(home / "lock", "busy").held(0):
            pass
    with Lock(home / "lock", "busy").held(0):
        pass


def test_bytes_are_kept_as_they_are(home):
    staging.replace(home / "a", AWKWARD, home)
    assert files.append(home / "a", AWKWARD) == 2 * len(AWKWARD)
    assert (home / "a").read_bytes() == 2 * AWKWARD
    assert files.read_if_present(home / "a") == bare.head("a", 999) == 2 * AWKWARD
    files.write_hint(home / "a", b"torn", home)
    assert bare.append_line("a", "é") == 8
    assert bare.read_log("a") == "torn\né\n".encode()


def test_appends_side_by_side_lose_nothing(home):
    lines = [b"%03d\n" % number for number in range(200)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda line: files.append(home / "log", line), lines))
    assert sorted((home / "log").read_bytes().splitlines(keepends=True)) == lines


@pytest.mark.parametrize("step", ["replace", "unlink"])
def test_a_file_that_another_program_has_open_for_a_moment_is_changed(home, monkeypatch, step):
    (home / "a").write_bytes(b"old")
    with (home / "a").open("rb") as reader:
        monkeypatch.setattr(time, "sleep", lambda seconds: reader.close())
        staging.replace(home / "a", b"new", home) if step == "replace" else files.unlink(home / "a")
    assert files.read_if_present(home / "a") == (b"new" if step == "replace" else None)


@windows_only
def test_a_file_that_stays_open_is_given_up_and_kept(home, monkeypatch):
    monkeypatch.setattr(native, "_PATIENCE_S", 0.01)
    (home / "a").write_bytes(b"old")
    with (home / "a").open("rb"), pytest.raises(PermissionError):
        staging.replace(home / "a", b"new", home)
    assert os.listdir(home) == ["a"]
    assert (home / "a").read_bytes() == b"old"


def test_our_reading_keeps_nobody_from_removing_a_file(home):
    (home / "a").write_bytes(b"old")
    with open(bare.open_no_follow("a"), "rb") as reader:
        os.unlink("a")
        assert reader.read() == b"old"


def test_read_only_files_are_replaced_and_removed(home):
    (home / "objects").mkdir()
    for name in "ab":
        (home / "objects" / name).write_bytes(b"old")
        (home / "objects" / name).chmod(0o444)
    staging.replace(home / "objects/a", b"new", home)
    assert (home / "objects/a").read_bytes() == b"new"
    files.remove(home / "objects")
    assert os.listdir(home) == []


def test_a_folder_is_not_taken_for_a_file(home):
    (home / "a").mkdir()
    with pytest.raises(IsADirectoryError):
        staging.replace(home / "a", b"new", home)
    with pytest.raises(IsADirectoryError):
        files.read_if_present(home / "a")
    with pytest.raises(IsADirectoryError):
        files.append(home / "a", b"new")


def test_a_save_that_keeps_the_size_and_the_time_shows_in_the_stamp(home):
    (home / "memories").mkdir()
    path, tree = home / "memories/a.md", WorkTree(home)
    path.write_bytes(b"one")
    os.utime(path, (10**9, 10**9))
    before = dict(tree.scan("memories"))

    def is_seen():
        path.write_bytes(b"two")
        os.utime(path, (10**9, 10**9))
        return dict(tree.scan("memories")) != before

    wait_for(is_seen)
    assert native.stat(path).st_ctime > time.time() - 3600


def test_a_long_path_is_not_taken_for_absent(home):
    folder = home.joinpath(*["f" * 100] * 3)
    os.makedirs(f"\\\\?\\{folder}" if WINDOWS else folder)
    staging.replace(folder / "a", b"text", home)
    assert files.read_if_present(folder / "a") == b"text"
    assert stat.S_ISREG(native.lstat(folder / "a").st_mode)


def test_no_link_is_followed(home):
    (home / "real").write_bytes(b"secret")
    try:
        os.symlink("real", "link")
        os.readlink("link")
    except OSError:
        pytest.skip("this user, or Wine, cannot make a symlink")
    assert bare.is_link("link")
    assert not bare.is_link("real")
    with pytest.raises(OSError, match=str(errno.ELOOP)):
        bare.open_no_follow("link")


@windows_only
def test_a_junction_counts_as_a_link(home):
    import _winapi

    (home / "real").mkdir()
    try:
        _winapi.CreateJunction(str(home / "real"), str(home / "memories"))
    except OSError:
        pytest.skip("Wine cannot make a junction")
    assert not WorkTree(home).is_reachable("memories/a.md")


def test_paths_are_stored_with_slashes(home):
    assert bare.relative(home / "src" / "a.py", home) == "src/a.py"
    assert bare.relative("Q:\\code" if WINDOWS else "/code", home).startswith("../")
    assert not is_profile_name(str(home))
    assert not is_network(str(home))
    assert is_network("host:vault.git")


def test_a_child_is_fed_and_heard_past_the_size_of_a_pipe():
    echo = "import sys; d = sys.stdin.buffer.read(); sys.stdout.buffer.write(d); "
    echo += "sys.stderr.buffer.write(d + ascii(sys.argv[1:]).encode()); sys.exit(3)"
    data, words = AWKWARD * 20_000, ['a "b" \\', "", "日本 %PATH% *"]
    assert python(echo, *words, input=data) == (3, data, data + ascii(words).encode())


def test_what_a_child_leaves_behind_is_ended():
    assert python(PARENT, "0").returncode == 0
    assert_freed()


def test_a_stop_ends_the_whole_family():
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        call = pool.submit(python, PARENT, "300", stop=stop)
        wait_for(Path("ready").exists)
        stop.set()
        assert isinstance(call.exception(), Stopped)
    assert_freed()


def test_no_child_outlives_a_killed_caller():
    script = "import sys; from herdbook.system.process import run; "
    script += f"run([sys.executable, '-c', {PARENT!r}, '300'], cwd='.', timeout=300)"
    with started(script) as caller:
        wait_for(Path("ready").exists)
        assert process.is_running(caller.pid)
    assert not process.is_running(caller.pid)
    assert_freed()


@pytest.mark.parametrize("limit", [{"timeout": 0.1}, {"watch": 0.1}])
def test_a_silent_child_is_given_up(limit):
    options = {"watch": flow.Flow(limit["watch"])} if "watch" in limit else limit
    with pytest.raises(TimeoutError):
        python("import time; time.sleep(300)", **options)


@windows_only
def test_no_program_is_taken_from_the_working_directory(home, monkeypatch):
    (home / "git.exe").write_bytes(Path(sys.executable).read_bytes())
    monkeypatch.setenv("PATH", f".;;{home / 'empty'}")
    with pytest.raises(FileNotFoundError) as missing:
        process.run(["git"], cwd=home, timeout=60)
    assert missing.value.filename == "git"


@windows_only
def test_the_shell_is_that_of_git_for_windows(home, monkeypatch):
    for name in ("Git/cmd/git.exe", "Git/bin/sh.exe"):
        (home / name).parent.mkdir(parents=True)
        (home / name).touch()
    monkeypatch.setenv("PATH", str(home / "Git/cmd"))
    assert process.which("sh") == str(home / "Git/bin/sh.exe")


def test_a_shell_command_arrives_as_it_was_written():
    argv = process.silenced(r"""test "$(printf %s 'a\\b"*')" = "a\\\\b\"*" && exit 7""")
    if not process.which(argv[0]):
        pytest.skip("needs the sh of Git for Windows")
    assert process.run(argv, cwd=".", timeout=60) == (7, b"", b"")


def test_the_null_device_is_no_person_and_pipes_get_utf_8():
    script = "from herdbook.system import terminal; terminal.prepare(); import sys; "
    script += r"print(sys.stdin.isatty(), '\u65e5')"
    assert python(script).stdout == "False 日\n".encode()


def test_the_server_answers_on_its_pipes_and_ends_with_its_input(home):
    ping = b'{"jsonrpc":"2.0","id":"\xe6\x97\xa5","method":"ping"}\n'
    done = process.run([*HERDBOOK, "mcp"], cwd=home, input=ping, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "日".encode() in done.stdout
    assert done.stdout.endswith(b"}\n")


@pytest.mark.skipif(WINDOWS, reason="needs POSIX: it stands in for macOS")
@pytest.mark.parametrize(
    ("answer", "steps"), [(0, ["full"]), (errno.ENOTSUP, ["full", "plain"]), (errno.EIO, ["full"])]
)
def test_macos_empties_the_drives_cache_unless_that_is_refused(home, monkeypatch, answer, steps):
    taken = []

    def full(descriptor, command):
        assert command == "F_FULLFSYNC"
        taken.append("full")
        if answer:
            raise OSError(answer, "")

    monkeypatch.setattr(flushing, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr("fcntl.F_FULLFSYNC", "F_FULLFSYNC", raising=False)
    monkeypatch.setattr("fcntl.fcntl", full)
    monkeypatch.setattr(os, "fsync", lambda descriptor: taken.append("plain"))
    if answer == errno.EIO:
        with pytest.raises(OSError, match=str(errno.EIO)):
            flushing.flush(home)
    else:
        flushing.flush(home)
    assert taken == steps


@pytest.mark.parametrize("name", ["caf\xe9".encode(), b"caf\xe9", b"\xff\xfe[{"])
def test_any_bytes_are_a_name_and_come_back(name):
    assert bare.native.fsencode(bare.native.fsdecode(name)) == name

"""What only a real process shows: terminals, pipes, signals and imports."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from support import HERDBOOK, assert_whole, git, run_cli

ADD = ("add", "-n", "Port", "-t", "project")


def start(*args, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*HERDBOOK, *map(str, args)], **{**pipes, **options})


def on_terminal(*args, columns):
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "COLUMNS": str(columns), "NO_COLOR": ""}
    with start(*args, stdout=theirs, stderr=theirs, env=env) as process:
        os.close(theirs)
        data = b""
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while chunk := os.read(ours, 4096):
                data += chunk
    os.close(ours)
    assert process.returncode == 0, data
    return data.decode()


@pytest.mark.parametrize("columns", [12, 70])
def test_a_terminal_gets_colour_whole_ids_and_no_markup(cli, columns):
    id = cli.add("[red]x[/red] :smile: \x1b[2J " + "word " * 14, "Text", "--tags", "a,b")["id"]
    shown = on_terminal("ls", columns=columns)
    assert f"\x1b[36m{id}" in shown
    assert "\x1b[2J" not in shown
    assert "[red]x[/red]" in shown
    assert ":smile:" in shown
    assert shown.count("word") == 14


def test_a_terminal_that_is_not_utf8_gets_escapes(cli):
    id = cli.add("日本", "Текст")["id"]
    done = run_cli("read", id, env={"PYTHONIOENCODING": "ascii", "HERDBOOK_LOG": "loud"})
    assert done.returncode == 0
    assert r"\u65e5\u672c" in done.stdout
    assert "HERDBOOK_LOG must be" in done.stderr


def test_a_write_whose_reader_has_left_still_syncs(clone, remote):
    vault = clone("a").vault
    reader, writer = os.pipe()
    os.close(reader)
    process = start(*ADD, "-b", "Text", "-p", "global", "--vault", vault, stdout=writer)
    os.close(writer)
    assert process.communicate(timeout=60)[1] == b""
    assert process.returncode == 0
    assert git(remote, "log", "-1", "--format=%s") == "remember: Port"


@pytest.fixture
def stalled(clone, remote, tmp_path):
    """A vault whose pushes hang. The hook writes its process id to the pipe when one arrives."""
    a = clone("a")
    arrived = tmp_path / "arrived"
    os.mkfifo(arrived)
    hook = remote / "hooks/pre-receive"
    hook.write_text(f"#!/bin/sh\necho $$ > '{arrived}'\nexec sleep 60\n")
    hook.chmod(0o755)
    return a, arrived


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_the_id_comes_before_the_sync_and_ctrl_c_then_keeps_the_write(stalled, flags):
    a, arrived = stalled
    process = start(*ADD, "-b", "Text", "--vault", a.vault, *flags)
    hook = arrived.read_text().strip()
    os.set_blocking(process.stdout.fileno(), False)
    early = os.read(process.stdout.fileno(), 65536)
    process.send_signal(signal.SIGINT)
    rest, errors = process.communicate(timeout=60)

    assert process.returncode == 0
    assert b"the sync was interrupted" in errors
    assert b"Traceback" not in errors
    id = re.search(r"mem_\w{12}", early.decode())[0]
    assert a.memory(id)["body"] == "Text"
    assert not flags or json.loads(early + rest)["memory"]["id"] == id
    assert not is_running(hook)
    assert_whole(a.vault)


def test_ctrl_c_ends_a_sync_quietly(stalled):
    a, arrived = stalled
    a.add("Port", "Text", "--no-sync")
    process = start("sync", "--vault", a.vault)
    hook = arrived.read_text().strip()
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60) == (b"", b"")
    assert process.returncode == 130
    assert not is_running(hook)


def test_ctrl_c_ends_a_wait_for_standard_input_quietly():
    with start(*ADD, "--body-file", "-") as process:
        # More than a pipe holds, so this returns only once the command is reading.
        process.stdin.write(b"x" * 300_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 130
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("script", "unwanted"),
    [
        ("pass", {"click", "anyio", "msgspec"}),
        ("sys.argv[1:] = ['--help']; main()", {"rich", "mcp", "pygit2", "yaml"}),
        ("sys.argv[1:] = ['ls', '--json']; main()", {"rich", "mcp", "structlog", "aiofiles"}),
        ("sys.argv[1:] = ['search', 'port']; main()", {"rich", "filelock", "statistics"}),
    ],
    ids=["entry point", "help", "json", "search"],
)
def test_only_what_is_needed_is_imported(script, unwanted):
    prelude = (
        "import atexit, sys; from herdbook.__main__ import main; "
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); "
    )
    done = subprocess.run([sys.executable, "-c", prelude + script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    loaded = set(done.stderr.split())
    assert "herdbook.__main__" in loaded
    assert not unwanted & loaded

"""Watch a running server's system calls with strace, and kill it between two of them."""

import os
import re
import shutil
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from herdbook_conformance import strace_log
from herdbook_conformance.client import Agent
from herdbook_conformance.repo import Repo
from herdbook_conformance.steps import Step
from herdbook_conformance.verdicts import ServerGone, Unsupported

_NAMING = "/^(rename|link|unlink)(at2?)?$"
_CALL = re.compile(r'(?:rename|link|unlink)\w*\((?:[^"\n]*"([^"\n]*)")+')
# Nobody else looks at unnamed objects or private files, so a kill there shows nothing new.
_UNSEEN = re.compile(r"\.git/(objects/|herdbook/(?!intent$))")


def _processes(agent: Agent) -> list[str]:
    """The server, and any launcher around it."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getpgid(int(entry.name)) == agent.process.pid:
                found.append(entry.name)
    return found


@contextmanager
def _attached(agent: Agent, *options: str) -> Iterator[subprocess.Popen[bytes]]:
    if not shutil.which("strace"):
        raise Unsupported("strace is not installed")
    pids = _processes(agent)
    argv = ["strace", "-f", "-y", "-e", "signal=none", *options, "-p", ",".join(pids)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(argv, stdin=quiet, stdout=quiet, stderr=subprocess.PIPE, bufsize=0) as it:
        assert it.stderr
        try:
            for _ in pids:
                said = it.stderr.readline().decode(errors="replace").strip()
                if "attached" not in said:
                    raise Unsupported(f"strace may not attach to a process here: {said}")
            yield it
        finally:
            it.kill()


def killed_at(step: int, vault: Repo, agent: Agent, tool: str, **arguments: Any) -> str | None:
    """Make a call, and kill the server as it begins its `step`th rename, link or unlink in `vault`.

    Gives the path that it was about to change, or None if the call succeeded in fewer steps.
    strace counts for each thread and system call apart, so it only holds each call back, and the
    counting is done here. Child processes run untouched.
    """
    fired: list[str] = []

    def watch(output: int) -> None:
        trace = ""
        while chunk := os.read(output, 65536):
            trace += chunk.decode(errors="replace")
            steps = [path for path in _CALL.findall(trace) if _is_step(vault, path)]
            if len(steps) >= step and not fired:
                fired.append(steps[step - 1].removeprefix(f"{vault.path}/"))
                os.killpg(agent.process.pid, signal.SIGKILL)
                # It would wait for ever on the thread that it was holding back.
                strace.kill()

    hold = ("-b", "execve", "-e", f"trace={_NAMING}", "-e", f"inject={_NAMING}:delay_enter=20000")
    with _attached(agent, *hold) as strace:
        assert strace.stderr
        watcher = threading.Thread(target=watch, args=(strace.stderr.fileno(),))
        watcher.start()
        try:
            agent.ok(tool, **arguments)
        except ServerGone:
            if not fired:
                raise
        finally:
            strace.kill()
            watcher.join()
    if fired:
        agent.kill()
    return fired[0] if fired else None


def _is_step(vault: Repo, path: str) -> bool:
    return (vault.path / path).is_relative_to(vault.path) and not _UNSEEN.search(path)


def flushed_by(agent: Agent, trace: Path, tool: str, **arguments: Any) -> set[str] | None:
    """The names of the files flushed before a call's reply. None if a whole file system was."""
    calls = f"trace={_NAMING},fsync,fdatasync,syncfs,sync,write,writev"
    with _attached(agent, "-o", str(trace), "-s", "60", "-e", calls):
        agent.ok(tool, **arguments)
    reply = os.fstat(agent.process.stdout.fileno()).st_ino if agent.process.stdout else 0
    names: set[str] = set()
    for line in trace.read_text(errors="replace").splitlines():
        if re.search(rf"writev?\(\d+<pipe:\[{reply}\]>", line):
            break
        if re.match(r"\d+ +sync(fs)?\(", line):
            return None
        if flush := re.match(r"\d+ +f(?:data)?sync\(\d+<([^>]*)>", line):
            names.add(Path(flush[1]).name)
        move = re.match(r'\d+ +(?:rename|link)\w*\([^"]*"([^"]*)"[^"]*"([^"]*)"', line)
        if move and Path(move[1]).name in names:
            names.add(Path(move[2]).name)
    return names


@contextmanager
def tracing(vault: Repo, agent: Agent, trace: Path) -> Iterator[list[Step]]:
    """Fills a list, as the block ends, with the steps of the server and of its children."""
    steps: list[Step] = []
    gits = set()
    for pid in _processes(agent):
        with suppress(OSError):
            if Path(f"/proc/{pid}/comm").read_text().startswith("git"):
                gits.add(pid)
    with _attached(agent, "-o", str(trace), "-s", "0", "-e", f"trace={strace_log.CALLS}"):
        yield steps
    assert agent.process.stdout
    reply = f"pipe:[{os.fstat(agent.process.stdout.fileno()).st_ino}]"
    steps += strace_log.read(trace.read_text(errors="replace"), vault.path, reply, gits)


@contextmanager
def slowed(agent: Agent) -> Iterator[None]:
    """Hold each rename, link and unlink back, for long enough to look at what stands."""
    hold = ("-e", f"trace={_NAMING}", "-e", f"inject={_NAMING}:delay_enter=15000")
    with _attached(agent, "-o", os.devnull, *hold):
        yield


@contextmanager
def flushes_failing(agent: Agent, trace: Path) -> Iterator[None]:
    """Each flush by the server or a child reports a bad disk. `trace` marks them `INJECTED`."""
    calls = "fsync,fdatasync,syncfs"
    with _attached(
        agent, "-o", str(trace), "-e", f"trace={calls}", "-e", f"inject={calls}:error=EIO"
    ):
        yield

"""The one way herdbook runs a child process: with a deadline, leaving nothing behind.

Everything here blocks, and is meant for worker threads.
"""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from herdbook.system.deadline import Stopped, stop_event

if sys.platform == "win32":
    from herdbook.system.windows import children
else:
    from herdbook.system import groups as children

# An Event cannot be selected on, so `stop` alone is polled. Output and exit wake us at once.
_STOP_POLL = 0.05


class Finished(NamedTuple):
    """A child that ran to its end. A negative `returncode` is the signal that killed it."""

    returncode: int
    stdout: bytes
    stderr: bytes


class Watch(Protocol):
    """Follows a child while it runs."""

    def heard(self, text: bytearray) -> None:
        """The child's standard error has grown to `text`, which may be trimmed in place."""

    def next_wait(self, group: int) -> float:
        """When to be asked again. Raises `TimeoutError` to give up the process group."""


def run(
    argv: Sequence[str | os.PathLike[str]],
    *,
    cwd: str | os.PathLike[str],
    env: Mapping[str, str] | None = None,
    timeout: float,
    input: bytes | None = None,
    stop: threading.Event | None = None,
    watch: Watch | None = None,
) -> Finished:
    """Run `argv` with no terminal, and end it with all that it started before returning.

    `env` replaces the environment. Raises `TimeoutError` after `timeout` seconds, `Stopped` once
    `stop` is set or the call is cancelled, and `OSError` if the program cannot be started.
    """
    limit = _Limit(os.fspath(argv[0]), time.monotonic() + timeout, stop or stop_event())
    limit.next_wait()

    def next_wait(group: int) -> float:
        wait = limit.next_wait()
        return min(wait, watch.next_wait(group)) if watch else wait

    heard = watch.heard if watch else lambda text: None
    status, stdout, stderr = children.run(argv, cwd, env, input, next_wait, heard)
    heard(stderr)
    return Finished(status, bytes(stdout), bytes(stderr))


def silenced(command: str) -> list[str]:
    """The `argv` that runs a shell command and drops its output."""
    return [children.SHELL, "-c", 'exec /bin/sh -c -- "$0" >/dev/null 2>&1', command]


def attended(command: str) -> int:
    """Run a shell command at the person's terminal, for as long as it takes."""
    argv = [children.SHELL, "-c", command]
    if sys.platform == "win32":
        return subprocess.run(children.command_line(argv)).returncode
    return subprocess.run(argv).returncode


def which(name: str) -> str | None:
    """The program that `run` would start."""
    return children.which(name)


def is_running(pid: int) -> bool:
    return 0 < pid < 2**31 and children.is_running(pid)


class _Limit(NamedTuple):
    program: str
    deadline: float
    stop: threading.Event | None

    def next_wait(self) -> float:
        """How long it is safe to block. Raises when the child should be given up."""
        if self.stop is not None and self.stop.is_set():
            raise Stopped(f"{self.program} was stopped")
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError(f"{self.program} did not finish in time")
        return min(left, 3600 if self.stop is None else _STOP_POLL)

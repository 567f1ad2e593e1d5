"""Child processes on POSIX. Each leads a group, which a watchdog ends if we die."""

import os
import select
import selectors
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO

assert sys.platform != "win32"

SHELL = "/bin/sh"

# Seconds between TERM and KILL, for git to remove its lock files.
_GRACE = 0.5
# As much as a pipe can hold, so that one read empties it.
_PIPE_SIZE = 1 << 20

# The second `read` returns when the kernel closes our end of the pipe, however we died.
_WATCHDOG = (
    'read -r group || exit; read -r _; kill -s TERM -- "-$group" || exit; '
    'sleep 1; kill -s KILL -- "-$group"'
)


def run(
    argv: Sequence[str | os.PathLike[str]],
    cwd: str | os.PathLike[str],
    env: Mapping[str, str] | None,
    input: bytes | None,
    next_wait: Callable[[int], float],
    heard: Callable[[bytearray], None],
) -> tuple[int, bytearray, bytearray]:
    """`next_wait` is given the group, and raises to give it up. `heard` is given standard error."""
    with (
        _watchdog() as watchdog,
        _pipe() as (lifeline, inherited),
        subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL if input is None else subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            pass_fds=[inherited.fileno()],
            start_new_session=True,
        ) as child,
    ):
        assert child.stdout is not None
        assert child.stderr is not None
        output = {child.stdout.fileno(): bytearray(), child.stderr.fileno(): bytearray()}
        try:
            inherited.close()
            watchdog.write(b"%d\n" % child.pid)
            _exchange(child, input or b"", output, next_wait, heard)
        finally:
            _end_group(child, [lifeline.fileno(), *output])
        # No waiting for end of file: a process that left the group may hold the pipes for ever.
        for pipe, received in output.items():
            with suppress(BlockingIOError):
                received.extend(os.read(pipe, _PIPE_SIZE))
    stdout, stderr = output.values()
    return child.returncode, stdout, stderr


def which(name: str) -> str | None:
    import shutil

    return shutil.which(name)


def is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


@contextmanager
def _watchdog() -> Iterator[IO[bytes]]:
    """A pipe to a process that ends the group written to it, should we die inside the block."""
    with subprocess.Popen(
        [SHELL, "-c", _WATCHDOG],
        cwd="/",
        env={"PATH": os.pathsep.join([os.defpath, *os.get_exec_path()])},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        # A signal sent to our own group must not take the watchdog with it.
        start_new_session=True,
    ) as process:
        assert process.stdin is not None
        try:
            yield process.stdin
        finally:
            process.kill()
            process.wait()


@contextmanager
def _pipe() -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    readable, writable = os.pipe()
    with open(readable, "rb", buffering=0) as source, open(writable, "wb", buffering=0) as sink:
        yield source, sink


@contextmanager
def _exit_notice(child: subprocess.Popen[bytes]) -> Iterator[int]:
    """A descriptor that becomes readable when the child exits."""
    readable, writable = os.pipe()

    def wait() -> None:
        try:
            child.wait()
        finally:
            os.close(writable)

    try:
        threading.Thread(target=wait, name="herdbook-child", daemon=True).start()
        yield readable
    finally:
        os.close(readable)


def _exchange(
    child: subprocess.Popen[bytes],
    data: bytes,
    output: dict[int, bytearray],
    next_wait: Callable[[int], float],
    heard: Callable[[bytearray], None],
) -> None:
    """Feed the child and collect its output until it exits."""
    unsent = memoryview(data)
    _, stderr = output
    with _exit_notice(child) as exited, selectors.DefaultSelector() as selector:
        selector.register(exited, selectors.EVENT_READ)
        for pipe in output:
            os.set_blocking(pipe, False)
            selector.register(pipe, selectors.EVENT_READ)
        if child.stdin is not None:
            os.set_blocking(child.stdin.fileno(), False)
            selector.register(child.stdin, selectors.EVENT_WRITE)
        while True:
            for key, _ in selector.select(next_wait(child.pid)):
                if key.fd == exited:
                    return
                if key.fd in output:
                    chunk = os.read(key.fd, _PIPE_SIZE)
                    output[key.fd].extend(chunk)
                    if not chunk:
                        selector.unregister(key.fd)
                    elif key.fd == stderr:
                        heard(output[stderr])
                elif child.stdin is not None and not (unsent := _send(key.fd, unsent)):
                    selector.unregister(key.fd)
                    child.stdin.close()


def _send(pipe: int, data: memoryview) -> memoryview:
    """Write what fits, and return what is still to be sent."""
    try:
        return data[os.write(pipe, data) :]
    except BlockingIOError:
        return data
    except BrokenPipeError:
        return data[:0]


def _end_group(child: subprocess.Popen[bytes], pipes: Sequence[int]) -> None:
    """`pipes` are those that the child's family inherited."""
    if not _signal_group(child.pid, signal.SIGTERM):
        return
    try:
        deadline = time.monotonic() + _GRACE
        while time.monotonic() < deadline and _signal_group(child.pid, 0):
            # Dead orphans stay in the group until reaped, which a container's init may never do.
            if child.returncode is not None and _abandoned(pipes):
                break
            time.sleep(0.005)
    finally:
        _signal_group(child.pid, signal.SIGKILL)
        child.wait()


def _abandoned(pipes: Sequence[int]) -> bool:
    """Whether no process can write to any of them."""
    poll = select.poll()
    for pipe in pipes:
        poll.register(pipe, select.POLLIN)
    return sum(bool(events & select.POLLHUP) for _, events in poll.poll(0)) == len(pipes)


def _signal_group(group: int, number: int) -> bool:
    """Whether anyone was left to receive the signal."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):  # macOS gives the latter for a group of zombies.
        return False
    return True

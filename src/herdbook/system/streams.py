"""Standard input and output, read and written on the event loop."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import anyio
import anyio.lowlevel

if sys.platform == "win32":
    from herdbook.system.windows import console
else:
    import fcntl

_CHUNK_BYTES = 256 * 1024


@contextmanager
def private() -> Iterator[tuple[int, int]]:
    """Descriptors of both, which children and stray prints cannot touch."""
    with (
        open(os.devnull, "rb") as null,
        _claimed(0, instead=null.fileno()) as source,
        _claimed(1, instead=2) as sink,
    ):
        yield source, sink


async def read_some(fd: int) -> bytes:
    if sys.platform == "win32":
        try:
            return await console.aside(lambda own: os.read(own, _CHUNK_BYTES), fd)
        except OSError:
            return b""
    # A file or the null device cannot be waited on, and need not be.
    waits = _is_pipe(fd) or os.isatty(fd)
    while True:
        await (anyio.wait_readable(fd) if waits else anyio.lowlevel.checkpoint())
        try:
            return os.read(fd, _CHUNK_BYTES)
        except BlockingIOError:
            continue
        except OSError:
            return b""


async def write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    if sys.platform == "win32":
        while rest:
            rest = rest[await console.aside(lambda own: os.write(own, rest), fd) :]  # noqa: B023
    while rest:
        try:
            rest = rest[os.write(fd, rest) :]
        except BlockingIOError:
            await anyio.wait_writable(fd)


def _is_pipe(fd: int) -> bool:
    mode = os.fstat(fd).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


@contextmanager
def _claimed(fd: int, *, instead: int) -> Iterator[int]:
    """A private copy of `fd`, which itself leads to `instead` meanwhile."""
    if sys.platform == "win32":
        copy = os.dup(fd)
    else:
        copy = fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 3)
        blocking = os.get_blocking(copy)
        # A terminal shares this flag with the shell, so it is left as it is.
        os.set_blocking(copy, blocking and not _is_pipe(copy))
    with suppress(OSError):
        os.dup2(instead, fd)
    try:
        yield copy
    finally:
        if sys.platform != "win32":
            os.set_blocking(copy, blocking)
        os.dup2(copy, fd)
        os.close(copy)

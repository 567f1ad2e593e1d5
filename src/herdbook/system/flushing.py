"""Bring files and folders to the disk, one at a time or side by side."""

import errno
import os
import sys
from collections.abc import Callable, Collection, Container, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from herdbook.system.bare import native

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

StrPath = str | Path
T = TypeVar("T")

_FLUSHERS = 16
# Waking a thread costs about as much as a flush whose journal commit is shared.
_FLUSHES_EACH = 3


def flush(path: StrPath) -> None:
    """Flush a file, or a folder's list of names."""
    if sys.platform == "win32":
        native.flush(path)
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if sys.platform != "darwin" or not _empty_drive_cache(descriptor):
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _empty_drive_cache(descriptor: int) -> bool:
    """On macOS, `fsync` only hands the data to the drive. False if the file system refuses."""
    if sys.platform != "darwin":
        return False
    import fcntl

    try:
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    except OSError as error:
        if error.errno in (errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY, errno.EINVAL):
            return False
        raise
    return True


def flush_each(paths: Iterable[StrPath], folders: Container[StrPath]) -> None:
    for path in paths:
        try:
            flush(path)
        except FileNotFoundError:
            if path not in folders:  # A folder that was removed has no names to keep.
                raise


def done(work: Callable[[], T]) -> Callable[[], T]:
    result = work()
    return lambda: result


class Flushers:
    """Threads that flush side by side: flushes that wait together share a trip to the disk."""

    def __init__(self) -> None:
        self._pool: ThreadPoolExecutor | None = None

    def _threads(self) -> "ThreadPoolExecutor":
        if self._pool is None:
            from concurrent.futures import ThreadPoolExecutor

            self._pool = ThreadPoolExecutor(_FLUSHERS, "herdbook-flush")
        return self._pool

    def start(self, work: Callable[[], T]) -> Callable[[], T]:
        """Begin `work` in another thread. The returned function waits for its result."""
        try:
            return self._threads().submit(work).result
        except RuntimeError:  # Python is exiting, or may start no more threads.
            return done(work)

    def flush(self, files: Iterable[str], folders: Collection[str] = ()) -> None:
        """Flush in any order. No flush is still running when this returns or raises."""
        paths: list[StrPath] = [*files, *sorted(folders)]
        pool = self._threads()
        shares = min(len(paths) // _FLUSHES_EACH + 1, _FLUSHERS)
        mine, given = paths[::shares], []
        for start in range(1, shares):
            share = paths[start::shares]
            try:
                given.append(pool.submit(flush_each, share, folders))
            except RuntimeError:  # Python is exiting, or may start no more threads.
                mine += share
        try:
            flush_each(mine, folders)
        finally:
            failures = [future.exception() for future in given]
        for failure in filter(None, failures):
            raise failure

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.shutdown()

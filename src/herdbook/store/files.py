"""Durable file operations. A file is written aside, flushed, and only then given its name."""

import errno
import os
import secrets
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Self

from herdbook.model.errors import StorageError

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

StrPath = str | Path

_MANY = 200
_FLUSHERS = 16


def flush(path: StrPath) -> None:
    """Flush a file, or a folder's list of names."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _flush_each(paths: Iterable[StrPath], folders: Container[StrPath]) -> None:
    for path in paths:
        try:
            flush(path)
        except FileNotFoundError:
            if path not in folders:  # A folder that was removed has no names to keep.
                raise


class Flushers:
    """Threads that flush side by side: flushes that wait together share a trip to the disk."""

    def __init__(self) -> None:
        self._pool: ThreadPoolExecutor | None = None

    def flush(self, files: Iterable[Path], folders: Collection[str] = ()) -> None:
        """Flush in any order. No flush is still running when this returns or raises."""
        from concurrent.futures import ThreadPoolExecutor

        paths: list[StrPath] = [*files, *sorted(folders)]
        pool = self._pool = self._pool or ThreadPoolExecutor(_FLUSHERS, "herdbook-flush")
        mine, given = paths[::_FLUSHERS], []
        for start in range(1, min(len(paths), _FLUSHERS)):
            share = paths[start::_FLUSHERS]
            try:
                given.append(pool.submit(_flush_each, share, folders))
            except RuntimeError:  # Python is exiting, or may start no more threads.
                mine += share
        try:
            _flush_each(mine, folders)
        finally:
            failures = [future.exception() for future in given]
        for failure in filter(None, failures):
            raise failure

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.shutdown()


def read_if_present(path: StrPath) -> bytes | None:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return None
    # Half the system calls of `open`, for the two dozen tiny files that a write looks at.
    try:
        parts = []
        while part := os.read(descriptor, 65536):
            parts.append(part)
        return b"".join(parts)
    except OSError as error:
        error.filename = os.fspath(path)
        raise
    finally:
        os.close(descriptor)


class Stage:
    """Files in waiting. Those that were not placed are removed on the way out."""

    def __init__(self, folder: Path, flushers: Flushers | None = None) -> None:
        self._folder = folder
        self._flushers = flushers
        self._waiting: set[Path] = set()
        self._unflushed: list[Path] = []
        self._folders: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for path in self._waiting:
            with suppress(OSError):
                path.unlink()

    def name(self) -> Path:
        """A fresh path, for a file that someone else will write."""
        path = self._folder / secrets.token_hex(8)
        self._waiting.add(path)
        self._unflushed.append(path)
        return path

    def add(self, data: bytes, mode: int = 0o666) -> Path:
        path = self.name()
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        with open(descriptor, "wb", buffering=4096) as file:
            file.write(data)
            file.flush()
            if hasattr(os, "posix_fadvise"):
                # This starts the write-out, so that later flushes share one journal commit.
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        return path

    def flush_files(self) -> None:
        if self._unflushed:
            self._flush(())

    def place(self, staged: Path, target: StrPath) -> None:
        """Give a staged file its name. The name is durable after `flush_names`."""
        self.flush_files()
        # `git gc` removes empty folders, so one that was just made may be gone again.
        for tries_left in (2, 1, 0):
            try:
                os.replace(staged, target)
                break
            except FileNotFoundError:
                if not tries_left:
                    raise
                missing = takewhile(lambda folder: not folder.exists(), Path(target).parents)
                self._folders.update(str(folder.parent) for folder in missing)
                Path(target).parent.mkdir(parents=True, exist_ok=True)
        self._waiting.discard(staged)
        self._folders.add(os.path.dirname(target) or ".")

    def remove(self, target: Path) -> None:
        target.unlink(missing_ok=True)
        self._folders.add(str(target.parent))

    def flush_names(self, also: Iterable[Path] = ()) -> None:
        """Flush the folders that changed, and with them any file that is still waiting."""
        self._flush({*self._folders, *map(str, also)})
        self._folders.clear()

    def _flush(self, folders: Collection[str]) -> None:
        if self._flushers:
            self._flushers.flush(self._unflushed, folders)
        elif len(self._unflushed) + len(folders) < _MANY:
            _flush_each([*self._unflushed, *sorted(folders)], folders)
        else:
            with closing(Flushers()) as flushers:
                flushers.flush(self._unflushed, folders)
        self._unflushed.clear()


def replace(target: Path, data: bytes, folder: Path) -> None:
    """Replace one file, durably. `folder` takes the temporary copy."""
    with Stage(folder) as stage:
        stage.place(stage.add(data), target)
        stage.flush_names()


def append_hint(path: Path, lines: str, most: int, shrunk: Callable[[Path], bytes]) -> None:
    """One append, with no lock or flush, that never fails. Past `most` bytes the file shrinks."""
    if not lines:
        return
    with suppress(OSError):
        with path.open("ab", buffering=0) as file:
            file.write(lines.encode())
            size = file.tell()
        if size > most:
            replace(path, shrunk(path), path.parent)


@contextmanager
def storage_errors(outcome: str = "Nothing was lost.") -> Iterator[None]:
    """Report a failing disk with its cause and the next step."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            step = "Free some space"
        elif error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
            step = "Make the vault's folder writable"
        else:
            step = "Check the vault's folder and its disk"
        where = f" ({error.filename2 or error.filename})" if error.filename else ""
        raise StorageError(
            f"The vault's storage failed: {error.strerror or error}{where}. "
            f"{outcome} {step}, then try again."
        ) from error

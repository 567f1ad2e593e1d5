"""Durable writes. A file is written aside, flushed, and only then given its name."""

import os
import secrets
import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import closing, suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Self, TypeVar

from herdbook.system import files, flushing, volume
from herdbook.system.bare import native
from herdbook.system.files import StrPath
from herdbook.system.flushing import Flushers

T = TypeVar("T")

_MANY = 200
# From so many on, one flush of the whole disk is quicker, though it takes in others' files.
_VERY_MANY = 1000


def _close_each(descriptors: Iterable[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def _write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


class Stage:
    """Files in waiting. Those that were not placed are removed on the way out."""

    def __init__(self, folder: Path, flushers: Flushers | None = None) -> None:
        self._folder = folder
        self._flushers = flushers
        self._shared = files.shared_bits(folder)
        self._waiting: set[str] = set()
        self._unflushed: list[str] = []
        self._folders: set[str] = set()
        self._waiting_folders: set[Path] = set()
        self._under_way: list[Callable[[], object]] = []
        self._replaced: list[int] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for wait in self._under_way:
            with suppress(OSError):
                wait()
        for path in self._waiting:
            with suppress(OSError):
                native.unlink(path)
        for folder in self._waiting_folders:
            with suppress(OSError):
                files.remove(folder)
        if self._replaced:
            self.meanwhile(partial(_close_each, self._replaced))

    @property
    def device(self) -> int:
        return native.stat(self._folder).st_dev

    def add(
        self,
        data: bytes | Iterable[bytes],
        mode: int = 0o666,
        *,
        keep: int | None = None,
        hint: bool = False,
        at: str | None = None,
    ) -> str:
        """`mode` is cut by the umask. `keep` is the exact mode of a file that this replaces.

        A `hint` is a file whose loss costs little, so it is not flushed. `at` is a path in a
        folder from `add_folder`.
        """
        path = at or self._new_name()
        self._unflushed += [] if hint else [path]
        self._write(path, data, mode, keep, hint)
        return path

    def add_meanwhile(self, data: Iterable[bytes]) -> Callable[[], str]:
        """Write and flush a large file in another thread. The returned function waits for it."""
        path = self._new_name()

        def work() -> str:
            self._write(path, data, 0o666, None, False)
            flushing.flush(path)
            return path

        self._under_way.append(staged := self.meanwhile(work))
        return staged

    def meanwhile(self, work: Callable[[], T]) -> Callable[[], T]:
        """Begin `work` beside the caller's. The returned function gives its result."""
        return self._flushers.start(work) if self._flushers else flushing.done(work)

    def free_later(self, target: StrPath) -> None:
        """For a file that is about to go. Freeing its blocks may wait for the disk."""
        if sys.platform != "win32":  # There, a file that is open cannot be replaced.
            with suppress(OSError):
                self._replaced.append(os.open(target, os.O_RDONLY))

    def _new_name(self) -> str:
        self._waiting.add(path := f"{self._folder}/{secrets.token_hex(8)}")
        return path

    def _write(
        self, path: str, data: bytes | Iterable[bytes], mode: int, keep: int | None, hint: bool
    ) -> None:
        if keep is None and self._shared is not None:
            keep = files.widened(mode, self._shared)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        descriptor = native.open(path, flags, mode if keep is None else keep)
        try:
            if keep is not None:
                native.fchmod(descriptor, keep)
            for part in [data] if isinstance(data, bytes) else data:
                _write_all(descriptor, part)
            if sys.platform == "linux" and not hint and len(self._unflushed) < _VERY_MANY:
                # This starts the write-out, so that later flushes share one journal commit.
                os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        finally:
            os.close(descriptor)

    def add_folder(self, name: str) -> Path:
        """An empty one. The caller's lock must keep others from that name."""
        folder = self._folder / name
        files.remove(folder)  # A process that was killed may have left it.
        self._waiting_folders.add(folder)
        files.make_folder(folder, self._folder, self._shared)
        self.note_change(folder)
        return folder

    def place_folder(self, staged: Path, target: Path) -> bool:
        """Give a staged folder its name, with all its files at once. False if that is taken."""
        if str(staged) in self._folders or self._unflushed:
            self.flush_names()
        missing = takewhile(lambda folder: not folder.exists(), target.parents)
        self._folders.update(str(folder.parent) for folder in (*missing, target))
        with suppress(OSError):  # Placing its files one by one shows what is wrong.
            files.make_folder(target.parent, self._folder, self._shared)
            if not os.path.lexists(target):
                native.rename(staged, target)
                self._waiting_folders.discard(staged)
                return True
        return False

    def flush_files(self) -> None:
        if self._unflushed:
            self._flush(())

    def place(self, staged: StrPath, target: StrPath) -> None:
        """Give a staged file its name. The name is durable after `flush_names`."""
        self.flush_files()
        # `git gc` removes empty folders, so one that was just made may be gone again.
        for tries_left in (2, 1, 0):
            try:
                native.replace(staged, target)
                break
            except FileNotFoundError:
                if not tries_left or not os.path.exists(staged):
                    raise
                missing = takewhile(lambda folder: not folder.exists(), Path(target).parents)
                self._folders.update(str(folder.parent) for folder in missing)
                files.make_folder(Path(target).parent, self._folder, self._shared)
        self._waiting.discard(os.fspath(staged))
        self._folders.add(os.path.dirname(target) or ".")

    def remove(self, target: Path) -> None:
        files.unlink(target, missing_ok=True)
        self.note_change(target.parent)

    def note_change(self, folder: Path) -> None:
        self._folders.add(str(folder))

    def flush_names(self, also: Iterable[Path] = ()) -> None:
        """Flush the folders that changed, and with them any file that is still waiting."""
        self._flush({*self._folders, *map(str, also)})
        self._folders.clear()

    def _flush(self, folders: Collection[str]) -> None:
        if len(self._unflushed) >= _VERY_MANY and volume.flush_all(self._folder):
            self._unflushed.clear()
        if self._flushers:
            self._flushers.flush(self._unflushed, folders)
        elif len(self._unflushed) + len(folders) < _MANY:
            flushing.flush_each([*self._unflushed, *sorted(folders)], folders)
        else:
            with closing(Flushers()) as flushers:
                flushers.flush(self._unflushed, folders)
        self._unflushed.clear()


def replace(target: Path, data: bytes, folder: Path) -> None:
    """Replace one file, durably, and keep its mode. `folder` takes the temporary copy."""
    with Stage(folder) as stage:
        kept = files.mode_of(target)
        stage.place(stage.add(data, keep=kept), target)
        stage.flush_names()


def append_hint(path: Path, lines: str, most: int, shrunk: Callable[[Path], bytes]) -> None:
    """One append, with no lock or flush, that never fails. Past `most` bytes the file shrinks."""
    if not lines:
        return
    with suppress(OSError):
        if files.append(path, lines.encode()) > most:
            replace(path, shrunk(path), path.parent)

"""Durable file operations. A file is written aside, flushed, and only then given its name."""

import errno
import os
import secrets
import stat
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Self, TypeVar

from herdbook.model.errors import StorageError
from herdbook.system import flushing, volume
from herdbook.system.bare import is_link, native
from herdbook.system.flushing import Flushers

StrPath = str | Path
T = TypeVar("T")

# What `git init` finds out or Git for Windows needs, for the configuration of a repository.
GIT_SETTINGS: dict[str, str] = {}
if sys.platform == "win32":
    GIT_SETTINGS = {"core.fileMode": "false", "core.symlinks": "false", "core.longpaths": "true"}

_MANY = 200
# From so many on, one flush of the whole disk is quicker, though it takes in others' files.
_VERY_MANY = 1000


def _close_each(descriptors: Iterable[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def read_if_present(path: StrPath) -> bytes | None:
    try:
        descriptor = native.open(path, os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return None
    # Half the system calls of `open`, for the two dozen tiny files that a write looks at.
    try:
        return read_all(descriptor)
    except OSError as error:
        error.filename = os.fspath(path)
        raise
    finally:
        os.close(descriptor)


def read_all(descriptor: int) -> bytes:
    parts = []
    while part := os.read(descriptor, 65536):
        parts.append(part)
    return b"".join(parts)


def _write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def shared_bits(folder: StrPath) -> int | None:
    """The permissions of a folder that several users share, which git marks with setgid.

    What is made there takes after the folder, whatever its maker's umask.
    """
    try:
        mode = os.stat(folder).st_mode
    except OSError:
        return None
    return mode & 0o777 if mode & stat.S_ISGID else None


def _widened(mode: int, shared: int) -> int:
    """What the owner may do, for all who share."""
    return (mode >> 6 & 7) * 0o111 & shared


def open_or_create(path: StrPath, flags: int) -> int:
    try:
        return native.open(path, flags)
    except FileNotFoundError:
        descriptor = native.open(path, flags | os.O_CREAT, 0o666)
    if (shared := shared_bits(os.path.dirname(path))) is not None:
        with suppress(OSError):  # Another user was quicker to create it.
            native.fchmod(descriptor, _widened(0o666, shared))
    return descriptor


def append(path: StrPath, data: bytes) -> int:
    """One write, with no flush. Returns the file's size."""
    descriptor = open_or_create(path, os.O_WRONLY | os.O_APPEND)
    try:
        os.write(descriptor, data)
        return os.lseek(descriptor, 0, os.SEEK_CUR)
    finally:
        os.close(descriptor)


def make_folder(path: Path, inside: Path, shared: int | None = None) -> None:
    """Make `path` and its parents below `inside`. If that has gone, it is not made again."""
    if os.path.isdir(path):
        return
    missing = list(takewhile(lambda f: f != inside and not f.is_dir(), (path, *path.parents)))
    for folder in reversed(missing):
        bits = shared_bits(folder.parent) if shared is None else shared
        with suppress(FileExistsError):
            folder.mkdir()
            if bits is not None:
                folder.chmod(bits | stat.S_ISGID)


def share(folder: Path, bits: int) -> None:
    """Open a folder, and all in it that is ours to change, to those who share the repository."""
    for path in (*folder.rglob("*"), folder):
        with suppress(OSError):
            status = path.lstat()
            if stat.S_ISDIR(status.st_mode):
                path.chmod(bits | stat.S_ISGID)
            elif stat.S_ISREG(status.st_mode):
                path.chmod(_widened(status.st_mode, bits))


def is_shared(mode: int, bits: int) -> bool:
    """Whether a folder with this mode is as `share` leaves it."""
    return mode & 0o2777 == bits | stat.S_ISGID


def is_own(path: StrPath) -> bool:
    if sys.platform == "win32":
        return False  # It cannot be told cheaply, so git is asked.
    return os.stat(path).st_uid == os.geteuid()


def may_write_in(folder: StrPath) -> bool:
    if sys.platform == "win32":
        return True  # Only trying tells. A folder's read-only mark means something else.
    return os.access(folder, os.W_OK | os.X_OK, effective_ids=True)


def link(existing: StrPath, name: StrPath) -> None:
    """Give a file a second name, which appears with its content. Raises if that is taken."""
    native.link(existing, name)


def applications_folder() -> Path:
    """Where desktop programs keep this user's settings."""
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support"
    if sys.platform == "win32":
        return Path(os.environ.get("APPDATA") or Path.home() / "AppData/Roaming")
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def identity_for_git(status: os.stat_result) -> tuple[int, int]:
    """The device and inode, as git's index has them. Git for Windows has neither."""
    return (0, 0) if sys.platform == "win32" else (status.st_dev, status.st_ino)


def mode_of(path: StrPath) -> int | None:
    """A file's permissions. Those of a folder or a link are not for a file that takes its place."""
    try:
        mode = os.lstat(path).st_mode
    except OSError:
        return None
    return mode & 0o777 if stat.S_ISREG(mode) else None


class Stage:
    """Files in waiting. Those that were not placed are removed on the way out."""

    def __init__(self, folder: Path, flushers: Flushers | None = None) -> None:
        self._folder = folder
        self._flushers = flushers
        self._shared = shared_bits(folder)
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
                remove(folder)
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
            keep = _widened(mode, self._shared)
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
        remove(folder)  # A process that was killed may have left it.
        self._waiting_folders.add(folder)
        make_folder(folder, self._folder, self._shared)
        self.note_change(folder)
        return folder

    def place_folder(self, staged: Path, target: Path) -> bool:
        """Give a staged folder its name, with all its files at once. False if that is taken."""
        if str(staged) in self._folders or self._unflushed:
            self.flush_names()
        missing = takewhile(lambda folder: not folder.exists(), target.parents)
        self._folders.update(str(folder.parent) for folder in (*missing, target))
        with suppress(OSError):  # Placing its files one by one shows what is wrong.
            make_folder(target.parent, self._folder, self._shared)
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
                make_folder(Path(target).parent, self._folder, self._shared)
        self._waiting.discard(os.fspath(staged))
        self._folders.add(os.path.dirname(target) or ".")

    def remove(self, target: Path) -> None:
        unlink(target, missing_ok=True)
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
        kept = mode_of(target)
        stage.place(stage.add(data, keep=kept), target)
        stage.flush_names()


def is_in_use(error: OSError) -> bool:
    """Whether Windows refused because the file is open or mapped."""
    return sys.platform == "win32" and isinstance(error, PermissionError)


def unlink(path: StrPath, *, missing_ok: bool = False) -> None:
    try:
        native.unlink(path)
    except FileNotFoundError:
        if not missing_ok:
            raise


def remove(path: Path) -> None:
    """A file, a link or a whole folder."""
    if path.is_dir() and not is_link(path):
        import shutil  # Late: every start loads this module, and few calls come here.

        if sys.platform == "win32":  # There, `rmtree` stops at a file that is read-only or open.
            for inner in list(path.iterdir()):
                remove(inner)
        shutil.rmtree(path)
    else:
        unlink(path, missing_ok=True)


def write_hint(path: Path, data: bytes, inside: Path) -> None:
    """Write a file whose loss costs little, with no flush. Its reader has to check it."""
    make_folder(path.parent, inside)
    with open(open_or_create(path, os.O_WRONLY | os.O_TRUNC), "wb") as file:
        file.write(data)


def append_hint(path: Path, lines: str, most: int, shrunk: Callable[[Path], bytes]) -> None:
    """One append, with no lock or flush, that never fails. Past `most` bytes the file shrinks."""
    if not lines:
        return
    with suppress(OSError):
        if append(path, lines.encode()) > most:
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
            if sys.platform == "win32":
                step = "Close the program that has the file open, or make its folder writable"
        else:
            step = "Check the vault's folder and its disk"
        where = f" ({error.filename2 or error.filename})" if error.filename else ""
        raise StorageError(
            f"The vault's storage failed: {error.strerror or error}{where}. "
            f"{outcome} {step}, then try again."
        ) from error

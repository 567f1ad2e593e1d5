"""Plain calls on files and folders, alike on every system. `staging` makes writes durable."""

import errno
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from herdbook.model.errors import StorageError
from herdbook.system.bare import is_link, native

StrPath = str | Path

# What `git init` finds out or Git for Windows needs, for the configuration of a repository.
GIT_SETTINGS: dict[str, str] = {}
if sys.platform == "win32":
    GIT_SETTINGS = {"core.fileMode": "false", "core.symlinks": "false", "core.longpaths": "true"}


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


def shared_bits(folder: StrPath) -> int | None:
    """The permissions of a folder that several users share, which git marks with setgid.

    What is made there takes after the folder, whatever its maker's umask.
    """
    try:
        mode = os.stat(folder).st_mode
    except OSError:
        return None
    return mode & 0o777 if mode & stat.S_ISGID else None


def widened(mode: int, shared: int) -> int:
    """What the owner may do, for all who share."""
    return (mode >> 6 & 7) * 0o111 & shared


def open_or_create(path: StrPath, flags: int) -> int:
    try:
        return native.open(path, flags)
    except FileNotFoundError:
        descriptor = native.open(path, flags | os.O_CREAT, 0o666)
    if (shared := shared_bits(os.path.dirname(path))) is not None:
        with suppress(OSError):  # Another user was quicker to create it.
            native.fchmod(descriptor, widened(0o666, shared))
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
                path.chmod(widened(status.st_mode, bits))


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


def remove_all(paths: Iterable[Path]) -> list[Path]:
    """Returns those that stay, since they are in use or protected."""
    left = []
    for path in list(paths):
        try:
            remove(path)
        except FileNotFoundError:
            continue
        except PermissionError:
            left.append(path)
    return left


def write_hint(path: Path, data: bytes, inside: Path) -> None:
    """Write a file whose loss costs little, with no flush. Its reader has to check it."""
    make_folder(path.parent, inside)
    with open(open_or_create(path, os.O_WRONLY | os.O_TRUNC), "wb") as file:
        file.write(data)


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

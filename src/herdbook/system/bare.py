"""Small files, on `os` alone: hooks run this at every tool call, and `pathlib` is slow to load.

`native` is `os`, or on Windows a stand-in that opens, stats, replaces and removes as POSIX does.
"""

import os
import sys
import time

if sys.platform == "win32":
    from herdbook.system.windows import calls

    native, is_link = calls, calls.is_link
    try_lock, unlock = calls.try_lock, calls.unlock
else:
    import fcntl

    native, is_link = os, os.path.islink

    def try_lock(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)


# A cloned repository may come with links in the place of logs.
_LOG_FLAGS = os.O_RDWR | os.O_CREAT | os.O_APPEND | native.O_NOFOLLOW
_LOCK_SECONDS = 0.5


def head(path: str, size: int, strict: bool = False) -> bytes:
    """A file's start, without waiting for a pipe. Empty if it cannot be read, unless `strict`."""
    try:
        descriptor = native.open(path, os.O_RDONLY | native.O_NONBLOCK)
        try:
            return os.read(descriptor, size)
        finally:
            os.close(descriptor)
    except (FileNotFoundError, NotADirectoryError, ValueError):  # The last is a NUL in the path.
        return b""
    except OSError:
        if strict:
            raise
        return b""


def open_no_follow(path: str | bytes) -> int:
    """A descriptor to read from. It follows no symlink, and waits for no pipe."""
    return native.open(path, os.O_RDONLY | native.O_NOFOLLOW | native.O_NONBLOCK)


def statuses(folder: str, paths: list[str]) -> list[tuple[str, os.stat_result]]:
    """Of many files below one folder, which is looked up only once."""
    if sys.platform == "win32":
        return [(path, native.lstat(f"{folder}/{path}")) for path in paths]
    inside = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        return [(path, os.lstat(path, dir_fd=inside)) for path in paths]
    finally:
        os.close(inside)


def slashed(path: str) -> str:
    """With `/` between the names, as git and memories have them. Windows takes that too."""
    return path.replace("\\", "/") if sys.platform == "win32" else path


def relative(path: str | os.PathLike[str], start: str | os.PathLike[str]) -> str:
    """Slashed. It begins with `..` if `path` lies outside `start`, even on another drive."""
    if sys.platform != "win32":
        return os.path.relpath(path, start)
    try:
        return slashed(os.path.relpath(path, start))
    except ValueError:
        return f"../{slashed(os.fspath(path))}"


def has_drive(text: str) -> bool:
    """Whether this system takes it for a path such as `C:/vault`, and not for a host's name."""
    return bool(os.path.splitdrive(text)[0])


def looks_like_path(text: str) -> bool:
    """As opposed to a name, such as a project's."""
    if sys.platform == "win32" and (text.startswith("\\") or text[1:3] in (":/", ":\\")):
        return True
    return text.startswith(("/", ".", "~"))


def read_text(path: str) -> str:
    """A small file's text, or "" if it cannot be read."""
    return head(path, 1 << 20).decode(errors="replace").removeprefix("\ufeff")


def write_text(path: str, text: str) -> None:
    """Replace a small file in one step, so that no reader sees half of it."""
    parent, name = os.path.split(path)
    draft = os.path.join(parent, f".{name}.{os.urandom(4).hex()}")
    with open(native.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(text.encode(errors="replace"))
    try:
        make_way(path)
        native.replace(draft, path)
    except OSError:
        native.unlink(draft)
        raise


def make_way(path: str) -> None:
    """Move a folder that stands where a file belongs."""
    if os.path.isdir(path) and not is_link(path):
        set_aside(path)


def make_folder(path: str) -> None:
    """Create a folder, even where a file stands."""
    if not os.path.isdir(path):
        if os.path.isfile(path) or is_link(path):
            set_aside(path)
        os.makedirs(path, exist_ok=True)


def set_aside(path: str) -> None:
    """What is in the way is not ours to delete, so it gets a hidden name."""
    parent, name = os.path.split(path)
    try:
        native.rename(path, os.path.join(parent, f".{name}.damaged-{os.urandom(4).hex()}"))
    except FileNotFoundError:
        return  # Another session was quicker.


def changed_files(folder: str, suffix: str, since: float) -> list[str]:
    """The names with `suffix`, but for hidden ones."""
    if sys.platform == "win32":
        names = os.listdir(folder) if os.path.isdir(folder) else []
        names = [name for name in names if name.endswith(suffix) and name[0] != "."]
        return [name for name in names if since <= 0 or changed_at(f"{folder}/{name}") >= since]
    try:
        inside = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return []
    try:
        names = [name for name in os.listdir(inside) if name.endswith(suffix) and name[0] != "."]
        return [name for name in names if since <= 0 or changed_at(name, inside) >= since]
    finally:
        os.close(inside)


def changed_at(path: str, inside: int | None = None) -> float:
    try:
        # Unlike mtime, ctime moves when an old file is copied in.
        if sys.platform == "win32":
            return native.stat(path).st_ctime
        return os.stat(path, dir_fd=inside).st_ctime
    except OSError:
        return 0


class BriefLock:
    """Gives False if another process holds on too long: a stopped one must not stall the rest."""

    def __init__(self, path: str) -> None:
        self._path, self._descriptor = path, -1

    def __enter__(self) -> bool:
        try:
            self._descriptor = _open_log(self._path)
        except OSError:
            return False
        deadline = time.monotonic() + _LOCK_SECONDS
        while time.monotonic() < deadline:
            try:
                if try_lock(self._descriptor):
                    return True
            except OSError:
                break  # The file system has no locks.
            time.sleep(0.002)
        return False

    def __exit__(self, *_: object) -> None:
        if self._descriptor >= 0:
            if sys.platform == "win32":
                unlock(self._descriptor)
            os.close(self._descriptor)


def _open_log(path: str) -> int:
    try:
        return native.open(path, _LOG_FLAGS, 0o600)
    except IsADirectoryError:
        make_way(path)
        return native.open(path, _LOG_FLAGS, 0o600)


def append_line(path: str, line: str) -> int:
    """Add the line in one write, and return the file's size."""
    with open(_open_log(path), "ab") as file:
        size = file.tell()
        # A line that a crash tore must not swallow this one.
        torn = size and native.pread(file.fileno(), 1, size - 1) != b"\n"
        return size + file.write((b"\n" if torn else b"") + line.encode() + b"\n")


def read_log(path: str) -> bytes:
    with open(_open_log(path), "rb") as file:
        return file.read()

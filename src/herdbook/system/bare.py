"""Small files, on `os` alone: hooks run this at every tool call, and `pathlib` is slow to load."""

import os


def head(path: str, size: int, strict: bool = False) -> bytes:
    """A file's start, without waiting for a pipe. Empty if it cannot be read, unless `strict`."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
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


def read_text(path: str) -> str:
    """A small file's text, or "" if it cannot be read."""
    return head(path, 1 << 20).decode(errors="replace").removeprefix("\ufeff")


def write_text(path: str, text: str) -> None:
    """Replace a small file in one step, so that no reader sees half of it."""
    parent, name = os.path.split(path)
    draft = os.path.join(parent, f".{name}.{os.urandom(4).hex()}")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(text.encode(errors="replace"))
    try:
        make_way(path)
        os.replace(draft, path)
    except OSError:
        os.unlink(draft)
        raise


def make_way(path: str) -> None:
    """Move a folder that stands where a file belongs."""
    if os.path.isdir(path) and not os.path.islink(path):
        set_aside(path)


def make_folder(path: str) -> None:
    """Create a folder, even where a file stands."""
    if not os.path.isdir(path):
        if os.path.isfile(path) or os.path.islink(path):
            set_aside(path)
        os.makedirs(path, exist_ok=True)


def set_aside(path: str) -> None:
    """What is in the way is not ours to delete, so it gets a hidden name."""
    parent, name = os.path.split(path)
    try:
        os.rename(path, os.path.join(parent, f".{name}.damaged-{os.urandom(4).hex()}"))
    except FileNotFoundError:
        return  # Another session was quicker.

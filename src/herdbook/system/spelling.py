"""How the file system spells names. Hooks load this, so it imports nothing slow.

On macOS and Windows, and on some mounts of Linux, a name finds a file that is spelled otherwise.
"""

import os
import sys
import time

from herdbook.system.bare import native

IS_WINDOWS = sys.platform == "win32"

_DEVICES = {"con", "prn", "aux", "nul", "conin$", "conout$"}
_DEVICES |= {port + digit for port in ("com", "lpt") for digit in "0123456789¹²³"}
# A folder's time may be too coarse to show a change.
_LISTING_S = 1.0


def composed(name: str) -> str:
    if name.isascii():
        return name
    from unicodedata import normalize

    return normalize("NFC", name)


def folded(name: str) -> str:
    """The same for all names that some file system takes for one."""
    if name.isascii():
        return name.lower()
    from unicodedata import category, normalize

    # HFS+ passes over invisible characters.
    seen = "".join(char for char in normalize("NFD", name) if category(char) != "Cf")
    return normalize("NFC", seen.casefold())


def refusal(name: str) -> str | None:
    """Why no file can have this name here. Windows would open something else by it."""
    if not IS_WINDOWS:
        return None
    if name.partition(".")[0].rstrip(" ").lower() in _DEVICES:
        return "Windows keeps that name for a device"
    if name.endswith((".", " ")):
        return "Windows drops a final dot or space"
    bad = next((char for char in name if char < " " or char in '<>:"\\|?*'), None)
    return bad and f"Windows allows no {bad!a} in a name"


def folds(folder: str) -> bool | None:
    """Whether names in it find files that are spelled otherwise. None if it is too empty to say."""
    if IS_WINDOWS or sys.platform == "darwin":  # APFS ignores Unicode form, even where case counts.
        return True
    try:
        names = set(os.listdir(folder))
    except OSError:
        return None
    for name in sorted(names):
        if name.isascii() and (other := name.swapcase()) not in names:
            if os.path.lexists(f"{folder}/{other}"):
                return True
            if os.path.lexists(f"{folder}/{name}"):  # Or it has just gone.
                return False
    return None


def ignores_form(folder: str) -> bool:
    """Whether a name in NFD finds a file that was made in NFC."""
    if not folds(folder):
        return False
    start = os.path.join(folder, f"probe-{os.urandom(4).hex()}-")
    os.mkdir(start + "\xe4")
    try:
        return os.path.exists(start + "a\u0308")
    finally:
        os.rmdir(start + "\xe4")


def _told_name(path: str) -> str | None:
    """A file's own name, where the system tells it with no listing of its folder."""
    try:
        if sys.platform == "win32":
            return os.path.basename(os.path.realpath(path))
        if sys.platform == "darwin":
            import fcntl

            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                whole = fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024))
            finally:
                os.close(descriptor)
            return os.path.basename(native.fsdecode(whole.partition(b"\0")[0]))
    except OSError:
        pass
    return None


class Names:
    """Finds out what files are really called. Unicode form makes no difference, as for git."""

    def __init__(self) -> None:
        self._listings: dict[str, tuple[object, float, set[str]]] = {}

    def stored(self, folder: str, name: str) -> str | None:
        """The name of the file that `name` finds in `folder`; None if it finds none."""
        if not os.path.lexists(path := os.path.join(folder, name)):
            return None
        # Asked in other case, so that a system which only echoes the question is not believed.
        other = name.swapcase()
        if other != name and _told_name(os.path.join(folder, other)) == name:
            return name
        try:
            status, now = os.stat(folder), time.monotonic()
            stamp = status.st_mtime_ns, status.st_ctime_ns
            was, ends, names = self._listings.get(folder, (None, 0.0, set[str]()))
            if was == stamp and now < ends and name in names:
                return name
            if len(self._listings) > 64:
                self._listings.clear()
            names = set(os.listdir(folder))
        except OSError:
            return name  # Whoever opens it meets the fault.
        self._listings[folder] = stamp, now + _LISTING_S, names
        if name in names:
            return name
        wanted = folded(name)
        if alike := sorted(one for one in names if folded(one) == wanted):
            return name if composed(name) in map(composed, alike) else alike[0]
        # A short name of Windows, such as MEMORI~1, or a file that has just gone.
        return _told_name(path) if "~" in name else name

    def respelled(self, root: str, path: str) -> str:
        """`path`, which leads from `root` with forward slashes, as the disk has it."""
        parts = path.split("/")
        for at, part in enumerate(parts):
            if part not in ("", ".", ".."):
                if (stored := self.stored(os.path.join(root, *parts[:at]), part)) is None:
                    break
                parts[at] = stored
        return "/".join(parts)


def exists_as_spelled(path: str) -> bool:
    """As `os.path.exists` is on Linux: a last name in other letter case is another file's."""
    folder, name = os.path.split(path)
    return os.path.exists(path) and Names().stored(folder, name) == name


def misspelled(checkout: str, path: str) -> str | None:
    """What a checkout's file is called, if `path` finds it only because case does not count."""
    if not os.path.lexists(os.path.join(checkout, ".GIT")):
        return None
    stored = Names().respelled(checkout, path)
    return None if stored == path else stored


def real(path: str | os.PathLike[str]) -> str:
    """`os.path.realpath`, which outside Windows keeps the letter case that it was given."""
    known, rest = os.path.realpath(path), list[str]()
    while sys.platform != "win32":
        folder, name = os.path.split(known)
        if not name:
            break
        if name != name.swapcase() and os.path.lexists(known):
            if not os.path.lexists(os.path.join(folder, name.swapcase())):
                break  # Case counts here.
            name = Names().stored(folder, name) or name
            if not name.isascii() and os.path.lexists(os.path.join(folder, composed(name))):
                name = composed(name)
        known, rest = folder, [name, *rest]
    return os.path.join(known, *rest)

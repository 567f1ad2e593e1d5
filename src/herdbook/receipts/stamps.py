"""The state of what an answer rests on, from stats alone. Each is taken once in a call."""

import os
import time
import zlib

from herdbook.git import names
from herdbook.system.bare import is_link, native

# Beside paths, which start at the checkout's root or are absolute.
HEAD = "\0head"
BELOW = "\0below "

_MOST_ENTRIES = 400
_UNSETTLED = ""


class Stamps:
    def __init__(self, root: str, git_dir: str) -> None:
        self._root, self._git_dir = root, git_dir
        self._known: dict[str, str] = {}

    def are(self, stamps: dict[str, str]) -> bool:
        return all(stamp and stamp == self.of(name) for name, stamp in stamps.items())

    def of(self, name: str) -> str:
        """Take it before reading, so that a change in between shows next time."""
        if name not in self._known:
            if name == HEAD:
                stamp = _joined(list(map(_stat, names.head_files(self._git_dir))))
            elif name.startswith(BELOW):
                stamp = _below(os.path.join(self._root, name.removeprefix(BELOW)))
            else:
                stamp = _stat(path := os.path.join(self._root, name))
                if stamp != "none":
                    # A file looks the same after its folder has moved behind a link.
                    stamp = _joined([stamp, ascii(os.path.realpath(path))])
            self._known[name] = stamp
        return self._known[name]


def _stat(path: str) -> str:
    try:
        found = native.stat(path)
    except (OSError, ValueError):
        return "none"
    # A second change within one tick of the file system's clock would leave no trace.
    tick = 0.02 if found.st_ctime_ns % 10**9 else 2
    if abs(time.time() - found.st_ctime) < tick:
        return _UNSETTLED
    return _joined([str((found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))])


def _joined(stamps: list[str]) -> str:
    return f"{zlib.crc32(' '.join(stamps).encode()):x}" if all(stamps) else _UNSETTLED


def _below(top: str) -> str:
    """Of a large folder only the upper part, and the hour, so that no answer stays for ever."""
    paths = [top]
    for path in paths:
        if len(paths) > _MOST_ENTRIES:
            return _joined([*map(_stat, paths[:_MOST_ENTRIES]), str(time.time() // 3600)])
        try:
            inside = () if path != top and is_link(path) else sorted(os.listdir(path))
        except (OSError, ValueError):
            continue
        paths += (f"{path}/{name}" for name in inside if name not in (".git", ".memory"))
    return _joined(list(map(_stat, paths)))

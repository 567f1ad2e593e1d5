"""Learn from Linux which memories' files were touched, so that nothing has to scan or poll."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from herdbook.model import layout
from herdbook.model.memory import TYPES

# On a network or shared folder, the kernel does not hear of what other machines do.
_LOCAL = frozenset(("btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"))
_FOLDERS = ("", layout.MEMORIES, layout.ARCHIVE, *(f"{layout.MEMORIES}/{type}" for type in TYPES))
_RUNG = (*_FOLDERS, layout.CLAIMS)


def _is_local(root: Path) -> bool:
    if sys.platform != "linux":
        return False
    device = root.stat().st_dev
    number = f"{os.major(device)}:{os.minor(device)}"
    mounts = map(str.split, Path("/proc/self/mountinfo").read_text(errors="replace").splitlines())
    return any(m[2] == number and m[m.index("-") + 1] in _LOCAL for m in mounts)


class Watch:
    """It has no thread: the kernel queues events until `touched` asks."""

    def __init__(self, root: Path) -> None:
        from inotify_simple import INotify, flags

        self._root, self._inode = root, root.stat().st_ino
        self._events = INotify(nonblocking=True)
        self._about_folder = flags.ISDIR
        mask = flags.MODIFY | flags.CLOSE_WRITE | flags.ATTRIB | flags.CREATE | flags.DELETE
        mask |= flags.MOVED_FROM | flags.MOVED_TO | flags.MOVE_SELF | flags.DONT_FOLLOW
        self._folders: dict[int, str] = {}
        try:
            for folder in _FOLDERS:
                if (path := root.resolve() / folder).exists():
                    self._folders[self._events.add_watch(path, mask)] = folder
        except OSError:
            self.close()
            raise

    @classmethod
    def start(cls, root: Path) -> "Watch | None":
        """None where events cannot be had or trusted."""
        try:
            return cls(root) if _is_local(root) else None
        except OSError:
            return None

    def touched(self) -> set[str] | None:
        """The memories' paths since the last call; None if only a scan can tell what changed."""
        paths = set()
        for event in self._events.read(timeout=0):
            folder = self._folders.get(event.wd)
            path = f"{folder}/{event.name}"
            if folder is None or not event.name:
                return None  # The queue overflowed, or the folder itself went.
            if not folder:
                if event.name in _FOLDERS:
                    return None
            elif event.mask & self._about_folder or folder == layout.MEMORIES:
                return None
            elif layout.is_meant_as_memory(path):
                paths.add(path)
        try:
            return paths if self._root.stat().st_ino == self._inode else None
        except OSError:
            return None

    def close(self) -> None:
        self._events.close()


class Bell:
    """Tells which files of some vaults were replaced or saved, to whoever waits on `fileno`."""

    def __init__(self) -> None:
        from inotify_simple import INotify, flags

        self._events = INotify(nonblocking=True)
        self._mask = flags.CLOSE_WRITE | flags.CREATE | flags.DELETE
        self._mask |= flags.MOVED_FROM | flags.MOVED_TO
        self._made, self._about_folder = flags.CREATE, flags.ISDIR
        self._roots: frozenset[Path] = frozenset()

    @classmethod
    def start(cls) -> "Bell | None":
        """None where events cannot be had."""
        try:
            return cls() if sys.platform == "linux" else None
        except OSError:
            return None

    def add(self, roots: Iterable[Path]) -> None:
        """A vault need not exist yet. Raises `OSError` if no more can be watched."""
        self._roots = self._roots.union(roots)
        for root in self._roots:
            # From the top down, so that a folder which is made meanwhile is seen one way or other.
            above = next((folder for folder in root.parents if folder.is_dir()), root)
            for path in (*[above] * (not root.is_dir()), *(root / f for f in _RUNG)):
                with suppress(FileNotFoundError, NotADirectoryError):
                    self._events.add_watch(path, self._mask)

    def fileno(self) -> int:
        return int(self._events.fileno())

    def heard(self) -> set[str] | None:
        """The files' names since the last call. None if any may have changed: `add` again."""
        events = self._events.read(timeout=0)
        if any(event.mask & self._about_folder or not event.name for event in events):
            return None
        return {event.name for event in events if not event.mask & self._made}

    def close(self) -> None:
        self._events.close()

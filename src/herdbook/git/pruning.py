"""Keep new objects from `git gc --prune=now` and `git prune`.

Both list what the refs reach, and then delete every other loose object, also one that was
written and named after the list was made.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import pygit2

from herdbook.git.pack_file import KEEP
from herdbook.system import files, flushing, process
from herdbook.system.bare import native

# Longer than a prune takes from its list to its last deletion.
_SPARE_S = 120


def is_collecting(git_dir: Path) -> bool:
    """Whether `git gc` is running. It leaves its note behind if it is killed."""
    pid = (files.read_if_present(f"{git_dir}/gc.pid") or b"").partition(b" ")[0]
    return pid.isdigit() and process.is_running(int(pid))


def kept_packs(packs: Path) -> Iterator[Path]:
    return (path for path in packs.glob("*.keep") if files.read_if_present(path) == KEEP)


class Spares:
    """Second links to the newest loose objects, since a bare `git prune` gives no notice."""

    def __init__(self, objects: Path, odb: Callable[[], pygit2.Odb]) -> None:
        self._objects = objects
        self._odb = odb
        self._folder = f"{objects.parent}/herdbook/spares"

    def keep(self, oid: str, staged: str) -> None:
        with suppress(OSError):
            try:
                files.link(staged, f"{self._folder}/{oid}")
            except FileNotFoundError:
                files.make_folder(Path(self._folder), self._objects.parent)
                files.link(staged, f"{self._folder}/{oid}")

    def put_back(self, oid: str) -> bool:
        """Whether the object was missing, and is there again."""
        spare, target = f"{self._folder}/{oid}", self._objects / oid[:2] / oid[2:]
        if target.exists() or not os.path.exists(spare):
            return False
        with suppress(OSError):
            files.make_folder(target.parent, self._objects)
            files.link(spare, target)
            for folder in (target.parent, self._objects):
                flushing.flush(folder)
        return target.exists()

    def check(self) -> None:
        """Put back what was pruned, and let go of what is packed or old."""
        now = time.time()
        with suppress(OSError), os.scandir(self._folder) as spares:
            for spare in spares:
                with suppress(OSError, ValueError, pygit2.GitError):
                    status = native.stat(spare.path)
                    alone = status.st_nlink == 1
                    if alone and spare.name not in self._odb():
                        self.put_back(spare.name)
                    elif alone or now - status.st_mtime > _SPARE_S:
                        native.unlink(spare.path)

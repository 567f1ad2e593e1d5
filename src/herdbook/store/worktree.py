"""The vault's files as they are on disk. No symlink is ever followed."""

import errno
import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from herdbook.model import layout
from herdbook.model.errors import InvalidError
from herdbook.model.fields import Version
from herdbook.model.memory import MAX_FILE_BYTES

# A stamp that matches no other: the file must be read to know whether it changed.
UNSETTLED = 0
_SETTLE_NS = 2_000_000_000


def stamp_of(status: os.stat_result) -> int:
    return hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)) or 1


class WorkTree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._prefix = f"{root}/"

    def is_reachable(self, path: str) -> bool:
        """Whether `path` lies inside the vault, with no link or file among its folders."""
        if not layout.is_safe(path):
            return False
        folder = path
        while folder := folder.rpartition("/")[0]:
            try:
                if not stat.S_ISDIR(os.lstat(self._prefix + folder).st_mode):
                    return False
            except (FileNotFoundError, NotADirectoryError):
                continue
        return True

    def read(self, path: str) -> bytes | None:
        """A file's bytes, or None if it is absent. Raises `InvalidError` if it is off limits."""
        return self.read_stamped(path)[0]

    def read_stamped(self, path: str) -> tuple[bytes | None, int]:
        def refuse(cause: str) -> InvalidError:
            return InvalidError(f"{path} cannot be read: {cause}.", path=path)

        link = "it is a symlink, or lies behind one; put the file itself there"
        try:
            descriptor = os.open(self._prefix + path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except (FileNotFoundError, NotADirectoryError):
            return None, UNSETTLED
        except OSError as error:
            if error.errno == errno.ELOOP:
                raise refuse(link) from None
            if error.errno in (errno.EACCES, errno.ENAMETOOLONG):
                raise refuse(f"{error.strerror}; mend that".lower()) from None
            raise
        try:
            status = os.fstat(descriptor)
            if not self.is_reachable(path):
                raise refuse(link)
            if not stat.S_ISREG(status.st_mode):
                raise refuse("it is not a regular file; move it away")
            if status.st_size > MAX_FILE_BYTES and layout.id_at(path):
                raise refuse("it is larger than 1 MiB; split it")
            with open(descriptor, "rb", buffering=0, closefd=False) as file:
                data = file.readall()
        finally:
            os.close(descriptor)
        # A second save within the clock's grain would leave the same stamp.
        settled = time.time_ns() - status.st_ctime_ns > _SETTLE_NS
        return data, stamp_of(status) if settled else UNSETTLED

    def find(self, id: str) -> Version | None:
        for path in layout.paths_of(id):
            if (data := self.read(path)) is not None:
                return Version(path, data)
        return None

    def scan(self, *folders: str) -> Iterator[tuple[str, int]]:
        """The files below these folders, with their stamps. A symlink counts as a file."""
        for folder in folders:
            if not self.is_reachable(folder + "/x"):
                if os.path.lexists(self._prefix + folder):
                    yield folder, UNSETTLED
                continue
            try:
                with os.scandir(self._prefix + folder) as listing:
                    found = list(listing)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except PermissionError:
                yield folder, UNSETTLED
                continue
            for entry in found:
                path = f"{folder}/{entry.name}"
                try:
                    status = entry.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                if stat.S_ISDIR(status.st_mode):
                    yield from self.scan(path)
                else:
                    yield path, stamp_of(status)

    def scan_memories(self) -> Iterator[tuple[str, int]]:
        found = self.scan(layout.MEMORIES, layout.ARCHIVE)
        return (entry for entry in found if layout.is_meant_as_memory(entry[0]))

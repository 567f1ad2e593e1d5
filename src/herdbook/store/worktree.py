"""The vault's files as they are on disk. No symlink is ever followed.

A path finds only a file of that very name, whatever the file system would make of it.
"""

import errno
import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from herdbook.model import layout
from herdbook.model.errors import InvalidError
from herdbook.model.fields import Version
from herdbook.model.memory import MAX_FILE_BYTES
from herdbook.system import spelling
from herdbook.system.bare import native, open_no_follow
from herdbook.system.files import may_write_in, read_all

# A stamp that matches no other: the file must be read to know whether it changed.
UNSETTLED = 0
_SETTLE_NS = 2_000_000_000
# A memory past its limit is still compared, moved and replaced, up to this size.
_MOST_BYTES = 256 * MAX_FILE_BYTES


def stamp_of(status: os.stat_result) -> int:
    return hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)) or 1


class ClosedFolderError(InvalidError):
    """It cannot be told whether the file is there."""


class WorkTree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._prefix = f"{root}/"
        self._folds: bool | None = None
        self._names = spelling.Names()

    @property
    def folds(self) -> bool:
        """Whether two names may be one file here."""
        if self._folds is None:
            self._folds = spelling.folds(self._prefix)
        return bool(self._folds)

    def misfit(self, path: str) -> str | None:
        """Why no file can have this path here and now, with the next step."""
        if not self.folds:
            return None
        parts = path.split("/")
        for at, part in enumerate(parts, 1):
            start = "/".join(parts[:at])
            if cause := spelling.refusal(part):
                return f"{cause}. Rename {start} in a clone on another system, or on the host"
            if own := layout.mistaken_folder(start):
                return layout.one_file(start, own)
        if (stored := self._names.respelled(self._prefix, path)) == path:
            return None
        found = stored.split("/")
        end = next(at for at, part in enumerate(parts) if part != found[at]) + 1
        there, wanted = "/".join(found[:end]), "/".join(parts[:end])
        if layout.mistaken_folder(there):
            return f"the folder {wanted} is spelled {there} on this disk. Rename it to {wanted}"
        return layout.one_file(there, wanted)

    def is_reachable(self, path: str) -> bool:
        """Whether `path` lies inside the vault, with no link or file among its folders."""
        if not layout.is_safe(path):
            return False
        if self.folds and "/" in path and self.misfit(path.rpartition("/")[0]):
            return False
        folder = path
        while folder := folder.rpartition("/")[0]:
            try:
                if not stat.S_ISDIR(native.lstat(self._prefix + folder).st_mode):
                    return False
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                continue
            except OSError as error:
                if error.errno not in (errno.ELOOP, errno.ENAMETOOLONG):
                    raise
                return False
        return True

    def has(self, path: str) -> bool:
        return os.path.lexists(self._prefix + path) and not self.misfit(path)

    def obstacle(self, path: str, device: int) -> str | None:
        """Why a file from that device could not be renamed to `path`, with the next step."""
        if not self.is_reachable(path):
            link = "one of its folders is a symlink or a file. Put the real folder there"
            return self.misfit(path) or link
        folder = os.path.dirname(self._prefix + path)
        while not os.path.isdir(folder) and len(folder) >= len(self._prefix):
            folder = os.path.dirname(folder)
        if not may_write_in(folder):
            return f"{folder} is read-only. Make it writable"
        if native.stat(folder).st_dev != device:
            return f"{folder} is on another file system than git's folder. Put it on the same"
        return None

    def read(self, path: str, *, any_size: bool = False) -> bytes | None:
        """A file's bytes, or None if it is absent. Raises `InvalidError` if it is off limits."""
        return self.read_with_status(path, any_size=any_size)[0]

    def read_stamped(self, path: str, *, any_size: bool = False) -> tuple[bytes | None, int]:
        data, status = self.read_with_status(path, any_size=any_size)
        # A second save within the clock's grain would leave the same stamp.
        if status is None or time.time_ns() - status.st_ctime_ns <= _SETTLE_NS:
            return data, UNSETTLED
        return data, stamp_of(status)

    def read_with_status(
        self, path: str, *, any_size: bool = False
    ) -> tuple[bytes | None, os.stat_result | None]:
        def refuse(cause: str, kind: type[InvalidError] = InvalidError) -> InvalidError:
            return kind(f"{path} cannot be read: {cause}.", path=path)

        if self.folds and self.misfit(path):
            return None, None
        link = "it is a symlink, or lies behind one; put the file itself there"
        try:
            descriptor = open_no_follow(self._prefix + path)
        except (FileNotFoundError, NotADirectoryError):
            return None, None
        except OSError as error:
            kind = InvalidError if self.has(path) else ClosedFolderError
            if error.errno == errno.ELOOP:
                raise refuse(link, kind) from None
            if error.errno in (errno.EACCES, errno.ENAMETOOLONG, errno.ENXIO):
                raise refuse(f"{error.strerror}; mend that".lower(), kind) from None
            raise
        try:
            status = native.fstat(descriptor)
            if not self.is_reachable(path):
                raise refuse(link)
            if not stat.S_ISREG(status.st_mode):
                raise refuse("it is not a regular file; move it away")
            most = _MOST_BYTES if any_size else MAX_FILE_BYTES
            if status.st_size > most and layout.id_at(path):
                raise refuse("it is larger than 1 MiB; split it")
            return read_all(descriptor), status
        finally:
            os.close(descriptor)

    def find(self, id: str) -> Version | None:
        """A memory's file, even one that is too large to load. A closed folder is passed over."""
        for path in layout.paths_of(id):
            with suppress(ClosedFolderError):
                if (data := self.read(path, any_size=True)) is not None:
                    return Version(path, data)
        return None

    def scan(self, *folders: str) -> Iterator[tuple[str, int]]:
        """The files below these folders, with their stamps. A symlink counts as a file."""
        for folder in folders:
            if not self.is_reachable(folder + "/x"):
                if self.has(folder):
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
                if not path.isascii() and self.folds and self.has(spelling.composed(path)):
                    path = spelling.composed(path)  # As git on macOS does.
                try:
                    status = native.lstat(entry.path)
                except FileNotFoundError:
                    continue
                except PermissionError:  # The folder can be listed, but not entered.
                    yield path, UNSETTLED
                    continue
                if stat.S_ISDIR(status.st_mode):
                    yield from self.scan(path)
                else:
                    yield path, stamp_of(status)

    def scan_memories(self) -> Iterator[tuple[str, int]]:
        found = self.scan(layout.MEMORIES, layout.ARCHIVE)
        return (entry for entry in found if layout.is_meant_as_memory(entry[0]))

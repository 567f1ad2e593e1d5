"""Keep git's index in step with our commits, so that `git status` stays clean."""

import hashlib
import os
import re
import struct
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from operator import itemgetter
from pathlib import Path

import pygit2
from pygit2.enums import FileMode

from herdbook.model import layout
from herdbook.model.errors import BusyError, UnsupportedError
from herdbook.store.trees import Entry

_VERSION_2 = b"DIRC\0\0\0\2"
# 62 fixed bytes and a path, padded with at least one NUL to a multiple of 8.
_ROW = re.compile(rb".{56}(?:.{7}[^\0])*.{7}\0", re.S)
_UNMERGED = 0x30

_Changes = Mapping[str, Entry | None]


class GitIndex:
    """For the holder of `index.lock`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # The last index made here: its checksum, and its rows.
        self._made: tuple[bytes, list[bytes]] | None = None

    def write_next(
        self, target: Path, changes: _Changes, everything: Callable[[], Mapping[str, Entry]]
    ) -> None:
        """Write to `target` a copy with these changes. What a person staged stays."""
        usual = len(changes) <= 100 and all(map(layout.id_at, changes))
        if not usual or (rows := self._take_rows()) is None:
            _rewrite(self.path, target, changes, everything)
            return
        # A few memories in a plain index: this is many times faster than libgit2.
        for path, entry in changes.items():
            name = path.encode()
            at = bisect_left(rows, name, key=_path_of)
            found = at < len(rows) and _path_of(rows[at]) == name
            rows[at : at + found] = [_row(name, entry)] if entry else []
        checksum = hashlib.sha1(usedforsecurity=False)
        with open(target, "wb") as file:
            for part in _parts(rows):
                checksum.update(part)
                file.write(part)
            file.write(checksum.digest())
        self._made = checksum.digest(), rows

    def _take_rows(self) -> list[bytes] | None:
        """The rows of the index on disk, to be changed. None unless it is a plain one."""
        made, self._made = self._made, None
        try:
            with open(self.path, "rb", buffering=0) as file:
                end = max(os.fstat(file.fileno()).st_size - 20, 0)
                # Whoever else writes the index gives it another checksum.
                if made and os.pread(file.fileno(), 20, end) == made[0]:
                    return made[1]
                return _parse(file.readall())
        except FileNotFoundError:
            return None


def _rewrite(
    index: Path, target: Path, changes: _Changes, everything: Callable[[], Mapping[str, Entry]]
) -> None:
    if index.exists() and index.stat().st_size:
        # libgit2 saves by renaming, so the linked original is left as it is.
        os.link(index, target)
    else:
        changes = everything()
    try:
        staged = pygit2.Index(str(target))
    except (OSError, pygit2.GitError) as error:
        raise UnsupportedError(
            f"{index} is split, sparse or damaged. Delete that file: herdbook builds a new one, "
            "and no memory is lost."
        ) from error
    if staged.conflicts is not None:
        raise BusyError(
            "The vault has unmerged files from a git merge, rebase or stash. "
            "Settle them (see `git status` there), then try again."
        )
    for path, entry in changes.items():
        if entry is None and path in staged:
            staged.remove(path)
        elif entry and layout.is_safe(path):
            staged.add(pygit2.IndexEntry(path, pygit2.Oid(hex=entry.oid), FileMode(entry.mode)))
    try:
        staged.write()
    except pygit2.GitError as error:
        raise OSError(str(error)) from error


def _parse(index: bytes) -> list[bytes] | None:
    if not index.startswith(_VERSION_2):
        return None
    count = int.from_bytes(index[8:12])
    rows: list[bytes] = _ROW.findall(index, 12, len(index) - 20)[:count]
    at = 12 + sum(map(len, rows))
    while at < len(index) - 20:
        # Extensions in upper case are caches, and may go. The others change what rows mean.
        if not index[at : at + 4].isupper():
            return None
        at += 8 + int.from_bytes(index[at + 4 : at + 8])
    if len(rows) != count or at != len(index) - 20:
        return None
    return None if any(flags & _UNMERGED for flags in set(map(itemgetter(60), rows))) else rows


def _parts(rows: list[bytes]) -> Iterator[bytes]:
    """Pieces that fit the processor's cache are quicker than one of many megabytes."""
    yield _VERSION_2 + len(rows).to_bytes(4)
    for start in range(0, len(rows), 1024):
        yield b"".join(rows[start : start + 1024])


def _path_of(row: bytes) -> bytes:
    return row[62:].rstrip(b"\0")


def _row(name: bytes, entry: Entry) -> bytes:
    # With no stat data git compares the content once, and fills it in.
    row = struct.pack(">24xI12x20sH", entry.mode, bytes.fromhex(entry.oid), len(name)) + name
    return row + bytes(8 - len(row) % 8)

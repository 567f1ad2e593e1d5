"""Keep git's index in step with our commits, so that plain git finds the work tree clean.

It is written here because libgit2 takes many times as long, and drops an entry's flags.
"""

import hashlib
import os
import re
import struct
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from herdbook.git import hashing
from herdbook.git.command import git
from herdbook.git.refs import held_by_git
from herdbook.git.rows import Piece, Rows
from herdbook.git.trees import Entry
from herdbook.model.errors import BusyError
from herdbook.system.bare import native
from herdbook.system.files import identity_for_git, link, read_all, unlink
from herdbook.system.staging import Stage

# Marks, as bits of the four bytes that follow an entry's hash.
ASSUMED, SKIPPED = 0x8000_0000, 0x4000_4000
_EXTENDED, _UNMERGED = 0x40, 0x30
# 62 fixed bytes, or 64 with more flags, and a path, padded with NULs to a multiple of 8.
_ANY_ROW = rb"(?:.{60}[\x40-\x7f\xc0-\xff].{3}|.{56})(?:.{7}[^\0])*.{7}\0"
# The flags end with the path's length, which is the quicker way for the usual lengths.
_ROW = re.compile(rb".{60}\0(?:[\x22-\x29].{41}|[\x1a-\x21].{33})\0|" + _ANY_ROW, re.S)
_NO_STATUS = bytes(8)
_MANY = 200
_PLAIN = (
    *("-c", "core.splitIndex=false", "-c", "index.sparse=false", "-c", "core.fsmonitor=false"),
    *("-c", "core.hooksPath=/dev/null", "update-index", "--no-split-index"),
    *("--index-version=3", "--force-write-index"),
)


class Row(NamedTuple):
    """`status` is the file's, if that is known to hold the entry. Without it git has to look."""

    entry: Entry
    status: os.stat_result | None = None
    marks: int = 0


@dataclass(frozen=True, slots=True)
class Snapshot:
    """An index as it was read. Of one that is not `whole`, only the marks are of use."""

    rows: Rows = field(default_factory=lambda: Rows(_path_of))
    marks: dict[str, int] = field(default_factory=dict)
    whole: bool = True
    unmerged: bool = False
    # The rows of files saved so lately that git could take another save for none.
    racy: list[bytes] = field(default_factory=list)
    extended: bool = False

    def was_checked_out(self, path: str, entry: Entry) -> bool:
        row = self.rows.get(native.fsencode(path))
        return row is not None and row[40:60].hex() == entry.oid and row[8:16] != _NO_STATUS

    def never_checked_out(self) -> dict[str, str]:
        """The blobs that no file is known to have held, though one should."""
        blobs = _blobs(row for row in self.rows if row[8:16] == _NO_STATUS)
        return {path: oid for path, oid in blobs.items() if path not in self.marks}

    def blobs(self) -> dict[str, str]:
        return _blobs(self.rows)

    def check_merged(self) -> None:
        if self.unmerged:
            raise BusyError(
                "The vault has unmerged files from a git merge, rebase or stash. "
                "Settle them (see `git status` there), then try again."
            )


class _Facts(NamedTuple):
    """Of a piece: its rows' first bytes of flags, and the second in which the last was saved."""

    flags: set[int]
    newest: bytes


class GitIndex:
    def __init__(self, git_dir: Path, scratch: Path) -> None:
        self.path = git_dir / "index"
        self._name = str(self.path)
        self._scratch = scratch
        self._last: tuple[tuple[int, bytes], Snapshot] | None = None
        self._facts: WeakKeyDictionary[Piece, _Facts] = WeakKeyDictionary()

    def read(self) -> Snapshot:
        try:
            descriptor = native.open(self._name, os.O_RDONLY)
        except FileNotFoundError:
            return Snapshot()
        try:
            status = native.fstat(descriptor)
            os.lseek(descriptor, max(status.st_size - 20, 0), os.SEEK_SET)
            checksum = os.read(descriptor, 20)
            # Git may be set to write no checksum.
            key = (status.st_size if any(checksum) else status.st_ctime_ns), checksum
            if (last := self._last) and last[0] == key:
                return last[1]
            os.lseek(descriptor, 0, os.SEEK_SET)
            data = os.read(descriptor, status.st_size) + read_all(descriptor)
        finally:
            os.close(descriptor)
        known = (last[1] if last else Snapshot()).rows
        rows = _parse(data, known)
        if rows is None and _is_intact(data):
            rows = _parse(self._made_plain(), known)
        if rows is None:
            found = Snapshot(marks=_marks(_ROW.findall(data, 12)), whole=False)
        else:
            found = self._snapshot(rows, int(status.st_mtime).to_bytes(4))
        self._last = key, found
        return found

    def _snapshot(self, rows: Rows, since: bytes) -> Snapshot:
        flags, marks, racy = set[int](), dict[str, int](), list[bytes]()
        for piece in rows.pieces:
            if (facts := self._facts.get(piece)) is None:
                newest = max(map(itemgetter(slice(8, 12)), piece.rows))
                facts = self._facts[piece] = _Facts(set(map(itemgetter(60), piece.rows)), newest)
            flags |= facts.flags
            if max(facts.flags) >= _EXTENDED:
                marks |= _marks(piece.rows)
            if facts.newest >= since:
                racy += [row for row in piece.rows if row[8:12] >= since]
        unmerged, extended = (any(flag & bit for flag in flags) for bit in (_UNMERGED, _EXTENDED))
        return Snapshot(rows, marks, True, unmerged, racy, extended)

    def _made_plain(self) -> bytes:
        """A split, sparse or compressed index as a plain list. Only git knows all these forms."""
        git_dir = self.path.parent
        with Stage(self._scratch) as stage:
            copy = stage.add(self.path.read_bytes())
            env = {"GIT_INDEX_FILE": copy}
            done = git(f"--git-dir={git_dir}", *_PLAIN, cwd=git_dir.parent, env=env)
            return b"" if done.returncode else Path(copy).read_bytes()

    def begin_next(
        self, stage: Stage, was: Snapshot, changes: Mapping[str, Row | None]
    ) -> Callable[[], str]:
        """A copy with these changes. What a person staged or marked in other paths stays.

        A large one is written while the caller goes on. The returned function gives its file.
        """
        rows, marks, racy = was.rows.copy(), dict(was.marks), []
        changed, soon = set(map(native.fsencode, changes)), int(time.time() + 0.1).to_bytes(4)
        for row in was.racy:
            if (name := _path_of(row)) in changed:
                continue
            # Within the second, git itself looks. After it, it would go by the status alone.
            if row[8:12] >= soon or self._is_unchanged(row):
                racy.append(row)
            else:
                rows.put(name, row[:36] + bytes(4) + row[40:])  # With no size, git has to look.
        made: dict[bytes, bytes | None] = {}
        for path, new in changes.items():
            name = native.fsencode(path)
            made[name] = new and _row(name, new)
            marks.pop(path, None)
            if new and new.marks:
                marks[path] = new.marks
        racy += filter(None, made.values())
        rows = _with(rows, made)
        extended = was.extended or any(mark & SKIPPED for mark in marks.values())
        parts = [_header(len(rows), extended), *rows.parts()]
        written, checksum = _sealed(stage, parts)

        def finish() -> str:
            staged = written()
            status = native.stat(staged)
            since = int(status.st_mtime).to_bytes(4)
            still = [row for row in racy if row[8:12] >= since]
            made_now = Snapshot(rows, marks, racy=still, extended=extended)
            self._last = (status.st_size, checksum()), made_now
            hashing.expect([_header(len(rows) + 1, extended), *parts[1:]])
            return staged

        return finish

    def _is_unchanged(self, row: bytes) -> bool:
        with suppress(OSError):
            now = _status(
                native.lstat(native.fsencode(self.path.parent.parent) + b"/" + _path_of(row))
            )
            return (row[8:16], row[36:40]) == (now[8:16], now[32:36])
        return False


def looks_same(one: os.stat_result | None, other: os.stat_result) -> bool:
    """Whether git takes them for one, given that it is told to ignore the time of a rename."""
    return one is other or (one is not None and _status(one)[8:] == _status(other)[8:])


def _is_intact(index: bytes) -> bool:
    checksum = hashlib.sha1(memoryview(index)[:-20], usedforsecurity=False).digest()
    return index.startswith(b"DIRC") and index[-20:] in (checksum, bytes(20))


def _sealed(stage: Stage, parts: list[bytes]) -> tuple[Callable[[], str], Callable[[], bytes]]:
    """Functions that wait for the staged file, and for its checksum."""
    if len(parts) <= hashing.FEW_PARTS:
        digest = hashing.sha1(parts)
        staged = stage.add(b"".join([*parts, digest]))
        return lambda: staged, lambda: digest
    checksum = stage.meanwhile(partial(hashing.sha1, parts))

    def content() -> Iterator[bytes]:
        yield from parts
        yield checksum()

    return stage.add_meanwhile(content()), checksum


def _header(count: int, extended: bool) -> bytes:
    return b"DIRC" + (2 + extended).to_bytes(4) + count.to_bytes(4)


def _parse(index: bytes, known: Rows) -> Rows | None:
    if index[4:8] not in (b"\0\0\0\2", b"\0\0\0\3") or not _is_intact(index):
        return None
    count = int.from_bytes(index[8:12])
    rows = known.next_version(_ROW, index, 12, count)
    at = 12 + sum(map(len, rows.parts()))
    while at < len(index) - 20:
        # Extensions in upper case are caches, and may go. The others change what rows mean.
        if not index[at : at + 4].isupper():
            return None
        at += 8 + int.from_bytes(index[at + 4 : at + 8])
    return rows if len(rows) == count and at == len(index) - 20 else None


def _with(rows: Rows, made: Mapping[bytes, bytes | None]) -> Rows:
    """Past one change in twenty rows, sorting them all is quicker than a search for each."""
    if len(made) < _MANY or len(made) * 20 < len(rows):
        for name, row in made.items():
            if not rows.put(name, row) and row:
                _make_way(rows, name)
        return rows
    every = {_path_of(row): row for row in rows} | dict(made)
    kept = {name: row for name, row in every.items() if row}
    rows, folders = Rows.of(_path_of, [kept[name] for name in sorted(kept)]), set(kept)
    while folders := {name.rpartition(b"/")[0] for name in folders} - {b""}:
        for name in folders & kept.keys():
            if made.get(name):
                _make_way(rows, name)
            else:
                rows.put(name, None)
    return rows


def _make_way(rows: Rows, name: bytes) -> None:
    """A name is a file or a folder, never both."""
    while (row := rows.first_from(name + b"/")) and _path_of(row).startswith(name + b"/"):
        rows.put(_path_of(row), None)
    while name := name.rpartition(b"/")[0]:
        rows.put(name, None)


def _blobs(rows: Iterable[bytes]) -> dict[str, str]:
    plain = (row for row in rows if row[26] >> 4 == 0o10)
    return {native.fsdecode(_path_of(row)): row[40:60].hex() for row in plain}


def _marks(rows: Iterable[bytes]) -> dict[str, int]:
    flagged = (row for row in rows if row[60] & 0xC0)
    return {native.fsdecode(_path_of(row)): marks for row in flagged if (marks := _marks_of(row))}


def _path_of(row: bytes) -> bytes:
    return row[64 if row[60] & _EXTENDED else 62 :].rstrip(b"\0")


def _marks_of(row: bytes) -> int:
    flags = int.from_bytes(row[60:64])
    return flags & ASSUMED | SKIPPED * (flags & SKIPPED == SKIPPED)


def _status(of: os.stat_result) -> bytes:
    times = (*divmod(of.st_ctime_ns, 10**9), *divmod(of.st_mtime_ns, 10**9))
    numbers = (*times, *identity_for_git(of), of.st_uid, of.st_gid, of.st_size)
    try:
        return struct.pack(">9I", *numbers)
    except struct.error:  # Git keeps the low bits of what is too large.
        return struct.pack(">9I", *[number & 0xFFFF_FFFF for number in numbers])


def _row(name: bytes, new: Row) -> bytes:
    status = _status(new.status) if new.status else bytes(36)
    flags = (new.marks | min(len(name), 0xFFF) << 16).to_bytes(4)
    mode = 0o100755 if new.entry.mode & 0o100 else 0o100644
    head = status[:24] + (mode if new.entry.is_file else new.entry.mode).to_bytes(4) + status[24:]
    row = head + bytes.fromhex(new.entry.oid) + flags[: 4 if flags[0] & _EXTENDED else 2] + name
    return row + bytes(8 - len(row) % 8)


class IndexLock:
    """`index.lock`, which keeps plain git out. Ours is a file that begins with `mark`."""

    def __init__(self, git_dir: Path, mark: bytes) -> None:
        self.path = git_dir / "index.lock"
        self._mark = mark

    @property
    def is_ours(self) -> bool:
        """Git's own is empty or an index."""
        try:
            with self.path.open("rb") as file:
                return file.read(len(self._mark)) == self._mark
        except FileNotFoundError:
            return False

    def check_free(self) -> None:
        if self.is_ours:
            # After a power cut, the lock may be back without the file that it was made from.
            unlink(self.path)
        elif self.path.exists():
            raise held_by_git(self.path)

    def take(self, marked: Path) -> None:
        try:
            link(marked, self.path)
        except FileExistsError:
            raise held_by_git(self.path) from None

    def release(self) -> None:
        if self.is_ours:
            unlink(self.path)

"""Which memories hold a stem, and how often.

FTS5 keeps each memory's stems, and finds them for hooks. It would give a list one row at a time,
so each is also packed as two arrays. A memory's number carries its length in its low bits, so the
lists alone are enough to score it.

Packing one memory would touch a page for each of its words. So the latest changes stay loose, a
reader applies them to what it reads, and they are packed together.
"""

import math
import sqlite3
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from herdbook.search import rows, terms
from herdbook.search.queries import AMONG, as_json

LENGTH_BITS = 7
_STEPS_PER_DOUBLING = 6
LENGTHS = [2 ** (step / _STEPS_PER_DOUBLING) for step in range(1 << LENGTH_BITS)]
MOST_LOOSE = 64
# A row has the part of a list for 8,192 numbers, so that a change to it costs the same at any size.
BLOCK_BITS = 13 + LENGTH_BITS
_MOST_TIMES = 255

# `spellings` only grows. A word that no memory holds any more has no postings, and finds nothing.
SCHEMA = """
CREATE VIRTUAL TABLE IF NOT EXISTS stems USING fts5 (
    text, tokenize = ascii, columnsize = 0, detail = none
);
CREATE TABLE IF NOT EXISTS lists (
    stem TEXT, block INTEGER, counts BLOB, numbers BLOB, UNIQUE (stem, block)
);
CREATE TABLE IF NOT EXISTS gone (n INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE IF NOT EXISTS spellings (word TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS totals (
    memories INTEGER, length REAL, added INTEGER, birth INTEGER, packed INTEGER
);
INSERT INTO totals SELECT 0, 0, 0, random(), 0 WHERE NOT EXISTS (SELECT 1 FROM totals);
"""
_APPEND = (
    "ON CONFLICT (stem, block) DO UPDATE SET counts = CAST(counts || excluded.counts AS BLOB), "
    "numbers = CAST(numbers || excluded.numbers AS BLOB)"
)
_PARTS = "SELECT numbers, counts FROM lists WHERE stem = ? ORDER BY block"


class Totals(NamedTuple):
    """Numbers only grow, and none is used twice in the index that `birth` names."""

    memories: int
    length: float
    added: int
    birth: int
    packed: int


def totals(db: sqlite3.Connection) -> Totals:
    return Totals(*db.execute("SELECT * FROM totals").fetchone())


class Posting:
    """The memories that hold a stem, in rising order, and how often each does."""

    __slots__ = ("counts", "numbers")

    def __init__(self, numbers: bytes = b"", counts: bytes = b"") -> None:
        self.numbers, self.counts = array("I", numbers), bytearray(counts)
        if len(self.numbers) != len(self.counts):
            raise ValueError("a list of the index is damaged")

    @classmethod
    def of(cls, counts: Mapping[int, int]) -> "Posting":
        found = cls()
        for n in sorted(counts):
            found.append(n, counts[n])
        return found

    def __len__(self) -> int:
        return len(self.numbers)

    def __contains__(self, n: int) -> bool:
        at = bisect_left(self.numbers, n)
        return at < len(self.numbers) and self.numbers[at] == n

    def items(self) -> Iterable[tuple[int, int]]:
        return zip(self.numbers, self.counts, strict=True)

    def append(self, n: int, count: int) -> None:
        self.numbers.append(n)
        self.counts.append(min(count, _MOST_TIMES))

    def remove(self, n: int) -> None:
        if n in self:
            at = bisect_left(self.numbers, n)
            del self.numbers[at], self.counts[at]


def add(db: sqlite3.Connection, texts: Sequence[tuple[str, int]], words: set[str]) -> list[int]:
    """Index memories, each as its stems and its length, and return their new numbers."""
    steps = [
        min(round(math.log2(length or 1) * _STEPS_PER_DOUBLING), len(LENGTHS) - 1)
        for _, length in texts
    ]
    before = totals(db)
    numbers = [at << LENGTH_BITS | step for at, step in enumerate(steps, before.added + 1)]
    db.execute(
        "UPDATE totals SET memories = memories + ?1, length = length + ?2, added = added + ?1",
        (len(texts), sum(LENGTHS[step] for step in steps)),
    )
    stems = [(n, text) for n, (text, _) in zip(numbers, texts, strict=True)]
    rows.insert(db, "stems (rowid, text)", stems)
    sql = "INSERT OR IGNORE INTO spellings SELECT value FROM json_each(?)"
    db.execute(sql, (as_json(sorted(words)),))
    if before.added + len(texts) - before.packed >= MOST_LOOSE:
        _pack_added(db, before.packed)
    return numbers


def remove(db: sqlite3.Connection, n: int) -> None:
    if n >> LENGTH_BITS <= totals(db).packed:
        db.execute("INSERT INTO gone SELECT rowid, text FROM stems WHERE rowid = ?", (n,))
    db.execute("DELETE FROM stems WHERE rowid = ?", (n,))
    db.execute(
        "UPDATE totals SET memories = memories - 1, length = length - ?",
        (LENGTHS[n % len(LENGTHS)],),
    )
    if db.execute("SELECT count(*) FROM gone").fetchone()[0] >= MOST_LOOSE:
        _pack_gone(db)


def _pack_added(db: sqlite3.Connection, packed: int) -> None:
    sql = "SELECT rowid, text FROM stems WHERE rowid >= ?"
    loose = dict(db.execute(sql, ((packed + 1) << LENGTH_BITS,)))
    for block, numbers in groupby(sorted(loose), lambda n: n >> BLOCK_BITS):
        found: defaultdict[str, list[int]] = defaultdict(list)
        for n in numbers:
            for stem in loose[n].split():
                found[stem].append(n)
        parts = [(stem, block, *_packed(Counter(found[stem]))) for stem in sorted(found)]
        rows.insert(db, "lists", parts, _APPEND)
    db.execute("UPDATE totals SET packed = added")


def _packed(counts: Mapping[int, int]) -> tuple[bytearray, bytearray]:
    try:
        times = bytearray(counts.values())
    except ValueError:
        times = bytearray(min(count, _MOST_TIMES) for count in counts.values())
    return times, bytearray(array("I", list(counts)))


def _pack_gone(db: sqlite3.Connection) -> None:
    found: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
    for n, text in db.execute("SELECT n, text FROM gone"):
        for stem in set(text.split()):
            found[stem, n >> BLOCK_BITS].append(n)
    for key, numbers in found.items():
        sql = "SELECT rowid, numbers, counts FROM lists WHERE stem = ? AND block = ?"
        row, *packed = db.execute(sql, key).fetchone()
        part = Posting(*packed)
        for n in numbers:
            part.remove(n)
        if part:
            sql = "UPDATE lists SET numbers = ?, counts = ? WHERE rowid = ?"
            db.execute(sql, (part.numbers, part.counts, row))
        else:
            db.execute("DELETE FROM lists WHERE rowid = ?", (row,))
    db.execute("DELETE FROM gone")


@lru_cache(MOST_LOOSE)
def _counted(text: str) -> Counter[str]:
    return Counter(text.split())


# By path and revision, from which the stems follow in any index.
_seen: dict[str, Counter[str]] = {}


def _added(db: sqlite3.Connection, packed: int) -> list[tuple[int, Counter[str]]]:
    sql = "SELECT n, path || revision FROM memories WHERE n >= ? ORDER BY n"
    found = []
    if len(_seen) > 2 * MOST_LOOSE:
        _seen.clear()
    for n, key in db.execute(sql, ((packed + 1) << LENGTH_BITS,)).fetchall():
        if (counts := _seen.get(key)) is None:
            counts = _seen[key] = Counter(texts(db, [n])[n].split())
        found.append((n, counts))
    return found


class Lists:
    """The lists as one snapshot of the index has them. What it returns is not to be changed."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db, self.totals = db, totals(db)
        self._added = _added(db, self.totals.packed)
        self._gone = [(n, _counted(text)) for n, text in db.execute("SELECT n, text FROM gone")]
        self._read: dict[str, Posting] = {}

    def of(self, stem: str) -> Posting:
        if (found := self._read.get(stem)) is None:
            # One unspaced character is the start of each pair that begins with it.
            is_start = len(stem) == 1 and terms.is_unspaced(stem)
            found = self._read[stem] = self._starting(stem) if is_start else self._exactly(stem)
        return found

    def _exactly(self, stem: str) -> Posting:
        return self._joined(stem, self.db.execute(_PARTS, (stem,)).fetchall())

    def _joined(self, stem: str, parts: list[tuple[bytes, bytes]]) -> Posting:
        found = Posting(*map(b"".join, zip(*parts, strict=True)))
        for n, counts in self._gone:
            if stem in counts:
                found.remove(n)
        for n, counts in self._added:
            if stem in counts:
                found.append(n, counts[stem])
        return found

    def _starting(self, start: str) -> Posting:
        sql = "SELECT DISTINCT stem FROM lists WHERE stem BETWEEN ?1 AND ?1 || char(1114111)"
        stems = {stem for (stem,) in self.db.execute(sql, (start,))}
        stems.update(stem for _, counts in self._added for stem in counts if stem[0] == start)
        found: Counter[int] = Counter()
        for stem in stems:
            found.update(dict(self._exactly(stem).items()))
        return Posting.of(found)

    def short(self, stems: list[str], most: int) -> list[Posting]:
        """The lists of the stems that at most `most` memories hold. No long one is read whole."""
        found = []
        for stem in stems:
            parts, room = [], most + len(self._gone)
            for part in self.db.execute(_PARTS, (stem,)):
                if (room := room - len(part[1])) < 0:
                    break
                parts.append(part)
            else:
                found.append(self._joined(stem, parts))
        return [posting for posting in found if len(posting) <= most]


def texts(db: sqlite3.Connection, numbers: list[int]) -> dict[int, str]:
    """These memories' stems in their order, with a space on both sides of each."""
    found = db.execute(
        f"SELECT rowid, ' ' || text || ' ' FROM stems WHERE rowid IN {AMONG}",
        (as_json(numbers),),
    )
    return dict(found)

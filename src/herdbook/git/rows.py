"""The sorted rows of a tree or of the index, in pieces that its versions share.

So a change, a comparison, or reading what another process made of it, costs a piece, not the whole.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

# Hashing and writing let go of the GIL for each piece, so smaller ones would be slower.
_PIECE = 1024
# How far from its old place a piece is looked for.
_SLACK_BYTES = 32_768


class Piece:
    __slots__ = ("__weakref__", "_data", "rows")

    def __init__(self, rows: list[bytes]) -> None:
        self.rows = rows
        self._data: bytes | None = None

    @property
    def data(self) -> bytes:
        if self._data is None:
            self._data = b"".join(self.rows)
        return self._data


def _cut(rows: list[bytes]) -> list[Piece]:
    """Into even pieces. One may grow to twice the size before it is cut again."""
    count = len(rows) // _PIECE or bool(rows)
    return [
        Piece(rows[len(rows) * n // count : len(rows) * (n + 1) // count]) for n in range(count)
    ]


class Rows:
    """Only a `copy` is ever changed, and only before another thread can see it."""

    def __init__(self, key: Callable[[bytes], bytes], pieces: Iterable[Piece] = ()) -> None:
        self.pieces = list(pieces)
        self._key = key
        self._own: set[Piece] = set()

    @classmethod
    def of(cls, key: Callable[[bytes], bytes], rows: list[bytes]) -> "Rows":
        return cls(key, _cut(rows))

    def __len__(self) -> int:
        return sum(len(piece.rows) for piece in self.pieces)

    def __bool__(self) -> bool:
        return bool(self.pieces)

    def __iter__(self) -> Iterator[bytes]:
        return chain.from_iterable(piece.rows for piece in self.pieces)

    def parts(self) -> list[bytes]:
        return [piece.data for piece in self.pieces]

    def apart_from(self, other: "Rows") -> list[bytes]:
        """Without the pieces that the two share."""
        shared = set(other.pieces)
        return [*chain.from_iterable(piece.rows for piece in self.pieces if piece not in shared)]

    def _place(self, name: bytes) -> tuple[int, int]:
        key, last = self._key, len(self.pieces) - 1
        n = bisect_left(self.pieces, name, hi=last, key=lambda piece: key(piece.rows[-1]))
        return n, bisect_left(self.pieces[n].rows, name, key=key)

    def first_from(self, name: bytes) -> bytes | None:
        """The row with this key, or else the next."""
        if not self.pieces:
            return None
        n, at = self._place(name)
        return rows[at] if at < len(rows := self.pieces[n].rows) else None

    def get(self, name: bytes) -> bytes | None:
        row = self.first_from(name)
        return row if row and self._key(row) == name else None

    def copy(self) -> "Rows":
        self._own.clear()
        return Rows(self._key, self.pieces)

    def put(self, name: bytes, row: bytes | None) -> bool:
        """Set the row with this key, or remove it. Returns whether there was one."""
        if not self.pieces:
            self.pieces = _cut([row] if row else [])
            return False
        n, at = self._place(name)
        piece = self.pieces[n]
        found = at < len(piece.rows) and self._key(piece.rows[at]) == name
        if found or row:
            rows = piece.rows if piece in self._own else list(piece.rows)
            rows[at : at + found] = [row] if row else []
            self._own.discard(piece)
            made = [Piece(rows)] if 0 < len(rows) < 2 * _PIECE else _cut(rows)
            self.pieces[n : n + 1] = made
            self._own.update(made)
        return found

    def next_version(
        self, row: re.Pattern[bytes], data: bytes, start: int = 0, most: int | None = None
    ) -> "Rows":
        """The first rows in `data`. Those of our pieces that it has are not taken apart again."""
        pieces, at, missed, count = [], start, 0, 0
        for piece in self.pieces:
            near = at + missed
            first, end = piece.rows[0], near + _SLACK_BYTES
            found = data.find(first, max(at, near - _SLACK_BYTES), end)
            if found >= 0 and data.startswith(piece.data, found):
                between = row.findall(data, at, found)
                total = count + len(between) + len(piece.rows)
                # Otherwise it only looks like the piece, and begins inside a row or past the last.
                if sum(map(len, between)) == found - at and (most is None or total <= most):
                    pieces += [*_cut(between), piece]
                    at, missed, count = found + len(piece.data), 0, total
                    continue
            missed += len(piece.data)
        rest = row.findall(data, at)
        return Rows(self._key, [*pieces, *_cut(rest if most is None else rest[: most - count])])

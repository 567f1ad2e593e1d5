"""Insert many rows with few statements."""

import sqlite3
from collections.abc import Sequence
from itertools import chain

# Few sizes, so that the statements stay prepared.
_SIZES = (512, 32)


def insert(
    db: sqlite3.Connection, into: str, rows: Sequence[Sequence[object]], clash: str = ""
) -> None:
    if not rows:
        return
    one, at = f"({','.join('?' * len(rows[0]))})", 0
    # With FAIL, no journal is kept to take one statement back: the transaction is undone whole.
    start = f"INSERT OR FAIL INTO {into} VALUES"
    for size in _SIZES:
        while len(rows) - at >= size:
            values = [*chain.from_iterable(rows[at : at + size])]
            db.execute(f"{start} {','.join([one] * size)} {clash}", values)
            at += size
    db.executemany(f"{start} {one} {clash}", rows[at:])

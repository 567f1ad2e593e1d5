"""The index's SQLite file. It holds nothing that the vault's files do not."""

import os
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from herdbook.model.table import FIELDS
from herdbook.model.text import folded
from herdbook.search import briefing, cues, postings, rows
from herdbook.search.entries import Entry
from herdbook.system.files import open_or_create

# In the file's name, so that two versions of herdbook on one clone do not undo each other. The
# fields are too: to a version that lacks one, a summary and a fingerprint are whole without it.
FILE = f"index-7-{zlib.crc32(' '.join(FIELDS).encode()):08x}.sqlite"
# For another process that is writing to the index.
MOST_WAIT_S = 10

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS files (
    path TEXT PRIMARY KEY, id TEXT, stamp INTEGER NOT NULL, problem TEXT
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS files_by_id ON files (id);
CREATE INDEX IF NOT EXISTS problems ON files (path) WHERE problem IS NOT NULL;
CREATE TABLE IF NOT EXISTS memories (
    n INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, path TEXT, revision TEXT, type TEXT,
    profile TEXT, importance REAL, created TEXT, updated TEXT, expires TEXT, fingerprint TEXT,
    key TEXT, reach INTEGER, name TEXT
);
CREATE INDEX IF NOT EXISTS by_name ON memories (name);
CREATE INDEX IF NOT EXISTS by_key ON memories (key) WHERE key IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_fingerprint ON memories (fingerprint);
CREATE INDEX IF NOT EXISTS by_updated ON memories (updated);
CREATE INDEX IF NOT EXISTS by_worth ON memories ({briefing.ORDER}, profile, expires, reach);
CREATE TABLE IF NOT EXISTS contents (n INTEGER PRIMARY KEY, summary BLOB, body TEXT);
CREATE TABLE IF NOT EXISTS tags (n INTEGER, tag TEXT, PRIMARY KEY (n, tag)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS supersedes (n INTEGER, old TEXT, PRIMARY KEY (n, old)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_old ON supersedes (old);
{postings.SCHEMA}
{cues.SCHEMA}
"""
_PER_MEMORY = ("memories", "contents", "tags", "supersedes", "cues")


def connect(path: Path | None, schema: str = _SCHEMA, wait: float = 0.01) -> sqlite3.Connection:
    """Open the index at `path`, or one in memory. Longer waits are the caller's, with no lock."""
    if path and not path.exists():
        with suppress(OSError):  # SQLite would not make it writable for others who share the vault.
            os.close(open_or_create(path, os.O_RDONLY))
    db = sqlite3.connect(
        path or ":memory:", timeout=wait, isolation_level=None, check_same_thread=False
    )
    try:
        db.create_function("folded", 1, folded, deterministic=True)
        db.execute("PRAGMA synchronous = NORMAL")
        hold(db)
        if not db.execute("PRAGMA user_version").fetchone()[0]:
            db.execute("PRAGMA journal_mode = WAL")
            db.executescript(f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = 1; COMMIT;")
    except BaseException:
        db.close()
        raise
    return db


def hold(db: sqlite3.Connection, megabytes: int = 3) -> None:
    """So much of the file in memory. Reading needs little, as the system keeps the rest."""
    db.execute(f"PRAGMA cache_size = -{megabytes * 1000}")


def empty(path: Path) -> None:
    """For an index that cannot be removed, as on Windows while another process has it open."""

    def give_up_if_busy(status: int, *_: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError("database is locked")

    with (
        suppress(sqlite3.Error),
        closing(connect(None)) as new,
        closing(sqlite3.connect(path, timeout=1)) as old,
    ):
        new.backup(old, progress=give_up_if_busy)
        old.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def remove_older(folder: Path) -> None:
    for path in folder.glob("index-*.sqlite*"):
        if not path.name.startswith(FILE):
            with suppress(OSError):
                path.unlink()


@contextmanager
def transaction(db: sqlite3.Connection, kind: str = "IMMEDIATE") -> Iterator[None]:
    db.execute(f"BEGIN {kind}")
    with db:
        yield


def is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def head(db: sqlite3.Connection) -> str | None:
    """The head that the index has caught up with: empty for none, None if it is unfinished."""
    row = db.execute("SELECT value FROM meta WHERE key = 'head'").fetchone()
    return row[0] if row else None


def remove(db: sqlite3.Connection, id: str) -> None:
    for (n,) in db.execute("SELECT n FROM memories WHERE id = ?", (id,)).fetchall():
        postings.remove(db, n)
        for table in _PER_MEMORY:
            db.execute(f"DELETE FROM {table} WHERE n = ?", (n,))


def insert(db: sqlite3.Connection, entries: Sequence[Entry], words: set[str]) -> None:
    if not (entries or words):
        return
    numbers = postings.add(db, [(one.stems, one.length) for one in entries], words)
    each = list(zip(numbers, entries, strict=True))
    rows.insert(db, "memories", [(n, *one.row) for n, one in each])
    rows.insert(db, "contents", [(n, one.summary, one.body) for n, one in each])
    rows.insert(db, "cues", [(*cue, n) for n, one in each for cue in one.cues])
    rows.insert(db, "tags", [(n, tag) for n, one in each for tag in one.tags])
    rows.insert(db, "supersedes", [(n, old) for n, one in each for old in one.supersedes])

"""Keep the index up with the vault: commits at once, and hand edits by a scan or a watch."""

import math
import os
import sqlite3
import struct
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal, TypeVar

import msgspec

from herdbook.model import layout
from herdbook.model.errors import BusyError, InvalidError, StorageError
from herdbook.model.fields import Version
from herdbook.search import backlog, database, intake, postings, queries
from herdbook.search.database import head as _head_of
from herdbook.search.entries import Entries
from herdbook.store.base import Store, Unready
from herdbook.system import deadline, log, progress
from herdbook.system.files import is_in_use
from herdbook.system.watching import Watch

T = TypeVar("T")
Query = Callable[[sqlite3.Connection], T]
# Hand edits too; agents' commits only, which needs no scan; or whatever is indexed already.
Sight = Literal["files", "commits", "cached"]

SCAN_EVERY_S = 1.5
# More files than this are indexed before the vault's lock is taken.
_BULK = 250
_MOST_AT_ONCE = 2500
# Pieces of text, from one write to the next.
_REMEMBERED = 8000
# From this many files on, a scan costs more than a search.
WATCH_FROM = 200
_WATCH_AT_ONCE_FROM = 20_000
# A watch does not hear of a save through a hard link from elsewhere.
_WATCH_TRUSTED_S = 600
_HOOK_WAIT_S = 0.3
# SQLite does not notice a damaged value, which then fails wherever it is used.
_DAMAGE = (sqlite3.DatabaseError, ValueError, TypeError, LookupError, ArithmeticError, struct.error)

_stamps = msgspec.json.Decoder(dict[str, int])


class Index:
    """Locks are always taken in this order: the vault's, this object's, SQLite's."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._path = store.state / database.FILE
        self._guard = threading.RLock()
        self._db: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._scanned_at: float | None = None
        self._watch: Watch | None = None
        self._watched_since = 0.0
        # What the watch has told of, and when, until it is indexed.
        self._touched: dict[str, float] = {}
        self._files = 0
        self._entries: Entries | None = None
        self._is_building = False
        self._backlog = backlog.Backlog(store, self._access)

    def close(self) -> None:
        with self._guard:
            if self._db:
                self._db.close()
            if self._watch:
                self._watch.close()
            self._db = self._scanned_at = self._watch = self._entries = None

    @property
    def scan_is_due(self) -> bool:
        return self._scanned_at is None or time.monotonic() - self._scanned_at > SCAN_EVERY_S

    def read(
        self,
        query: Query[T],
        *,
        sees: Sight = "files",
        hurried: bool = False,
        until: float = math.inf,
    ) -> T:
        """Catch up as far as `sees` asks, then run `query` on one snapshot.

        While another process is writing to the index, a `hurried` caller takes it as it is. So does
        any, at the time `until`, with the first index of a large vault: it has to ask `share`.
        """
        # It is only a cache: if it fails, try a new file, and then do without one.
        remedies = [self.discard, self._use_memory]
        started = time.monotonic()
        while True:
            try:
                if sees != "cached":
                    self._catch_up(scan=sees == "files" and self.scan_is_due, until=until)
                with self._access("DEFERRED") as db:
                    return query(db)
            except _DAMAGE as error:
                log.fault(log.INFO, "index_failed", error)
                log.spent(retries=1)
                busy = database.is_busy(error)
                size = max(self._files, self._backlog.total)
                may_leave = hurried or (self._backlog.is_open and time.monotonic() > until)
                # For about as long as it would take to index the vault in memory.
                patience = deadline.left(min(database.MOST_WAIT_S, 0.5 + size / 1000))
                if busy and may_leave and sees != "cached" and self._db:
                    sees = "cached"
                elif busy and time.monotonic() - started < patience:
                    deadline.pause(0.02)
                elif not remedies:
                    raise StorageError(
                        f"The search index failed ({error}). No memory is affected. "
                        "Run `herdbook reindex`."
                    ) from error
                else:
                    del remedies[: -1 if busy else 0]
                    remedies.pop(0)()
                    sees = "commits" if sees == "cached" else sees

    def share(self, db: sqlite3.Connection) -> tuple[int, int] | None:
        """In a query: how many memories an unfinished index has, and about how many it will."""
        if _head_of(db) is not None:
            return None
        done = postings.totals(db).memories
        return done, max(done, self._backlog.total)

    def build_on(self) -> None:
        """Finish a first index that a search has left."""
        if self._backlog.is_open:
            self._is_building = True
            try:
                self.catch_up()
            finally:
                self._is_building = False

    @contextmanager
    def _access(self, kind: str) -> Iterator[sqlite3.Connection]:
        with self._guard, database.transaction(db := self._connection(), kind):
            yield db

    def twins(self, fingerprint: str) -> list[str]:
        """For the holder of the vault's lock: the ids of memories that may say just this."""
        store = self._store
        head = store.head() or ""

        def look(db: sqlite3.Connection) -> tuple[list[str], str | None]:
            return queries.twins(db, fingerprint), _head_of(db)

        found, indexed = self.read(look, sees="cached")
        stale = self._changed(indexed, head)
        if (stale is None or len(stale) > _BULK) and store.may_prepare("index"):
            raise Unready(lambda: self.read(_head_of, sees="commits", hurried=True))
        if indexed != head or self._touched:
            found, indexed = self.read(look, sees="commits", hurried=True)
        if (missed := self._changed(indexed, head)) is None:
            missed = {path for path, _ in store.tree.scan_memories()}
        return [*found, *filter(None, map(layout.id_at, missed))]

    def catch_up(self, sees: Sight = "files") -> None:
        self.read(lambda db: None, sees=sees)

    def hurry(self, seconds: float) -> bool:
        """For a hook: catch up, with hand edits too. False if more is left after about that time.

        What was done is kept, so the next call goes on from there.
        """
        started = time.monotonic()

        def look(_: sqlite3.Connection) -> list[str]:
            return sorted(self._scan())

        stale = self.read(look, sees="cached")
        while len(stale) > _BULK:
            if not self._index_ahead(stale[-_BULK:]):
                return False
            del stale[-_BULK:]
            if time.monotonic() - started > seconds and len(stale) > _BULK:
                return False
        with self._guard:
            self._touched |= dict.fromkeys(stale, started)
        with deadline.within(_HOOK_WAIT_S):
            self.read(_head_of, sees="commits", hurried=True)
        self._scanned_at = time.monotonic()
        return not self._touched

    def _index_ahead(self, paths: list[str]) -> bool:
        """Without the vault's lock, and leaving the head. False if another process is at it."""
        try:
            self._index(paths, None)
        except sqlite3.OperationalError:
            return False
        except _DAMAGE:
            self.discard()
            return False
        return True

    def keep_up(self) -> None:
        """Take in new commits if that is quick. Nobody asked, so it must not delay an exit."""
        indexed = self.read(_head_of, sees="cached")
        stale = self._changed(indexed, self._store.head() or "")
        if stale and len(stale) + len(self._touched) <= _BULK:
            with suppress(BusyError), self._store.locked(0):
                self.read(_head_of, sees="commits", hurried=True)

    def look_ahead(self) -> None:
        """For a writer: find hand edits without the vault's lock, to be indexed once it is held."""
        if self._scanned_at is None:
            self.read(_head_of, hurried=True)
            return
        started = time.monotonic()

        def look(db: sqlite3.Connection) -> None:
            self._touched |= dict.fromkeys(self._hand_edits(), started)
            # Most are other agents' commits, which whoever wrote next has indexed.
            self._touched = {p: at for p, at in self._touched.items() if not self._has(db, p)}

        self.read(look, sees="cached")
        self._scanned_at = started

    def _has(self, db: sqlite3.Connection, path: str) -> bool:
        sql = "SELECT revision FROM memories JOIN files USING (id, path) WHERE id = ? AND path = ?"
        row = db.execute(f"{sql} AND problem IS NULL", (layout.id_at(path), path)).fetchone()
        with suppress(InvalidError):
            data = self._store.tree.read(path) if row else None
            return data is not None and Version(path, data).revision == row[0]
        return False

    def rebuild(self) -> None:
        self.discard()
        self.catch_up()

    def discard(self) -> None:
        with self._guard:
            self.close()
            for suffix in ("-wal", "-shm", ""):
                try:
                    os.unlink(f"{self._path}{suffix}")
                except OSError as error:
                    if is_in_use(error):
                        database.empty(self._path)
                        return

    def _use_memory(self) -> None:
        with self._guard:
            self.close()
            self._db, self._inode = database.connect(None), None

    def _connection(self) -> sqlite3.Connection:
        if self._db and self._inode is not None and self._inode != self._file_inode():
            self.close()  # It was deleted or rebuilt, and other processes use the new one.
        if self._db is None:
            with suppress(OSError, StorageError):
                self._store.make_state()
            self._db = database.connect(self._path)
            self._inode = self._file_inode()
        return self._db

    def _file_inode(self) -> int:
        try:
            return self._path.stat().st_ino
        except OSError:
            return 0

    def _indexed_head(self) -> str | None:
        with self._guard:
            return _head_of(self._connection())

    def _catch_up(self, *, scan: bool, until: float) -> None:
        store = self._store
        indexed, head = self._indexed_head(), store.head() or ""
        if indexed == head and not scan and not self._touched:
            return
        if indexed is None and self._is_building and until < math.inf:
            return  # Not even its last scan is worth making twice.
        if store.unfinished:
            with store.quiet():
                pass  # The files of `head` are in place after this.

        started = time.monotonic()
        stale = self._changed(indexed, head)
        if stale is None or len(stale) > backlog.WHOLE:
            with deadline.suspended():
                if not self._backlog.work(until, aside=self._is_building):
                    return
            if self._indexed_head() != indexed:
                stale = None
            started = time.monotonic()
        scanning = stale is None or scan
        if stale is None:
            stale = self._scan() if self._watch else self._hand_edits()
        elif scan:
            stale |= self._hand_edits()
        with self._guard:
            touched = dict(self._touched)
        stale |= touched.keys()
        if len(stale) > _BULK:
            with deadline.suspended():
                self._index(stale, head)
            stale = set()
        if stale or indexed != head:
            # Under the lock no batch is seen in part.
            with store.quiet():
                newest = store.head() or ""
                since = self._changed(head, newest)
                if is_small := len(since or ()) <= backlog.WHOLE:
                    self._index(stale | (self._scan() if since is None else since), newest)
            if not is_small:  # A large pull came meanwhile, which is no work to do under the lock.
                self._catch_up(scan=scan, until=until)
                return
        if scanning:
            self._scanned_at = started
        if touched:
            with self._guard:
                self._touched = {p: at for p, at in self._touched.items() if touched.get(p) != at}

    def _changed(self, old: str | None, new: str) -> set[str] | None:
        if old is None:
            return None
        paths = set() if old == new else self._store.changed_between(old or None, new or None)
        return None if paths is None else {path for path in paths if layout.id_at(path)}

    def _hand_edits(self) -> set[str]:
        """Scan, unless a watch can add them to `_touched`."""
        with self._guard:
            now = time.monotonic()
            if self._watch:
                paths = self._watch.touched()
                if paths is not None and now - self._watched_since < _WATCH_TRUSTED_S:
                    self._touched |= dict.fromkeys(paths, now)
                    return set()
                self._watch.close()
                self._watch = None
            # Not at the first scan: a command that makes just one would pay for nothing.
            # But a second scan of a very large vault takes far longer than that.
            if self._files >= WATCH_FROM or self._is_very_large():
                self._watch, self._watched_since = Watch.start(self._store.root), now
                try:
                    self._touched |= dict.fromkeys(self._scan(), now)
                except BaseException:
                    self._watched_since = -_WATCH_TRUSTED_S
                    raise
                return set()
        return self._scan()

    def _is_very_large(self) -> bool:
        return postings.totals(self._connection()).memories >= _WATCH_AT_ONCE_FROM

    def _scan(self) -> set[str]:
        found = dict(self._store.tree.scan_memories())
        self._files = len(found)
        with self._guard:
            sql = "SELECT json_group_object(path, stamp) FROM files"
            known = _stamps.decode(self._connection().execute(sql).fetchone()[0])
        return set() if found == known else {path for path, _ in found.items() ^ known.items()}

    def _index(self, paths: Iterable[str], head: str | None) -> None:
        units = sorted(intake.by_id(paths).items())
        # Each commit rewrites pages all over the file, so a larger index needs fewer of them.
        step = min(max(_BULK, len(units) // 40), _MOST_AT_ONCE)
        for start in range(0, len(units) + 1, step):
            deadline.check()
            with self._guard:
                with self._access("IMMEDIATE") as db:
                    # It tells each spelling once, so it serves again only if this is committed.
                    entries, self._entries = self._entries or Entries(_REMEMBERED), None
                    intake.update(db, self._store, entries, units[start : start + step])
                    if start + step > len(units) and head is not None:
                        db.execute("INSERT OR REPLACE INTO meta VALUES ('head', ?)", (head,))
                self._entries = entries
            if len(units) > _BULK:
                progress.report("Indexing", min(start + step, len(units)), len(units))

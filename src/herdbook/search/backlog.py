"""The first index of a large vault, made in parts that are kept.

An index with no head is unfinished. Whoever gives it one scans first, and so mends whatever
changed while the parts were read.
"""

import math
import os
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, suppress
from typing import Any

from herdbook.model import layout
from herdbook.model.errors import InvalidError
from herdbook.model.fields import Version
from herdbook.model.memory import TYPES
from herdbook.search import database, intake
from herdbook.search.entries import Entries, Entry
from herdbook.search.queries import AMONG, as_json
from herdbook.store.base import Store
from herdbook.system import deadline, progress

# So many memories are indexed in one go, however long that takes.
WHOLE = 2000
# Each commit rewrites pages all over the file. Twice as many would hold 280 MB.
PART = 4096
# In the background, where this process's searches wait for each commit.
_PART_ASIDE = 2048
# For a caller that has little time; and the fewest that repay the start of a second process.
_SMALL_PART = 512
_WORKER_FROM = 4000
_NAME = re.compile(rf"/({layout.ID.pattern})\.md(?=/)")
_JOB = "Indexing"

# An id, its paths, and if it has just one live file, that and its stamp.
File = tuple[str, list[str], Version | None, int]
# Gives the connection, in a transaction of that kind.
Access = Callable[[str], AbstractContextManager[sqlite3.Connection]]


class Backlog:
    """One thread works on it at a time. Its lock comes after the vault's and before the index's."""

    def __init__(self, store: Store, access: Access) -> None:
        self._store, self._access = store, access
        self._turn = threading.Lock()
        self._left: list[str] = []
        self._ids: dict[str, set[str]] = {}  # By folder.
        self.total = 0

    @property
    def is_open(self) -> bool:
        return bool(self._left)

    def work(self, until: float = math.inf, *, aside: bool = False) -> bool:
        """Index the memories that are missing, if they are many. False if time ran out first."""
        while not self._turn.acquire(timeout=0.05):
            deadline.check()
            self._report()
            if until < math.inf and self._left:
                return self._leave()
        try:
            with self._access("DEFERRED") as db:
                if database.head(db) is not None:
                    self._left = []
            if not self._left:
                self._find()
            if self._left:
                self._drain(until, aside)
                self._leave()
            if not self._left:
                self._ids = {}
            return not self._left
        finally:
            self._turn.release()

    def _report(self) -> None:
        if self._left:
            progress.report(_JOB, self.total - len(self._left), self.total)

    def _leave(self) -> bool:
        """This caller waits no longer, so its line of progress goes."""
        if done := self.total - len(self._left):
            progress.report(_JOB, done, done)
        return False

    def _find(self) -> None:
        """By names alone, which takes a fraction of a scan."""
        ids = {}
        for folder in (*(f"{layout.MEMORIES}/{type}" for type in TYPES), layout.ARCHIVE):
            with suppress(OSError):
                if self._store.tree.is_reachable(f"{folder}/x"):
                    names = "/".join(os.listdir(self._store.root / folder))
                    ids[folder] = set(_NAME.findall(f"/{names}/"))
        every = set[str]().union(*ids.values())
        self.total = len(every)
        if len(every) <= WHOLE:
            return
        with self._access("DEFERRED") as db:
            known = db.execute("SELECT group_concat(id) FROM files").fetchone()[0] or ""
        left = sorted(every.difference(known.split(",")))
        if len(left) > WHOLE:
            with self._access("DEFERRED") as db:
                if database.head(db) is not None:
                    db.execute("DELETE FROM meta WHERE key = 'head'")
            self._left, self._ids = left, ids

    def _drain(self, until: float, aside: bool) -> None:
        """A worker makes the entries of one part while the last is stored and the next is read."""
        from herdbook.search import parts
        from herdbook.system.worker import Worker

        def ask(files: list[File]) -> parts.Question:
            live = [(one.path, one.data) for _, _, one, _ in files if one]
            question = database.FILE, self._store.label, live
            worker.ask(question)
            return question

        entries, is_hurried = Entries(), until < math.inf
        with closing(Worker()) as worker:
            if not is_hurried and len(self._left) >= _WORKER_FROM:
                worker.start(parts.__name__)
            coming = self._read(
                min(PART, _SMALL_PART if is_hurried else _PART_ASIDE if aside else PART)
            )
            question = ask(files := next(coming))
            while files and self._left:
                following = next(coming, [])
                found, words = worker.answer() or parts.answer(entries, question)
                question = ask(following)
                readings = self._readings(files, iter(found), entries)
                self._keep(readings, words | entries.new_words(), until)
                self._report()
                if time.monotonic() > until:
                    return
                files = following

    def _read(self, most: int) -> Iterator[list[File]]:
        files: list[File] = []
        size = 0
        for id in list(self._left):
            deadline.check()
            paths = [f"{folder}/{id}.md" for folder, ids in self._ids.items() if id in ids]
            data, stamp = None, 0
            if len(paths) == 1 and not layout.is_archived(paths[0]):
                with suppress(InvalidError):
                    data, stamp = self._store.tree.read_stamped(paths[0])
            files.append((id, paths, Version(paths[0], data) if data else None, stamp))
            size += len(data or b"")
            if len(files) >= most or size > intake.MOST_BYTES:
                yield files
                files, size = [], 0
        yield files

    def _readings(
        self, files: list[File], found: Iterator[tuple[Any, ...] | None], entries: Entries
    ) -> list[intake.Reading]:
        readings = []
        for id, paths, version, stamp in files:
            if version and (entry := next(found)):
                self._store.keep(version)
                row = version.path, id, stamp, None
                readings.append(intake.Reading(id, [row], Entry(*entry), True))
            else:
                readings.append(intake.read(self._store, entries, id, paths))
        return readings

    def _keep(self, readings: list[intake.Reading], words: set[str], until: float) -> None:
        patience = min(until, time.monotonic() + database.MOST_WAIT_S)
        while True:
            try:
                with self._access("IMMEDIATE") as db:
                    if database.head(db) is not None:
                        self._left = []  # Another process has finished, and knows better.
                        return
                    sql = f"SELECT json_group_array(id) FROM files WHERE id IN {AMONG}"
                    ids = as_json([one.id for one in readings])
                    known = set(db.execute(sql, (ids,)).fetchone()[0].split('"'))
                    # A part changes pages all over the file, which should not spill before its end.
                    goes_on = until == math.inf and len(self._left) > len(readings)
                    database.hold(db, min(3 + self.total // 2000, 64))
                    intake.insert(db, [one for one in readings if one.id not in known], words)
                    if not goes_on:
                        database.hold(db)
                del self._left[: len(readings)]
                return
            except sqlite3.OperationalError as error:
                if not database.is_busy(error) or time.monotonic() > patience:
                    raise
                deadline.pause(0.02)

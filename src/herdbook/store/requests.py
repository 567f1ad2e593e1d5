"""Which calls with a request id were applied here, and what they answered.

A commit's trailer is the lasting record. Local state has a file for each id of the last days, so
that a look-up reads only the commits that are new since the last one. That file also has the
answer, and is the only record of a call that made no commit.
"""

import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from herdbook.git import commits
from herdbook.git.commits import REQUEST_TRAILER, Commit
from herdbook.git.objects import DamagedError
from herdbook.git.repository import Repository
from herdbook.store import log
from herdbook.system import files
from herdbook.system.staging import Stage

_DAY_S = 86400
_DAYS = 3
# Commits made offline keep their dates, so one old commit does not mean that all below it are.
_MOST_OLD = 1000
_TRAILER = re.compile(rf"^{REQUEST_TRAILER}: ([0-9a-f]{{32}}) ([0-9a-f]{{32}})$".encode(), re.M)


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """`key` and `digest` are hashes of the id and the arguments.

    `answer` is JSON. It is `final` once it has what is added after the lock is released.
    """

    key: str
    digest: str
    answer: str | None = None
    final: bool = False
    commit: str | None = None

    @property
    def trailer(self) -> str:
        return f"{self.key} {self.digest}"


class Requests:
    def __init__(self, state: Path, scratch: Path) -> None:
        self.folder = state / "requests"
        self._scratch = scratch

    def find(self, key: str) -> Record | None:
        days = self._days()
        # What a commit told has a name of its own, so that it never replaces an answer.
        for name in (key, f"{key}.commit"):
            for day in days:
                data = files.read_if_present(day / name)
                if data and not (day / f"{name}.undecided").exists():
                    with suppress(ValueError):
                        return msgspec.json.decode(data, type=Record)
        return None

    def save(self, record: Record) -> None:
        path = self._today() / record.key
        with Stage(self._scratch) as stage:
            stage.place(stage.add(msgspec.json.encode(record)), path)
            stage.remove(path.with_suffix(".undecided"))
            stage.flush_names()

    def tie(self, record: Record, stage: Stage, decider: str) -> str:
        """Save a record that counts from the moment when the returned file is moved away.

        That file is the staged `decider`, so one rename decides a change and its record.
        """
        path = self._today() / record.key
        undecided = path.with_suffix(".undecided")
        stage.place(decider, undecided)
        stage.flush_names()
        stage.place(stage.add(msgspec.json.encode(record)), path)
        stage.flush_names()
        stage.note_change(path.parent)
        return str(undecided)

    def catch_up(self, repository: Repository, head: str | None) -> None:
        """Take in the trailers of commits that were pulled, or whose maker was killed."""
        mark = self.folder / "read-to"
        known = (files.read_if_present(mark) or b"").decode(errors="replace")
        if head is None or head == known:
            return
        with Stage(self._scratch) as stage:
            found = {
                key.decode(): Record(key.decode(), digest.decode(), commit=oid)
                for oid, commit in _recent(repository, head, known)
                for key, digest in _TRAILER.findall(commit.message)
            }
            staged = {
                f"{key}.commit": stage.add(msgspec.json.encode(record))
                for key, record in found.items()
                if not ((old := self.find(key)) and old.answer)
            }
            for name, file in staged.items():
                stage.place(file, self._today() / name)
            stage.flush_names()
        files.write_hint(mark, head.encode(), self.folder.parent)

    def prune(self) -> None:
        for day in self._days():
            if int(day.name) < time.time() // _DAY_S - _DAYS:
                shutil.rmtree(day, ignore_errors=True)

    def _today(self) -> Path:
        return self.folder / str(int(time.time() // _DAY_S))

    def _days(self) -> list[Path]:
        try:
            names = os.listdir(self.folder)
        except (FileNotFoundError, NotADirectoryError):
            return []
        return [self.folder / name for name in sorted(names, reverse=True) if name.isdecimal()]


def _recent(repository: Repository, head: str, known: str) -> Iterator[tuple[str, Commit]]:
    walk = log.walk(repository, head)
    if re.fullmatch("[0-9a-f]{40}", known):
        with suppress(DamagedError):  # It was replayed, and then pruned.
            new = repository.graph.only_in(head, known)
            walk = ((oid, commits.read(repository.objects, oid)) for oid in new)
    since, old = time.time() - _DAYS * _DAY_S, 0
    with suppress(DamagedError):  # A shallow clone's history ends in a missing commit.
        for oid, commit in walk:
            old = old + 1 if commit.seconds < since else 0
            if old > _MOST_OLD:
                return
            if not old:
                yield oid, commit

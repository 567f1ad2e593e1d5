"""The changes after a cursor, oldest first.

A cursor is a commit, with `.N` when only its first N changes have been given.
"""

import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise

from msgspec.structs import replace

from herdbook.git import commits
from herdbook.git.filters import Converter
from herdbook.git.objects import Objects
from herdbook.model import arguments
from herdbook.model.errors import InvalidError
from herdbook.model.results import Change
from herdbook.operations import history
from herdbook.operations.caller import Caller
from herdbook.store import log
from herdbook.store.standalone import StandaloneStore
from herdbook.system import deadline

START = "start"
_CURSOR = re.compile(rf"{START}|([0-9a-f]{{40}})(?:\.(\d{{1,9}}))?")
_PAGE = 200


def head(caller: Caller) -> str:
    """The cursor for "from now on"."""
    indexed = caller.home.find()
    return (indexed.store.head() if indexed else None) or START


class Feed:
    """It lists the commits ahead once, and reads each when its changes are asked for."""

    def __init__(self, caller: Caller, cursor: str, claims: bool) -> None:
        self._caller = caller
        self._cursor = cursor
        self._claims = arguments.flag("claims", claims)
        self._rest: Iterator[Change] = iter(())
        self._objects: Objects | None = None
        self._size = 1  # Pages grow, so that the first change does not wait for others.

    def next_page(self) -> list[Change]:
        """Empty when all that is committed has been given."""
        indexed = self._caller.home.find()
        objects = indexed.store.repository.objects if indexed else None
        # After a purge they are others, and what was listed before must not be told.
        found = list(islice(self._rest, self._size)) if objects is self._objects else []
        if not found:
            self._objects, self._rest = objects, self._ahead(indexed.store if indexed else None)
            found = list(islice(self._rest, self._size))
        self._size = min(4 * len(found), _PAGE) or 1
        return found

    def _ahead(self, store: StandaloneStore | None) -> Iterator[Change]:
        match = _CURSOR.fullmatch(self._cursor)
        last, given = (match[1], match[2]) if match else (None, None)
        if not match or (last and not (store and store.repository.objects.find(last, "commit"))):
            raise InvalidError(
                f"`since` is no cursor of this clone. Give a change's `cursor`, or {START!r}.",
                field="since",
            )
        tip = store.head() if store else None
        if store is None or tip is None or (tip == last and not given):
            return
        rest = self._made_by(store.converter(), last, int(given)) if last and given else ()
        for change in chain(rest, self._news(store, last, tip)):
            self._cursor = change.cursor
            yield change
        self._cursor = tip

    def _news(self, store: StandaloneStore, last: str | None, tip: str) -> Iterator[Change]:
        graph = store.repository.graph
        # A sync gives local commits new hashes. One that came through unchanged is no news.
        told = set(map(_identity, self._made_by_all(store, graph.only_in(last, tip))))
        moved: set[str] = set()
        for change in self._made_by_all(store, graph.only_in(tip, last)[::-1]):
            # Once a memory has had news, all that follows is told, so that the last word is true.
            if _identity(change) not in told or change.id in moved:
                if told:
                    moved.add(change.id)
                yield change

    def _made_by_all(self, store: StandaloneStore, oids: list[str]) -> Iterator[Change]:
        for start in range(0, len(oids), _PAGE):
            deadline.check()
            converter = store.converter()  # Anew, as it remembers each tree that it has met.
            for oid in oids[start : start + _PAGE]:
                yield from self._made_by(converter, oid)

    def _made_by(self, converter: Converter, oid: str, skip: int = 0) -> Iterator[Change]:
        """Claims come last, so that a cursor means the same with them and without."""
        commit = commits.read(converter.objects, oid)
        claims = history.claims_in(converter, oid, commit) if self._claims else []
        made: Iterator[log.Touch | Change] = chain(log.each_touch(converter, oid, commit), claims)
        made = islice(made, skip, None)
        changes = (one if isinstance(one, Change) else history.describe(one) for one in made)
        for number, (change, following) in enumerate(pairwise(chain(changes, [None])), skip + 1):
            assert change
            yield replace(change, cursor=f"{oid}.{number}") if following else change


def _identity(change: Change) -> tuple[str, str | None, str]:
    return change.id, change.revision, change.at

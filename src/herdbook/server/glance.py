"""A briefing for a vault that is too large to scan for hand edits during a handshake."""

import os
from contextlib import closing, suppress
from itertools import islice
from typing import NamedTuple

from herdbook import settings
from herdbook.model import layout
from herdbook.model.errors import HerdbookError
from herdbook.model.memory import TYPES
from herdbook.operations import reads
from herdbook.operations.actor import Actor
from herdbook.operations.book import Home
from herdbook.search import queries
from herdbook.search.index import Index
from herdbook.search.queries import Filter
from herdbook.server.options import Options
from herdbook.store.files import storage_errors

# Memories. A scan of so many may be too slow for a handshake, and of so many is sure to be.
_LARGE = 2000
_HUGE = 5000
# So few are worth waiting for, even on a slow machine and without an index.
_SMALL = 250


class Glance(NamedTuple):
    text: str
    scan_is_hopeless: bool


class _Unscanned(Index):
    @property
    def scan_is_due(self) -> bool:
        return False


def is_small(options: Options) -> bool:
    count = 0
    for type in TYPES:
        with suppress(OSError, HerdbookError):
            folder = settings.vault_path(options.vault) / layout.MEMORIES / type
            with os.scandir(folder) as entries:
                count += sum(1 for _ in islice(entries, _SMALL))
    return count < _SMALL


def briefing(options: Options, budget: int) -> Glance | None:
    """From all commits, and the hand edits that are indexed already. None for a small vault."""
    with storage_errors(), closing(Home.configured(options.vault)) as home:
        actor = Actor.at(home, None, options.project)
        size = sum(_size(book.index) for book in home.books())
        if size < _LARGE:
            return None
        for book in actor.books():
            book.index.close()
            book.index = _Unscanned(book.store)
        return Glance(reads.briefing(actor, budget), size >= _HUGE)


def _size(index: Index) -> int:
    return index.read(lambda db: queries.count(db, Filter()), sees="cached")

"""A briefing for a vault that is too large to scan for hand edits during a handshake."""

from contextlib import closing

from herdbook.operations import reads
from herdbook.operations.actor import Actor
from herdbook.operations.book import Home
from herdbook.search import queries
from herdbook.search.index import Index
from herdbook.search.queries import Filter
from herdbook.server.options import Options
from herdbook.store.files import storage_errors

_LARGE = 5000


class _Unscanned(Index):
    @property
    def scan_is_due(self) -> bool:
        return False


def briefing(options: Options, budget: int) -> str | None:
    """From all commits, and the hand edits that are indexed already. None for a small vault."""
    with storage_errors(), closing(Home.configured(options.vault)) as home:
        actor = Actor.at(home, None, options.project)
        if sum(_size(book.index) for book in home.books()) < _LARGE:
            return None
        for book in actor.books():
            book.index.close()
            book.index = _Unscanned(book.store)
        return reads.briefing(actor, budget)


def _size(index: Index) -> int:
    return index.read(lambda db: queries.count(db, Filter()), sees="cached")

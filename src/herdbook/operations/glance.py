"""For a handshake: a briefing without a scan for hand edits, and whether a fetch is still due."""

import os
from contextlib import closing, suppress
from itertools import islice
from typing import NamedTuple, Protocol

from herdbook.local import settings
from herdbook.model import layout
from herdbook.model.errors import HerdbookError
from herdbook.model.memory import TYPES
from herdbook.operations import reads
from herdbook.operations.caller import Caller
from herdbook.operations.open_vaults import OpenVaults
from herdbook.search import queries
from herdbook.search.index import Index
from herdbook.search.queries import Filter
from herdbook.sync import state as sync_state
from herdbook.sync.syncer import origin
from herdbook.system.files import storage_errors

# Memories. A scan of so many may be too slow for a handshake, and of so many is sure to be.
_LARGE = 2000
_HUGE = 5000
# So few are worth waiting for, even on a slow machine and without an index.
_SMALL = 250


class Served(Protocol):
    """The vault and the project that a server was started for."""

    @property
    def vault(self) -> str | None: ...

    @property
    def project(self) -> str | None: ...


class Glance(NamedTuple):
    text: str
    scan_is_hopeless: bool


class _Unscanned(Index):
    @property
    def scan_is_due(self) -> bool:
        return False


def is_small(served: Served) -> bool:
    count = 0
    for type in TYPES:
        with suppress(OSError, HerdbookError):
            folder = settings.vault_path(served.vault) / layout.MEMORIES / type
            with os.scandir(folder) as entries:
                count += sum(1 for _ in islice(entries, _SMALL))
    return count < _SMALL


def briefing(served: Served, budget: int) -> Glance | None:
    """From all commits, and the hand edits that are indexed already. None for a small vault."""
    with storage_errors(), closing(OpenVaults.configured(served.vault)) as home:
        caller = Caller.at(home, None, served.project)
        size = sum(_size(indexed.index) for indexed in home.stores())
        if size < _LARGE:
            return None
        for indexed in caller.stores():
            indexed.index.close()
            indexed.index = _Unscanned(indexed.store)
        return Glance(reads.briefing(caller, budget, shown=size >= _HUGE), size >= _HUGE)


def is_unsynced(caller: Caller, since: float) -> bool:
    """Whether a vault has a remote, and no try at syncing has ended since then."""
    stores = (indexed.store for indexed in caller.home.stores())
    return any(sync_state.load(s.state).tried_at < since and origin(s) for s in stores)


def _size(index: Index) -> int:
    return index.read(lambda db: queries.count(db, Filter()), sees="cached")

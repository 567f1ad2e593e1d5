"""Whether a vault's memories are still on their way, so that a search need not wait for them."""

from herdbook.model.errors import BusyError
from herdbook.store.base import Store
from herdbook.store.standalone import StandaloneStore
from herdbook.sync import state
from herdbook.sync.syncer import origin

WARNING = (
    "This search is partial: the vault has yet to take in its remote's memories. Search again once "
    "`herdbook init` or `herdbook sync` has finished."
)


def is_under_way(store: Store) -> bool:
    """Before the first sync of a vault that has nothing yet, and during a very large pull."""
    if not isinstance(store, StandaloneStore):
        return False
    if store.publisher.is_filling:
        return True
    return not store.head() and bool(origin(store)) and not state.load(store.state).last_sync


def would_wait(store: Store) -> bool:
    try:
        with store.locked(0):
            return False
    except BusyError:
        return True

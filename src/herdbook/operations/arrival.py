"""Whether a vault's memories are still on their way, so that a search need not wait for them."""

from contextlib import AbstractContextManager

from herdbook.git.refs import SYNCED
from herdbook.model.errors import BusyError
from herdbook.store.base import Store
from herdbook.store.standalone import StandaloneStore
from herdbook.sync import state
from herdbook.sync.syncer import sync_lock


def is_under_way(store: Store) -> bool:
    """Before a vault's first sync with its remote, and during a very large pull."""
    if not isinstance(store, StandaloneStore):
        return False
    if store.publisher.is_filling:
        return True
    repository = store.repository
    # Every search asks, and `origin` would parse the configuration each time.
    if "remote.origin.url" not in repository.settings.own() or repository.refs.read(SYNCED):
        return False
    return not store.synced() and not state.load(store.state).last_sync


def would_wait(store: Store) -> bool:
    """Whether a sync has the vault's lock. A writer is waited for, as its turn is short."""
    if not isinstance(store, StandaloneStore):
        return False
    return _is_taken(store.locked(0)) and _is_taken(sync_lock(store).held(0))


def _is_taken(lock: AbstractContextManager[object]) -> bool:
    try:
        with lock:
            return False
    except BusyError:
        return True

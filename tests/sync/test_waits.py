"""Every wait of a sync spends from one deadline."""

import fcntl
import threading

import pytest

from herdbook.model.errors import BusyError
from herdbook.store.standalone import StandaloneStore
from herdbook.sync import attach, syncer
from herdbook.system import deadline
from support import note


@pytest.fixture
def allowed(monkeypatch):
    """How long each taking of the vault's lock was allowed to wait."""
    seen, locked = [], StandaloneStore.locked

    def watched(store, *args):
        seen.append(deadline.left())
        return locked(store, *args)

    monkeypatch.setattr(StandaloneStore, "locked", watched)
    return seen


@pytest.mark.parametrize(("timeout", "most"), [(None, deadline.CALL_S), (20, 20)])
async def test_the_vaults_lock_is_awaited_within_the_timeout(clones, allowed, timeout, most):
    a, b = clones
    await note(b)
    await b.sync()
    allowed.clear()
    assert (await a.sync(timeout=timeout)).pulled == 1
    assert len(allowed) > 1
    assert max(allowed[:2]) <= most


async def test_joining_awaits_the_lock_within_the_timeout(clones, remote, allowed):
    attach.join(StandaloneStore(clones[0].path), str(remote), threading.Event())
    assert len(allowed) == 2
    assert max(allowed) <= deadline.CALL_S


async def test_the_sync_lock_is_awaited_within_the_callers_deadline(clones):
    store = StandaloneStore(clones[0].path)
    with open(store.state / "sync-lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with deadline.within(0.05), pytest.raises(BusyError, match="still syncing"):
            syncer.sync(store, syncer.Options(timeout=3600), threading.Event())
    assert (await clones[0].sync()).unpushed == 0

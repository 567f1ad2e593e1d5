"""Syncs of a clone that has no change of its own."""

from herdbook_conformance.case import case
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import body_of, note, remember, rival, sync, upstream
from herdbook_conformance.verdicts import expect_equal
from herdbook_conformance.world import World


@case("sync/a-merge-is-the-first-local-commit", "sync", "SYNC-6", shared=True)
def merge_comes_first(world: World) -> None:
    """From the merge's first parent, what it took in would look like the clone's own change."""
    pair, id = upstream(world, "Port 80")
    rival(pair, note(id, "Port 81"))
    pair.a.git("pull", "--quiet", "--no-ff", "--no-rebase", "--no-edit")
    rival(pair, note(id, "Port 80"))
    theirs = pair.remote.head()
    sync(pair)
    expect_equal(body_of(pair.remote, id), "Port 80", "the body that upstream went back to")
    expect_equal(pair.remote.head(), theirs, "upstream's tip, as the clone changed nothing")


@case("sync/before-the-first-commit", "sync", "SYNC-1 SYNC-3")
def before_the_first_commit(world: World) -> None:
    remote = Repo(world.folder("remote"), world.env)
    remote.git("init", "--quiet", "--template=", "--bare", "--initial-branch=main")
    clone = world.clone(remote)
    ada = world.start(clone)
    ada.ok("memory_sync")
    clone.expect_sound_objects()
    id = remember(world, ada, "The first.")
    ada.ok("memory_sync")
    expect_equal(body_of(remote, id), "The first.", "upstream's body")
    clone.expect_whole()

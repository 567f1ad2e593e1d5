"""Several clones: what a sync makes of their commits."""

from collections.abc import Iterator
from contextlib import contextmanager

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import path_of, plant
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import body_of, note, remember, rival, sync, upstream
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World


@case("sync/replays-onto-upstream", "sync", "SYNC-3 SYNC-4 SYNC-11 TOOL-12", shared=True)
def replays_onto_upstream(world: World) -> None:
    pair, id = upstream(world, "one\ntwo")
    rival(pair, note(id, "ONE\ntwo"))
    theirs = pair.remote.head()
    pair.ada.ok("memory_update", id=id, append="three")
    pair.a.commit(note(world.new_id(), "By a person."), "Add a note\n\nWith a reason.")
    log = ("log", "-2", "--format=%an %ae %B")
    mine = pair.a.git(*log)
    result = sync(pair)
    counts = [result.get(key) for key in ("pulled", "pushed", "unpushed")]
    expect_equal(counts, [1, 2, 0], "pulled, pushed and unpushed")
    expect_equal(body_of(pair.remote, id), "ONE\ntwo\nthree", "the body")
    expect_equal(pair.remote.git("rev-parse", "HEAD~2"), theirs, "the commit under the replay")
    expect_equal(pair.remote.git(*log), mine, "authors and messages")
    expect_equal(pair.a.git("rev-parse", "refs/herdbook/synced"), pair.a.head(), "the synced mark")


@case("sync/moves-the-tracking-ref", "sync", "SYNC-12", shared=True, should=True)
def moves_the_tracking_ref(world: World) -> None:
    pair, id = upstream(world, "one")
    pair.ada.ok("memory_update", id=id, append="two")
    sync(pair)
    expect_equal(pair.a.git("rev-parse", "origin/main"), pair.a.head(), "origin/main")


@case("sync/undone-change-spares-upstream", "sync", "SYNC-4 SYNC-5", shared=True)
def undone_change_spares_upstream(world: World) -> None:
    pair, id = upstream(world, "Port 80")
    rival(pair, note(id, "Port 81"))
    theirs = pair.remote.head()
    # Against the previous replayed commit, the last of these would take upstream's change back.
    for body in ("Port 82", "Port 81", "Port 80"):
        pair.a.commit(note(id, body))
    sync(pair)
    expect_equal(body_of(pair.remote, id), "Port 81", "the body")
    expect_equal(pair.remote.head(), theirs, "the tip, after a replay of empty commits")


@case("sync/follows-a-moved-memory", "sync", "SYNC-4 MERGE-11 VAULT-5", shared=True)
def follows_a_moved_memory(world: World) -> None:
    pair, id = upstream(world, "one")
    rival(pair, note(id, "one\ntwo"))
    pair.ada.ok("memory_update", id=id, type="reference")
    sync(pair)
    paths = [path for path in pair.remote.paths() if id in path]
    expect_equal(paths, [f"memories/reference/{id}.md"], "the memory's files")
    expect_equal(body_of(pair.remote, id), "one\ntwo", "the body")


@case("sync/commits-hand-edits", "sync", "SYNC-3 HAND-2 VERSION-3", shared=True)
def commits_hand_edits(world: World) -> None:
    pair, id = upstream(world, "one\ntwo")
    unknown = f"notes/{world.word()}.txt"
    rival(pair, {**note(id, "ONE\ntwo"), unknown: "Kept."})
    pair.a.put(note(id, "one\nTWO"))
    sync(pair)
    expect_equal(body_of(pair.remote, id), "ONE\nTWO", "the body")
    expect_equal(pair.remote.show(unknown), b"Kept.", "a file of no known kind")


@case("sync/flattens-a-persons-merge", "sync", "SYNC-3 SYNC-6", shared=True)
def flattens_a_persons_merge(world: World) -> None:
    pair, id = upstream(world, "one")
    rival(pair, note(id, "two"))
    theirs, clone = pair.remote.head(), pair.a
    clone.git("switch", "--quiet", "--detach")
    ids = [plant(world, clone, "On a side branch.")]
    side = clone.head()
    clone.git("switch", "--quiet", "main")
    ids.append(plant(world, clone, "Before the merge."))
    clone.git("merge", "--quiet", "--no-edit", side)
    ids.append(plant(world, clone, "After the merge."))
    sync(pair)
    expect(all(map(pair.remote.path_of, ids)), "a memory from around the merge is lost")
    expect_equal(pair.remote.git("rev-parse", "HEAD~2"), theirs, "the commit under the replay")


@case("sync/joins-the-remotes-own-branch", "sync", "SYNC-1 SYNC-4")
def joins_the_remotes_own_branch(world: World) -> None:
    mine, theirs = world.new_id(), world.new_id()
    remote, vault = world.remote(note(theirs, "Theirs.")), world.vault(note(mine, "Mine."))
    remote.git("branch", "--move", "main", "trunk")
    root = remote.head()
    vault.git("remote", "add", "origin", remote.path)
    world.start(vault).ok("memory_sync")
    expect_equal(remote.git("branch", "--format=%(refname)"), "refs/heads/trunk", "its branches")
    expect_equal(vault.head(), remote.head(), "the clone's tip")
    expect_equal(remote.git("rev-list", "--max-parents=0", "HEAD"), root, "the root commit")
    expect({path_of(mine), path_of(theirs)} <= set(remote.paths()), "the vaults were not united")
    vault.expect_whole()


@case("sync/fills-an-empty-remote", "sync", "SYNC-1 SYNC-3")
def fills_an_empty_remote(world: World) -> None:
    remote, vault = world.remote(), world.vault()
    remote.git("update-ref", "-d", "refs/heads/main")
    ada, id = world.start(vault), world.new_id()
    vault.put(note(id, "By hand."))
    ada.ok("memory_sync")
    expect_equal(body_of(vault, id), "By hand.", "the hand edit, after a sync with no origin")
    vault.git("remote", "add", "origin", remote.path)
    ada.ok("memory_sync")
    expect_equal(remote.git("rev-parse", "main"), vault.head(), "the remote's main")


@contextmanager
def moved(remote: Repo, to: str) -> Iterator[None]:
    """Put upstream at another commit, and afterwards back where it was."""
    tip = remote.head()
    remote.git("update-ref", "HEAD", to)
    try:
        yield
    finally:
        remote.git("update-ref", "HEAD", tip)


def _refuses_a_rewrite(world: World, *, marked: bool) -> None:
    pair, _ = upstream(world, "To be purged.")
    full = pair.remote.head()
    if not marked:
        pair.a.git("update-ref", "-d", "refs/herdbook/synced")
        pair.a.git("update-ref", "refs/remotes/origin/main", full)
    remember(world, pair.ada, "Not pushed yet.")
    with moved(pair.remote, f"{full}~"):
        before = pair.a.head(), pair.remote.head()
        for _ in range(2):  # The first try's fetch must not make the second forget.
            pair.ada.refused("diverged", "memory_sync")
            expect_equal((pair.a.head(), pair.remote.head()), before, "the two tips")
    sync(pair)


@case("sync/rewrite-is-diverged", "sync", "SYNC-11", shared=True)
def rewrite_is_diverged(world: World) -> None:
    _refuses_a_rewrite(world, marked=True)


@case("sync/rewrite-is-diverged-without-a-mark", "sync", "SYNC-11", shared=True)
def rewrite_is_diverged_without_a_mark(world: World) -> None:
    _refuses_a_rewrite(world, marked=False)


@case("sync/newer-upstream-is-unsupported", "sync", "VERSION-2", shared=True)
def newer_upstream_is_unsupported(world: World) -> None:
    pair, _ = upstream(world, "one")
    head, other = pair.a.head(), world.clone(pair.remote)
    with moved(pair.remote, "HEAD"):
        other.commit({".herdbook/config.yaml": "format: 2\n"})
        other.git("push", "--quiet")
        pair.ada.refused("unsupported", "memory_sync")
        expect_equal(pair.a.head(), head, "the clone's tip")
        pair.a.expect_whole()


@case("sync/mass-deletion-needs-a-person", "sync", "HAND-4", shared=True)
def mass_deletion_needs_a_person(world: World) -> None:
    pair = world.pair()
    files = {path: text for _ in range(21) for path, text in note(world.new_id(), "Kept.").items()}
    pair.a.commit(files)
    head = pair.a.head()
    pair.a.put(dict.fromkeys(files))
    pair.ada.refused("needs_human", "memory_sync")
    expect_equal(pair.a.head(), head, "the clone's tip")
    pair.a.put(files)
    sync(pair)


@case("sync/link-is-not-checked-out", "sync", "SAFE-3 VAULT-7", shared=True)
def link_is_not_checked_out(world: World) -> None:
    pair, _ = upstream(world, "one")
    other, path = world.clone(pair.remote), path_of(world.new_id())
    (other.path / path).symlink_to(world.folder("outside"))
    other.git("add", path)
    other.git("commit", "--quiet", "-m", "Add a link")
    other.git("push", "--quiet")
    for _ in range(2):
        remember(world, pair.ada, "Beside the link.")
        pair.ada.ok("memory_sync")
    expect(not (pair.a.path / path).is_symlink(), "the link was checked out")
    expect(path in pair.remote.paths(), "the link was dropped from the tree")
    other.git("pull", "--quiet", "--ff-only")
    other.commit({path: None})
    other.git("push", "--quiet")
    sync(pair)

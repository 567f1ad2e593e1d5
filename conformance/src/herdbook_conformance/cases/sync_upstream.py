"""Which branch is upstream, what it is known to have, and when it cannot be taken in."""

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import plant
from herdbook_conformance.cases.safety_secrets import switches
from herdbook_conformance.cases.sync import moved
from herdbook_conformance.host import hosting
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import body_of, note, remember, rival, sync, upstream
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import CONFIG, World

_SYNCED = "refs/herdbook/synced"


def _refs(repo: Repo) -> dict[str, str]:
    lines = repo.git("for-each-ref", "--format=%(refname) %(objectname)").splitlines()
    return {line.split()[0]: line.split()[1] for line in lines}


def _child(repo: Repo, parent: str, message: str) -> str:
    return repo.git("commit-tree", "-p", parent, "-m", message, f"{parent}^{{tree}}")


@case("sync/empty-remote-names-its-branch", "sync", "SYNC-1")
def empty_remote_names_its_branch(world: World) -> None:
    remote, vault = world.remote(), world.vault()
    remote.git("update-ref", "-d", "refs/heads/main")
    remote.git("symbolic-ref", "HEAD", "refs/heads/team/trunk")
    vault.git("remote", "add", "origin", remote.path)
    world.start(vault).ok("memory_sync")
    expect_equal(_refs(remote), {"refs/heads/team/trunk": vault.head()}, "the remote's refs")


@case("sync/main-where-head-names-none", "sync", "SYNC-1")
def main_where_head_names_none(world: World) -> None:
    remote = world.remote()
    vault, root = world.clone(remote), remote.head()
    vault.git("branch", "--move", "notes")
    vault.git("remote", "remove", "origin")
    vault.git("remote", "add", "origin", remote.path)
    elsewhere = _child(remote, root, "Elsewhere")
    decoys = "refs/heads/master", "refs/heads/notes", "refs/heads/a/refs/heads/main"
    for ref in decoys:
        remote.git("update-ref", ref, _child(remote, root, ref))
    remote.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/heads/master")
    remote.git("update-ref", "--no-deref", "HEAD", elsewhere)
    remote.git("update-ref", "-d", "refs/heads/main")
    others, ada = _refs(remote), world.start(vault)
    for state in "did not exist", "had moved":
        remember(world, ada, "Mine.")
        ada.ok("memory_sync")
        wanted = {**others, "refs/heads/main": vault.head()}
        expect_equal(_refs(remote), wanted, f"the remote's refs, where main {state}")
        taken = vault.git("log", "--format=%s").splitlines()
        expect(not {"Elsewhere", *decoys} & {*taken}, f"another branch was taken in: {taken}")
        remote.git("update-ref", "refs/heads/main", _child(remote, vault.head(), "Theirs"))


@case("sync/follows-a-new-head", "sync", "SYNC-1")
def follows_a_new_head(world: World) -> None:
    remote = world.remote()
    clone = world.clone(remote)
    ada, root = world.start(clone), remote.head()
    ada.ok("memory_sync")
    theirs = _child(remote, root, "Theirs")
    remote.git("update-ref", "refs/heads/trunk", theirs)
    remote.git("symbolic-ref", "HEAD", "refs/heads/trunk")
    remote.git("update-ref", "refs/tags/trunk", root)
    others = _refs(remote)
    remember(world, ada, "Mine.")
    ada.ok("memory_sync")
    expect_equal(_refs(remote), {**others, "refs/heads/trunk": clone.head()}, "the remote's refs")
    expect_equal(clone.git("rev-parse", "HEAD~"), theirs, "the commit under the replay")


@case("sync/only-origin-is-upstream", "sync", "SYNC-1")
def only_origin(world: World) -> None:
    fork = world.remote()
    clone, remote = world.clone(fork), world.remote()
    clone.git("remote", "rename", "origin", "fork")
    clone.git("config", "remote.pushDefault", "fork")
    fork.git("update-ref", "HEAD", _child(fork, "HEAD", "In the fork"))
    ada, before = world.start(clone), _refs(fork)
    id = remember(world, ada, "Mine.")
    head = clone.head()
    ada.ok("memory_sync")
    expect_equal(clone.head(), head, "the tip, after a sync with no origin")
    clone.git("remote", "add", "origin", remote.path)
    ada.ok("memory_sync")
    expect(remote.path_of(id), "origin lacks the memory")
    expect_equal(_refs(fork), before, "the refs of a remote that is not origin")


@case("sync/rival-makes-the-branch-first", "sync", "SYNC-1 SYNC-8")
def rival_makes_the_branch(world: World) -> None:
    mine, theirs = world.new_id(), world.new_id()
    remote, vault = world.remote(note(theirs, "Theirs.")), world.vault(note(mine, "Mine."))
    root = remote.head()
    remote.git("update-ref", "-d", "refs/heads/main")
    vault.git("remote", "add", "origin", remote.path)
    with hosting(world, remote, vault) as host:
        host.at("push-arrives", lambda: remote.git("update-ref", "refs/heads/main", root))
        world.start(vault).ok("memory_sync")
    expect_equal([body_of(remote, id) for id in (mine, theirs)], ["Mine.", "Theirs."], "the bodies")
    expect_equal(vault.head(), remote.head(), "the clone's tip")


@case("sync/mark-follows-a-persons-push", "sync", "SYNC-11 SYNC-9", shared=True)
def persons_push(world: World) -> None:
    pair, id = upstream(world, "one")
    pair.ada.ok("memory_update", id=id, append="two")
    pair.a.git("push", "--quiet")
    sync(pair)
    expect_equal(pair.a.git("rev-parse", _SYNCED), pair.a.head(), "the mark, with nothing to send")
    pair.ada.ok("memory_update", id=id, append="three")
    pair.a.git("push", "--quiet")
    rival(pair, note(id, "one"))
    theirs = pair.remote.head()
    sync(pair)
    expect_equal(pair.remote.head(), theirs, "the tip, where upstream had every commit")


@case("sync/rewrite-that-a-person-followed", "sync", "SYNC-11", shared=True)
def rewrite_followed(world: World) -> None:
    """The mark is gone from upstream, but its merge base with the branch is not."""
    pair, id = upstream(world, "one")
    pair.ada.ok("memory_update", id=id, append="A slip.")
    sync(pair)
    pair.remote.git("update-ref", "HEAD", "HEAD~")
    pair.a.git("reset", "--quiet", "--hard", "HEAD~")
    rival(pair, note(id, "ONE"))
    plant(world, pair.a)
    sync(pair)
    expect_equal(body_of(pair.remote, id), "ONE", "the body")


@case("sync/deleted-branch-is-diverged", "sync", "SYNC-11", shared=True)
def deleted_branch(world: World) -> None:
    pair, _ = upstream(world, "one")
    remember(world, pair.ada, "Not pushed yet.")
    head = pair.a.head()
    with moved(pair.remote, "HEAD"):
        pair.remote.git("update-ref", "-d", "refs/heads/main")
        pair.ada.refused("diverged", "memory_sync")
        expect_equal((pair.a.head(), _refs(pair.remote)), (head, {}), "the tip and upstream's refs")
    sync(pair)


@case("sync/rewrite-before-a-clones-first-sync", "sync", "SYNC-11")
def rewrite_before_the_first_sync(world: World) -> None:
    """Only the tracking ref tells, under the name of upstream's branch and not the clone's."""
    remote = world.remote()
    root = remote.head()
    remote.git("branch", "--move", "main", "team/trunk")
    remote.git("update-ref", "HEAD", _child(remote, root, "To be dropped"))
    clone = world.clone(remote)
    clone.git("branch", "--move", "notes")
    clone.git("remote", "set-head", "origin", "--delete")
    remote.git("update-ref", "HEAD", _child(remote, root, "In its place"))
    before = clone.head(), remote.head()
    for _ in range(2):  # A new process must not take the first one's fetch for the mark.
        world.start(clone).refused("diverged", "memory_sync")
        expect_equal((clone.head(), remote.head()), before, "the two tips")


@case("sync/no-call-leaves-diverged-history", "sync", "SYNC-11", shared=True)
def no_way_out(world: World) -> None:
    pair, _ = upstream(world, "To be dropped.")
    with moved(pair.remote, "HEAD~"):
        before = pair.a.head(), pair.remote.head()
        for switch in {}, {}, {}, *switches(pair.ada, "memory_sync", "take_upstream", "keep_local"):
            pair.ada.call("memory_sync", **switch)
            expect_equal((pair.a.head(), pair.remote.head()), before, f"the tips after {switch}")
    sync(pair)


@case("sync/upstreams-merges-stay", "sync", "SYNC-4 SYNC-9 SYNC-11")
def upstreams_merges(world: World) -> None:
    """Upstream has the clone's commits only through a second parent."""
    remote, id = world.remote(), world.new_id()
    clone, other = world.clone(remote), world.clone(remote)
    ada = world.start(clone)
    plant(world, other)
    clone.commit(note(id, "one"))
    ada.ok("memory_sync")
    clone.commit(note(id, "one\ntwo"))
    clone.git("push", "--quiet")
    other.git("pull", "--quiet", "--no-rebase", "--no-edit")
    other.commit(note(id, "one"))
    other.git("push", "--quiet")
    remember(world, ada, "Mine.")
    ada.ok("memory_sync")
    expect_equal(remote.git("rev-parse", "HEAD~"), other.head(), "the commit under the replay")
    expect_equal((clone.head(), body_of(remote, id)), (remote.head(), "one"), "the tip and body")


@case("sync/format-is-read-at-upstreams-tip", "sync", "VERSION-2")
def format_at_the_tip(world: World) -> None:
    [config], theirs = CONFIG, world.new_id()
    remote = world.remote({config: "\ufeffformat:   2\r\n", **note(theirs, "Theirs.")})
    vault, other = world.vault(), world.clone(remote)
    vault.git("remote", "add", "origin", remote.path)
    ada, before = world.start(vault), (vault.head(), remote.head())
    ada.refused("unsupported", "memory_sync")
    expect_equal((vault.head(), remote.head()), before, "the tips of vaults that never met")
    vault.expect_whole()
    other.commit({config: "# format: 2\nexport:\n  format: 3\nold_format: 4\nformat: 1\n"})
    other.git("push", "--quiet")
    ada.ok("memory_sync")
    expect(vault.path_of(theirs), "an upstream of format 1 was not taken in")

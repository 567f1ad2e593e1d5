"""States that plain git leaves now and then, where a shortcut reads the repository wrongly."""

import os
import time
from concurrent.futures import wait

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, path_of, plant, refuse, unchanged
from herdbook_conformance.cases.recovery import (
    expect_on_disk,
    expect_recovered,
    leave_intent,
    swapped,
)
from herdbook_conformance.cases.tool_support import NEW
from herdbook_conformance.scenes import body_of, holding, note, remember, sync, team, upstream
from herdbook_conformance.steps import INDEX_LOCK, REF, REF_LOCK
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World


@case("hand/memories-in-ignored-folders", "sync", "HAND-1 HAND-2")
def memories_in_ignored_folders(world: World) -> None:
    """Git may name such a folder and not look into it."""
    vault = world.vault({".gitignore": "memories/user/\n_archive/\n"})
    vault.put({".git/info/exclude": "/memories/\n"})
    folders = "memories/user", "memories/project", "_archive"
    files = {path_of(world.new_id(), folder): file_of(folder) for folder in folders}
    private = {f"{folder}/private.txt": "Mine." for folder in folders}
    vault.put(files | private)
    world.start(vault).ok("memory_sync")
    expect_equal({*files, *private} & {*vault.paths()}, {*files}, "the files that were committed")


@case("hand/a-look-alike-is-no-move", "sync", "HAND-4")
def a_look_alike_is_no_move(world: World) -> None:
    """Files stand that have the name, or the text, of each that has gone. They did before too."""
    gone = {f"notes/{n}/README.md": f"{world.word()}\n" for n in range(21)}
    copies = {f"copies/{n}.txt": text for n, text in enumerate(gone.values())}
    vault = world.vault({**gone, **copies, "README.md": "Old.\n"})
    vault.put({**dict.fromkeys(gone), "README.md": "Edited.\n"})
    refuse(vault, world.start(vault), "needs_human", "memory_sync")


@case("state/branches-with-nearly-its-name", "concurrent", "STATE-1 HAND-3")
def branches_with_nearly_its_name(world: World) -> None:
    vault, ada = world.solo()
    id = remember(world, ada, "Text.")
    for name in "main-2", "mai", "old/main", "domain":
        vault.git("switch", "--quiet", "--create", name)
        with unchanged(vault):
            ada.refused("busy", "memory_write", **NEW)
            ada.refused("busy", "memory_update", id=id, append="More.")
            ada.refused("busy", "memory_delete", id=id)
            ada.refused("busy", "memory_sync")


@case("concurrent/git-commits-and-packs-before-the-swap", "concurrent", "LOCK-4 LOCK-10")
def git_commits_and_packs(world: World) -> None:
    """The branch has moved, and has no file of its own that would show it."""
    vault, ada = world.solo()
    id = remember(world, ada, "one")
    theirs = vault.git("commit-tree", "-p", "HEAD", "-m", "By git", "HEAD^{tree}")
    vault.put({REF_LOCK: ""})
    pending = ada.begin("memory_update", id=id, append="two")
    deadline = time.monotonic() + 2  # A program may also wait for git before it publishes.
    while not (vault.path / INDEX_LOCK).exists() and time.monotonic() < deadline:
        if wait([pending], timeout=0.005).done:
            break
    vault.put({".git/packed-refs": f"{theirs} refs/heads/main\n", REF: None, REF_LOCK: None})
    reply = ada.finish(pending)
    expect_equal(vault.git("rev-list", f"HEAD..{theirs}"), "", "commits that the branch lost")
    expect_equal(body_of(vault, id), "one\ntwo" if reply.ok else "one", "the body")
    vault.expect_whole()


@case("lock/gits-empty-old-locks-stand", "concurrent", "LOCK-6 LOCK-7", shared=True)
def gits_empty_old_locks_stand(world: World) -> None:
    """Git makes a lock empty, and may hold it for as long as a person's editor is open."""
    vault, ada, _ = team(world)
    for path, crashed in (INDEX_LOCK, False), (INDEX_LOCK, True), (REF_LOCK, True):
        id = plant(world, vault, "one")
        old, lock = vault.head(), vault.path / path
        with holding(vault):
            if crashed:
                new = vault.git("commit-tree", "-p", old, "-m", "Never swapped", "HEAD^{tree}")
                leave_intent(vault, old, new, {}, {})
            lock.unlink(missing_ok=True)
            lock.touch()
            os.utime(lock, (1e9, 1e9))
        pending = ada.begin("memory_update", id=id, append="two")
        wait([pending], timeout=0.7)
        what = f"git's empty {path}" + " beside an intent" * crashed
        expect_equal(vault.head(), old, f"the tip under {what}")
        expect(lock.exists() and lock.stat().st_mtime == 1e9, f"{what} was taken away")
        lock.unlink()
        if not ada.finish(pending).ok:
            ada.ok("memory_update", id=id, append="two")
    vault.expect_whole()


@case("recovery/commit-behind-a-merge", "concurrent", "LOCK-7")
def commit_behind_a_merge(world: World) -> None:
    """The branch contains the intent's commit, but only through a second parent."""
    vault, ada = world.solo()
    id = world.new_id()
    with swapped(vault, note(id, "Old."), note(id, "New.")) as (old, new):
        side = vault.git("commit-tree", "-p", old, "-m", "Aside", f"{old}^{{tree}}")
        merge = vault.git("commit-tree", "-p", side, "-p", new, "-m", "Merge", "HEAD^{tree}")
        vault.git("update-ref", "HEAD", merge)
    ada.ok("memory_sync")
    expect_equal(body_of(vault, id), "New.", "the committed body")
    expect_on_disk(vault, note(id, "New."), "after recovery")
    expect_recovered(vault, "after recovery")


@case("sync/merge-of-three-branches", "sync", "SYNC-3 SYNC-6", shared=True)
def merge_of_three_branches(world: World) -> None:
    pair, _ = upstream(world, "Text.")
    clone, fork, ids, sides = pair.a, pair.a.head(), [], []
    for _side in range(2):
        clone.git("switch", "--quiet", "--detach", fork)
        ids.append(plant(world, clone, "On a side branch."))
        sides.append(clone.head())
    clone.git("switch", "--quiet", "main")
    ids.append(plant(world, clone, "Before the merge."))
    clone.git("merge", "--quiet", "--no-edit", *sides)
    sync(pair)
    expect(all(map(pair.remote.path_of, ids)), "a memory of the merged branches is lost")
    expect_equal(pair.remote.git("rev-parse", "HEAD~"), fork, "the commit under the replay")


@case("sync/commits-that-only-look-pushed", "sync", "SYNC-4 SYNC-9", shared=True)
def commits_that_only_look_pushed(world: World) -> None:
    """Two commits have one author, time, message and path. Only their changes differ."""
    pair, id = upstream(world, "a\nb")
    pair.b.git("pull", "--quiet", "--ff-only")
    message = f"update: N\n\nMemory-Id: {id}"
    for clone, body in (pair.b, "A\nb"), (pair.a, "a\nB"):
        clone.put(note(id, body))
        clone.git("commit", "--quiet", "--all", "--date=2020-01-01T00:00:00Z", "-m", message)
    pair.b.git("push", "--quiet")
    sync(pair)
    expect_equal(body_of(pair.remote, id), "A\nB", "upstream's body")


@case("sync/upstreams-name-is-any-ref", "sync", "SYNC-1")
def upstreams_name_is_any_ref(world: World) -> None:
    name = "team/v1.0+notes@home,\u4e2d#2"
    remote = world.remote()
    remote.git("branch", "--move", "main", name)
    vault = world.clone(remote)
    ada = world.start(vault)
    id = remember(world, ada, "Text.")
    ada.ok("memory_sync")
    branches = remote.git("for-each-ref", "--format=%(refname)", "refs/heads")
    expect_equal(branches, f"refs/heads/{name}", "the remote's branches")
    expect_equal(body_of(remote, id), "Text.", "upstream's body")
    vault.expect_whole()

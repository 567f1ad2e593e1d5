"""Commits that other programs and people made, as a replay has to carry them."""

import fcntl
from concurrent.futures import ThreadPoolExecutor, wait

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, path_of, plant
from herdbook_conformance.host import Moment, hosting
from herdbook_conformance.repo import Repo, revision_of
from herdbook_conformance.scenes import (
    body_of,
    holding,
    note,
    remember,
    rival,
    sync,
    upstream,
)
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import Pair, World


def _message(subject: str, *ids: str) -> str:
    return f"{subject}\n\n" + "".join(f"Memory-Id: {id}\n" for id in ids)


def _records(repo: Repo, name: str) -> list[str]:
    return [path for path in repo.paths() if path.startswith("conflicts/") and name in path]


def _settle(pair: Pair, *names: str) -> None:
    """A long list of open records may be cut (TOOL-3), so later cases must not meet these."""
    pair.a.commit({path: None for name in names for path in _records(pair.a, name)})
    sync(pair)


@case("sync/authors-and-messages-stay-exact", "sync", "SYNC-4", shared=True)
def authors_and_messages(world: World) -> None:
    pair, id = upstream(world, "one")
    rival(pair, note(world.new_id(), "Theirs."))
    theirs = pair.remote.head()
    # The clocks run backwards, so only ancestry gives the order.
    for year, message in (
        (
            2031,
            "#7 Zoë's note\nwraps  \n\n\n# Why\n\tauthor X\n\nRequest-Id: a b\nReviewed-by: Bo\n",
        ),
        (2021, ""),
        (2011, "--amend\n"),
    ):
        pair.a.put(note(id, f"In {year}"))
        who = (
            f"--author=Zoë O'Neil <zoe+{year}@example.invalid>",
            f"--date={year}-01-01T12:00+05:30",
        )
        verbatim = "--cleanup=verbatim", "--allow-empty-message"
        pair.a.git("commit", "--quiet", "--all", *who, *verbatim, "-m", message)
    log = "log", "-3", "--format=%an <%ae> %ai%n%B%x00"
    mine = pair.a.git(*log)
    pair.a.git("commit", "--quiet", "--allow-empty", "-m", "Empty from the start")
    sync(pair)
    expect_equal(pair.remote.git("rev-parse", "HEAD~3"), theirs, "the commit under the replay")
    expect_equal(pair.remote.git(*log), mine, "authors and messages")
    bodies = [body_of(pair.remote, id, f"HEAD~{n}") for n in (2, 1, 0)]
    expect_equal(bodies, ["In 2031", "In 2021", "In 2011"], "the body in each replayed commit")


@case("sync/batch-is-one-commit-of-many-merges", "sync", "SYNC-4 SYNC-5 TOOL-11", shared=True)
def batch(world: World) -> None:
    pair = world.pair()
    disputed, merged, alike, gone, new = ids = [world.new_id() for _ in range(5)]
    pair.a.commit({path_of(id): file_of("a\nb") for id in ids[:4]})
    sync(pair)
    rival(pair, {**note(disputed, "x\nb"), **note(merged, "A\nb"), **note(alike, "a\nB")})
    theirs = pair.remote.head()
    files = {**note(disputed, "y\nb"), **note(merged, "a\nB"), **note(alike, "a\nB")}
    files |= {
        **note(new, "New."),
        path_of(gone, "_archive"): file_of("a\nb", retired_at="2026-01-01"),
    }
    subjects = "- update: N\n" * 3 + "- forget: N\n- remember: N"
    message = _message(f"batch: 5 changes\n\n{subjects}", *ids)
    pair.a.commit({**files, path_of(gone): None}, message)
    sync(pair)
    expect_equal(
        pair.remote.git("log", "-1", "--format=%P %B"), f"{theirs} {message}", "the commit"
    )
    bodies = [body_of(pair.remote, id) for id in ids]
    expect_equal(bodies, ["x\nb", "A\nB", "a\nB", "a\nb", "New."], "the bodies")
    expect_equal(pair.remote.path_of(gone), path_of(gone, "_archive"), "the forgotten memory")
    expect_equal([len(_records(pair.remote, id)) for id in ids], [2, 0, 0, 0, 0], "records' files")
    pair.bo.ok("memory_sync")
    tip, changes = pair.remote.head(), pair.bo.ok("memory_history")["changes"]
    # The files of these two did not change, although the trailers name them.
    found = {item["id"] for item in changes if item["commit"] == tip} - {disputed, alike}
    expect_equal(found, {merged, gone, new}, "the memories that history lists for the batch")
    _settle(pair, disputed)


@case("sync/undo-and-restore-are-ordinary-commits", "sync", "SYNC-4 TOOL-11", shared=True)
def undo_and_restore(world: World) -> None:
    pair, undone = upstream(world, "a\nb")
    restored, reopened = world.new_id(), world.new_id()
    archived, side = path_of(restored, "_archive"), file_of("Port 82")
    record = f"conflicts/{reopened}/{revision_of(side.encode())}.md"
    base = {archived: file_of("Back.", retired_at="2026-01-01"), record: side}
    pair.a.commit({**base, **note(undone, "a\nc"), **note(reopened, "Port 81")})
    sync(pair)
    rival(pair, note(undone, "A\nc"))
    steps: list[tuple[dict[str, str | None], str]] = [
        ({**note(undone, "a\nb")}, _message("undo: N", undone)),
        ({**note(reopened, "Port 82"), record: None}, _message("update: N", reopened)),
        ({**note(reopened, "Port 81"), record: side}, _message("undo: N", reopened)),
        ({**note(restored, "Back."), archived: None}, _message("restore: N", restored)),
    ]
    for files, message in steps:
        pair.a.commit(files, message)
    log = "log", "-4", "--format=%B"
    mine = pair.a.git(*log)
    sync(pair)
    expect_equal(pair.remote.git(*log), mine, "the replayed messages")
    bodies = [body_of(pair.remote, id) for id in (undone, reopened, restored)]
    expect_equal(bodies, ["A\nb", "Port 81", "Back."], "the bodies")
    expect_equal(pair.remote.show(archived), None, "the restored memory's forgotten file")
    expect_equal(
        pair.remote.show(record, "HEAD~2"), None, "the record, in the commit that closed it"
    )
    expect_equal(_records(pair.remote, reopened), [record], "the record that the undo opened again")
    pair.bo.ok("memory_sync")
    for id, commit in (restored, "HEAD"), (reopened, "HEAD~"), (undone, "HEAD~3"):
        item = pair.bo.ok("memory_history", id=id)["changes"][0]
        wanted = pair.remote.git("rev-parse", commit), revision_of(pair.remote.text_of(id).encode())
        expect_equal((item["commit"], item["revision"]), wanted, "a memory's last change")
    _settle(pair, reopened)


@case("sync/only-the-last-touch-records", "sync", "SYNC-5 SYNC-4", shared=True)
def last_touch(world: World) -> None:
    """A memory is one thing under each of its paths."""
    pair, id = upstream(world, "Port 80")
    rival(pair, note(id, "Port 81"))
    pair.a.commit(note(id, "Port 82"))
    pair.a.commit({path_of(id): None, path_of(id, "memories/user"): file_of("Port 83")})
    pair.a.commit({path_of(id, "memories/user"): file_of("Port 84")})
    plant(world, pair.a)
    sync(pair)
    stem = f"conflicts/{id}/{revision_of(file_of('Port 84').encode())}"
    ever = pair.remote.git("log", "--format=", "--name-only", "--", f"conflicts/{id}").split()
    expect_equal(ever, [f"{stem}.json", f"{stem}.md"], "the records in any commit")
    expect_equal(body_of(pair.remote, id), "Port 81", "the body")
    _settle(pair, id)


@case("sync/replays-modes-and-folders", "sync", "SYNC-4 VERSION-3", shared=True)
def modes_and_folders(world: World) -> None:
    pair, top = world.pair(), world.word()
    base = {f"{top}/{name}": name for name in ("script", "was-file", "was-folder/a", "near")}
    pair.a.commit(base)
    sync(pair)
    rival(pair, note(world.new_id(), "Theirs."))
    (pair.a.path / top / "script").chmod(0o755)
    pair.a.commit({f"{top}/script": "script"})
    pair.a.git("rm", "-r", "--quiet", f"{top}/was-file", f"{top}/was-folder")
    pair.a.commit({f"{top}/{name}": "New." for name in ("was-file/a", "was-folder", "nearby", "n")})
    entries = "ls-tree", "-r", "HEAD", top
    mine = pair.a.git(*entries)
    sync(pair)
    expect_equal(pair.remote.git(*entries), mine, "files that only the clone changed")
    expect_equal(_records(pair.remote, top), [], "records")


@case("sync/file-meets-folder", "sync", "SYNC-4 SYNC-5 VERSION-3")
def file_meets_folder(world: World) -> None:
    remote = world.remote()
    clone, other = world.clone(remote), world.clone(remote)
    theirs, mine = {"one": "Their file.", "two/a": "Theirs."}, {"one/a": "Mine.", "two": "My file."}
    other.commit(theirs)
    other.git("push", "--quiet")
    clone.commit(mine)
    ada = world.start(clone)
    for _ in range(2):  # What the first failed to check out, the second would commit as removed.
        ada.ok("memory_sync")
    for path, text in theirs.items():
        expect_equal(remote.show(path), text.encode(), f"upstream's {path}")
    for path, text in mine.items():
        record = f"conflicts/_files/{revision_of(text.encode())}/{path}"
        expect_equal(remote.show(record), text.encode(), f"the record of {path}")
    clone.expect_whole()


@case("sync/merge-keeps-what-a-person-decided", "sync", "SYNC-6", shared=True)
def merge_keeps_decisions(world: World) -> None:
    """The merge's own tree counts, and not what either parent did."""
    pair, id = upstream(world, "Port 80")
    pair.a.commit(note(id, "Port 82"))
    rival(pair, note(id, "Port 81"))
    pair.a.git("fetch", "--quiet")
    pair.a.git("merge", "--quiet", "--no-commit", "--strategy=ours", "origin/main")
    pair.a.commit(note(id, "Port 83"), "Merge")
    later = [plant(world, pair.a) for _ in range(2)]
    rival(pair, note(world.new_id(), "Theirs."))
    theirs = pair.remote.head()
    sync(pair)
    expect_equal(pair.remote.git("rev-parse", "HEAD~3"), theirs, "the commit under the replay")
    expect_equal(body_of(pair.remote, id, "HEAD~2"), "Port 83", "the body that the person chose")
    expect_equal(_records(pair.remote, id), [], "records of what the person had settled")
    expect(all(map(pair.remote.path_of, later)), "a commit after the merge is lost")


@case("sync/work-tree-is-never-set-aside", "sync", "SYNC-3", shared=True)
def never_set_aside(world: World) -> None:
    """A stash or a rebase puts the files back afterwards, but as new files."""
    pair, half = upstream(world, "one")
    mine = plant(world, pair.a)
    rival(pair, note(world.new_id(), "Theirs."))
    pair.a.put({path_of(half): "---\nname: Half typed\n"})
    pair.a.git("reflog", "expire", "--expire=all", "--all")
    file = pair.a.path / path_of(half)
    before = file.stat()
    try:
        pair.ada.ok("memory_sync")
        expect(
            file.stat().st_mtime_ns == before.st_mtime_ns, "an uncommitted file was written anew"
        )
    finally:
        pair.a.git("checkout", "--quiet", "HEAD", "--", path_of(half))
    expect("rebase (" not in pair.a.git("reflog", "HEAD"), "git's reflog shows a rebase")
    expect(pair.remote.path_of(mine), "the local commit was not pushed")


@case("sync/publishes-behind-gits-lock", "sync", "SYNC-3 LOCK-6", shared=True)
def behind_gits_lock(world: World) -> None:
    pair, id = upstream(world, "one")
    remember(world, pair.ada, "Mine.")
    rival(pair, note(id, "ONE"))
    before, lock = (pair.a.head(), pair.remote.head()), pair.a.path / ".git/index.lock"
    lock.write_text("DIRC")
    try:
        pending = pair.ada.begin("memory_sync")
        wait([pending], timeout=1)
        expect_equal((pair.a.head(), pair.remote.head()), before, "the tips, before the publish")
    finally:
        lock.unlink(missing_ok=True)
    pair.ada.finish(pending)
    sync(pair)


@case("sync/lock-is-held-from-start-to-end", "sync", "SYNC-2", shared=True)
def lock_from_start_to_end(world: World) -> None:
    pair, id = upstream(world, "one")
    pair.a.put(note(id, "By hand."))
    head, moments = pair.a.head(), list[Moment]()

    def share_the_lock() -> int:
        """It is granted as soon as nobody has the lock alone. Gives the moments passed by then."""
        with (pair.a.path / ".git/herdbook/sync-lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            return len(moments)

    pool, waiters = ThreadPoolExecutor(), []
    with hosting(world, pair.remote, pair.a) as host:
        host.always = moments.append
        host.at("fetch", lambda: waiters.append(pool.submit(share_the_lock)))
        host.at("push-arrives", lambda: rival(pair, note(world.new_id(), "Forces a second round.")))
        with holding(pair.a, "sync-lock"):
            pending = pair.ada.begin("memory_sync")
            gave_up = wait([pending], timeout=0.7).done
            expect_equal((pair.a.head(), moments), (head, []), "the tip, and calls to the remote")
        reply = pair.ada.call("memory_sync") if gave_up else pair.ada.finish(pending)
    pool.shutdown(wait=False)
    expect(reply.ok, f"the sync failed: {reply.error}")
    with holding(pair.a, "sync-lock"):  # Fails if the sync kept it.
        pass
    passed = waiters[0].result(10)
    expect_equal(moments[passed:], [], "what the sync did after another program got sync-lock")

"""Contradictions that meet in a sync, and the records that they leave."""

import json

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import path_of
from herdbook_conformance.repo import Repo, revision_of
from herdbook_conformance.scenes import body_of, converge, note, remember, rival, sync, upstream
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import Pair, World


def _records(repo: Repo, id: str) -> list[str]:
    return [path for path in repo.paths() if path.startswith(f"conflicts/{id}/")]


def _expect_record(repo: Repo, id: str, side: str, base: str, **said: object) -> str:
    """The memory's only record holds `side`, and its note has `said`. Gives its revision."""
    revision = revision_of(side.encode())
    stem = f"conflicts/{id}/{revision}"
    expect_equal(_records(repo, id), [f"{stem}.json", f"{stem}.md"], "the record's files")
    expect_equal(repo.show(f"{stem}.md"), side.encode(), "the recorded side")
    keys = {"base": revision_of(base.encode()), **said}
    wanted = json.dumps(keys, separators=(",", ":")) + "\n"
    expect_equal(repo.show(f"{stem}.json"), wanted.encode(), "the note")
    return revision


def contradict_and_settle(world: World, pair: Pair) -> None:
    """`bo` loses a contradiction to `ada`, who sees the record and settles it."""
    id = remember(world, pair.ada, "Port 80.")
    converge(pair)
    base = pair.a.text_of(id)
    start = revision_of(base.encode())
    pair.ada.ok("memory_update", id=id, body="Port 81.", base_revision=start)
    pair.bo.ok("memory_update", id=id, body="Port 82.", base_revision=start)
    pair.bo.ok("memory_update", id=id, append="Use TLS.")
    lost = pair.b.text_of(id)
    converge(pair)
    body = body_of(pair.remote, id)
    expect(body in ("Port 81.", "Port 81.\nUse TLS."), f"the body is {body!r}, not upstream's side")
    said = {"fields": ["body"], "path": path_of(id), "author": pair.bo.name}
    revision = _expect_record(pair.remote, id, lost, base, **said)
    last = pair.remote.git("diff-tree", "-r", "--name-only", "HEAD~", "HEAD").split("\n")
    changed = [] if body == "Port 81." and path_of(id) not in last else [path_of(id)]
    expect_equal(last, [*_records(pair.remote, id), *changed], "the files of the last commit")
    shown = pair.ada.ok("memory_read", id=id)["conflicts"]
    expect_equal([item["revision"] for item in shown], [revision], "the records in a read")
    pair.ada.ok("memory_update", id=id, append="Checked.")
    converge(pair)
    _expect_record(pair.remote, id, lost, base, **said)
    pair.ada.ok("memory_update", id=id, append="Settled.", resolve=[revision])
    converge(pair)
    expect_equal(_records(pair.b, id), [], "records after resolve")


_RULES = "SYNC-5 RECORD-1 RECORD-2 RECORD-5 RECORD-6"


@case("sync/contradiction-is-recorded-and-settled", "sync", _RULES, shared=True)
def contradiction_is_recorded_and_settled(world: World) -> None:
    contradict_and_settle(world, world.pair())


@case("sync/clocks-pick-no-winner", "sync", "MERGE-1 MERGE-7 SYNC-5 TOOL-12", shared=True)
def clocks_pick_no_winner(world: World) -> None:
    for theirs, mine in ((2001, 2037), (2037, 2001)):
        pair, id = upstream(world, "Port 80")
        rival(pair, note(id, f"Port {theirs}", updated_at=f"{theirs}-01-01"))
        pair.a.put(note(id, f"Port {mine}", updated_at=f"{mine}-01-01"))
        pair.a.git("commit", "--quiet", "--all", f"--date={mine}-01-01T00:00:00Z", "-m", "Edit")
        listed = [item["id"] for item in sync(pair)["conflicts"]]
        expect_equal(body_of(pair.remote, id), f"Port {theirs}", "the body")
        expect("2037-01-01" in pair.remote.text_of(id), "updated_at is not the later one")
        expect(id in listed, "the sync's result does not list the record")


@case("sync/edit-outlives-a-forget", "sync", "MERGE-4 RECORD-1 RECORD-2", shared=True)
def edit_outlives_a_forget(world: World) -> None:
    pair, id = upstream(world, "one")
    base = pair.a.text_of(id)
    rival(pair, note(id, "one\ntwo"))
    pair.ada.ok("memory_delete", id=id)
    forgotten = pair.a.text_of(id)
    sync(pair)
    expect_equal(pair.remote.path_of(id), path_of(id), "the memory's place")
    expect_equal(body_of(pair.remote, id), "one\ntwo", "the body")
    said = {"fields": ["forgotten"], "path": f"_archive/{id}.md", "author": "ada"}
    _expect_record(pair.remote, id, forgotten, base, **said)


@case("sync/deleted-file-records-the-base", "sync", "MERGE-4 RECORD-1", shared=True)
def deleted_file_records_the_base(world: World) -> None:
    pair, id = upstream(world, "one")
    base = pair.a.text_of(id).encode()
    rival(pair, {path_of(id): None})
    pair.ada.ok("memory_update", id=id, append="two")
    sync(pair)
    expect_equal(body_of(pair.remote, id), "one\ntwo", "the body")
    expect_equal(pair.remote.show(f"conflicts/{id}/{revision_of(base)}.md"), base, "the record")


@case("sync/other-file-is-recorded", "sync", "MERGE-12 RECORD-4", shared=True)
def other_file_is_recorded(world: World) -> None:
    pair, _ = upstream(world, "one")
    path, mine = f"notes/{world.word()}.txt", world.word().encode()
    rival(pair, {path: "Theirs."})
    pair.a.commit({path: mine})
    sync(pair)
    folder = f"conflicts/_files/{revision_of(mine)}"
    expect_equal(pair.remote.show(path), b"Theirs.", path)
    expect_equal([p for p in pair.remote.paths() if folder in p], [f"{folder}/{path}"], "records")
    expect_equal(pair.remote.show(f"{folder}/{path}"), mine, "the recorded side")


@case("sync/damaged-records-still-count", "sync", "RECORD-3 RECORD-6", shared=True)
def damaged_records_still_count(world: World) -> None:
    pair, id = upstream(world, "Port 80")
    sides = {revision_of(t.encode()): t for n in (81, 82) for t in note(id, f"Port {n}").values()}
    damaged, missing = sides
    files = {f"conflicts/{id}/{revision}.md": text for revision, text in sides.items()}
    rival(pair, {**files, f"conflicts/{id}/{damaged}.json": '{"base":'})
    sync(pair)
    shown = pair.ada.ok("memory_read", id=id)["conflicts"]
    found = {item["revision"]: item["fields"] for item in shown}
    expect_equal(found, {damaged: ["file"], missing: ["file"]}, "the records in a read")
    pair.ada.ok("memory_update", id=id, append="Settled one.", resolve=[damaged])
    sync(pair)
    expect_equal(_records(pair.remote, id), [f"conflicts/{id}/{missing}.md"], "open records")

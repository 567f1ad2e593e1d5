"""Recovery from a planted publish, stopped at each step, with each thing done to it since."""

import json
from collections.abc import Iterator, Mapping
from concurrent.futures import wait
from contextlib import contextmanager

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, path_of, write
from herdbook_conformance.repo import Repo, revision_of
from herdbook_conformance.scenes import body_of, holding, note, remember, team
from herdbook_conformance.steps import COPY, INDEX, INDEX_LOCK, INTENT, LIST, REF_LOCK
from herdbook_conformance.verdicts import Failure, expect, expect_equal
from herdbook_conformance.world import World

Files = Mapping[str, str | None]
HALF_TYPED = "---\nname: Half typed\n"


def revision(text: str | None) -> str | None:
    return None if text is None else revision_of(text.encode())


def leave_intent(
    vault: Repo, old: str | None, new: str, before: Files, after: Files, ref: str = "main"
) -> None:
    """Steps 2 and 3, in JSON that is laid out as no program in particular would."""
    files = [
        {"new": revision(text), "old": revision(before.get(path)), "path": path}
        for path, text in after.items()
    ]
    rest = json.dumps(
        {"files": files, "new": new, "old": old, "ref": f"refs/heads/{ref}"}, indent=1
    )
    vault.put({INTENT: '{"herdbook_intent": 1,' + rest[1:] + "\n"})
    (vault.path / INDEX_LOCK).hardlink_to(vault.path / INTENT)


@contextmanager
def swapped(vault: Repo, before: Files, after: Files) -> Iterator[tuple[str, str]]:
    """A publish that stopped just after its swap. The block runs under the lock."""
    with holding(vault):
        vault.commit(before)
        old = vault.head()
        vault.commit(after)
        new = vault.head()
        vault.git("read-tree", "-u", "--reset", old)
        leave_intent(vault, old, new, before, after)
        yield old, new


def expect_on_disk(vault: Repo, files: Files, moment: str) -> None:
    for path, text in files.items():
        file = vault.path / path
        expect_equal(file.read_text() if file.is_file() else None, text, f"{path} {moment}")


def expect_listed(vault: Repo, bases: Files) -> None:
    """`bases` has the text of each. An empty list is no file."""
    for name in LIST, COPY:
        file = vault.path / name
        try:
            found = json.loads(file.read_bytes()) if file.exists() else "no file"
        except ValueError:
            raise Failure(f"{name} is not JSON") from None
        wanted = {path: revision(text) for path, text in bases.items()}
        expect_equal(found, wanted or "no file", name)


def expect_recovered(vault: Repo, moment: str) -> None:
    for path in INTENT, INDEX_LOCK, REF_LOCK:
        expect(not (vault.path / path).exists(), f"{path} was left {moment}")
    staged = vault.git("diff-index", "--cached", "--name-only", "HEAD")
    expect_equal(staged, "", f"where git's index differs from the branch {moment}")


def _sides(world: World) -> tuple[Files, Files]:
    """A change, a move, a removal and an addition."""
    changed, moved, removed, added = (world.new_id() for _ in range(4))
    before = {path_of(id): file_of(id) for id in (changed, moved, removed)}
    after = {**note(changed, "New."), path_of(moved, "_archive"): file_of(moved)}
    return before, {**dict.fromkeys(before), **after, **note(added, added)}


@case("recovery/before-each-tool-looks", "concurrent", "LOCK-7", shared=True)
def before_each_tool_looks(world: World) -> None:
    vault, ada, _ = team(world)
    for tool in "memory_write", "memory_update", "memory_delete", "memory_sync":
        id, word = world.new_id(), world.word()
        text = file_of(word, type="project")
        with swapped(vault, note(world.new_id(), word[1:]), {path_of(id): text}) as (_, new):
            pass
        if tool == "memory_write":
            found = write(ada, "N", body=word, profile="global")["id"]
            expect_equal(found, id, "the memory that a repeated write gives")
        elif tool == "memory_sync":
            ada.ok(tool)
        else:
            more = {"append": "More.", "strict": True} if tool == "memory_update" else {}
            ada.ok(tool, id=id, base_revision=revision(text), **more)
        commits = int(vault.git("rev-list", "--count", f"{new}..HEAD"))
        expect_equal(commits, int(tool in ("memory_update", "memory_delete")), f"{tool}'s commits")
        expect_recovered(vault, f"after {tool}")
    vault.expect_whole()


@case("recovery/from-each-step-after-the-swap", "concurrent", "LOCK-7 LOCK-8", shared=True)
def after_the_swap(world: World) -> None:
    vault, ada, _ = team(world)
    for stop in "the swap", "the files", "the index", "index.lock", "a person removed index.lock":
        before, after = _sides(world)
        with swapped(vault, before, after) as (_, new):
            if stop in ("the files", "the index", "index.lock"):
                vault.put(after)
            if stop in ("the index", "index.lock"):
                (vault.path / INDEX_LOCK).unlink()
                vault.git("read-tree", new)
                (vault.path / INDEX_LOCK).hardlink_to(vault.path / INTENT)
            if "index.lock" in stop:
                vault.put({INDEX_LOCK: None})
        remember(world, ada, "Another memory.")
        moment = f"after recovery from a stop after {stop}"
        expect_equal(vault.git("rev-parse", "HEAD~"), new, f"the write's parent {moment}")
        expect_on_disk(vault, after, moment)
        expect_recovered(vault, moment)
        expect_equal(vault.git("status", "--porcelain"), "", f"git status {moment}")


@case("recovery/from-each-step-before-the-swap", "concurrent", "LOCK-7", shared=True)
def before_the_swap(world: World) -> None:
    vault, ada, _ = team(world)
    for stop in "the intent", "index.lock", "the branch's lock", "git gc pruned the commit":
        before, after = _sides(world)
        with swapped(vault, before, after) as (old, new):
            vault.git("update-ref", "HEAD", old)
            if stop == "the intent":
                vault.put({INDEX_LOCK: None})
            elif stop == "the branch's lock":
                vault.put({REF_LOCK: f"{new}\n"})
            elif "pruned" in stop:
                vault.put({INTENT: None, INDEX_LOCK: None})
                leave_intent(vault, old, "1234567890" * 4, before, after)
        remember(world, ada, "Another memory.")
        moment = f"after recovery from a stop after {stop}"
        expect_equal(vault.git("rev-parse", "HEAD~"), old, f"the write's parent {moment}")
        expect_on_disk(vault, {**dict.fromkeys(after), **before}, moment)
        expect_recovered(vault, moment)


@case("recovery/branch-went-another-way", "concurrent", "LOCK-7", shared=True)
def branch_went_another_way(world: World) -> None:
    """The branch has the intent's files but not its commit, so the old text is a hand edit."""
    vault, ada, _ = team(world)
    id = world.new_id()
    with swapped(vault, note(id, "Old."), note(id, "New.")) as (old, _):
        vault.put({INDEX_LOCK: None})
        vault.git("update-ref", "HEAD", old)
        vault.commit(note(id, "New."), "The same change, by a person")
        vault.put(note(id, "Old."))
    remember(world, ada, "Another memory.")
    expect_on_disk(vault, note(id, "Old."), "after an intent that never swapped")
    expect_recovered(vault, "after recovery")
    vault.put(note(id, "New."))


@case("recovery/only-paths-that-still-stand", "concurrent", "LOCK-7", shared=True)
def only_paths_that_still_stand(world: World) -> None:
    vault, ada, _ = team(world)
    stands, changed, removed, revived = paths = [path_of(world.new_id()) for _ in range(4)]
    before = dict.fromkeys(paths, file_of("Old."))
    after = {**dict.fromkeys(paths, file_of("New.")), revived: None}
    later = {changed: file_of("Later."), removed: None, revived: file_of("Old.")}
    with swapped(vault, before, after) as (_, new):
        vault.put({INDEX_LOCK: None})
        vault.git("read-tree", new)
        vault.commit(later)
    remember(world, ada, "Another memory.")
    expect_on_disk(vault, {stands: file_of("New."), **later}, "after recovery")
    expect_recovered(vault, "after recovery")
    vault.expect_whole()


@case("recovery/branch-with-another-name", "concurrent", "LOCK-7 LOCK-5")
def branch_with_another_name(world: World) -> None:
    """Also by a server that has only just started, and for a branch's first commit."""
    id = world.new_id()
    vault = world.vault(files := note(id, "one"))
    vault.git("branch", "--move", "team/notes")
    new = vault.head()
    files = {**files, ".herdbook/config.yaml": "format: 1\n"}
    vault.put({path_of(id): None, INDEX: None})
    leave_intent(vault, None, new, {}, files, "team/notes")
    vault.git("pack-refs", "--all")
    ada = world.start(vault)
    ada.ok("memory_update", id=id, append="two")
    vault.expect_whole()
    with holding(vault):
        old = vault.head()
        new = vault.git("commit-tree", "-p", old, "-m", "Never swapped", "HEAD^{tree}")
        leave_intent(vault, old, new, {}, {}, "team/notes")
        vault.put({".git/refs/heads/team/notes.lock": f"{new}\n"})
    ada.ok("memory_update", id=id, append="three")
    expect_equal(body_of(vault, id), "one\ntwo\nthree", "the body")
    vault.expect_whole()


@case("recovery/files-only", "concurrent", "LOCK-5 LOCK-7", shared=True)
def files_only(world: World) -> None:
    vault, ada, _ = team(world)
    id = world.new_id()
    with holding(vault):
        vault.commit(note(id, "a"))
        vault.commit(note(id, "a\nx"))
        vault.put(note(id, "a\ny"))
        leave_intent(vault, vault.head(), vault.head(), note(id, "a"), note(id, "a\nx"))
    ada.ok("memory_sync")
    expect_equal(body_of(vault, id), "a\nx\ny", "the body")
    vault.expect_whole()


@case("recovery/waits-for-gits-index-lock", "concurrent", "LOCK-6 LOCK-7", shared=True)
def waits_for_gits_index_lock(world: World) -> None:
    vault, ada, _ = team(world)
    id = world.new_id()
    with swapped(vault, note(id, "one"), note(id, "two")):
        vault.put({INDEX_LOCK: None})
        vault.put({INDEX_LOCK: "DIRC"})
    index = (vault.path / INDEX).read_bytes()
    pending = ada.begin("memory_update", id=id, append="three")
    wait([pending], timeout=0.4)
    expect_on_disk(vault, {INDEX_LOCK: "DIRC"}, "while git holds it")
    expect((vault.path / INDEX).read_bytes() == index, "the index changed under git's lock")
    vault.put({INDEX_LOCK: None})
    if not ada.finish(pending).ok:
        ada.ok("memory_update", id=id, append="three")
    expect_equal(body_of(vault, id), "two\nthree", "the body")
    vault.expect_whole()


def _saved_meanwhile(world: World, before: Files, after: Files, saved: Files, left: Files) -> None:
    """`left` has all files that recovery leaves as hand edits, but for the notes of records."""
    vault, ada, _ = team(world)
    with swapped(vault, before, after) as (_, new):
        vault.put(saved)
    remember(world, ada, "Another memory.")
    expect_equal(vault.git("rev-parse", "HEAD~"), new, "the commit under the write")
    expect_on_disk(vault, {**after, **left}, "after recovery")
    expect_recovered(vault, "after recovery")
    notes = {p[:-2] + "json" for p in left if p.startswith("conflicts/mem_")}
    rows = vault.git("status", "--porcelain", "--untracked-files=all").splitlines()
    expect_equal({row[3:] for row in rows}, {*left, *notes}, "the hand edits that were left")
    expect_listed(vault, {})
    for path in notes:
        id = path.split("/")[1]
        written = (vault.path / path).read_text()
        wanted = f'{{"base":{json.dumps(revision(before.get(path_of(id))))},"fields":["'
        expect(written.startswith(wanted), f"{path} does not start with {wanted}: {written}")
    vault.commit(dict.fromkeys([*before, *after, *left, *notes]))


def _record(id: str, text: str) -> dict[str, str]:
    return {f"conflicts/{id}/{revision(text)}.md": text}


@case("recovery/saved-files-merge", "concurrent", "LOCK-8", shared=True)
def saved_files_merge(world: World) -> None:
    merged, moved, right, fields, broken = (world.new_id() for _ in range(5))
    before = {path_of(id): file_of("a\nb") for id in (merged, moved, right, fields)}
    after: dict[str, str | None] = dict.fromkeys(before, file_of("A\nb"))
    there = path_of(moved, "memories/reference")
    after |= {path_of(moved): None, there: file_of("A\nb")}
    # A committed file need not be readable to be replaced.
    before[path_of(broken)], after[path_of(broken)] = HALF_TYPED, file_of("Mended.")
    saved = {**note(merged, "a\nB"), **note(moved, "a\nB"), **note(right, "A\nb")}
    saved |= note(fields, "a\nb", kind="fact")
    left = {**note(merged, "A\nB"), there: file_of("A\nB"), **note(fields, "A\nb", kind="fact")}
    _saved_meanwhile(world, before, after, saved, left)


@case("recovery/saved-files-are-recorded", "concurrent", "LOCK-8", shared=True)
def saved_files_are_recorded(world: World) -> None:
    disputed, added, other = world.new_id(), world.new_id(), f"notes/{world.word()}.txt"
    before = {**note(disputed, "Port 80"), other: "a\nb\n"}
    after = {**note(disputed, "Port 81"), **note(added, "Port 81"), other: "A\nb\n"}
    mine, text = file_of("Port 82"), "a\nB\n"
    saved = {path_of(disputed): mine, path_of(added): mine, other: text}
    left = {**_record(disputed, mine), **_record(added, mine)}
    left[f"conflicts/_files/{revision(text)}/{other}"] = text
    _saved_meanwhile(world, before, after, saved, left)


@case("recovery/saved-file-outlives-a-forget", "concurrent", "LOCK-8", shared=True)
def saved_file_outlives_a_forget(world: World) -> None:
    forgotten, removed = world.new_id(), world.new_id()
    old, retired = file_of("Old."), file_of("Old.", retired_at="2020-01-01")
    before = {path_of(id): old for id in (forgotten, removed)}
    archive = path_of(forgotten, "_archive")
    after = {**dict.fromkeys(before), archive: retired}
    saved = dict.fromkeys(before, file_of("Saved."))
    left = {**saved, archive: None, **_record(forgotten, retired), **_record(removed, old)}
    _saved_meanwhile(world, before, after, saved, left)


@case("recovery/removed-file-is-disputed", "concurrent", "LOCK-8", shared=True)
def removed_file_is_disputed(world: World) -> None:
    id = world.new_id()
    before, after = note(id, "Old."), note(id, "New.")
    _saved_meanwhile(world, before, after, {path_of(id): None}, _record(id, file_of("Old.")))

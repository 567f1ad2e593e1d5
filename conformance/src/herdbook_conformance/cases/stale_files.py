"""Files that could not take a change: how they are listed, spared and merged later."""

import json
import shutil

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, path_of, plant, refuse
from herdbook_conformance.cases.recovery import (
    HALF_TYPED,
    expect_listed,
    expect_on_disk,
    expect_recovered,
    revision,
    swapped,
)
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import (
    body_of,
    expect_waiting,
    holding,
    note,
    remember,
    rival,
    sync,
    team,
    upstream,
)
from herdbook_conformance.steps import COPY, LIST
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World


def _plant_stale(vault: Repo, id: str) -> None:
    """The branch added `x` to `a`, and the file, which is mended by now, added `y`."""
    vault.commit(note(id, "a"))
    vault.commit(note(id, "a\nx"))
    listing = json.dumps({path_of(id): revision(file_of("a"))})
    vault.put({**note(id, "a\ny"), LIST: listing, COPY: listing})


@case("stale/every-kind-of-change", "concurrent", "STALE-1 STALE-2 STALE-3 LOCK-8", shared=True)
def every_kind_of_change(world: World) -> None:
    vault, ada, _ = team(world)
    changed, moved, added, removed, fine = ids = [world.new_id() for _ in range(5)]
    base, there = file_of("a"), path_of(moved, "memories/user")
    before = {path_of(id): base for id in ids if id != added}
    after: dict[str, str | None] = {path_of(id): file_of("a\nx") for id in ids}
    after |= {path_of(moved): None, there: file_of("a\nx"), path_of(removed): None}
    broken = {path_of(id): HALF_TYPED for id in ids if id != fine}
    with swapped(vault, before, after):
        vault.put(broken)
    bases = {path: before.get(path) for path in (*broken, there)}
    remember(world, ada, "Another memory.")
    tip = vault.head()
    for moment in "after recovery", "after a sync":
        expect_on_disk(vault, {**broken, there: None, **note(fine, "a\nx")}, moment)
        expect_listed(vault, bases)
        expect_recovered(vault, moment)
        ada.ok("memory_sync")
        expect_equal(vault.head(), tip, "the tip, with only stale files to commit")

    vault.put(note(changed, "a\ny"))
    ada.ok("memory_sync")
    expect_equal(body_of(vault, changed), "a\nx\ny", "the mended body")
    del bases[path_of(changed)]
    expect_listed(vault, bases)

    # Each is put back as it was, so that there is nothing to merge.
    tip = vault.head()
    vault.put({path: bases[path] for path in bases})
    ada.ok("memory_sync")
    expect_equal(vault.head(), tip, "the tip, after the edits were thrown away")
    expect_listed(vault, {})
    vault.expect_whole()


@case("stale/file-that-cannot-be-replaced", "concurrent", "STALE-1 STALE-2 STALE-3", shared=True)
def file_that_cannot_be_replaced(world: World) -> None:
    """A folder stands in the memory's new place. Its old file is readable all along."""
    vault, ada, _ = team(world)
    id = world.new_id()
    old, new = path_of(id), path_of(id, "memories/reference")
    with swapped(vault, note(id, "a"), {old: None, new: file_of("a\nx")}):
        vault.put({f"{new}/mine.txt": "Mine."})
    remember(world, ada, "Another memory.")
    tip = vault.head()
    ada.ok("memory_sync")
    expect_equal(vault.head(), tip, "the tip, with only stale files to commit")
    expect_on_disk(vault, {**note(id, "a"), f"{new}/mine.txt": "Mine."}, "after a sync")
    expect_listed(vault, {old: file_of("a"), new: None})
    refuse(vault, ada, "invalid", "memory_update", id=id, append="More.")
    refuse(vault, ada, "invalid", "memory_delete", id=id)
    shutil.rmtree(vault.path / new)
    ada.ok("memory_update", id=id, append="y")
    expect_equal((vault.path_of(id), body_of(vault, id)), (new, "a\nx\ny"), "the memory")
    expect_listed(vault, {})
    vault.expect_whole()


@case("stale/read-under-the-lock", "concurrent", "STALE-2 STALE-3 COMMIT-3", shared=True)
def read_under_the_lock(world: World) -> None:
    vault, ada, _ = team(world)
    for tool in "memory_sync", "memory_update", "memory_delete":
        id = plant(world, vault, "a")
        vault.put(note(id, "a\ny"))
        given = {} if tool == "memory_sync" else {"id": id}
        given |= {"description": "D"} if tool == "memory_update" else {}
        with holding(vault):
            pending = ada.begin(tool, **given)
            expect_waiting(pending, "for the lock")
            _plant_stale(vault, id)
            tip = vault.head()
        expect(ada.finish(pending).ok, f"{tool} failed once the lock was free")
        for commit in vault.git("rev-list", f"{tip}..HEAD").split() or ["HEAD"]:
            expect_equal(body_of(vault, id, commit), "a\nx\ny", f"a body that {tool} committed")
        expect_listed(vault, {})
    vault.expect_whole()


@case("stale/every-kind-of-damage", "concurrent", "STALE-2", shared=True)
def every_kind_of_damage(world: World) -> None:
    vault, ada, _ = team(world)
    for place, damage in (
        *((LIST, text) for text in (b"", b"\0\0\xff", b"[]", b"null", b'{"memories/')),
        (COPY, b"{"),
    ):
        id = world.new_id()
        _plant_stale(vault, id)
        vault.put({place: damage})
        ada.ok("memory_sync")
        expect_equal(body_of(vault, id), "a\nx\ny", f"the body, with {damage!r} in {place}")
        expect_listed(vault, {})


@case("stale/absent-file-is-no-deletion", "concurrent", "STALE-2 STALE-3", shared=True)
def absent_file_is_no_deletion(world: World) -> None:
    vault, ada, _ = team(world)
    files = {**note(world.new_id(), "Pulled."), f"notes/{world.word()}.txt": "Pulled."}
    vault.commit(files)
    tip, listing = vault.head(), json.dumps(dict.fromkeys(files))
    vault.put({**dict.fromkeys(files), LIST: listing, COPY: listing})
    ada.ok("memory_sync")
    expect_equal(vault.head(), tip, "the tip")
    expect_on_disk(vault, files, "after a sync")
    expect_listed(vault, {})


@case("stale/list-grows-and-shrinks", "sync", "STALE-1 STALE-2", shared=True)
def list_grows_and_shrinks(world: World) -> None:
    pair, first = upstream(world, "a")
    second = plant(world, pair.a, "b")
    bases: dict[str, str] = {}
    sync(pair)
    for id, body in (first, "a"), (second, "b"):
        rival(pair, note(id, f"{body}\nx"))
        pair.a.put({path_of(id): HALF_TYPED})
        pair.ada.ok("memory_sync")
        bases |= note(id, body)
        expect_listed(pair.a, bases)
        expect_recovered(pair.a, "after a pull")
    other = remember(world, pair.ada, "Another memory.")
    for id, body in (first, "a"), (second, "b"):
        pair.a.put(note(id, f"{body}\ny"))
        pair.ada.ok("memory_sync")
        expect_equal(body_of(pair.remote, id), f"{body}\nx\ny", "upstream's body")
        expect(pair.remote.path_of(other), "a stale file kept another memory from being pushed")
        del bases[path_of(id)]
        expect_listed(pair.a, bases)
    sync(pair)

"""The tables of the data files, put to a server. All rows of a table share their commits."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from herdbook_conformance import data, tables
from herdbook_conformance.cases.core_data import expect_allowed
from herdbook_conformance.cases.core_support import file_of, for_now, path_of, register, unchanged
from herdbook_conformance.client import Json
from herdbook_conformance.repo import Repo, revision_of
from herdbook_conformance.scenes import rival, sync
from herdbook_conformance.tables import SIDES, File, file_in
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import Pair, World


def _files(ids: list[str], versions: list[Json | None]) -> dict[str, bytes]:
    return dict(file_in(one, id) for id, one in zip(ids, versions, strict=True) if one)


def _reads(world: World, table: Json) -> None:
    vault, ada = world.solo()
    ids = [world.new_id() for _ in table["rows"]]

    def check(number: int, row: Json) -> None:
        path, content = file_in(row, ids[number])
        old = {"revision": revision_of(content)} if path.startswith("_archive/") else {}
        reply = ada.call("memory_read", id=ids[number], **old)
        expect(reply.ok or reply.code == "invalid", f"the read failed: {reply.raw!r:.400}")
        tables.expect_read(row, ids[number], reply.data["memory"] if reply.ok else None)

    with for_now(vault, _files(ids, table["rows"])), unchanged(vault):
        tables.each(table["rows"], check)


def _writes(world: World, table: Json) -> None:
    vault, ada = world.solo()
    ids = [world.new_id() for _ in table["rows"]]

    def check(number: int, row: Json) -> None:
        path, content = file_in(row, id := ids[number])
        ada.ok("memory_update", id=id, base_revision=revision_of(content), **row["fields"])
        text = (vault.path / path).read_bytes().decode(errors="replace")
        tables.expect_written(row, text, ada.ok("memory_read", id=id)["memory"])

    with for_now(vault, _files(ids, table["rows"])):
        tables.each(table["rows"], check)


def _as_files(row: Json) -> Json:
    return {side: {"file": file_of(row[side])} for side in SIDES}


def _bodies_by_update(world: World, table: Json) -> None:
    vault, ada = world.solo()
    ids = [world.new_id() for _ in table["rows"]]
    base, current = (_files(ids, [_as_files(r)[side] for r in table["rows"]]) for side in SIDES[:2])

    def check(number: int, row: Json) -> None:
        path = path_of(id := ids[number])
        start = revision_of(base[path])
        reply = ada.call("memory_update", id=id, base_revision=start, body=row["incoming"])
        if reply.ok:
            expect_allowed(row, reply.data["memory"]["body"], False)
        else:
            expect_equal([reply.code, reply.error.get("fields")], ["conflict", ["body"]], "error")
            expect_equal((vault.path / path).read_bytes(), current[path], "the refused file")
            expect_allowed(row, row["current"], True)

    vault.commit(base)
    with for_now(vault, current):
        tables.each(table["rows"], check)


def _found(clone: Repo, *globs: str) -> list[File]:
    paths = sorted(path for glob in globs for path in clone.path.glob(glob))
    return [(path.relative_to(clone.path).as_posix(), path.read_bytes()) for path in paths]


@contextmanager
def _synced(world: World, rows: list[Json]) -> Iterator[tuple[Pair, list[str]]]:
    """Current is upstream and incoming a local commit, for all rows, and `ada` has synced."""
    pair, ids = world.pair(), [world.new_id() for _ in rows]
    base, current, incoming = (_files(ids, [row[side] for row in rows]) for side in SIDES)
    pair.a.commit(base)
    pair.ada.ok("memory_sync")
    rival(pair, {**dict.fromkeys(base), **current})
    pair.a.commit({**dict.fromkeys(base), **incoming})
    sync(pair)
    try:
        yield pair, ids
    finally:
        pair.a.commit({path: None for path in pair.a.paths() if any(id in path for id in ids)})
        pair.a.git("push", "--quiet")


def _record(row: Json, id: str, disputed: list[str]) -> list[File]:
    """The files that RECORD-1 and RECORD-2 ask for."""
    if not disputed:
        return []
    aside = row["incoming"]
    if disputed == ["forgotten"]:
        aside = row["current" if row["result"]["is"] == "incoming" else "incoming"] or row["base"]
    path, content = file_in(aside, id)
    base = row["base"] and revision_of(file_in(row["base"], id)[1])
    note = {"base": base, "fields": disputed, "path": path, "author": "Person"}
    stem, text = f"conflicts/{id}/{revision_of(content)}", json.dumps(note, separators=(",", ":"))
    return [(f"{stem}.json", f"{text}\n".encode()), (f"{stem}.md", content)]


def _memories_by_sync(world: World, table: Json) -> None:
    with _synced(world, table["rows"]) as (pair, ids):

        def check(number: int, row: Json) -> None:
            id = ids[number]
            files = _found(pair.a, f"memories/*/{id}.md", f"_archive/{id}.md")
            expect(len(files) < 2, f"the memory has several files: {[path for path, _ in files]}")
            records = _found(pair.a, f"conflicts/{id}/*")
            expect_equal(records, _record(row, id, row["disputed"]), "the record")
            result = files[0] if files else None
            tables.expect_merged(
                row, id, result, lambda: pair.ada.ok("memory_read", id=id)["memory"]
            )

        tables.each(table["rows"], check)


def _bodies_by_sync(world: World, table: Json) -> None:
    with _synced(world, [*map(_as_files, table["rows"])]) as (pair, ids):

        def check(number: int, row: Json) -> None:
            id = ids[number]
            records = _found(pair.a, f"conflicts/{id}/*")
            expect_allowed(row, pair.ada.ok("memory_read", id=id)["memory"]["body"], bool(records))
            if records:
                expect_equal(records, _record(_as_files(row), id, ["body"]), "the record")

        tables.each(table["rows"], check)


_RUNS: list[tuple[str, Callable[[World, Json], None], str, str]] = [
    ("format-tables.json", _reads, "core", ""),
    ("write-tables.json", _writes, "core", ""),
    ("body-merge-tables.json", _bodies_by_update, "core", ""),
    ("body-merge-tables.json", _bodies_by_sync, "sync", "sync/"),
    ("memory-merge-tables.json", _memories_by_sync, "sync", "sync/"),
]
for _name, _run, _level, _prefix in _RUNS:
    for _table in data.load(_name):
        register(_table, _run, _level, _prefix)

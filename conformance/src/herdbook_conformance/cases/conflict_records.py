"""Records as a program finds them, and those of a memory's second file."""

import json

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import expect_like, file_of, for_now, path_of, write
from herdbook_conformance.repo import revision_of
from herdbook_conformance.scenes import rival, sync
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import CONFIG, World


def _note(path: str, fields: object, base: str | None = None, author: str | None = None) -> str:
    note = {"base": base and _revision(base), "fields": fields, "path": path, "author": author}
    return json.dumps(note, separators=(",", ":")) + "\n"


def _revision(text: str) -> str:
    return revision_of(text.encode())


def _record(id: str, text: str, note: str | bytes | None) -> dict[str, str | bytes]:
    stem = f"conflicts/{id}/{_revision(text)}"
    return {f"{stem}.md": text, **({} if note is None else {f"{stem}.json": note})}


@case("record/every-damage-to-a-note", "core", "RECORD-3 RECORD-5", shared=True)
def damaged_notes(world: World) -> None:
    vault, ada = world.solo()
    shapes = (_note("a", fields) for fields in ([], "body", [1], ["body", None], None))
    notes: list[str | bytes | None] = [None, "", "null", "[]", "{}", "<<<<<<<", b"\xff", *shapes]
    cases, text = {world.new_id(): note for note in notes}, file_of("Other.")
    files: dict[str, str | bytes] = {path_of(id): file_of() for id in cases}
    for id, note in cases.items():
        files |= _record(id, text, note)
    with for_now(vault, files):
        for id, note in cases.items():
            wanted = {"id": id, "revision": _revision(text), "fields": ["file"]}
            shown = ada.ok("memory_read", id=id)["conflicts"]
            expect_like(shown, [{**wanted, "other": {"body": "Other."}}], f"by {note!r}, conflicts")


@case("record/shown-as-noted", "core", "RECORD-5 TOOL-8", shared=True)
def shown_as_noted(world: World) -> None:
    vault, ada = world.solo()
    moved, broken, none = (world.new_id() for _ in range(3))
    text = file_of("Other.")
    files = {
        **{path_of(id): file_of() for id in (moved, broken, none)},
        **_record(moved, text, _note(path_of(moved, "memories/user"), ["kind", "body:", "body"])),
        **_record(broken, "---\n", _note(path_of(broken), ["file"])),
        f"conflicts/{none}/{_revision(text)}.json": _note(path_of(none), ["body"]),
        **{f"conflicts/{none}/{name}": text for name in ("README.md", f"{'1' * 40}.md.orig")},
    }
    with for_now(vault, files):
        for id, wanted in (
            (moved, [{"fields": ["kind", "body:", "body"], "other": {"type": "user"}}]),
            (broken, [{"revision": _revision("---\n"), "other": None}]),
            (none, []),
        ):
            expect_like(ada.ok("memory_read", id=id)["conflicts"], wanted, "conflicts")


@case("record/stays-though-it-would-merge", "core", "RECORD-5 RECORD-6", shared=True)
def stays_though_it_would_merge(world: World) -> None:
    vault, ada = world.solo()
    id, (base, current, other) = world.new_id(), map(file_of, ("- a", "- a\n- b", "- a\n- c"))
    record = _record(id, other, _note(path_of(id), ["body"], base))
    vault.commit({path_of(id): base})
    vault.commit({path_of(id): current})
    with for_now(vault, record):
        ada.ok("memory_sync")
        wanted = {"memory": {"body": "- a\n- b"}, "conflicts": [{"revision": _revision(other)}]}
        expect_like(ada.ok("memory_read", id=id), wanted, "read")
        write(ada, world.word())
        for change in {"body": "- a\n- b\n- c"}, {"body": "- a\n- c"}, {"type": "user"}:
            ada.ok("memory_update", id=id, **change)
        ada.ok("memory_sync")
        expect_like(ada.ok("memory_read", id=id)["conflicts"], wanted["conflicts"], "conflicts")
        ada.ok("memory_delete", id=id)
        expect(record.keys() <= {*vault.paths()}, "a record went that nobody settled")


@case("sync/second-file-is-recorded-with-its-memory", "sync", "MERGE-12 RECORD-1", shared=True)
def second_file(world: World) -> None:
    pair, disputed, displaced, alone = world.pair(), *(world.new_id() for _ in range(3))
    old, theirs, mine = (file_of(f"- a{added}") for added in ("", "\n- b", "\n- c"))
    second = {id: path_of(id, "memories/reference") for id in (disputed, displaced, alone)}
    firsts = {path_of(id): file_of() for id in second}
    pair.a.commit({**firsts, second[disputed]: old, second[alone]: old})
    pair.ada.ok("memory_sync")
    rival(pair, {second[disputed]: theirs, second[displaced]: theirs})
    moved = {path_of(displaced): None, second[displaced]: file_of()}
    pair.a.commit({second[disputed]: mine, second[alone]: mine, **moved})
    sync(pair)
    wanted = {
        **{path_of(id): file_of() for id in (disputed, alone)},
        **dict(zip(second.values(), (theirs, file_of(), mine), strict=True)),
        **_record(disputed, mine, _note(second[disputed], ["file"], old, "Person")),
        **_record(displaced, theirs, _note(second[displaced], ["file"], None, "Person")),
    }
    paths = [path for path in pair.a.paths() if any(id in path for id in second)]
    found = {path: (pair.a.path / path).read_text() for path in paths}
    pair.a.commit(dict.fromkeys(paths))
    pair.a.git("push", "--quiet")
    for path in sorted({*wanted, *found}):
        expect_equal(found.get(path), wanted.get(path), path)


@case("sync/only-what-nobody-wrote-is-dropped", "sync", "MERGE-12 RECORD-4")
def only_derived_files_are_dropped(world: World) -> None:
    [config], remote = CONFIG, world.remote()
    clone, other = world.clone(remote), world.clone(remote)
    mine = {
        config: "format: 1\n# Mine.\n",
        "notes/config.yaml": "format: 1\n",
        "indexes/a.txt": "Mine.",
        "notes/conflicts/a.json": "{}",
        "conflicts/README.md": "Mine.",
        "memories/user/a.txt": file_of(),
    }
    other.commit(dict.fromkeys(mine, "format: 1\n# Theirs.\n"))
    other.git("push", "--quiet")
    clone.commit(mine)
    world.start(clone).ok("memory_sync")
    records = {path for path in remote.paths() if path.startswith("conflicts/_files/")}
    wanted = {f"conflicts/_files/{_revision(text)}/{path}" for path, text in mine.items()}
    expect_equal(sorted(records ^ wanted), [], "the records that are missing or too many")

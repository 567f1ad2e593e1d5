"""What results hold: each key, in each place where a memory or a record is shown."""

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import (
    expect_like,
    file_of,
    for_now,
    ids,
    path_of,
    plant,
    unchanged,
    write,
)
from herdbook_conformance.cases.tool_support import (
    NEW,
    UNREADABLE,
    expect_counted,
    expect_text_block,
    record,
    revision,
)
from herdbook_conformance.client import Json
from herdbook_conformance.host import hosting
from herdbook_conformance.scenes import note, remember, rival, sync, upstream
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World

_ALWAYS = "id revision type name description profile tags importance author created_at updated_at"


@case("tool/every-result", "core", "TOOL-2 TOOL-3", shared=True)
def every_result(world: World) -> None:
    vault, ada = world.solo()
    id, word = plant(world, vault, "a\nb"), world.word()
    changed = {"memory": dict, "merged": bool, "removed_lines": int, "previous_revision": str}
    counts = {"pulled": int, "pushed": int, "unpushed": int}
    calls: list[tuple[str, Json, Json]] = [
        ("memory_write", {**NEW, "name": word}, {"memory": dict, "similar": list}),
        ("memory_write", {**NEW, "name": word}, {"memory": dict, "similar": list}),
        ("memory_read", {"id": id}, {"memory": dict, "conflicts": list}),
        ("memory_search", {"query": word, "tags": [word]}, {"results": list}),
        ("memory_list", {"tags": [word]}, {"memories": list, "total": int}),
        ("memory_update", {"id": id, "body": "a"}, changed),
        ("memory_update", {"id": id, "body": "a"}, {"merged": bool, "removed_lines": int}),
        ("memory_delete", {"id": id}, {"id": str}),
        ("memory_delete", {"id": id}, {"id": str}),
        ("memory_history", {"id": id}, {"changes": list}),
        ("memory_sync", {}, {**counts, "conflicts": list}),
    ]
    with for_now(vault, {path_of(world.new_id()): UNREADABLE}):
        for tool, arguments, keys in calls:
            reply = ada.call(tool, **arguments)
            expect(reply.ok, f"{tool} failed: {reply.error}")
            expect_text_block(reply, f"the result of {tool}")
            for key, kind in keys.items():
                value = reply.data[key]
                fits = isinstance(value, kind) and isinstance(value, bool) == (kind is bool)
                expect(fits, f"`{key}` of {tool} is no {kind.__name__}: {value!r:.200}")
            warnings = reply.data.get("warnings", [])
            are_texts = isinstance(warnings, list) and all(isinstance(w, str) for w in warnings)
            expect(are_texts, f"the warnings of {tool} are no list of texts: {warnings!r:.200}")
            if tool == "memory_delete":
                expect_equal(reply.data["id"], id, "the id that a delete gives")


@case("tool/a-memory-is-whole-in-every-place", "core", "TOOL-4 TOOL-8 UPDATE-2", shared=True)
def whole_in_every_place(world: World) -> None:
    vault, ada = world.solo()
    typed, shown = "2026-04-14 11:30:00.5+02:00", "2026-04-14T09:30:00.500Z"
    full: Json = {"description": "D", "profile": "acme/api", "importance": 2.5, "author": "bo"}
    full |= {"kind": "fact", "confidence": 0, "evidence": ["path:README.md"]}
    full |= {"supersedes": [plant(world, vault)]}
    times = {"created_at": typed, "updated_at": typed, "expires_at": "2999-01-01"}
    stamps = {"created_at": shown, "updated_at": shown, "expires_at": "2999-01-01T00:00:00.000Z"}
    bare = dict.fromkeys(("description", "profile", "author", "created_at", "updated_at"))
    for keys, values in ({**full, **times}, {**full, **stamps}), ({}, {**bare, "importance": 0}):
        id, tag = world.new_id(), world.word()
        text = file_of(tags=tag, **keys)
        wanted: Json = {"id": id, "revision": revision(text), "type": "project", "name": "N"}
        wanted |= {"tags": [tag], **values}
        with for_now(vault, {path_of(id): text, **record(id, text)}):
            read = ada.ok("memory_read", id=id)
            stale = {"id": id, "base_revision": "1" * 40}
            same = {key: value for key, value in values.items() if key in full and key != "author"}
            same |= {"profile": values["profile"] or "global", "expires_at": keys.get("expires_at")}
            places = {
                "a read": read["memory"],
                "a record": read["conflicts"][0]["other"],
                "a conflict": ada.refused("conflict", "memory_update", **stale, body="B")["memory"],
                "an update that changes nothing": ada.ok("memory_update", id=id, name="N")[
                    "memory"
                ],
                "a repeated write": write(ada, "N", tags=[tag], **same),
                "a list": ada.ok("memory_list", tags=[tag])["memories"][0],
                "a search": ada.ok("memory_search", query=tag, tags=[tag])["results"][0],
            }
            vault.commit(note(id, "Later."))
            old = ada.ok("memory_read", id=id, revision=revision(text))
            places["a read of an earlier version"] = old["memory"]
        for place, memory in places.items():
            body = {} if place in ("a list", "a search") else {"body": "Text."}
            expect_equal({*_ALWAYS.split()} - {*memory}, set(), f"the keys that {place} lacks")
            expect_like(memory, {**wanted, **body}, f"the memory of {place}")


@case("read/a-forgotten-version", "core", "TOOL-4 TOOL-5 TOOL-8", shared=True)
def forgotten_version(world: World) -> None:
    vault, ada = world.solo()
    id = plant(world, vault)
    ada.ok("memory_delete", id=id, reason="\t no  longer so \n")
    memory = ada.ok("memory_read", id=id, revision=revision(vault.text_of(id)))["memory"]
    expect_like(memory, {"body": "Text.", "retired_reason": "no  longer so"}, "memory")
    expect(memory["retired_at"] in vault.text_of(id), "retired_at is not the file's")


@case("write/similar-names-memories", "core", "TOOL-7", shared=True)
def similar(world: World) -> None:
    vault, ada = world.solo()
    name = f"Port of the {world.word()} server"
    write(ada, name, body="The server listens on port 80.")
    result = ada.ok("memory_write", name=name, type="project", body="The server listens on 81.")
    for id in ids(result["similar"]):
        expect(id != result["memory"]["id"], "the new memory is called similar to itself")
        expect(vault.path_of(id), f"`similar` names {id}, which is not in the vault")


@case("read/each-record", "core", "TOOL-8", shared=True)
def each_record(world: World) -> None:
    vault, ada = world.solo()
    id = world.new_id()
    broken, longer = f"{id}b", f"{id}c"
    sides = {file_of("One.", kind="fact"): ["kind", "body"], file_of("Two."): ["forgotten"]}
    files = {path_of(one): file_of() for one in (id, broken, longer)}
    for side, fields in sides.items():
        files |= record(id, side, fields)
    files |= record(broken, UNREADABLE, ["file"]) | record(longer, file_of("Three."))
    with for_now(vault, files):
        for more in {}, {"revision": revision(file_of())}:
            found = ada.ok("memory_read", id=id, **more)["conflicts"]
            wanted = sorted((id, revision(side), fields) for side, fields in sides.items())
            told = sorted((one["id"], one["revision"], one["fields"]) for one in found)
            expect_equal(told, wanted, "the records")
            other = {"id": id, "revision": found[0]["revision"]}
            expect_like(found[0]["other"], other, "the first record's `other`")
        found = ada.ok("memory_read", id=broken)["conflicts"]
        alone = {"revision": revision(UNREADABLE), "fields": ["file"], "other": None}
        expect_like(found, [alone], "the record of an unreadable side")


@case("tool/a-cut-list-says-so", "core", "TOOL-3 TOOL-8 TOOL-12", shared=True)
def cut_list(world: World) -> None:
    vault, ada = world.solo()
    id = plant(world, vault)
    records = [record(id, file_of(f"Side {n}.")) for n in range(60)]
    with for_now(vault, {path: text for files in records for path, text in files.items()}):
        expect_counted(ada.ok("memory_read", id=id), "conflicts", 60)
        open = [path for path in vault.paths() if path.startswith("conflicts/")]
        expect_counted(ada.ok("memory_sync"), "conflicts", sum(p[-3:] == ".md" for p in open))


@case("sync/lists-every-open-record", "core", "TOOL-12", shared=True)
def every_record(world: World) -> None:
    """These were open before the sync, which has no remote to bring any."""
    vault, ada = world.solo()
    there, gone = world.new_id(), world.new_id()
    one, two, path = file_of("One."), file_of("Two."), "docs/deep/notes.txt"
    files = {path_of(there): file_of(profile="acme/web"), path_of(gone, "_archive"): file_of()}
    files |= record(there, one, ["name", "body"]) | record(there, two) | record(gone, one)
    files[f"conflicts/_files/{revision('Notes.')}/{path}"] = "Notes."
    wanted = [
        (there, revision(one), ["name", "body"]),
        (there, revision(two), ["body"]),
        (gone, revision(one), ["body"]),
        (path, revision("Notes."), ["file"]),
    ]
    with for_now(vault, files), unchanged(vault):
        result = ada.ok("memory_sync")
    told = [(item["id"], item["revision"], item["fields"]) for item in result["conflicts"]]
    expect_equal(sorted(told), sorted(wanted), "the records")
    expect_like(result, {"pulled": 0, "pushed": 0}, "a sync with no remote")


@case("sync/counts-commits", "sync", "TOOL-12", shared=True)
def counts_commits(world: World) -> None:
    """Not files, memories or rounds, and not what a replay dropped."""
    pair, id = upstream(world, "one")
    alike = note(world.new_id(), "Made on both sides.")
    rival(pair, {**alike, **note(world.new_id(), "Theirs."), "notes.txt": id})
    rival(pair, {"notes.txt": None})
    pair.a.commit(alike, "The same here")
    remember(world, pair.ada, "Mine.")
    pair.a.put({**note(id, "one\ntwo"), **note(world.new_id(), "Typed.")})
    before = pair.remote.head()
    with hosting(world, pair.remote, pair.a) as host:
        host.at("push-begins", lambda: rival(pair, note(world.new_id(), "Late.")))
        result = sync(pair)
    sent = int(pair.remote.git("rev-list", "--count", f"{before}..HEAD")) - 1
    expect_like(result, {"pulled": 3, "pushed": sent, "unpushed": 0}, "the sync")
    expect_like(sync(pair), {"pulled": 0, "pushed": 0, "unpushed": 0}, "the next sync")

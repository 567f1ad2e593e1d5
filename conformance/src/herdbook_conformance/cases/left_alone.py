"""What looks like litter, or like a slip, and has to stay as it is."""

import json
import re

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, for_now, path_of, plant, write
from herdbook_conformance.cases.tool_support import UNREADABLE, record, revision
from herdbook_conformance.scenes import body_of, note, rival, sync
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World


@case("record/stays-though-it-looks-spent", "sync", "RECORD-6 VERSION-3")
def stays_though_it_looks_spent(world: World) -> None:
    """The record of a memory with no file may be all that is left of someone's words."""
    side = file_of("Other.")
    memories = {path_of("forgotten", "_archive"): file_of(), path_of("broken"): UNREADABLE}
    memories |= {path_of("equal"): side, **note("theirs", "Text."), **note("mine", "Text.")}
    kept = {f"conflicts/_files/{revision(text)}/notes/gone.txt": text for text in ("", "Text.")}
    kept[f"conflicts/_files/{revision('Same.')}/same.txt"] = kept["same.txt"] = "Same."
    for id in "missing", "forgotten", "broken", "equal", "theirs", "mine":
        kept |= record(id, side)
    remote = world.remote(memories | kept)
    vault, other = world.clone(remote), world.clone(remote)
    other.commit({path_of("theirs"): None})
    other.git("push", "--quiet")
    vault.put({path_of("mine"): None})
    ada = world.start(vault)
    write(ada, world.word())
    for _ in range(2):
        ada.ok("memory_sync")
        expect_equal(kept.keys() - {*remote.paths()}, set(), "records that nobody settled")
    vault.expect_whole()


@case("sync/an-empty-file-is-a-side", "sync", "MERGE-5 MERGE-12 RECORD-1 RECORD-4")
def an_empty_file_is_a_side(world: World) -> None:
    """It is not taken for a missing one, as base, current or incoming."""
    rows = [("a", "b", ""), ("a", "", "c"), ("", "b", "c"), (None, "b", ""), (None, "", "c")]
    table = {f"notes/{n}.txt": row for n, row in enumerate(rows)}
    for n, row in enumerate(rows):
        base, current, incoming = row
        table[path_of(f"m{n}")] = (
            base and file_of(base),
            current and file_of(current),
            incoming and file_of(incoming),
        )
    remote = world.remote({path: row[0] for path, row in table.items() if row[0] is not None})
    vault, other = world.clone(remote), world.clone(remote)
    other.commit({path: row[1] for path, row in table.items()})
    other.git("push", "--quiet")
    vault.commit({path: row[2] for path, row in table.items()})
    world.start(vault).ok("memory_sync")
    vault.expect_whole()
    for path, (_, current, incoming) in table.items():
        place = f"_files/{revision(incoming)}/{path}"
        if path.endswith(".md"):
            place = f"{path.rpartition('/')[2].removesuffix('.md')}/{revision(incoming)}.md"
        files = vault.path / path, vault.path / "conflicts" / place
        found = [file.read_text() if file.exists() else None for file in files]
        expect_equal(found, [current, incoming], f"{path} and its record")


@case("sync/note-names-who-made-the-side", "sync", "RECORD-2", shared=True)
def note_names_who_made_the_side(world: World) -> None:
    """That is not the first to change it, the last to commit, its `author` or who syncs."""
    pair, id = world.pair(), world.new_id()
    pair.a.commit(note(id, "Port 80", author="Writer"))
    sync(pair)
    rival(pair, note(id, "Port 81", author="Writer"))
    for author, port in ("First", 82), ("Maker", 83):
        pair.a.put(note(id, f"Port {port}", author="Writer"))
        pair.a.git("commit", "--quiet", "--all", f"--author={author} <a@example.invalid>", "-mEdit")
    plant(world, pair.a)
    sync(pair)
    side = revision(file_of("Port 83", author="Writer"))
    said = pair.remote.show(f"conflicts/{id}/{side}.json") or b""
    expect(b'"author":"Maker"' in said, f"the note does not name Maker: {said!r}")


@case("update/adding-tidies-nothing-else", "core", "UPDATE-4 TOOL-5", shared=True)
def adding_tidies_nothing_else(world: World) -> None:
    vault, ada = world.solo()
    body, tags = "    code\t\n\n\n\n \ne\u0301\u2028\f\nbreak  ", ["a, b", "c  d", "[e]", "f"]
    id = plant(world, vault, body, tags=json.dumps(tags))
    for change, wanted in (
        ({"add_tags": ["g, h"]}, [*tags, "g, h"]),
        ({"remove_tags": ["a", "f", "g, h"]}, tags[:3]),
    ):
        memory = ada.ok("memory_update", id=id, **change)["memory"]
        expect_equal([memory["tags"], memory["body"]], [wanted, body], f"after {change}")
    for text in "\tnext\u00a0", "\u00a0 last\t", "End.":
        body += f"\n{text}"
        ada.ok("memory_update", id=id, append=text)
        expect_equal(ascii(body_of(vault, id)), ascii(body), "the body after an append")
    reason = "One.\n\n  Two  three.\tFour."
    ada.ok("memory_delete", id=id, reason=reason)
    memory = ada.ok("memory_read", id=id, revision=revision(vault.text_of(id)))["memory"]
    found = [memory["body"], memory["tags"], memory.get("retired_reason")]
    expect_equal(found, [body, tags[:3], reason], "the forgotten memory")


@case("commit/ids-that-yaml-misreads", "core", "FILE-10", shared=True)
def ids_that_yaml_misreads(world: World) -> None:
    """An id has no sign that needs quotes, and yet may be spelled as a number, a day or null."""
    vault, ada = world.solo()
    odd = ["007", "1e3", "2026-04-14", "no", "null", "true"]
    with for_now(vault, {path_of(id): file_of() for id in odd}):
        written = write(ada, world.word(), supersedes=odd)["id"]
        updated = plant(world, vault)
        ada.ok("memory_update", id=updated, supersedes=odd)
        for id in written, updated:
            block = re.search(r"^supersedes:(.*(\n[- ] .*)*)", vault.text_of(id), re.M)
            items = re.split(r"[][,\s]+", block[1] if block else "")
            expect_equal([one for one in odd if one in items], [], "the ids that have no quotes")
            found = ada.ok("memory_read", id=id)["memory"].get("supersedes")
            expect_equal(found, odd, "`supersedes`")

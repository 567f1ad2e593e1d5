"""Inputs that are nearly something else, and that a looser comparison takes for it."""

import json
import string

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import (
    file_of,
    for_now,
    ids,
    path_of,
    refuse,
    unchanged,
    write,
)
from herdbook_conformance.cases.tool_support import NEW, UNREADABLE, revision
from herdbook_conformance.client import Json
from herdbook_conformance.scenes import note, rival, sync
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World

_TEXT = "Caf\u00e9 no 2"
_NEARLY = ("Cafe\u0301 no 2", "caf\u00e9 no 2", "Caf\u00e9  no 2", "Caf\u00e9 no \uff12")


def _random(world: World, length: int) -> str:
    return "".join(world.random.choices(string.ascii_letters + string.digits, k=length))


@case("write/nearly-the-same-is-another", "core", "TOOL-7", shared=True)
def nearly_the_same_is_another(world: World) -> None:
    _, ada = world.solo()
    first: Json = {"name": f"{world.word()} {_TEXT}", "description": _TEXT, "body": _TEXT}
    id = write(ada, **first)["id"]
    for field, text in first.items():
        for near in _NEARLY:
            other = write(ada, **first | {field: text.replace(_TEXT, near)})
            expect(other["id"] != id, f"a {field} with {near!a} was taken for one with {_TEXT!a}")


@case("update/nearly-the-same-is-a-change", "core", "TOOL-5", shared=True)
def nearly_the_same_is_a_change(world: World) -> None:
    _, ada = world.solo()
    for near in _NEARLY:
        id = write(ada, world.word(), description=_TEXT, body=_TEXT)["id"]
        for field in "description", "body":
            found = ada.ok("memory_update", id=id, **{field: near})["memory"][field]
            expect_equal(ascii(found), ascii(near), f"the {field} that replaced {_TEXT!a}")


@case("list/a-tag-is-matched-whole", "core", "TOOL-9 TOOL-10 UPDATE-4", shared=True)
def a_tag_is_matched_whole(world: World) -> None:
    vault, ada = world.solo()
    word, exact, other = world.word(), world.new_id(), world.new_id()
    tag = f"{word}_db"
    near = [f"{tag}{end}" for end in ("s", "/x", "-x", ":x", " x")]
    near += [f"x/{tag}", f"{word}-db", f"{word}xdb", word]
    files = {**note(exact, word, tags=tag), **note(other, word, tags=json.dumps(near))}
    with for_now(vault, files):
        for wanted, found in (tag, [exact]), (f"{word}*", []), (f"{word}%", []):
            listed = ada.ok("memory_list", tags=[wanted])["memories"]
            expect_equal(ids(listed), found, f"a list by the tag {wanted}")
            results = ada.ok("memory_search", query=word, tags=[wanted])["results"]
            expect_equal(ids(results), found, f"a search by the tag {wanted}")
        left = ada.ok("memory_update", id=other, remove_tags=[tag])["memory"]["tags"]
        expect_equal(left, near, f"the tags, less {tag}")


@case("secret/in-a-call-with-another-fault", "core", "SAFE-1", shared=True)
def in_a_call_with_another_fault(world: World) -> None:
    """Either fault may be named, but an error that quotes the bad value repeats the credential."""
    vault, ada = world.solo()
    secret = _random(world, 36)
    token, id = f"ghp_{secret}", write(ada, world.word())["id"]
    long = f"{token} {'and so on ' * 210}"
    faults: list[Json] = [{field: long} for field in ("name", "description", "profile")]
    faults += [{field: token} for field in ("type", "kind", "importance", "expires_at")]
    faults += [{"tags": [long]}, {"evidence": [long]}, {"body": [token, 1]}]
    calls = [("memory_write", NEW | fault) for fault in faults]
    calls += [("memory_update", {"id": id, **fault}) for fault in faults]
    calls += [("memory_delete", {"id": id, "reason": long})]
    with unchanged(vault):
        for tool, arguments in calls:
            reply, what = ada.call(tool, **arguments), f"{tool} with {list(arguments)}"
            expect(not reply.ok, f"{what} took a credential")
            expect(secret not in json.dumps(reply.raw), f"the error of {what} has the credential")


@case("hand/paths-that-git-quotes", "sync", "HAND-2")
def paths_that_git_quotes(world: World) -> None:
    names = ("caf\u00e9", "two words", 'a "quote"', "a -> b", "back\\slash", "[a]*")
    changed = [f"notes/{name}.txt" for name in names]
    removed = [f"old/{name}.txt" for name in names]
    vault = world.vault({path: f"{path}\n" for path in changed + removed})
    edits: dict[str, str | None] = {path: f"{path}, by hand\n" for path in changed}
    edits |= {f"profiles/{name}.yaml": f"name: p{n}\n" for n, name in enumerate(names[:2])}
    vault.put(edits := edits | dict.fromkeys(removed))
    world.start(vault).ok("memory_sync")
    for path, text in edits.items():
        expect_equal(vault.show(path), text and text.encode(), f"the committed {path}")
    vault.expect_whole()


@case("hand/a-broken-move-is-no-removal", "sync", "HAND-2")
def a_broken_move_is_no_removal(world: World) -> None:
    """To commit only the half that is fit would take the memory from every other clone."""
    unfit = UNREADABLE, file_of(f"ghp_{_random(world, 36)}")
    moves = [(folder, text) for folder in ("memories/user", "_archive") for text in unfit]
    vault = world.vault({path_of(f"m{n}"): file_of() for n in range(len(moves))})
    for n, (folder, text) in enumerate(moves):
        vault.put({path_of(f"m{n}"): None, path_of(f"m{n}", folder): text})
    before = vault.paths()
    world.start(vault).ok("memory_sync")
    expect_equal(vault.paths(), before, "the committed files")
    expect_equal(revision(vault.text_of("m0")), revision(file_of()), "a memory's revision")


@case("update/nearly-a-resend-is-added", "core", "UPDATE-4", shared=True)
def nearly_a_resend(world: World) -> None:
    _, ada = world.solo()
    id, lines = write(ada, world.word())["id"], ["Text."]
    for near in *_NEARLY, f"{_TEXT} ":
        for text in _TEXT, near:
            lines.append(text)
            found = ada.ok("memory_update", id=id, append=text)["memory"]["body"]
            expect_equal(ascii(found.split("\n")), ascii(lines), "the body's lines")


@case("sync/slight-edits-count", "sync", "MERGE-4 MERGE-6 MERGE-10", shared=True)
def slight_edits_count(world: World) -> None:
    """Each meets a removal, and a change to another key, from either side."""
    pair, word = world.pair(), world.word()
    base = file_of(f"{_TEXT}\nEnd.", description=_TEXT)
    edits = [file_of(f"{_TEXT}\nEnd.", description=near) for near in _NEARLY]
    spaced = f"{_TEXT}  ", f"    {_TEXT}", f"{_TEXT}\n"
    edits += [file_of(f"{near}\nEnd.", description=_TEXT) for near in (*_NEARLY, *spaced)]
    rivals = None, base.replace("name: N", "name: M")
    rows = [(edit, other, side) for edit in edits for other in rivals for side in (0, 1)]
    paths = [path_of(f"{word}-{n}") for n in range(len(rows))]
    sides: list[dict[str, str | None]] = [{}, {}]
    for path, (edit, other, side) in zip(paths, rows, strict=True):
        sides[side][path], sides[1 - side][path] = edit, other
    pair.a.commit(dict.fromkeys(paths, base))
    sync(pair)
    rival(pair, sides[0])
    pair.a.commit(sides[1])
    sync(pair)
    for n, (edit, other, _) in enumerate(rows):
        what = f"{edit!a}, which met {'another name' if other else 'a removal'}"
        reply = pair.ada.call("memory_read", id=f"{word}-{n}")
        expect(reply.ok, f"the memory is gone: {what}")
        found = file_of(
            reply.data["memory"]["body"], description=reply.data["memory"]["description"]
        )
        expect_equal(ascii(found), ascii(edit), what)
    pair.a.commit(dict.fromkeys(path for path in pair.a.paths() if word in path))
    sync(pair)


@case("secret/nearly-an-old-one-is-new", "core", "SAFE-1", shared=True)
def nearly_an_old_one(world: World) -> None:
    """Keys of one kind all start alike."""
    vault, ada = world.solo()
    token, start, id = f"ghp_{_random(world, 35)}", _random(world, 64), world.new_id()
    edge = "-----{} PRIVATE KEY-----"
    old, new = (
        "\n".join([edge.format("BEGIN"), first, _random(world, 64), edge.format("END")])
        for first in (start, start[:48] + _random(world, 16))
    )
    with for_now(vault, note(id, f"{token}a\n{old}")):
        for text in f"{token}b", f"{token}A", new:
            refuse(vault, ada, "secret_detected", "memory_update", id=id, append=text)


@case("update/a-moment-or-a-hair-apart", "core", "TOOL-7 UPDATE-2 UPDATE-4", shared=True)
def a_moment_or_a_hair_apart(world: World) -> None:
    _, ada = world.solo()
    times = [f"2999-01-01T00:00:00.00{n}Z" for n in (1, 2, 3)]
    numbers = [0.5, 0.5000001, 0.5000002]
    values: Json = {"expires_at": times, "importance": numbers, "confidence": numbers}
    for field, (first, second, third) in values.items():
        memory = write(ada, name := world.word(), **{field: first})
        other = write(ada, name, **{field: second})
        expect(other["id"] != memory["id"], f"the {field} {second} was taken for {first}")
        start = {"id": memory["id"], "base_revision": memory["revision"]}
        found = ada.ok("memory_update", **start, **{field: second})["memory"].get(field)
        expect_equal(found, second, f"the {field} that replaced {first}")
        ada.refused("conflict", "memory_update", **start, **{field: third})

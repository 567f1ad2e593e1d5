"""Inputs that are nearly something else, and that a looser comparison takes for it."""

import json
import string

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, for_now, ids, path_of, unchanged, write
from herdbook_conformance.cases.tool_support import NEW, UNREADABLE, revision
from herdbook_conformance.client import Json
from herdbook_conformance.scenes import note
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World

_TEXT = "Caf\u00e9 no 2"
_NEARLY = ("Cafe\u0301 no 2", "caf\u00e9 no 2", "Caf\u00e9  no 2", "Caf\u00e9 no \uff12")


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
    secret = "".join(world.random.choices(string.ascii_letters + string.digits, k=36))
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


@case("hand/a-broken-move-is-no-removal", "sync", "HAND-2", should=True)
def a_broken_move_is_no_removal(world: World) -> None:
    """To commit only the half that is fit would take the memory from every other clone."""
    vault = world.vault(note("m", "Text."))
    vault.put({path_of("m"): None, path_of("m", "memories/user"): UNREADABLE})
    world.start(vault).ok("memory_sync")
    expect_equal(vault.path_of("m"), path_of("m"), "the memory's committed file")
    expect_equal(revision(vault.text_of("m")), revision(file_of()), "its revision")

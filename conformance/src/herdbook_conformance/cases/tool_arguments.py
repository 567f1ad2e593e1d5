"""How arguments are tidied, and which are refused: each one, through each tool that takes it."""

import json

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
from herdbook_conformance.cases.tool_support import NEW, arguments_of, revision
from herdbook_conformance.client import Json
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World

_FIELDS = "description profile tags importance kind confidence evidence supersedes expires_at"
_OPTIONAL = {
    "memory_write": _FIELDS,
    "memory_read": "revision",
    "memory_search": "type profile tags limit",
    "memory_list": "type profile tags sort limit offset",
    "memory_update": f"name type body {_FIELDS} append add_tags remove_tags base_revision strict "
    "resolve",
    "memory_history": "id since limit",
    "memory_sync": "",
    "memory_delete": "reason base_revision resolve",
}
_CLEARED: Json = {"description": "D", "kind": "fact", "confidence": 0.5, "profile": "acme/api"}
_CLEARED |= {"expires_at": "2999-01-01T00:00:00.000Z"}


def _required(id: str) -> dict[str, Json]:
    own = {tool: {"id": id} for tool in ("memory_read", "memory_update", "memory_delete")}
    return (
        {tool: {} for tool in _OPTIONAL}
        | own
        | {"memory_write": NEW, "memory_search": {"query": "text"}}
    )


@case("tool/every-text-is-only-tidied", "core", "TOOL-5", shared=True)
def only_tidied(world: World) -> None:
    vault, ada = world.solo()
    old, older = plant(world, vault, profile="acme/web"), plant(world, vault)
    # Neither composed nor folded, and with its inner spaces.
    text = f"Cafe\u0301  \ufb01 <B> &amp; \\n {world.word()}"
    given: Json = {"name": f"\n {text}\t", "description": f" {text}\nand on\r\n"}
    given |= {
        "profile": " Shop/Cafe\u0301 ",
        "body": f" \t\r\n\t{text}  \r\r\n\n\u00a0\n  b\t\n \n",
    }
    given |= {"tags": ["z", f" {text} ", " ", "A b", "z ", ""]}
    given |= {"evidence": ["path:z", "", " path:a\n", "\t", "path:z "]}
    given |= {"supersedes": [f" {old}", "", older, " ", old]}
    wanted: Json = {"name": text, "description": f"{text}\nand on", "profile": "Shop/Cafe\u0301"}
    wanted |= {"body": f"\t{text}  \n\n\n\u00a0\n  b\t", "tags": ["z", text, "A b"]}
    wanted |= {"evidence": ["path:z", "path:a"], "supersedes": [old, older]}
    written, updated = write(ada, **given)["id"], write(ada, world.word())["id"]
    ada.ok("memory_update", id=updated, **given)
    for id, how in (written, "a write"), (updated, "an update"):
        expect_like(ada.ok("memory_read", id=id)["memory"], wanted, f"after {how}, memory")
    tags = {"add_tags": [" n ", "", "n", "z"], "remove_tags": [" A b ", ""]}
    memory = ada.ok("memory_update", id=updated, **tags, description=" ")["memory"]
    expect_like(memory, {"tags": ["z", text, "n"], "description": None}, "memory")


@case("tool/blank-is-empty", "core", "TOOL-5", shared=True)
def blank_is_empty(world: World) -> None:
    vault, ada = world.solo()
    id = write(ada, world.word())["id"]
    with unchanged(vault):
        for blank in "", " \t\r\n \n":
            for key in "name", "body":
                ada.refused("invalid", "memory_write", **{**NEW, key: blank})
            for key in "name", "body", "append":
                ada.refused("invalid", "memory_update", id=id, importance=1, **{key: blank})


@case("update/keeps-a-supersedes-that-is-gone", "core", "TOOL-5 UPDATE-4", shared=True)
def supersedes_that_is_gone(world: World) -> None:
    """The rule is about the argument, and not about what a file already says."""
    vault, ada = world.solo()
    gone = world.new_id()
    memory = ada.ok("memory_update", id=plant(world, vault, supersedes=gone), append="b")["memory"]
    expect_equal(memory["supersedes"], [gone], "supersedes")
    ada.ok("memory_delete", id=memory["id"])


@case("tool/tags-as-one-string-everywhere", "core", "TOOL-6", shared=True)
def tags_as_one_string(world: World) -> None:
    _, ada = world.solo()
    a, b = world.word(), world.word()
    for text, tags in (
        (f" {a} ,two words,,7", [a, "two words", "7"]),
        (json.dumps([b, "x, y", "é"]), [b, "x, y", "é"]),
    ):
        id = write(ada, world.word(), tags=text)["id"]
        listed = ada.ok("memory_list", tags=text)["memories"]
        found = ada.ok("memory_search", query=tags[0], tags=text)["results"]
        expect_like(listed + found, [{"id": id, "tags": tags}] * 2, f"with {text!r}, found")
        for key, given, wanted in (
            ("remove_tags", text, []),
            ("add_tags", text, tags),
            ("tags", "[]", []),
            ("tags", text, tags),
        ):
            memory = ada.ok("memory_update", id=id, **{key: given})["memory"]
            expect_equal(memory["tags"], wanted, f"the tags after {key}={given!r}")
    # Neither is a JSON array.
    for text, tags in ("2026", ["2026"]), ("[wip] a, b", ["[wip] a", "b"]):
        memory = ada.ok("memory_update", id=id, tags=text)["memory"]
        expect_equal(memory["tags"], tags, f"the tags after tags={text!r}")


@case("tool/null-is-omitted-everywhere", "core", "TOOL-6 ERROR-2", shared=True)
def null_is_omitted(world: World) -> None:
    vault, ada = world.solo()
    id = write(ada, world.word(), importance=3)["id"]
    with unchanged(vault):
        for tool, required in _required(id).items():
            for key in required:
                more = {"append": "More."} if tool == "memory_update" else {}
                ada.refused("invalid", tool, **{**required, **more, key: None})
        ada.refused("invalid", "memory_update", id=id, name=None, append=None, strict=None)
    for tool, required in _required(id).items():
        nulls = dict.fromkeys(_OPTIONAL[tool].split())
        result = ada.ok(tool, **required, **nulls)
        if tool in ("memory_list", "memory_history"):
            key = "memories" if tool == "memory_list" else "changes"
            expect_equal(ids(result[key]), ids(ada.ok(tool)[key]), f"{tool} with nulls")
        if tool == "memory_write":
            expect_like(result["memory"], {"profile": "acme/api", "description": None}, "memory")


@case("update/null-clears-one-field", "core", "TOOL-6", shared=True)
def null_clears_one(world: World) -> None:
    vault, ada = world.solo()
    id, left = plant(world, vault, **_CLEARED), dict(_CLEARED)
    for key in _CLEARED:
        left[key] = None
        memory = ada.ok("memory_update", id=id, **{key: None})["memory"]
        expect_like(memory, left, f"after a null {key}, memory")


@case("write/a-repeat-is-told-by-value", "core", "TOOL-7", shared=True)
def repeat_by_value(world: World) -> None:
    vault, ada = world.solo()
    id, name, old = world.new_id(), world.word(), plant(world, vault)
    keys = {"name": f"'{name}' ", "profile": "acme/web", "tags": "a, b", "importance": "2.0"}
    keys |= {"expires_at": "2999-01-01", "evidence": "path:a", "supersedes": old, "colour": "red"}
    given: Json = {"name": f" {name}", "type": "user", "profile": "acme/web", "tags": "a,b,a"}
    given |= {"importance": 2, "expires_at": "2999-01-01T02:00:00+02:00", "description": ""}
    given |= {"evidence": ["path:a"], "supersedes": [old]}
    path = path_of(id, "memories/user")
    with for_now(vault, {path: file_of("First.", **keys)}):
        expect_equal(write(ada, **given, body="\nFirst.\r\n")["id"], id, "the id")
        vault.commit({path: file_of("Second.", **keys)})
        with unchanged(vault):
            memory = write(ada, **given, body="Second.")
        wanted = {"id": id, "revision": revision(file_of("Second.", **keys)), "author": None}
        expect_like(memory, wanted, "memory")
        expect(write(ada, **given, body="First.")["id"] != id, "an earlier version was matched")


def _wrong_for(key: str) -> list[object]:
    if key in ("tags", "add_tags", "remove_tags", "evidence", "supersedes", "resolve"):
        return [True, {"a": "b"}, [{"a": "b"}], [["a"]]]
    if key in ("limit", "offset"):
        return [True, 1.5, "1x", [1]]
    if key in ("importance", "confidence"):
        return [True, "NaN", "1x", [1]]
    if key == "strict":
        return [2, "perhaps", [True]]
    choices = {"type": ["use", "users"], "kind": ["fac", "user"], "sort": ["updated_at", "name"]}
    return [7, False, {"a": "b"}, ["user"], *choices.get(key, ())]


@case("error/wrong-type-of-every-argument", "core", "ERROR-2", shared=True)
def wrong_types(world: World) -> None:
    vault, ada = world.solo()
    id = write(ada, world.word())["id"]
    with unchanged(vault):
        for tool, required in _required(id).items():
            good = {**required, "append": "More."} if tool == "memory_update" else required
            for key in *required, *_OPTIONAL[tool].split():
                # A malformed id or revision has a second code.
                names = key in ("id", "revision", "base_revision", "supersedes", "resolve")
                for value in _wrong_for(key):
                    ada.refused("invalid" + " not_found" * names, tool, **{**good, key: value})
        ada.refused("invalid", "memory_update", append="More.")
        ada.refused("invalid too_large", "memory_list", offset=-1)


@case("error/another-tools-argument", "core", "ERROR-2", shared=True)
def another_tools_argument(world: World) -> None:
    vault, ada = world.solo()
    id, schemas = write(ada, world.word())["id"], arguments_of(ada)
    strays: Json = {"id": id, "append": "More.", "body": "B", "limit": 1, "strict": False}
    strays |= {"revision": revision(vault.text_of(id)), "author": "bo", "created_at": "2020-01-01"}
    strays |= {"Tags": ["a"], "constructor": "a", "_note": ""}
    with unchanged(vault):
        for tool, required in _required(id).items():
            good = {**required, "importance": 1} if tool == "memory_update" else required
            for key in sorted(strays.keys() - schemas[tool].keys()):
                ada.refused("invalid", tool, **good, **{key: strays[key]})


@case("error/malformed-names-in-every-tool", "core", "ERROR-2 SAFE-2", shared=True)
def malformed_names(world: World) -> None:
    vault, ada = world.solo()
    id = write(ada, world.word())["id"]
    own, append = revision(vault.text_of(id)), {"append": "More."}
    calls: list[tuple[str, Json]] = []
    for bad in "", f"../project/{id}", f"{id}/../{id}", f"{id[:-1]}*", f"{id[:-1]}%", "m" * 300:
        calls += [(tool, {"id": bad}) for tool in ("memory_read", "memory_delete")]
        calls += [("memory_update", {"id": bad, **append})]
        if bad:
            calls += [("memory_history", {"id": bad})]
            calls += [("memory_write", {**NEW, "supersedes": [bad]})]
    for bad in "HEAD", f"{own}0", f"0{own}", f"{own}^{{blob}}", f"{own[:-1]}g", f":{path_of(id)}":
        calls += [("memory_read", {"id": id, "revision": bad})]
        for more in {"base_revision": bad}, {"resolve": [bad]}:
            calls += [("memory_update", {"id": id, **append, **more})]
            calls += [("memory_delete", {"id": id, **more})]
    with unchanged(vault):
        for tool, arguments in calls:
            ada.refused("invalid not_found", tool, **arguments)


@case("error/broken-text-outside-the-fields", "core", "ERROR-3", shared=True)
def broken_text(world: World) -> None:
    vault, ada = world.solo()
    id = write(ada, world.word())["id"]
    with unchanged(vault):
        # At an end, and as two halves in the wrong order.
        for text in "a\0", "a\ud83d", "\udc04\ud83d":
            calls: list[tuple[str, Json]] = [
                ("memory_search", {"query": text}),
                ("memory_search", {"query": "a", "tags": [text]}),
                ("memory_list", {"profile": text}),
                ("memory_list", {"tags": text}),
                ("memory_update", {"id": id, "remove_tags": [text]}),
                ("memory_update", {"id": id, "add_tags": json.dumps([text])}),
                ("memory_write", {**NEW, "body": "Text.\n" * 2000 + text}),
            ]
            for tool, arguments in calls:
                reply = ada.call(tool, **arguments)
                refused = reply.code == "invalid" or "error" in reply.raw
                expect(refused, f"{tool} did not refuse {arguments!a:.200}")

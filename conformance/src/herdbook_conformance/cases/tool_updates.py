"""Updates: the order of their steps, resends, and the base that a connection implies."""

from concurrent.futures import wait

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import (
    expect_like,
    file_of,
    for_now,
    ids,
    path_of,
    plant,
    refuse,
    unchanged,
    write,
)
from herdbook_conformance.cases.tool_support import arguments_of, at_once, record, revision
from herdbook_conformance.client import Json
from herdbook_conformance.scenes import body_of, holding, note, team
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World


@case("update/merged-tells-only-of-the-base", "core", "UPDATE-1 UPDATE-3", shared=True)
def merged_flag(world: World) -> None:
    vault, ada = world.solo()
    id, old = plant(world, vault, "a"), revision(file_of("a"))
    vault.commit(note(id, "a\nb"))
    steps: list[tuple[Json, bool]] = [
        ({"importance": 1}, False),
        ({"importance": 1, "base_revision": old}, True),
        ({"append": "c", "base_revision": old, "strict": False}, True),
        ({"add_tags": ["a"], "base_revision": old}, True),
        ({"importance": 2, "strict": True}, False),
    ]
    for change, merged in steps:
        expect_equal(ada.ok("memory_update", id=id, **change)["merged"], merged, f"after {change}")


@case("update/a-type-is-a-field-like-any", "core", "UPDATE-1 UPDATE-2 UPDATE-4", shared=True)
def type_is_a_field(world: World) -> None:
    vault, ada = world.solo()
    id, moved = plant(world, vault, "a", type="project"), file_of("a\nb", type="user")
    base = {"id": id, "base_revision": revision(file_of("a", type="project"))}
    vault.commit({path_of(id): None, path_of(id, "memories/user"): moved})
    with unchanged(vault):
        error = ada.refused("conflict", "memory_update", **base, type="feedback", importance=1)
        expect_like(error, {"fields": ["type"], "memory": {"revision": revision(moved)}}, "error")
        ada.refused("conflict", "memory_update", **base, type="project", importance=1)
    memory = ada.ok("memory_update", **base, type="user", importance=1)["memory"]
    expect_like(memory, {"type": "user", "importance": 1, "body": "a\nb"}, "memory")


@case("update/clearing-is-not-passed-over", "core", "UPDATE-4", shared=True)
def clearing(world: World) -> None:
    """The base lacks what the update clears, so the merge alone would keep the newer value."""
    vault, ada = world.solo()
    id = plant(world, vault)
    newer = {"description": "D", "kind": "fact", "confidence": 0, "profile": "acme/web"}
    vault.commit(note(id, "Text.", **newer, expires_at="2999-01-01", importance=3))
    base = {"id": id, "base_revision": revision(file_of()), "append": "More."}
    with unchanged(vault):
        for key, value in (dict.fromkeys([*newer, "expires_at"]) | {"importance": 0}).items():
            ada.refused("conflict", "memory_update", **base, **{key: value})


@case("update/tags-are-added-after-the-merge", "core", "UPDATE-4", shared=True)
def tags_after_the_merge(world: World) -> None:
    vault, ada = world.solo()
    id = plant(world, vault, tags="a, k")
    base = {"id": id, "base_revision": revision(file_of(tags="a, k"))}
    vault.commit(note(id, "Text.", tags="k, b, bb"))
    memory = ada.ok("memory_update", **base, add_tags=["a"], remove_tags=["b", "z"])["memory"]
    expect_equal(memory["tags"], ["k", "bb", "a"], "the tags")
    change = {"tags": ["x", "y"], "add_tags": ["n"], "remove_tags": ["x"]}
    expect_equal(ada.ok("memory_update", id=id, **change)["memory"]["tags"], ["y", "n"], "the tags")
    memory = ada.ok("memory_update", id=plant(world, vault, tags="a"), remove_tags=["a"])["memory"]
    expect_equal(memory["tags"], [], "the tags, with no base")


@case("update/what-makes-a-resend", "core", "UPDATE-4", shared=True)
def what_makes_a_resend(world: World) -> None:
    vault, ada = world.solo()
    id = plant(world, vault, "a")

    def send(wanted: str, what: str, **change: object) -> Json:
        memory: Json = ada.ok("memory_update", id=id, **change)["memory"]
        expect_equal(memory["body"], wanted, f"the body after {what}")
        return memory

    send("a\nx\ny", "an append", append="x\ny")
    send("a\nx\ny", "another change", importance=1)
    ada.refused("conflict", "memory_update", id=id, append="z", base_revision="1" * 40)
    ada.ok("memory_read", id=id)
    memory = send("a\nx\ny", "a resend", append="x\r\ny\n", strict=False, add_tags=["t"])
    expect_equal(memory["tags"], ["t"], "the tags that came with a resend")
    send("a\nx\ny\ny", "the end of the last append", append="y")
    vault.commit(note(id, "a\nsay"))
    send("a\nsay\ny", "a text that only ends a word", append="y")
    ada.refused("conflict", "memory_update", id=id, append="w", base_revision="1" * 40)
    vault.commit(note(id, "a\nw"))
    send("a\nw\nw", "an append that was refused before", append="w")
    if "request_id" in arguments_of(ada)["memory_update"]:
        send("a\nw\nw\nw", "an append with a request id", append="w", request_id=world.word())


@case("update/append-to-an-empty-body", "core", "UPDATE-4 UPDATE-5 TOOL-5", shared=True)
def append_to_nothing(world: World) -> None:
    vault, ada = world.solo()
    id = plant(world, vault, "")
    wanted = {"memory": {"body": "x"}, "removed_lines": 0}
    expect_like(ada.ok("memory_update", id=id, append="x"), wanted, "the update")
    with unchanged(vault):
        expect_like(ada.ok("memory_update", id=id, append="x"), wanted, "the resend")


@case("update/removed-lines-are-exact", "core", "UPDATE-5", shared=True)
def removed_lines(world: World) -> None:
    _, ada = world.solo()
    memory = write(ada, world.word(), body="a\n\nb\nc\nd", description="D", tags=["t"])
    steps: list[tuple[Json, int]] = [
        ({"body": "z\na\n\nb\ny\nc\nd"}, 0),
        ({"description": None, "remove_tags": ["t"]}, 0),
        ({"body": "z\na\nb\ny\nc\nd"}, 1),
        ({"body": "z\n a\nb \ny\nC\nd e"}, 4),
        ({"body": "n", "append": "m"}, 6),
    ]
    for change, count in steps:
        result = ada.ok(
            "memory_update", id=memory["id"], base_revision=memory["revision"], **change
        )
        expect_equal(result["removed_lines"], count, f"removed_lines of {change}")
        if count:
            expect_equal(result["previous_revision"], memory["revision"], "previous_revision")
        memory = result["memory"]


@case("update/forgotten-by-someone-else", "core", "UPDATE-6 UPDATE-8", shared=True)
def forgotten_by_another(world: World) -> None:
    vault, ada = world.solo()
    id, gone = plant(world, vault), file_of(retired_at="2020-01-01", retired_reason="first")
    old = ada.ok("memory_read", id=id)["memory"]["revision"]
    vault.commit({path_of(id): None, path_of(id, "_archive"): gone})
    changes: list[Json] = [{"body": "B"}, {"importance": 1}, {"append": "More."}]
    with unchanged(vault):
        for change in changes:
            ada.refused("conflict", "memory_update", id=id, **change, base_revision=old)
            ada.refused("not_found", "memory_update", id=id, **change, base_revision=revision(gone))
        for change in changes[:2]:  # An append needs no base.
            ada.refused("conflict", "memory_update", id=id, **change)
        for base in None, old, revision(gone):
            ada.ok("memory_delete", id=id, reason="second", base_revision=base)


@case("update/resolves-several", "core", "UPDATE-7", shared=True)
def resolves_several(world: World) -> None:
    vault, ada = world.solo()
    id, one, two = plant(world, vault), file_of("One."), file_of("Two.")
    # The second has no note.
    files = record(id, one) | {f"conflicts/{id}/{revision(two)}.md": two}
    with for_now(vault, files):
        refuse(vault, ada, "not_found", "memory_update", id=id, resolve=[revision(file_of())])
        before = vault.head()
        ada.ok("memory_update", id=id, type="user", resolve=[*map(revision, (one, two, one))])
        expect_equal(vault.git("rev-parse", "HEAD~"), before, "the commit before the update")
        expect_equal(files.keys() & vault.paths(), set(), "the records' files")
        expect_equal(vault.git("status", "--porcelain"), "", "git status")


@case("base/every-reply-in-full-gives-one", "core", "UPDATE-8", shared=True)
def every_reply_in_full(world: World) -> None:
    vault, ada = world.solo()
    id, name = world.new_id(), world.word()
    keys = {"name": name, "profile": "acme/api", "tags": name}
    vault.commit(note(id, "one", **keys))
    ada.ok("memory_list", tags=[name])
    calls: dict[str, Json] = {
        "memory_write": {"name": name, "type": "project", "tags": [name], "body": "memory_write"},
        "memory_update": {"id": id, "add_tags": [name]},
        "memory_read": {"id": id, "revision": revision(file_of("memory_read", **keys))},
    }
    for tool, arguments in calls.items():
        # None of these changes anything, and each shows a version that is new to the client.
        vault.commit(note(id, tool, **keys))
        ada.ok(tool, **arguments)
        ada.ok("memory_read", id=id, revision=revision(file_of("one", **keys)))
        result = ada.call("memory_update", id=id, body=f"{tool}\nmore", strict=True)
        expect(result.ok, f"the version that {tool} gave was not the base: {result.error}")


@case("base/only-what-was-given-is-one", "core", "UPDATE-8 UPDATE-9", shared=True)
def only_what_was_given(world: World) -> None:
    vault, ada = world.solo()
    tag, made = world.word(), {world.new_id() for _ in range(4)}
    keys = {"name": tag, "tags": tag, "profile": "acme/api"}
    vault.commit({path_of(id): file_of(**keys) for id in made})
    shown = ids(ada.ok("memory_list", tags=[tag], limit=1, offset=1)["memories"])
    shown += ids(ada.ok("memory_search", query=tag, tags=[tag], limit=1)["results"])
    write(ada, tag, body="Text, too.")
    ada.request("resources/read", {"uri": "herdbook://context"})
    with unchanged(vault):
        for id in sorted(made - {*shown}):
            for change in {"tags": ["a"]}, {"body": "B"}, {"tags": ["a"]}:
                error = ada.refused("conflict", "memory_update", id=id, **change)
                expect_like(error, {"memory": {"id": id, "body": "Text."}}, "error")


@case("base/of-each-field-from-the-last-showing", "core", "UPDATE-8", shared=True)
def of_each_field(world: World) -> None:
    vault, ada = world.solo()
    tag = world.word()
    id = plant(world, vault, "a\nb", name="One", tags=f"{tag}, x", description="D")
    ada.ok("memory_read", id=id)
    vault.commit(note(id, "a\nb\nc", name="Two", tags=f"{tag}, y", kind="fact"))
    ada.ok("memory_search", query=tag, tags=[tag])
    vault.commit(note(id, "a\nb\nc", name="Two", tags=f"{tag}, y, z", kind="fact", importance=2))
    # The search did not show the newer importance.
    refuse(vault, ada, "conflict", "memory_update", id=id, importance=3)
    refuse(vault, ada, "conflict", "memory_update", id=id, importance=3)
    change: Json = {"name": "Three", "description": "E", "kind": None}
    memory = ada.ok("memory_update", id=id, **change, tags=[tag], body="A\nb")["memory"]
    expect_like(memory, {**change, "tags": [tag, "z"], "body": "A\nb\nc"}, "memory")
    ada.ok("memory_list", tags=[tag])
    vault.commit(note(id, "a", name="Four", tags=tag))
    old = ada.ok("memory_read", id=id)["memory"]["revision"]
    ada.ok("memory_update", id=id, name="Five")
    vault.commit(note(id, "a\nnew", name="Six", tags=tag))
    ada.ok("memory_list", tags=[tag])
    refuse(vault, ada, "conflict", "memory_update", id=id, name="Seven", base_revision=old)
    refuse(vault, ada, "conflict", "memory_delete", id=id)


@case("base/not-from-a-reply-still-to-come", "core", "UPDATE-8", shared=True)
def reply_still_to_come(world: World) -> None:
    """A model that sends several calls at once has seen the answer to none of them."""
    vault, ada = world.solo()
    tag = world.word()
    id = plant(world, vault, "a\nb", tags=tag)
    ada.ok("memory_read", id=id)
    vault.commit(note(id, "a\nb\nc", tags=tag, importance=5))
    read, listing = ("memory_read", {"id": id}), ("memory_list", {"tags": [tag]})
    reply = at_once(ada, listing, ("memory_update", {"id": id, "importance": 1}))[1]
    expect_equal(reply.code, "conflict", "an update that was sent with a list")
    at_once(ada, read, ("memory_update", {"id": id, "body": "A\nb"}))
    expect_equal(body_of(vault, id), "A\nb\nc", "the body, after an update sent with a read")
    id = write(ada, world.word(), body="a\nb")["id"]
    at_once(ada, *(("memory_update", {"id": id, "body": body}) for body in ("A\nb", "a\nB")))
    expect_equal(body_of(vault, id), "A\nB", "the body, after two updates that were sent together")
    vault.commit(note(id, "Newer."))
    reply = at_once(ada, ("memory_read", {"id": id}), ("memory_delete", {"id": id}))[1]
    expect_equal(reply.code, "conflict", "a delete that was sent with a read")


@case("base/is-fixed-before-the-wait-for-the-lock", "concurrent", "UPDATE-8", shared=True)
def fixed_before_the_wait(world: World) -> None:
    vault, ada, _ = team(world)
    id = plant(world, vault, "a\nb")
    ada.ok("memory_read", id=id)
    vault.commit(note(id, "a\nb\nc"))
    with holding(vault):
        update = ada.begin("memory_update", id=id, body="A\nb")
        read = ada.begin("memory_read", id=id)
        wait([read], timeout=0.7)  # A server may also keep the read waiting.
    for pending in update, read:
        ada.finish(pending)
    expect_equal(body_of(vault, id), "A\nb\nc", "the body")


@case("base/none-is-needed-for-other-fields", "core", "UPDATE-9", shared=True)
def none_is_needed(world: World) -> None:
    vault, ada = world.solo()
    id, other = world.new_id(), plant(world, vault)
    old: Json = {"description": "D", "profile": "acme/web", "kind": "fact", "confidence": 1}
    old |= {"evidence": "path:a", "expires_at": "2998-01-01", "type": "project"}
    vault.commit(note(id, "Text.", **old))
    new: Json = {"name": "M", "description": "E", "profile": "acme/api", "kind": "gotcha"}
    new |= {"confidence": 0.5, "evidence": ["path:b"], "supersedes": [other], "type": "user"}
    new |= {"expires_at": "2999-01-01T00:00:00.000Z"}
    result = ada.ok("memory_update", id=id, **new, strict=True)
    expect_like(result, {"memory": new, "merged": False}, "update")

"""A `request_id` stands for one call, down to each of its arguments."""

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import plant, unchanged, write
from herdbook_conformance.cases.tool_support import NEW
from herdbook_conformance.client import Agent, Json
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import team
from herdbook_conformance.verdicts import expect
from herdbook_conformance.world import World


def _expect_told_apart(
    vault: Repo, agent: Agent, tool: str, call: Json, others: list[Json]
) -> None:
    """Each of `others` would give the call another meaning, so it is no resend."""
    agent.ok(tool, **call)
    with unchanged(vault):
        for other in others:
            reply = agent.call(tool, **call | other)
            found = "success" if reply.ok else reply.code
            expect(reply.code == "invalid", f"{tool} with a used id and {other} gave {found}")


@case("request/every-argument-counts", "coordination", "UPDATE-11", shared=True)
def every_argument_counts(world: World) -> None:
    vault, ada, _ = team(world)
    other, key = plant(world, vault), world.word()
    given: Json = {
        "name": "Other",
        "type": "user",
        "description": "Other.",
        "profile": "other/project",
        "tags": ["other"],
        "importance": 2,
        "kind": "gotcha",
        "confidence": 0,
        "evidence": ["path:other"],
        "supersedes": [other],
        "expires_at": "2999-01-01",
    }
    fields = [{name: value} for name, value in given.items()]
    # A hash of a tidied or shortened text takes these for the first.
    long = "word " * 2000
    bodies = [{"body": long + end} for end in ("Caf\u00e9 x", "cafe\u0301 x", "caf\u00e9\nx")]
    call: Json = {**NEW, "body": long + "caf\u00e9 x", "request_id": world.word()}
    _expect_told_apart(vault, ada, "memory_write", call, [*fields, *bodies, {"key": key}])

    memory = write(ada, world.word(), **{k: v for k, v in given.items() if k != "name"})
    id, unknown = memory["id"], "1" * 40
    bases: list[Json] = [{"id": other}, {"base_revision": unknown}, {"resolve": [unknown]}]
    # In an update these empty values are changes, and not omissions.
    cleared = ("description", "kind", "confidence", "expires_at", "profile")
    empty: list[Json] = [{name: None} for name in cleared]
    empty += [{"importance": 0}, {"tags": []}, {"evidence": []}, {"supersedes": []}]
    more: list[Json] = [{"body": "Other."}, {"add_tags": ["a"]}, {"remove_tags": ["other"]}]
    call = {"id": id, "append": "More.", "request_id": world.word()}
    _expect_told_apart(vault, ada, "memory_update", call, [*fields, *bases, *empty, *more])

    call = {"id": id, "request_id": world.word()}
    _expect_told_apart(vault, ada, "memory_delete", call, [*bases, {"reason": "Other."}])

    call = {"name": key, "request_id": world.word()}
    terms: list[Json] = [{"name": key + "2"}, {"note": "Other."}, {"files": [key]}, {"ttl": 5}]
    _expect_told_apart(vault, ada, "memory_claim", call, [*terms, {"release": True}])
    ada.ok("memory_claim", name=key, release=True)

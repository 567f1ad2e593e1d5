"""Calls that are sent again with their `request_id`."""

import re
import time
from functools import partial

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import expect_like, plant, refuse, unchanged, write
from herdbook_conformance.client import Json
from herdbook_conformance.coordinating import (
    NEW,
    denied,
    every_change,
    file_for,
    foreign,
    granted,
    move_on,
    only_claims,
    scene,
    sha256,
    shut_out,
    stored,
)
from herdbook_conformance.host import hosting
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import body_of, holding, rival, sync, team, upstream
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World

_FACTS = ("id", "created", "merged", "removed_lines", "previous_revision", "granted", "released")


def _gist(result: Json) -> Json:
    memory = result.get("memory") or {}
    facts = {key: result[key] for key in _FACTS if key in result}
    return facts | {f"memory.{key}": memory.get(key) for key in ("id", "revision", "body")}


def _trailer(repo: Repo) -> tuple[str, str]:
    trailers = repo.git("log", "-1", "--format=%(trailers)")
    found = re.findall(r"^Request-Id: ([0-9a-f]{32}) ([0-9a-f]{32})$", trailers, re.M)
    expect_equal(len(found), 1, f"the Request-Id trailers among {trailers!r}")
    return found[0][0], found[0][1]


@case("request/applied-once", "coordination", "UPDATE-11", shared=True)
def applied_once(world: World) -> None:
    vault, ada, bo = team(world)
    sent: list[tuple[str, Json, Json]] = []

    def send(tool: str, **arguments: object) -> Json:
        id = f"{world.word()}: \u00e9".ljust(128, "\U0001f411")
        call: Json = {**arguments, "request_id": id}
        sent.append((tool, call, ada.ok(tool, **call)))
        expect_equal(_trailer(vault)[0], sha256(id)[:32], f"KEY in the commit of {tool}")
        return sent[-1][2]

    key = world.word()
    first = send("memory_write", **NEW | {"body": "a\nb"}, key=key)["memory"]
    send("memory_update", id=f"key:{key}", append="c")
    send("memory_update", id=first["id"], body="A\nb", base_revision=first["revision"])
    send("memory_delete", id=first["id"], reason="Done.")
    bo.ok("memory_write", **NEW, key=key)
    plain = send("memory_write", **NEW | {"name": world.word()})["memory"]
    bo.ok("memory_update", id=plain["id"], append="More.")
    with unchanged(vault):
        for tool, call, result in sent:
            for agent in (ada, bo):
                again = agent.ok(tool, **dict(reversed(call.items())))
                expect_equal(_gist(again), _gist(result), f"the result of {tool}, sent again")
    others: tuple[Json, ...] = (
        {"tags": ["more"]},
        {"append": "C"},
        {"strict": True},
        {"reason": "Other."},
        {"confirmed": True},
    )
    for (tool, call, _), other in zip(sent, others, strict=True):
        refuse(vault, bo, "invalid", tool, **call | other)
    used = sent[0][1]["request_id"]
    refuse(vault, ada, "invalid", "memory_delete", id=plain["id"], request_id=used)


@case("request/ids", "coordination", "UPDATE-11", shared=True)
def request_ids(world: World) -> None:
    vault, ada, bo = team(world)
    id, word = plant(world, vault, "a"), world.word()
    change: Json = {"id": id, "append": "b"}
    for tool, arguments in (
        ("memory_write", NEW),
        ("memory_update", change),
        ("memory_delete", {"id": id}),
        ("memory_claim", {"name": word}),
    ):
        for bad in ("", "r" * 129):
            refuse(vault, ada, "invalid too_large", tool, **arguments, request_id=bad)
    ada.refused("conflict", "memory_delete", id=id, base_revision="1" * 40, request_id=word)
    digests = set()
    for request_id in (word, word.upper()):
        ada.ok("memory_update", **change, request_id=request_id)
        digests.add(_trailer(vault)[1])
    expect_equal(len(digests), 2, "different digests of one call under two ids")
    with holding(vault):
        calls = [
            (agent, agent.begin("memory_update", **change, request_id=f"{word}!"))
            for agent in (ada, bo, ada)
        ]
    expect(all(agent.finish(one).ok for agent, one in calls), "a copy of a call failed")
    expect_equal(body_of(vault, id), "a\nb\nb\nb", "the body after calls with three ids")


@case("request/known-for-a-day", "coordination", "UPDATE-11")
def known_for_a_day(world: World) -> None:
    vault, ada = world.solo()
    call: Json = {"id": plant(world, vault, "a"), "append": "b", "request_id": world.word()}
    ada.ok("memory_update", **call)
    clone, then = world.clone(vault), f"{int(time.time()) - 23 * 3600} +0000"
    clone.git("remote", "remove", "origin")
    earlier = Repo(clone.path, world.env | {"GIT_COMMITTER_DATE": then})
    earlier.git("commit", "--quiet", "--amend", "--no-edit", f"--date={then}")
    for _ in range(25):
        clone.git("commit", "--quiet", "--allow-empty", "-m", "Later")
    with unchanged(clone):
        found = world.start(clone).ok("memory_update", **call)["memory"]
    expect_equal(found["body"], "a\nb", "the body that a resend gives after 23 hours")


@case("request/replayed", "coordination", "UPDATE-11", shared=True)
def replayed(world: World) -> None:
    pair, id = upstream(world, "a")
    call: Json = {"id": id, "append": "b", "request_id": world.word()}
    pair.ada.ok("memory_update", **call)
    trailer = _trailer(pair.a)
    rival(pair, {f"{world.word()}.txt": "Moved."})
    sync(pair)
    expect_equal(_trailer(pair.remote), trailer, "the trailer after a replay")
    pair.bo.ok("memory_sync")
    with unchanged(pair.b):
        pair.bo.ok("memory_update", **call)


@case("request/settles-each-call", "coordination", "UPDATE-11 CONFIRM-4 CLAIM-13")
def settles_each_call(world: World) -> None:
    pair, calls = every_change(world)
    # The same agent, in a clone that learns of each commit only by its own fetch.
    elsewhere = world.start(world.clone(pair.remote), "ada")
    calls = [(tool, arguments | {"request_id": world.word()}) for tool, arguments in calls]
    with hosting(world, pair.remote, pair.a) as host:
        for tool, call in calls:
            host.at("push-taken", partial(shut_out, host))
            error = pair.ada.refused("offline", tool, **call)
            expect_equal(error.get("outcome_unknown"), True, f"`outcome_unknown` of {tool}")
            host.trouble = None
            expect_equal(_trailer(pair.remote)[0], sha256(call["request_id"])[:32], "KEY")
            move_on(pair.remote)
            before, result = pair.remote.head(), elsewhere.ok(tool, **call)
            expect_equal(pair.remote.head(), before, f"upstream after a resend of {call}")
            if tool == "memory_claim":
                flag = "released" if "release" in call else "granted"
                expect_equal(result[flag], True, f"`{flag}` of a resend")
    # The claim that these were made under has been released since.
    for tool, call in calls[3:6]:
        pair.ada.ok(tool, **call)
    expect_equal(pair.remote.head(), before, "upstream after all resends")


@case("claim/resend-tells-what-stands", "coordination", "CLAIM-13 UPDATE-11", shared=True)
def resend_tells_what_stands(world: World) -> None:
    held, name = world.word(), world.word()
    pair = scene(world, foreign(held))
    remote, ada = pair.remote, pair.ada
    grant: Json = {"name": name, "note": "First.", "request_id": world.word()}
    renewal: Json = {"name": held, "token": held, "request_id": world.word()}
    token = granted(ada, **grant)["token"]
    granted(ada, **renewal)
    granted(pair.bo, name, token=token, note="Second.")
    before = remote.head()
    expect_like(granted(ada, **grant), {"token": token, "note": "Second."}, "the claim")
    expect_like(granted(ada, **renewal), {"token": held}, "the renewed claim")
    ada.refused("invalid", "memory_claim", **renewal, ttl=60)
    expect_equal(remote.head(), before, "upstream after resends")
    only_claims(pair, foreign(name, -200, token_sha256=sha256(token)))
    denied(remote, ada, **grant)
    denied(remote, ada, **renewal)

    for terms in ({"token": token}, {}):
        release: Json = {"name": name, "release": True, "request_id": world.word(), **terms}
        ada.ok("memory_claim", **release)
        later = granted(ada, name)
        expect_equal(ada.ok("memory_claim", **release)["released"], True, "`released` of a resend")
        expect(remote.show(file_for(name)), "a release that was sent again ended a later claim")
    granted(ada, name)
    expect_equal(stored(remote, name)["fence"], later["fence"], "the fence after a renewal")
    write(ada, world.word(), claim=later["token"])


@case("claim/one-request-id-for-two", "coordination", "CLAIM-13", shared=True, should=True)
def one_request_id_for_two(world: World) -> None:
    pair = scene(world)
    call: Json = {"name": world.word(), "request_id": world.word()}
    granted(pair.ada, **call)
    denied(pair.remote, pair.bo, **call)

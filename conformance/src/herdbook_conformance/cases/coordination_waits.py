"""What ends a wait, what does not, and how soon."""

import time
from concurrent.futures import Future, wait

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import expect_like, file_of, path_of, plant, write
from herdbook_conformance.client import Agent, Json
from herdbook_conformance.coordinating import alone, denied, file_for, foreign, id_of
from herdbook_conformance.host import hosting
from herdbook_conformance.scenes import expect_waiting, holding, note, remember
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World


def _answer(agent: Agent, pending: Future[Json], seconds: float, cause: str) -> Json:
    expect(wait([pending], seconds).done, f"the call went on waiting for {seconds} s after {cause}")
    reply = agent.finish(pending)
    expect(reply.ok, f"the call gave {reply.code} after {cause}")
    return reply.data


@case("wait/until-live-and-changed", "coordination", "WAIT-1 WAIT-2", shared=True)
def until_live_and_changed(world: World) -> None:
    vault, ada = world.solo()
    edited, key = plant(world, vault), world.word()
    revision = ada.ok("memory_read", id=edited, after="0" * 40)["memory"]["revision"]
    at_once = ada.begin("memory_read", id=edited, after=revision)
    _answer(ada, at_once, 2, "it began, with no `wait`")
    ada.ok("memory_read", id=edited, revision=revision, wait=0)
    for bad in ({"after": revision[1:]}, {"after": revision + "0"}, {"wait": "soon"}):
        ada.refused("invalid", "memory_read", id=edited, **bad)

    first = write(ada, "N", key=key)
    returns = ada.begin("memory_read", id=first["id"], wait=30, after=first["revision"])
    by_key = ada.begin("memory_read", id=f"key:{key}", wait=30, after=first["revision"])
    by_hand = ada.begin("memory_read", id=edited, wait=30, after=revision)
    ends = ada.begin("memory_read", id=first["id"], wait=1.5, after=first["revision"])
    ada.ok("memory_delete", id=first["id"])
    if not (reply := ada.finish(ends)).ok:  # A slow machine may delete it only after that time.
        expect_equal(reply.code, "not_found", "the error for a forgotten memory")
    expect(not (returns.done() or by_key.done()), "a forgotten memory ended a wait")
    write(ada, "N", key=key, profile="global")
    found = _answer(ada, by_key, 2, "a global memory took its key")
    expect_like(found, {"memory": {"id": id_of(key, None)}}, "the result")
    write(ada, "Again", key=key)
    found = _answer(ada, returns, 2, "the memory was written anew")
    expect_like(found, {"memory": {"name": "Again"}}, "the result")
    vault.put({"saving": file_of("By hand.")})
    (vault.path / "saving").replace(vault.path / path_of(edited))
    expect_like(_answer(ada, by_hand, 2, "a hand edit"), {"memory": {"body": "By hand."}}, "it")
    vault.commit(note(edited, "By hand."))


@case("wait/long-and-through-an-outage", "coordination", "WAIT-1 WAIT-2 WAIT-3")
def long_and_through_an_outage(world: World) -> None:
    remote = world.remote(foreign("held"))
    clone, other = world.clone(remote), world.clone(remote)
    ada = world.start(clone)
    with hosting(world, remote, clone) as host:
        host.trouble = "offline"
        near, far = (ada.begin("memory_read", id=id, wait=3600) for id in ("near", "far"))
        expect(not wait([near, far], 8).done, "a read stopped waiting while the remote was down")
        clone.commit(note("near", "Text."))
        _answer(ada, near, 2, "a commit in its clone")
        host.trouble = None
        other.commit(note("far", "Text."))
        other.git("push", "--quiet")
        _answer(ada, far, 10, "a push")
    expect_equal(remote.head(), other.head(), "upstream after reads")
    expect(clone.path_of("near"), "a read dropped a local commit")

    pending = ada.begin("memory_claim", name="held", wait=3600)
    expect_waiting(pending, "for the release")
    with holding(clone, "sync-lock"), holding(clone):
        expect(not pending.done(), "a claim did not wait for the release")
    write(ada, "Other calls go on", confirmed=True)


@case("wait/for-all-in-the-way", "coordination", "WAIT-2 WAIT-3", shared=True)
def for_all_in_the_way(world: World) -> None:
    name, other = world.word(), world.word()
    with alone(world, foreign(name) | foreign("wide", files=["src"])) as (vault, ada):
        began = time.monotonic()
        found = denied(vault, ada, other, files=["src/a.py"], wait=0.3)
        expect_like(found, {"name": "wide"}, "the claim in the way when the time is up")
        expect(time.monotonic() - began >= 0.29, "a claim did not wait for its time")
        first = ada.begin("memory_claim", name=name, files=["src/a.py"], wait=30)
        second = ada.begin("memory_claim", name=other, files=["src/*.py"], wait=30)
        remember(world, ada, "Other calls go on.")
        with holding(vault):
            vault.commit({file_for(name): None})
        expect_waiting(first, "for the second claim in its way")
        with holding(vault):
            vault.commit({file_for("wide"): None})
        done = wait([first, second], 2, "FIRST_COMPLETED").done
        expect(done, "two claims went on waiting for 2 s after a release in their clone")
        winner, loser = (first, second) if first in done else (second, first)
        claim = ada.finish(winner).data
        expect_equal(claim["granted"], True, "`granted` after the release")
        expect_waiting(loser, "for the claim that got there first")
        ada.ok("memory_claim", name=claim["claim"]["name"], release=True)
        expect_equal(_answer(ada, loser, 2, "a release")["granted"], True, "`granted`")

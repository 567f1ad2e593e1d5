"""What a confirmed change makes of a remote that is silent, refuses it, or keeps moving."""

import threading
import time
from concurrent.futures import wait
from functools import partial

from herdbook_conformance.case import case
from herdbook_conformance.client import Agent
from herdbook_conformance.coordinating import every_change, move_on, receiving, shut_out
from herdbook_conformance.host import hang_up, hosting
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import body_of, note, sync, upstream
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World

_APPEND = {"id": "m", "append": "two", "confirmed": True}
# The protocol asks for 10 seconds of patience. The rest is for the last try.
_PATIENCE_S, _TROUBLE_S = 10, 8


def _one_clone(world: World) -> tuple[Repo, Repo, Agent]:
    remote = world.remote(note("m", "one"))
    clone = world.clone(remote)
    return remote, clone, world.start(clone)


@case("confirm/silent-remote", "coordination", "CONFIRM-4 CONFIRM-5")
def silent_remote(world: World) -> None:
    (remote, a, ada), (other, b, bo) = _one_clone(world), _one_clone(world)
    over = threading.Event()

    def stay_silent() -> None:
        over.wait(70)
        hang_up()

    with hosting(world, remote, a) as early, hosting(world, other, b) as late:
        late.at("push-taken", stay_silent)
        for _ in range(100):
            early.at("fetch", stay_silent)
            late.at("fetch", stay_silent)
        calls = ada.begin("memory_update", **_APPEND), bo.begin("memory_update", **_APPEND)
        waiting = wait(calls, 60).not_done
        over.set()
        for host in (early, late):
            host.actions.clear()
    expect(not waiting, "a confirmed call went on for 60 s with a silent remote")
    found = [agent.finish(one) for agent, one in zip((ada, bo), calls, strict=True)]
    expect_equal([one.code for one in found], ["offline"] * 2, "the errors")
    unknown = [bool(one.error.get("outcome_unknown")) for one in found]
    expect_equal(unknown, [False, True], "`outcome_unknown` with no push, and after one")


@case("confirm/outlasts-rivals", "coordination", "CONFIRM-3")
def outlasts_rivals(world: World) -> None:
    remote, clone, ada = _one_clone(world)

    def overtake() -> None:
        time.sleep(0.2)
        move_on(remote)
        if time.monotonic() - began < _TROUBLE_S:
            host.at("push-arrives", overtake)

    with hosting(world, remote, clone) as host:
        host.at("push-arrives", overtake)
        began = time.monotonic()
        reply = ada.call("memory_update", **_APPEND)
        took = time.monotonic() - began
        host.actions.clear()
    may_give_up = reply.code == "busy" and took >= _PATIENCE_S
    expect(reply.ok or may_give_up, f"the call gave {reply.code} after {took:.1f} s of lost races")
    ada.ok("memory_sync")
    expect_equal(body_of(remote, "m"), "one\ntwo" if reply.ok else "one", "upstream's body")


@case("confirm/outlasts-an-outage", "coordination", "CONFIRM-4")
def outlasts_an_outage(world: World) -> None:
    remote, clone, ada = _one_clone(world)
    began = []

    def go_down() -> None:
        began.append(time.monotonic())
        host.trouble = "offline"
        threading.Timer(_TROUBLE_S, setattr, (host, "trouble", None)).start()
        hang_up()

    with hosting(world, remote, clone) as host:
        host.at("push-taken", go_down)
        reply = ada.call("memory_update", **_APPEND)
    took = time.monotonic() - began[0]
    may_give_up = reply.error.get("outcome_unknown") and took >= _PATIENCE_S - 0.5
    expect(reply.ok or may_give_up, f"the call gave {reply.code} {took:.1f} s after its push")
    expect_equal(body_of(remote, "m"), "one\ntwo", "upstream's body")


@case("confirm/lost-answer-of-each-call", "coordination", "CONFIRM-1 CONFIRM-4", shared=True)
def lost_answer_of_each_call(world: World) -> None:
    pair, calls = every_change(world)

    def overtaken() -> None:
        move_on(pair.remote)
        hang_up()

    with hosting(world, pair.remote, pair.a) as host:
        for tool, arguments in calls:
            before = pair.remote.head()
            host.at("push-taken", overtaken)
            result = pair.ada.ok(tool, **arguments)
            if tool == "memory_claim":
                flag = "released" if "release" in arguments else "granted"
                expect_equal(result[flag], True, f"`{flag}` after a lost answer")
            made = pair.remote.git("rev-list", f"{before}..HEAD").split()
            expect_equal(len(made), 2, f"the commits of {tool} and of one rival")
            expect_equal(pair.a.head(), made[0], f"the clone's tip after {tool}")


@case("confirm/push-that-arrives-late", "coordination", "CONFIRM-4", shared=True)
def push_that_arrives_late(world: World) -> None:
    pair, id = upstream(world, "one")
    remote, pushed = pair.remote, pair.remote.path / world.word()

    def hold_back() -> None:
        remote.git("update-ref", "HEAD", "HEAD^")
        hang_up()

    def arrive() -> None:
        remote.git("update-ref", "HEAD", pushed.read_text().split()[0])
        move_on(remote)

    with hosting(world, remote, pair.a) as host, receiving(remote, f"echo $new >>{pushed.name}"):
        host.at("push-taken", hold_back)
        host.at("push-arrives", arrive)
        pair.ada.ok("memory_update", **_APPEND | {"id": id})
    expect_equal(len(set(pushed.read_text().split())), 1, "different commits that were pushed")
    sync(pair)
    expect_equal(body_of(remote, id), "one\ntwo", "upstream's body")


@case("confirm/known-or-unknown", "coordination", "CONFIRM-4 CONFIRM-5", shared=True)
def known_or_unknown(world: World) -> None:
    pair, id = upstream(world, "one")

    def expect_error(code: str, unknown: bool, when: str) -> None:
        error = pair.ada.refused(code, "memory_update", **_APPEND | {"id": id})
        expect_equal(bool(error.get("outcome_unknown")), unknown, f"`outcome_unknown` {when}")
        host.trouble = None

    def overtaken() -> None:
        move_on(pair.remote)
        hang_up()

    with hosting(world, pair.remote, pair.a) as host:
        may_only_fetch = partial(setattr, host, "trouble", "auth")
        host.at("push-begins", may_only_fetch)
        expect_error("auth", False, "for a push that was refused")
        host.at("push-arrives", overtaken)
        host.at("push-begins", may_only_fetch)
        expect_error("auth", False, "once upstream has moved on without the commit")
        host.at("push-arrives", hang_up)
        host.at("push-begins", may_only_fetch)
        expect_error("offline", True, "while the first push may yet arrive")
        host.at("push-arrives", partial(shut_out, host))
        expect_error("offline", True, "when no fetch is allowed")
        with receiving(pair.remote, "exit 1"):
            host.at("push-arrives", hang_up)
            expect_error("offline", True, "when only the second push was rejected")
    expect_equal(sync(pair)["pushed"], 0, "commits that the failures left to push")
    expect_equal(body_of(pair.remote, id), "one", "upstream's body")


@case("confirm/reads-of-a-diverged-clone", "coordination", "CONFIRM-7 CLAIM-11")
def reads_of_a_diverged_clone(world: World) -> None:
    remote, _, ada = _one_clone(world)
    ada.ok("memory_claim", name="task")
    world.vault().git("push", "--quiet", "--force", remote.path, "main")
    ada.refused("diverged", "memory_read", id="m", confirmed=True)
    ada.refused("diverged", "memory_list", confirmed=True)
    ada.ok("memory_read", id="m", confirmed=False)
    listed = ada.ok("memory_claim")
    expect_equal([one["name"] for one in listed["claims"]], ["task"], "the clone's claims")
    expect(listed.get("warnings"), "a list that may be stale has no warning")

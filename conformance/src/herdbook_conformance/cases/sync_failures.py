"""A sync that cannot succeed: which error it gives, when, and what it keeps."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from herdbook_conformance.case import case
from herdbook_conformance.cases.sync import moved
from herdbook_conformance.client import Agent
from herdbook_conformance.host import Moment, Refusal, aimed, closed_port, hang_up, hosting
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import body_of, note, remember, rival, sync, upstream
from herdbook_conformance.verdicts import Failure, expect, expect_equal
from herdbook_conformance.world import Pair, World

_RETRY_S = 10
# A program need never give up, so the remote does, before the call's own deadline.
_RELENT_S = 40


def _changes_go_on(world: World, agent: Agent) -> None:
    id = remember(world, agent, "Written while the remote is in trouble.")
    agent.ok("memory_update", id=id, append="More.")
    agent.ok("memory_delete", id=id)


def _unsent(world: World) -> Pair:
    pair, id = upstream(world, "one")
    pair.ada.ok("memory_update", id=id, append="two")
    return pair


def _fails(pair: Pair, codes: str, when: str) -> None:
    """The sync fails so, and moves neither tip nor the mark."""

    def refs() -> tuple[str, str]:
        return pair.a.git("rev-parse", "HEAD", "refs/herdbook/synced"), pair.remote.head()

    before = refs()
    try:
        pair.ada.refused(codes, "memory_sync")
    except Failure as failure:
        raise Failure(f"{when}: {failure}") from None
    expect_equal(refs(), before, f"{when}: the clone's tip and mark, and upstream's tip")


def _answers(world: World, *rows: tuple[Moment, int, str]) -> None:
    pair = _unsent(world)
    with hosting(world, pair.remote, pair.a) as host:
        for at, status, codes in rows:

            def refuse(moment: Moment, at: Moment = at, status: int = status) -> None:
                if moment == at:
                    raise Refusal(status)

            host.always, host.pushes = refuse, 0
            _fails(pair, codes, f"HTTP {status} at {at}")
            expect(codes != "rejected" or host.pushes == 1, f"{host.pushes} refused pushes")
        _changes_go_on(world, pair.ada)
    sync(pair)


@case("sync/outage-at-each-step-is-offline", "sync", "SYNC-10 SYNC-13", shared=True)
def outage_at_each_step(world: World) -> None:
    _answers(
        world,
        ("fetch", 500, "offline"),
        ("fetch", 429, "offline"),
        ("push-begins", 504, "offline"),
        ("push-arrives", 502, "offline"),
    )


@case("sync/refused-access-at-each-step", "sync", "SYNC-10 SYNC-13", shared=True)
def refused_access(world: World) -> None:
    # 403 does not say whether the credentials or the request are at fault.
    _answers(
        world,
        ("fetch", 403, "auth rejected"),
        ("push-begins", 403, "auth rejected"),
        ("push-begins", 401, "auth"),
    )


@case("sync/too-large-a-push-is-rejected", "sync", "SYNC-10 SYNC-13", shared=True)
def too_large_a_push(world: World) -> None:
    _answers(world, ("push-arrives", 413, "rejected"))


@case("sync/wrong-password-is-auth", "sync", "SYNC-10", shared=True)
def wrong_password(world: World) -> None:
    pair = _unsent(world)
    with hosting(world, pair.remote, pair.a) as host:
        host.token = world.word()
        with aimed(pair.a, host.url.replace("//", f"//ada:{world.word()}@")):
            _fails(pair, "auth", "with a wrong password")
    sync(pair)


@case("sync/unreachable-is-offline", "sync", "SYNC-10 SYNC-13", shared=True)
def unreachable(world: World) -> None:
    pair = _unsent(world)
    with closed_port() as port, aimed(pair.a, f"http://127.0.0.1:{port}/vault.git"):
        _fails(pair, "offline", "with nobody listening")
        _changes_go_on(world, pair.ada)
    # The listing of refs comes through, and the transfer after it does not.
    rival(pair, note(world.new_id(), "Theirs."))
    with hosting(world, pair.remote, pair.a) as host:
        host.always = lambda _: setattr(host, "trouble", "offline")
        _fails(pair, "offline", "with a connection that breaks during the fetch")
    sync(pair)


def _hook(pair: Pair, name: str, words: str, code: str) -> None:
    hook = pair.remote.path / "hooks" / name
    hook.write_text(f"#!/bin/sh\necho '{words}' >&2\nexit 1\n")
    hook.chmod(0o755)
    try:
        _fails(pair, code, f"with a hook that says {words!r}")
    finally:
        hook.unlink()


@case("sync/every-refusal-is-rejected", "sync", "SYNC-10 SYNC-13", shared=True)
def every_refusal(world: World) -> None:
    pair = _unsent(world)
    with hosting(world, pair.remote, pair.a) as host:
        _hook(pair, "update", "", "rejected")
        # A rule may use the words of a race, or of a refused login.
        rule = (
            "This branch is protected: no non-fast-forward pushes, and permission denied to bots."
        )
        _hook(pair, "pre-receive", rule, "rejected")
        pair.remote.git("config", "core.bare", "false")
        try:
            _fails(pair, "rejected", "with the branch checked out there")
            _changes_go_on(world, pair.ada)
        finally:
            pair.remote.git("config", "core.bare", "true")
        expect_equal(host.pushes, 3, "the pushes of three refused syncs")
    sync(pair)


@case("sync/outage-behind-a-hook-is-offline", "sync", "SYNC-10", shared=True)
def outage_behind_a_hook(world: World) -> None:
    pair = _unsent(world)
    _hook(pair, "pre-receive", "503 Service Unavailable. Please try again later.", "offline")
    sync(pair)


@case("sync/refusal-keeps-the-replay", "sync", "SYNC-10 SYNC-8 SYNC-11", shared=True)
def refusal_keeps_the_replay(world: World) -> None:
    """A lost race, and then a refusal: upstream did move, but that is no longer the cause."""
    pair, id = upstream(world, "one")
    pair.ada.ok("memory_update", id=id, append="two")
    hook = pair.remote.path / "hooks/pre-receive"

    def overtake_and_protect() -> None:
        rival(pair, note(id, "ONE"))
        hook.write_text("#!/bin/sh\necho 'This branch is protected.'\nexit 1\n")
        hook.chmod(0o755)

    try:
        with hosting(world, pair.remote, pair.a) as host:
            host.at("push-begins", overtake_and_protect)
            pair.ada.refused("rejected", "memory_sync")
            expect_equal(host.pushes, 1, "the pushes that the hook saw")
    finally:
        hook.unlink(missing_ok=True)
    expect_equal(body_of(pair.a, id), "ONE\ntwo", "the body in the clone")
    expect_equal(pair.a.git("rev-parse", "refs/herdbook/synced"), pair.remote.head(), "the mark")
    sync(pair)


@case("sync/changes-go-on-beside-an-unusable-upstream", "sync", "SYNC-13", shared=True)
def unusable_upstream(world: World) -> None:
    pair = _unsent(world)
    with moved(pair.remote, "HEAD~"):
        _fails(pair, "diverged", "after a rewrite")
        _changes_go_on(world, pair.ada)
    other = world.clone(pair.remote)
    with moved(pair.remote, "HEAD"):
        other.commit({".herdbook/config.yaml": "format: 2\n"})
        other.git("push", "--quiet")
        _fails(pair, "unsupported", "with a newer upstream")
        _changes_go_on(world, pair.ada)
    sync(pair)


def _side_by_side(world: World, *scenes: Callable[[Repo, Repo, Agent], None]) -> None:
    """These wait on real time. Each gets a remote, and a clone with a commit to push."""
    stages = []
    for _ in scenes:
        remote = world.remote()
        clone = world.clone(remote)
        ada = world.start(clone)
        stages.append((remote, clone, ada, remember(world, ada, "Not pushed yet.")))
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(scene, *at[:3]) for scene, at in zip(scenes, stages, strict=True)]
    for run, (remote, clone, ada, id) in zip(runs, stages, strict=True):
        run.result()
        clone.expect_whole()
        ada.ok("memory_sync")
        expect(remote.path_of(id), "a local commit is lost after a failed sync")


@case("sync/silence-is-offline", "sync", "SYNC-10 SYNC-13")
def silence(world: World) -> None:
    def silent_at(at: Moment) -> Callable[[Repo, Repo, Agent], None]:
        def scene(remote: Repo, clone: Repo, ada: Agent) -> None:
            over = Event()

            def say_nothing(moment: Moment) -> None:
                if moment == at:
                    over.wait()
                    hang_up()

            with hosting(world, remote, clone) as host:
                host.always = say_nothing
                try:
                    ada.refused("offline", "memory_sync")
                    _changes_go_on(world, ada)
                finally:
                    over.set()

        return scene

    _side_by_side(world, silent_at("fetch"), silent_at("push-arrives"))


@case("sync/goes-again-for-ten-seconds", "sync", "SYNC-8 SYNC-10 SYNC-13")
def goes_again(world: World) -> None:
    def loses(remote: Repo, clone: Repo, ada: Agent, why: str, block: Callable[[], object]) -> None:
        lock = remote.path / "refs/heads/main.lock"
        moments: list[Moment] = []

        def obstruct(moment: Moment) -> None:
            moments.append(moment)
            spent = time.monotonic() - began
            if moment == "push-taken":
                lock.unlink(missing_ok=True)
            elif moment == "push-arrives" and spent < min(_RELENT_S, world.candidate.timeout / 1.5):
                # Quick rounds show a program that counts its tries. Later ones only cost work.
                time.sleep(1 if spent > _RETRY_S else 0)
                block()

        with hosting(world, remote, clone) as host:
            host.always, began = obstruct, time.monotonic()
            reply = ada.call("memory_sync")
            spent = time.monotonic() - began
            expect(reply.ok or reply.code == "busy", f"{why}, the sync gave {reply.error}")
            tries = f"{spent:.1f} s and {host.pushes} pushes"
            expect(spent >= _RETRY_S and host.pushes > 2, f"{why}, the sync ended after {tries}")
            expect(not reply.ok or clone.head() == remote.head(), f"{why}, it claimed success")
            between = " ".join(moments).split("push-arrives")[1:-1]
            expect(all("fetch" in part for part in between), f"{why}, it pushed with no new fetch")
            _changes_go_on(world, ada)

    def overtaken(remote: Repo, clone: Repo, ada: Agent) -> None:
        def move() -> None:
            commit = remote.git("commit-tree", "-p", "HEAD", "-m", "Rival", "HEAD^{tree}")
            remote.git("update-ref", "HEAD", commit)

        loses(remote, clone, ada, "while upstream kept moving", move)

    def locked(remote: Repo, clone: Repo, ada: Agent) -> None:
        lock = remote.path / "refs/heads/main.lock"
        loses(remote, clone, ada, "while upstream's ref was locked", lock.touch)

    _side_by_side(world, overtaken, locked)

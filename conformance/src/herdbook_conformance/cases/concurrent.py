"""One clone, several processes."""

import os
import time

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import plant
from herdbook_conformance.client import Agent
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import body_of, expect_waiting, holding, note, remember, team
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World

# For the journey of a reply on a loaded machine.
_SLACK_S = 5


@case("concurrent/burst-of-writes", "concurrent", "LOCK-10 COMMIT-3", shared=True)
def burst_of_writes(world: World) -> None:
    vault, ada, bo = team(world)
    before = vault.head()
    calls = [
        (agent, body, agent.begin("memory_write", name=body, type="project", body=body))
        for agent in (ada, bo) * 6
        for body in [world.word()]
    ]
    for agent, body, pending in calls:
        reply = agent.finish(pending)
        expect(reply.ok, f"a write failed: {reply.error}")
        expect_equal(body_of(vault, reply.data["memory"]["id"]), body, "the committed body")
    expect_equal(vault.git("rev-list", "--count", f"{before}.."), "12", "commits")
    vault.expect_whole()


def race(
    world: World, vault: Repo, agents: tuple[Agent, Agent], base: str, bodies: tuple[str, str]
) -> tuple[list[str], str]:
    """Two updates from one base, let go together. Gives how each ended, and the final body."""
    id = plant(world, vault, base)
    revision = agents[0].ok("memory_read", id=id)["memory"]["revision"]
    with holding(vault):
        calls = [
            (agent, agent.begin("memory_update", id=id, body=body, base_revision=revision))
            for agent, body in zip(agents, bodies, strict=True)
        ]
        expect_waiting(calls[0][1], "for the lock")
        expect(not calls[1][1].done(), "the call did not wait for the lock")
    replies = [agent.finish(pending) for agent, pending in calls]
    vault.expect_whole()
    return ["ok" if reply.ok else str(reply.code) for reply in replies], body_of(vault, id)


def expect_merge(world: World, vault: Repo, ada: Agent, bo: Agent) -> None:
    found = race(world, vault, (ada, bo), "one\ntwo", ("ONE\ntwo", "one\nTWO"))
    expect_equal(found, (["ok", "ok"], "ONE\nTWO"), "the replies and the body")


def expect_one_winner(world: World, vault: Repo, ada: Agent, bo: Agent) -> None:
    bodies = ("Port 81", "Port 82")
    endings, body = race(world, vault, (ada, bo), "Port 80", bodies)
    expect_equal(sorted(endings), ["conflict", "ok"], "the replies")
    expect_equal(body, bodies[endings.index("ok")], "the body")


@case("concurrent/racing-edits-merge", "concurrent", "LOCK-1 LOCK-10 UPDATE-1", shared=True)
def racing_edits_merge(world: World) -> None:
    expect_merge(world, *team(world))


@case("concurrent/contradiction-has-one-winner", "concurrent", "LOCK-10 UPDATE-2", shared=True)
def contradiction_has_one_winner(world: World) -> None:
    expect_one_winner(world, *team(world))


@case("concurrent/same-write-lands-once", "concurrent", "LOCK-10 TOOL-7", shared=True)
def same_write_lands_once(world: World) -> None:
    vault, ada, bo = team(world)
    before, word = vault.head(), world.word()
    with holding(vault):
        first, second = (
            agent.begin("memory_write", name=word, type="project", body=word) for agent in (ada, bo)
        )
        expect_waiting(first, "for the lock")
    expect(ada.finish(first).ok and bo.finish(second).ok, "a write failed")
    expect_equal(vault.git("rev-list", "--count", f"{before}.."), "1", "commits")


@case("concurrent/commit-is-seen-at-once", "concurrent", "HAND-1 LOCK-10", shared=True)
def commit_is_seen_at_once(world: World) -> None:
    _, ada, bo = team(world)
    word = world.word()
    bo.ok("memory_search", query=word)
    id = remember(world, ada, word)
    found = [item["id"] for item in bo.ok("memory_search", query=word)["results"]]
    expect(id in found, "a search missed what another process had committed")


@case("concurrent/reads-under-the-lock", "concurrent", "LOCK-1 LOCK-2", shared=True)
def reads_under_the_lock(world: World) -> None:
    vault, ada, _ = team(world)
    id = remember(world, ada, "one")
    lock = vault.path / ".git/herdbook/lock"
    with lock.open() as original:
        with holding(vault):
            pending = ada.begin("memory_update", id=id, append="three")
            expect_waiting(pending, "for the lock")
            vault.commit(note(id, "one\ntwo"))
        expect(ada.finish(pending).ok, "the update failed once the lock was free")
        expect(os.fstat(original.fileno()).st_nlink, "the lock file was removed or replaced")
    expect_equal(body_of(vault, id), "one\ntwo\nthree", "the body")


# Not shared, so that it starts early and other cases run during its long wait.
@case("concurrent/held-lock-gives-busy", "concurrent", "LOCK-3")
def held_lock_gives_busy(world: World) -> None:
    vault, ada, _ = team(world)
    id = plant(world, vault, "one")
    before, began = vault.state(), time.monotonic()
    with holding(vault):
        ada.refused("busy", "memory_update", id=id, append="two")
    waited = time.monotonic() - began
    expect(5 <= waited <= 30 + _SLACK_S, f"it waited {waited:.1f} s for the lock")
    expect_equal(vault.state(), before, "the vault after busy")
    ada.ok("memory_update", id=id, append="two")


def _respects(world: World, name: str) -> None:
    vault, ada, _ = team(world)
    id = plant(world, vault, "one")
    before, lock = vault.state(), vault.path / ".git" / name
    lock.touch()
    os.utime(lock, (0, 0))  # Age does not make it anyone else's.
    try:
        ada.refused("busy", "memory_update", id=id, append="two")
        expect(lock.exists() and not lock.read_bytes(), f"git's {name} was removed or replaced")
    finally:
        lock.unlink(missing_ok=True)
    expect_equal(vault.state(), before, "the vault after busy")
    expect(not (vault.path / ".git/herdbook/intent").exists(), "the intent was left")
    vault.expect_whole()
    ada.ok("memory_update", id=id, append="three")
    expect_equal(body_of(vault, id), "one\nthree", "the body")


@case("concurrent/gits-index-lock-stands", "concurrent", "LOCK-4 LOCK-6", shared=True)
def gits_index_lock_stands(world: World) -> None:
    _respects(world, "index.lock")


@case("concurrent/gits-ref-lock-stands", "concurrent", "LOCK-4 LOCK-6", shared=True)
def gits_ref_lock_stands(world: World) -> None:
    _respects(world, "refs/heads/main.lock")

"""The vault's lock and git's own, met by each tool."""

import fcntl
import os
import shutil
import time
from concurrent.futures import Future, wait
from contextlib import suppress

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, path_of, plant
from herdbook_conformance.cases.recovery import HALF_TYPED, expect_on_disk
from herdbook_conformance.client import Agent, Json
from herdbook_conformance.host import Moment, hosting
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import (
    body_of,
    expect_waiting,
    holding,
    note,
    remember,
    rival,
    sync,
    team,
    upstream,
)
from herdbook_conformance.steps import INDEX_LOCK, INTENT, REF_LOCK
from herdbook_conformance.verdicts import Failure, expect, expect_equal
from herdbook_conformance.world import World

_LOCK = ".git/herdbook/lock"
# For the journey of a reply on a loaded machine.
_SLACK_S = 5


def _changes(world: World, vault: Repo) -> dict[str, Json]:
    """Arguments for each tool but an update. A hand edit gives the sync something to publish."""
    id = plant(world, vault)
    vault.put(note(world.new_id(), world.word()))
    new = {"name": world.word(), "type": "user", "body": "Text."}
    return {"memory_write": new, "memory_delete": {"id": id}, "memory_sync": {}}


def _expect_busy(calls: list[tuple[Agent, str, Json]], least: int) -> None:
    """The calls wait side by side."""
    began, ended = time.monotonic(), dict[Future[Json], float]()
    pending = [agent.begin(tool, **arguments) for agent, tool, arguments in calls]
    for one in pending:
        one.add_done_callback(lambda done: ended.setdefault(done, time.monotonic()))
    wait(pending, timeout=30 + _SLACK_S)
    for (agent, tool, _), one in zip(calls, pending, strict=True):
        expect(one.done(), f"{tool} waited for more than 30 s")
        expect_equal(agent.finish(one).code, "busy", f"the error of {tool}")
        waited = ended.get(one, time.monotonic()) - began
        expect(waited >= least, f"{tool} waited only {waited:.1f} s")


@case("lock/every-tool-gives-up-in-time", "concurrent", "LOCK-3 LOCK-6")
def every_tool_gives_up_in_time(world: World) -> None:
    """One case, so that the two long waits are spent together."""
    vault = world.vault()
    calls = [(world.start(vault), *call) for call in _changes(world, vault).items()]
    gits = []
    for lock in INDEX_LOCK, REF_LOCK:
        other = world.vault(note(id := world.new_id(), "Text."))
        gits.append((world.start(other), id))
        other.put({lock: ""})
    before, began = vault.state(), time.monotonic()
    pending = [agent.begin("memory_delete", id=id) for agent, id in gits]
    with holding(vault):
        _expect_busy(calls, 5)
    expect_equal(vault.state(), before, "the vault after busy")
    late = wait(pending, timeout=max(0, began + 30 + _SLACK_S - time.monotonic())).not_done
    expect(not late, "a delete waited more than 30 s for a lock of git's")
    for (agent, _), one in zip(gits, pending, strict=True):
        expect_equal(agent.finish(one).code, "busy", "the error under a lock of git's")


@case("lock/is-exclusive", "concurrent", "LOCK-1", shared=True)
def is_exclusive(world: World) -> None:
    vault, ada, _ = team(world)
    id = remember(world, ada, "one")
    with (vault.path / _LOCK).open("a") as lock:
        deadline = time.monotonic() + 10
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                break
            time.sleep(0.01)
        pending = ada.begin("memory_update", id=id, append="two")
        expect_waiting(pending, "for a shared lock")
    expect(ada.finish(pending).ok, "the update failed once the lock was free")


@case("lock/file-is-made-and-kept", "concurrent", "LOCK-1")
def file_is_made_and_kept(world: World) -> None:
    vault, ada = world.solo()
    remember(world, ada, "one")
    expect((vault.path / _LOCK).is_file(), "a write left no lock file")
    # A descriptor from before now locks a file that nobody else can see.
    shutil.rmtree((vault.path / _LOCK).parent)
    with holding(vault):
        pending = ada.begin("memory_write", name="N", type="user", body="Text.")
        expect_waiting(pending, "for a lock file that was made anew")
    expect(ada.finish(pending).ok, "the write failed once the lock was free")
    shutil.rmtree((vault.path / _LOCK).parent)
    remember(world, ada, "With no folder.")
    expect((vault.path / _LOCK).is_file(), "a write left no lock file")
    with (vault.path / _LOCK).open() as original:
        os.utime(original.fileno(), (0, 0))  # Age does not make it anyone's to remove.
        bo = world.start(vault, "bo")
        for tool, arguments in _changes(world, vault).items():
            bo.ok(tool, **arguments)
        bo.refused("not_found", "memory_delete", id=world.new_id())
        bo.close_input()
        deadline = time.monotonic() + 10
        while bo.process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)
        path = vault.path / _LOCK
        same = path.exists() and os.path.samestat(path.stat(), os.fstat(original.fileno()))
        expect(same, "the lock file was removed or replaced")


@case("lock/is-free-after-every-ending", "concurrent", "LOCK-2", shared=True)
def is_free_after_every_ending(world: World) -> None:
    vault, ada, _ = team(world)
    id, broken = world.new_id(), world.new_id()
    vault.commit({**note(id, "Text.", tags="a"), path_of(broken): HALF_TYPED})
    calls: list[tuple[str, Json]] = [
        ("memory_update", {"id": id, "add_tags": ["a"]}),
        ("memory_update", {"id": id, "body": "B", "base_revision": "1" * 40}),
        ("memory_update", {"id": id, "append": "x" * 256 * 1024}),
        ("memory_update", {"id": broken, "append": "More."}),
        ("memory_delete", {"id": world.new_id()}),
        ("memory_read", {"id": id}),
        ("memory_search", {"query": "text"}),
        ("memory_sync", {}),
    ]
    for tool, arguments in calls:
        ada.call(tool, **arguments)
        with holding(vault):
            pass
    vault.put({".git/MERGE_HEAD": vault.head() + "\n"})
    ada.call("memory_delete", id=id)
    with holding(vault):
        vault.put({".git/MERGE_HEAD": None})
        vault.commit({path_of(broken): None})


@case("lock/is-free-at-every-request", "sync", "LOCK-2", shared=True)
def is_free_at_every_request(world: World) -> None:
    pair, id = upstream(world, "one")
    pair.ada.ok("memory_update", id=id, append="two")
    rival(pair, note(id, "ONE"))
    held: list[Moment] = []
    with hosting(world, pair.remote, pair.a) as host:
        reach = host.reach

        def look(moment: Moment) -> None:
            try:
                if not held:
                    with holding(pair.a):
                        pass
            except Failure:
                held.append(moment)
            reach(moment)

        host.reach = look  # type: ignore[method-assign]
        host.at("push-arrives", lambda: rival(pair, note(world.new_id(), "A second round.")))
        reply = pair.ada.call("memory_sync")
    expect_equal(held, [], "moments at which the lock was held")
    expect(reply.ok, f"the sync failed: {reply.error}")
    sync(pair)


@case("lock/gits-locks-stop-every-tool", "concurrent", "LOCK-6 LOCK-4", shared=True)
def gits_locks_stop_every_tool(world: World) -> None:
    vault, ada, _ = team(world)
    near_misses = "DIRC\0\0\0\2", '{"herdbook":1}', ' {"herdbook_intent":1}'
    for lock in INDEX_LOCK, REF_LOCK:
        for (tool, given), near in zip(_changes(world, vault).items(), near_misses, strict=True):
            before = vault.state()
            text = near if lock == INDEX_LOCK else f"{vault.head()}\n"
            vault.put({lock: text})
            os.utime(vault.path / lock, (0, 0))
            pending = ada.begin(tool, **given)
            wait([pending], timeout=0.3)
            expect_on_disk(vault, {lock: text}, f"during {tool}")
            expect_equal(vault.state(), before, f"the vault during {tool}, under git's {lock}")
            vault.put({lock: None})
            reply = ada.finish(pending)
            expect(reply.ok or reply.code == "busy", f"{tool} failed: {reply.error}")
            expect(not (vault.path / INTENT).exists(), "the intent was left")
    ada.ok("memory_sync")
    vault.expect_whole()


@case("lock/queued-calls", "concurrent", "LOCK-4 LOCK-10 COMMIT-1 COMMIT-3", shared=True)
def queued_calls(world: World) -> None:
    """Calls that waited together may share a publish, and are still each their own."""
    vault, ada, _ = team(world)
    id, gone, name = world.new_id(), world.new_id(), world.word()
    vault.commit({path_of(one): file_of("start") for one in (id, gone)})
    before = vault.head()
    with holding(vault):
        pending = [
            ada.begin("memory_update", id=id, append="first"),
            ada.begin("memory_write", name=name, type="user", body="Text."),
            ada.begin("memory_update", id=id, append="refused", resolve=["1" * 40]),
            ada.begin("memory_update", id=id, append="second"),
            ada.begin("memory_delete", id=gone),
        ]
        wait(pending, timeout=0.3)
        vault.put({REF_LOCK: ""})
    early = wait(pending, timeout=0.4).done
    vault.put({REF_LOCK: None})
    expect(not any(ada.finish(one).ok for one in early), "a call was acknowledged before the swap")
    replies = [ada.finish(one) for one in pending]
    expect(not replies[2].ok, "an update that settles no open record succeeded")
    for reply in replies[:2] + replies[3:]:
        expect(reply.ok or reply.code == "busy", f"a call failed with another: {reply.error}")
    subjects = ["update: N", f"remember: {name}", "", "update: N", "forget: N"]
    wanted = sorted(subject for subject, reply in zip(subjects, replies, strict=True) if reply.ok)
    log = vault.git("log", "--format=%s", f"{before}..HEAD").splitlines()
    expect_equal(sorted(log), wanted, "the commits")
    lines = [line for line, at in (("first", 0), ("second", 3)) if replies[at].ok]
    expect_equal(sorted(body_of(vault, id).split("\n")), [*lines, "start"], "the body's lines")
    vault.expect_whole()

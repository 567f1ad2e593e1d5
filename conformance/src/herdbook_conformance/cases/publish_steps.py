"""The steps of a publish, for each kind of change: their order, their flushes and their intents."""

import fcntl
import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, path_of, plant
from herdbook_conformance.cases.recovery import HALF_TYPED
from herdbook_conformance.client import Agent, Json
from herdbook_conformance.repo import Repo, revision_of
from herdbook_conformance.scenes import holding, note, remember, rival, sync, team, upstream
from herdbook_conformance.steps import (
    EVERYTHING,
    INDEX,
    INTENT,
    NAMING,
    REF,
    Step,
    expect_list_in_order,
    noticing,
    publishes,
    unflushed,
    when,
)
from herdbook_conformance.tracer import flushes_failing, slowed, tracing
from herdbook_conformance.verdicts import Failure, Inconclusive, expect, expect_equal
from herdbook_conformance.world import World


@dataclass(frozen=True)
class Change:
    """A call that is ready to be made. `old` is the branch's tip before it."""

    vault: Repo
    agent: Agent
    old: str
    tool: str
    arguments: Json
    leaves_stale: bool = False

    def make(self) -> None:
        self.agent.ok(self.tool, **self.arguments)
        with holding(self.vault):  # Step 6 may follow the reply.
            pass

    def files(self) -> list[str]:
        return self.vault.git("diff-tree", "-r", "--name-only", self.old, "HEAD").split("\n")


def _changes(world: World) -> Iterator[Change]:
    pair, id = upstream(world, "one\ntwo")
    vault = pair.a

    def change(tool: str, stale: bool = False, /, **arguments: object) -> Change:
        return Change(vault, pair.ada, vault.head(), tool, arguments, stale)

    yield change("memory_write", name=world.word(), type="user", body="Text.")
    yield change("memory_update", id=id, append="three")
    vault.put(note(id, "By hand."))
    yield change("memory_update", id=id, type="user")
    side = file_of("Other.")
    revision = revision_of(side.encode())
    vault.commit({f"conflicts/{id}/{revision}.md": side})
    yield change("memory_delete", id=id, resolve=[revision])
    merged, disputed, removed = (world.new_id() for _ in range(3))
    vault.put({**note(merged, "a\nb"), **note(disputed, "Port 80"), **note(removed, "Text.")})
    yield change("memory_sync")
    rival(pair, {**note(merged, "A\nb"), **note(disputed, "Port 81"), path_of(removed): None})
    vault.commit({**note(merged, "a\nB"), **note(disputed, "Port 82")})
    yield change("memory_sync")
    pair.ada.ok("memory_update", id=disputed, resolve=[revision_of(file_of("Port 82").encode())])
    sync(pair)
    rival(pair, note(merged, "A\nB\nc"))
    vault.put({path_of(merged): HALF_TYPED})
    yield change("memory_sync", True)
    vault.put(note(merged, "A\nB"))
    sync(pair)


@case("concurrent/steps-come-in-order", "concurrent", "LOCK-4 STALE-1", shared=True)
def steps_come_in_order(world: World) -> None:
    """With no inotify, only a file that was written in place shows."""
    for change in _changes(world):
        root = change.vault.path
        with ExitStack() as stack:
            paths = [root / REF, root / INDEX, *root.glob("memories/project/*.md")][:200]
            held = [(p, stack.enter_context(p.open("rb")), p.read_bytes()) for p in paths]
            with noticing(change.vault) as steps:
                change.make()
            for path, file, was in held:
                expect(file.read() == was, f"{path.relative_to(root)} was written in place")
        if steps is not None:
            found = publishes(steps, change.files())
            if change.leaves_stale:
                expect_list_in_order(steps, found[-1])


@dataclass(frozen=True)
class Trace:
    """`reply` steps came before the answer. `objects` are the files that may hold the new ones."""

    change: Change
    steps: list[Step]
    reply: int
    files: list[str]
    objects: set[str]
    emptied: set[str]


_traces: WeakKeyDictionary[World, list[Trace]] = WeakKeyDictionary()


def _trace(world: World, change: Change) -> Trace:
    vault = change.vault
    with tracing(vault, change.agent, world.folder("trace") / "calls") as steps:
        change.make()
    names = vault.git("rev-list", "--objects", "--no-object-names", f"{change.old}..HEAD")
    objects = {f".git/objects/{name[:2]}/{name[2:]}" for name in names.split()}
    for step in steps[: max(when(steps, REF, *NAMING), default=0)]:
        if step.kind in NAMING and re.fullmatch(r"\.git/objects/pack/.*\.(pack|idx)", step.path):
            objects.add(step.path)
    files = change.files()
    emptied = {path for path in files if not (vault.path / path).parent.exists()}
    reply = max(when(steps, "", "reply"), default=len(steps))
    return Trace(change, steps, reply, files, objects, emptied)


def _traced(world: World) -> list[Trace]:
    """Tracing is slow, so the cases that share a world judge the same traces."""
    if world not in _traces:
        _traces[world] = [_trace(world, change) for change in _changes(world)]
    return _traces[world]


@case("crash/steps-come-in-order", "crash", "LOCK-4 COMMIT-1 STALE-1", shared=True)
def traced_order(world: World) -> None:
    for trace in _traced(world):
        last, tool = publishes(trace.steps, trace.files)[-1], trace.change.tool
        expect(last.index < trace.reply, f"{tool} answered before git's index was replaced")
        for path in trace.objects:
            first = min(when(trace.steps, path, *NAMING), default=-1)
            expect(first < last.intent, f"{tool} wrote {path} after the intent")
        if trace.change.leaves_stale:
            expect_list_in_order(trace.steps, last)


@case("crash/every-change-is-flushed", "crash", "COMMIT-2 LOCK-4", shared=True)
def every_change_is_flushed(world: World) -> None:
    for trace in _traced(world):
        found, tool = publishes(trace.steps, trace.files), trace.change.tool
        for paths, end, moment in (
            (trace.objects, found[-1].intent, "put the intent in place"),
            *(({INTENT}, one.locked, "made index.lock") for one in found),
            ({REF, *trace.files}, trace.reply, "answered"),
        ):
            late = sorted(paths & unflushed(trace.steps[:end]))
            expect_equal(late, [], f"files that were not flushed when {tool} {moment}")


@case("crash/names-are-flushed", "crash", "COMMIT-2 LOCK-4", shared=True)
def names_are_flushed(world: World) -> None:
    """A name is on disk once its folder is. Git flushes no folders, and is not asked to."""
    for trace in _traced(world):
        steps, tool = trace.steps, trace.change.tool
        ends = dict.fromkeys({REF, *trace.files} - trace.emptied, trace.reply)
        ends |= dict.fromkeys([INTENT, *trace.objects], publishes(steps, trace.files)[-1].swap)
        for path, end in ends.items():
            named = when(steps[:end], path, "remove", *NAMING)
            if named and not steps[named[-1]].by_git:
                since, folder = steps[named[-1] : end], os.path.dirname(path)
                flushed = when(since, folder, "flush") or when(since, EVERYTHING, "flush")
                moment = "the reply" if end == trace.reply else "the swap"
                expect(flushed, f"{tool} did not flush the folder of {path} before {moment}")


@case("crash/failed-flush-is-not-acknowledged", "crash", "COMMIT-2 LOCK-4")
def failed_flush(world: World) -> None:
    vault, ada = world.solo()
    id, trace = remember(world, ada, "one"), world.folder("trace") / "calls"
    before = vault.state()
    with flushes_failing(ada, trace):
        reply = ada.call("memory_update", id=id, append="two")
    if "INJECTED" not in trace.read_text(errors="replace"):
        return  # It may write through, with O_SYNC.
    expect(not reply.ok, "an update was acknowledged, although every flush failed")
    expect_equal(vault.state(), before, "the vault, whose objects could not be flushed")
    expect(not (vault.path / INTENT).exists(), "the intent was left")
    vault.expect_whole()


def _watch(vault: Repo, agent: Agent, tool: str, /, **arguments: object) -> list[bytes]:
    """Make a call and give the intents that were seen. None may stand while the lock is free."""
    seen: dict[bytes, None] = {}
    (vault.path / INTENT).parent.mkdir(exist_ok=True)
    with (vault.path / ".git/herdbook/lock").open("a") as lock:
        pending = agent.begin(tool, **arguments)
        deadline = time.monotonic() + 60
        while not pending.done() and time.monotonic() < deadline:
            with suppress(FileNotFoundError):
                seen[(vault.path / INTENT).read_bytes()] = None
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    stands = (vault.path / INTENT).exists()
                    expect(not stands, f"the lock was free during the publish of {tool}")
                    fcntl.flock(lock, fcntl.LOCK_UN)
            time.sleep(0.0005)
    reply = agent.finish(pending)
    expect(reply.ok, f"{tool} failed: {reply.error}")
    return list(seen)


@case("concurrent/lock-outlasts-the-publish", "concurrent", "LOCK-1", shared=True)
def lock_outlasts_the_publish(world: World) -> None:
    for change in _changes(world):
        _watch(change.vault, change.agent, change.tool, **change.arguments)


def _blobs(vault: Repo, commit: str | None) -> dict[str, str]:
    rows = vault.git("ls-tree", "-r", commit).splitlines() if commit else []
    return {row.partition("\t")[2]: row.split()[2] for row in rows}


def _expect_intents(
    vault: Repo,
    agent: Agent,
    bases: Mapping[str, str | None],
    tool: str,
    /,
    **arguments: object,
) -> list[Json]:
    """`bases` has the files that are not as the last commit says, with their texts or bases."""
    tip = vault.run("rev-parse", "--verify", "--quiet", "HEAD").stdout.decode().strip() or None
    on_disk: dict[str, str | None] = {**_blobs(vault, tip)}
    on_disk |= {path: text and revision_of(text.encode()) for path, text in bases.items()}
    with slowed(agent):
        seen = _watch(vault, agent, tool, **arguments)
    intents = []
    for data in seen:
        expect(data.startswith(b'{"herdbook_intent":'), f"the intent starts with {data[:30]!r}")
        try:
            intent = json.loads(data)
            named, new = [intent[key] for key in ("herdbook_intent", "ref", "old")], intent["new"]
            files = {file["path"]: (file["old"], file["new"]) for file in intent["files"]}
        except (ValueError, KeyError, TypeError):
            raise Failure(f"the intent is not whole: {data!r:.300}") from None
        if named[2] != tip and named[2] in vault.git("rev-list", f"{tip or 'HEAD'}..HEAD").split():
            raise Inconclusive("an intent came and went unseen")
        expect_equal(named, [1, "refs/heads/main", tip], "the intent's version, ref and old commit")
        was, now = _blobs(vault, tip), _blobs(vault, new)
        lacking = {path for path in was | now if was.get(path) != now.get(path)} - files.keys()
        expect_equal(lacking, set(), "changed paths that the intent lacks")
        for path, (old, blob) in files.items():
            expect_equal(blob, now.get(path), f"the intent's `new` for {path}")
            # A program may have merged a stale file before a publish that moves no branch.
            if new != tip:
                expect_equal(old, on_disk.get(path), f"the intent's `old` for {path}")
                on_disk[path] = blob
        tip = new
        intents.append({**intent, "files": files})
    if tip != vault.head():
        raise Inconclusive("an intent came and went unseen")
    return intents


@case("crash/intent-names-the-files-on-disk", "crash", "LOCK-5 LOCK-1", shared=True)
def intent_names_the_files_on_disk(world: World) -> None:
    vault, ada, _ = team(world)
    id, new = plant(world, vault), world.new_id()
    vault.put(edit := note(id, "By hand."))
    _expect_intents(vault, ada, edit, "memory_update", id=id, append="More.")
    side = file_of("Other.")
    revision = revision_of(side.encode())
    stem = f"conflicts/{id}/{revision}"
    vault.commit({f"{stem}.md": side, f"{stem}.json": "{}\n"})
    _expect_intents(vault, ada, {}, "memory_delete", id=id, resolve=[revision])
    vault.put(edits := {**note(new, "By hand."), path_of(id, "_archive"): None})
    _expect_intents(vault, ada, edits, "memory_sync")
    vault.expect_whole()


@case("crash/intent-of-a-first-commit", "crash", "LOCK-5")
def intent_of_a_first_commit(world: World) -> None:
    vault = Repo(world.folder("empty"), world.env)
    vault.git("init", "--quiet", "--template=", "--initial-branch=main")
    vault.git("remote", "add", "origin", world.remote(note(world.new_id(), "Text.")).path)
    ada = world.start(vault)
    with slowed(ada):
        seen = _watch(vault, ada, "memory_sync")
    if not seen:
        raise Inconclusive("no intent was seen")
    try:
        old = json.loads(seen[0])["old"]
    except (ValueError, KeyError, TypeError):
        raise Failure(f"the intent is not whole: {seen[0]!r:.300}") from None
    expect_equal(old, None, "the intent's `old`, on a branch with no commit")


@case("crash/intent-names-a-stale-files-base", "crash", "LOCK-5 STALE-1", shared=True)
def intent_names_a_stale_files_base(world: World) -> None:
    pair, id = upstream(world, "a")
    old, new = path_of(id), path_of(id, "memories/user")
    rival(pair, {old: None, new: file_of("a\nx")})
    pair.a.put({old: HALF_TYPED})
    pair.ada.ok("memory_sync")
    rival(pair, {new: file_of("a\nx\nz")})
    bases = {old: file_of("a"), new: None}
    for intent in _expect_intents(pair.a, pair.ada, bases, "memory_sync"):
        if intent["old"] != intent["new"]:
            expect(old in intent["files"], "the intent lacks the memory's other stale path")
    pair.a.put(note(id, "a"))
    _expect_intents(pair.a, pair.ada, bases, "memory_sync")
    sync(pair)

"""What a program did to a vault's files, in order, and whether LOCK-4 allows that order."""

import ctypes
import os
import struct
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal

from herdbook_conformance.repo import Repo
from herdbook_conformance.verdicts import Failure, expect

INTENT, INDEX_LOCK, INDEX = ".git/herdbook/intent", ".git/index.lock", ".git/index"
REF, REF_LOCK = ".git/refs/heads/main", ".git/refs/heads/main.lock"
LIST, COPY = ".git/herdbook/behind", ".git/herdbook-behind"
EVERYTHING = "*"

Kind = Literal["write", "flush", "link", "rename", "remove", "reply"]
NAMING: tuple[Kind, ...] = ("link", "rename")


@dataclass(frozen=True)
class Step:
    """Paths are from the vault's root. A rename is followed by the removal of its `source`."""

    kind: Kind
    path: str = ""
    source: str = ""
    by_git: bool = False


def when(steps: Sequence[Step], path: str, *kinds: Kind) -> list[int]:
    return [at for at, step in enumerate(steps) if step.path == path and step.kind in kinds]


def unflushed(steps: Sequence[Step]) -> set[str]:
    """The names whose content was written, under any name, and not flushed since."""
    files: dict[str, object] = {}
    dirty: set[object] = set()
    for step in steps:
        if step.kind == "write":
            dirty.add(files.setdefault(step.path, object()))
        elif step.kind == "flush":
            dirty = set() if step.path == EVERYTHING else dirty - {files.get(step.path)}
        elif step.kind in NAMING:
            files[step.path] = files.setdefault(step.source, object())
        elif step.kind == "remove":
            files.pop(step.path, None)
    return {path for path, file in files.items() if file in dirty}


@dataclass(frozen=True)
class Publish:
    """When each step of one publish came."""

    intent: int
    locked: int
    swap: int
    index: int
    unlocked: int


def _last(times: list[int], after: int, before: int, fault: str) -> int:
    if not (between := [at for at in times if after < at < before]):
        raise Failure(fault)
    return between[-1]


def _publish_around(steps: Sequence[Step], swap: int) -> Publish:
    expect(steps[swap].source == REF_LOCK, "the branch was not replaced by a rename of its lock")
    removals = when(steps, INTENT, "remove")
    start = max((at for at in removals if at < swap), default=-1)
    intent = _last(when(steps, INTENT, *NAMING), start, swap, "no intent stood at the swap")
    links = when(steps, INDEX_LOCK, "link")
    locked = _last(links, intent, swap, "index.lock was not linked between the intent and the swap")
    begun = when(steps, REF_LOCK, "write", *NAMING)
    _last(begun, locked, swap, "the branch's lock was made before index.lock")
    end = min((at for at in removals if at > swap), default=None)
    if end is None:
        raise Failure("the intent was left")
    unlocked = min((at for at in when(steps, INDEX_LOCK, "remove") if at > locked), default=end)
    expect(unlocked > swap, "index.lock was removed before the swap")
    expect(unlocked < end, "the intent was removed before index.lock")
    written = [at for at in when(steps, INDEX_LOCK, "write") if intent < at < unlocked]
    expect(not written, "index.lock was written to, and so is no hard link to the intent")
    fault = "git's index was not replaced by a rename between the swap and step 6"
    index = _last(when(steps, INDEX, "rename"), swap, unlocked, fault)
    early = [at for at in when(steps, INDEX, "rename") if locked < at < swap]
    expect(not early, "git's index was replaced before the swap")
    return Publish(intent, locked, swap, index, unlocked)


def publishes(steps: Sequence[Step], files: Collection[str]) -> list[Publish]:
    """Those of a call that moved the branch and changed `files`. It fails on a wrong order."""
    for path in INTENT, REF, INDEX, *files:
        expect(not when(steps, path, "write"), f"{path} was written in place")
    found = [_publish_around(steps, swap) for swap in when(steps, REF, *NAMING)]
    expect(found, "the branch was not replaced by a rename")
    for path in files:
        placed, removed = when(steps, path, *NAMING), when(steps, path, "remove")
        for at in placed + removed:
            in_time = any(one.swap < at < one.index for one in found)
            expect(in_time, f"{path} was not changed between a swap and the index's turn")
        for one in found:
            gap = any(one.swap < gone < back < one.index for gone in removed for back in placed)
            expect(not gap, f"{path} was removed before it was replaced")
    return found


def expect_list_in_order(steps: Sequence[Step], publish: Publish) -> None:
    """For the publish in which a file became stale (STALE-1)."""
    for path in COPY, LIST:
        expect(not when(steps, path, "write"), f"{path} was written in place")
        placed = when(steps, path, *NAMING)
        expect(placed and placed[0] < publish.unlocked, f"{path} was not there before step 6")
        expect(path not in unflushed(steps[: publish.unlocked]), f"{path} was not flushed")
    first = when(steps, COPY, *NAMING)[0] < when(steps, LIST, *NAMING)[0]
    expect(first, f"{LIST} was put in place before {COPY}")


_MOVED_FROM = 0x40
# To inotify, a file that is created looks like a link. The write that follows tells them apart.
_EVENTS: dict[int, Kind] = {
    0x2: "write",
    _MOVED_FROM: "remove",
    0x80: "rename",
    0x100: "link",
    0x200: "remove",
}


@contextmanager
def noticing(vault: Repo) -> Iterator[list[Step] | None]:
    """Fills a list, as the block ends, from the folders that exist. None with no inotify."""
    system = ctypes.CDLL(None)
    queue = system.inotify_init1(os.O_NONBLOCK) if hasattr(system, "inotify_init1") else -1
    if queue < 0:
        yield None
        return
    try:
        folders = [".git", ".git/herdbook", ".git/refs/heads", "_archive"]
        folders += [f"{p.parent.name}/{p.name}" for p in vault.path.glob("[mc]*/*/")]
        watches = {
            system.inotify_add_watch(queue, bytes(vault.path / folder), sum(_EVENTS)): folder
            for folder in folders
            if (vault.path / folder).is_dir()
        }
        steps: list[Step] = []
        yield None if -1 in watches else steps
        data, sources = b"", {}
        with suppress(BlockingIOError):
            while True:
                data += os.read(queue, 65536)
        while data:
            watch, mask, cookie, size = struct.unpack_from("iIII", data)
            name, data = os.fsdecode(data[16 : 16 + size].rstrip(b"\0")), data[16 + size :]
            if kind := _EVENTS.get(mask):
                path = f"{watches[watch]}/{name}"
                if mask == _MOVED_FROM:
                    sources[cookie] = path
                steps.append(Step(kind, path, sources.get(cookie, "") if kind == "rename" else ""))
    finally:
        os.close(queue)

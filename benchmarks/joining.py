"""Time `herdbook init URL` and the searches that follow it, and those that do not wait for it."""

import subprocess
import time
from dataclasses import dataclass

import anyio
from common import git, herdbook, serve

QUERY = "deploy cache"
BETWEEN_S = 0.5
PATIENCE_S = 300


@dataclass
class Answer:
    seconds: float
    ids: list
    says_partial: bool


def _answer(found, start):
    ids = [hit["id"] for hit in found["results"]]
    return Answer(time.perf_counter() - start, ids, bool(found.get("partial")))


def clone(url, path):
    """The seconds that plain git takes."""
    start = time.perf_counter()
    git(path.parent, "clone", "--quiet", url, path)
    return time.perf_counter() - start


def _search(vault):
    start = time.perf_counter()
    return _answer(herdbook(vault, "search", QUERY), start)


def join(url, vault):
    """The seconds of `init`, the first search's answer, and the seconds in all to a whole one."""
    start = time.perf_counter()
    herdbook(vault, "init", url)
    seconds = time.perf_counter() - start
    first = _search_until_whole(vault)
    return seconds, first, time.perf_counter() - start


def _search_until_whole(vault):
    first = last = _search(vault)
    if first.says_partial:
        _count(vault)  # A list waits for the whole index.
        last = _search(vault)
    if last.says_partial or not last.ids:
        raise RuntimeError("The search is still partial, or found nothing.")
    return first


def _count(vault):
    return herdbook(vault, "list", "--profile", "all", "--limit", "1")["total"]


def check(vault, size):
    """A join that left work undone would be quick too."""
    if (listed := _count(vault)) != size or git(vault, "status", "--porcelain"):
        raise RuntimeError(f"The vault lists {listed} of {size} memories, or lacks their files.")


def _has_remote(vault):
    command = ["git", "config", "--file", vault / ".git/config", "remote.origin.url"]
    return not subprocess.run(command, capture_output=True).returncode


async def meanwhile(url, vault):
    """A running server's answers during `init`, from then until the index is whole, and after."""
    during, after, attached, indexed = [], [], anyio.Event(), anyio.Event()

    async def person():
        await anyio.to_thread.run_sync(herdbook, vault, "init", url)
        attached.set()
        await anyio.to_thread.run_sync(_search_until_whole, vault)
        indexed.set()

    async def ask():
        start = time.perf_counter()
        return _answer(await server.call("memory_search", {"query": QUERY}), start)

    async with serve(vault) as server:
        await ask()  # A first search loads code.
        async with anyio.create_task_group() as group:
            group.start_soon(person)
            # Until then, nothing could tell the server that memories are on their way.
            while not _has_remote(vault):
                await anyio.sleep(0.05)
            for answers, end in (during, attached), (after, indexed):
                while not answers or not end.is_set():
                    answers.append(await ask())
                    await anyio.sleep(BETWEEN_S)
        with anyio.fail_after(PATIENCE_S):
            while (last := await ask()).says_partial:
                after.append(last)
                await anyio.sleep(BETWEEN_S)
        return during, after, last

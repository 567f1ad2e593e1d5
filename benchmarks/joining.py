"""Time `herdbook init URL` and the searches that follow it, and those that do not wait for it."""

import subprocess
import time
from dataclasses import dataclass

import anyio
from common import git, herdbook, serve

QUERY = "deploy cache"
BETWEEN_S = 0.5
PATIENCE_S = 600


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


def join(url, vault):
    """The seconds of `init`, and the answers of search commands up to the first whole one."""
    begun, answers = time.perf_counter(), []
    herdbook(vault, "init", url)
    seconds = time.perf_counter() - begun
    while not answers or answers[-1].says_partial:
        if (start := time.perf_counter()) > begun + PATIENCE_S:
            raise RuntimeError(f"Searches are still partial after {PATIENCE_S} s.")
        answers.append(_answer(herdbook(vault, "search", QUERY), start))
    if not answers[-1].ids:
        raise RuntimeError("The search found nothing.")
    return seconds, answers


def check(vault, size):
    """A join that left work undone would be quick too."""
    listed = herdbook(vault, "list", "--profile", "all", "--limit", "1")["total"]
    if listed != size or git(vault, "status", "--porcelain"):
        raise RuntimeError(f"The vault lists {listed} of {size} memories, or lacks their files.")


def _has_remote(vault):
    command = ["git", "config", "--file", vault / ".git/config", "remote.origin.url"]
    return not subprocess.run(command, capture_output=True).returncode


async def meanwhile(url, vault):
    """A running server's answers while a person joins, and its answer afterwards."""
    answers, joined = [], anyio.Event()

    async def person():
        await anyio.to_thread.run_sync(join, url, vault)
        joined.set()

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
            while not answers or not joined.is_set():
                answers.append(await ask())
                await anyio.sleep(BETWEEN_S)
        return answers, await ask()

"""Time the writes and searches of several running servers, in turns with each other and with git.

All get the same memories and queries. Git's turn is `git add` plus `git commit` of one new file
with core.fsync=all, in a repository with the same files. The order is shuffled in each round, so
that noise falls on all alike. Times are whole round trips, as the official MCP client sees them.
"""

import random
from collections import Counter, defaultdict
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

import anyio
import seeds
from common import TODAY, Corpus, commits, git, serve, timed

WARM_UP = 5
PAUSE_S = 2


@dataclass
class Side:
    """An indexed vault, the code that serves it, and whether git takes turns on a copy."""

    vault: Path
    program: tuple = TODAY
    with_git: bool = False


def _twin(vault):
    twin = seeds.vault(vault, vault.with_name(f"{vault.name}-twin"))
    # Git's background packing could land on herdbook's turns.
    git(twin, "config", "gc.auto", "0")
    git(twin, "config", "core.fsync", "all")
    return twin


async def measure(sides, rounds, pauses=0, seed=0):
    """Returns the times in ms by side and kind, and each server's resident MB."""
    # Not the sequence that seeded the vaults: writing a memory again makes no commit.
    corpus, order = Corpus(seed + 1), random.Random(seed)
    twins = {name: _twin(side.vault) for name, side in sides.items() if side.with_git}
    before = {name: commits(side.vault) for name, side in sides.items()}
    turns = [(name, kind) for name in sides for kind in ("write", "search")]
    turns += [(name, "git") for name in twins]
    times, answered = defaultdict(list), Counter()

    async with AsyncExitStack() as stack:
        servers = {
            name: await stack.enter_async_context(serve(side.vault, program=side.program))
            for name, side in sides.items()
        }

        async def search(name, query):
            found = await servers[name].call("memory_search", {"query": query})
            if found.get("partial"):
                raise RuntimeError("A search was timed before the index was whole.")
            answered[name] += bool(found["results"])

        for _ in range(WARM_UP + rounds):
            memory, query = corpus.memory(), corpus.query()
            paths = {name: corpus.write_file(twin, memory) for name, twin in twins.items()}
            for name, kind in order.sample(turns, len(turns)):
                with timed(times[name, kind]):
                    if kind == "git":
                        git(twins[name], "add", paths[name])
                        git(twins[name], "commit", "--quiet", "-m", f"remember: {memory['name']}")
                    elif kind == "write":
                        await servers[name].call("memory_write", memory)
                    else:
                        await search(name, query)
        for samples in times.values():
            del samples[:WARM_UP]
        # An agent thinks between calls, and the server must look for hand edits after a pause.
        for query in [corpus.query() for _ in range(pauses)]:
            await anyio.sleep(PAUSE_S)
            for name in order.sample(list(sides), len(sides)):
                with timed(times[name, "paused"]):
                    await search(name, query)
        resident = {name: server.resident_mb() for name, server in servers.items()}

    # A call that did no work would be fast too.
    for name, side in sides.items():
        if commits(side.vault) - before[name] != WARM_UP + rounds:
            raise RuntimeError("Not every write made a commit.")
        if answered[name] < (WARM_UP + rounds + pauses) / 2:
            raise RuntimeError("Most searches found nothing.")
    return dict(times), resident

"""Time a running server's writes and searches, in turns with plain git.

The yardstick is `git add` plus `git commit` of one new file with core.fsync=all, in a repository
with the same files. The order is shuffled, so that noise falls on all alike. Times are whole round
trips, as the official MCP client sees them.
"""

import random

import anyio
from common import Corpus, commits, git, serve, timed

WARM_UP = 5
PAUSE_S = 2


async def measure(vault, rounds, pauses, seed):
    """Returns each operation's times in ms, and the server's resident MB."""
    # Not the sequence that seeded the vault: writing a memory again makes no commit.
    corpus, order = Corpus(seed + 1), random.Random(seed)
    twin = vault.with_name("twin")
    # Without gc.auto=0, git's background packing could land on herdbook's turns.
    git(vault, "clone", "--quiet", "-c", "gc.auto=0", vault, twin)
    git(twin, "config", "core.fsync", "all")
    # Git reads again every file that is as new as its index, which no repository in use has.
    await anyio.sleep(1)
    git(twin, "status", "--porcelain")
    times, paused, answered = {"git": [], "write": [], "search": []}, [], []

    async with serve(vault) as server:

        async def search(query):
            answered.append(bool((await server.call("memory_search", {"query": query}))["results"]))

        for _ in range(WARM_UP + rounds):
            memory, query = corpus.memory(), corpus.query()
            path = corpus.write_file(twin, memory)
            for turn in order.sample(list(times), len(times)):
                with timed(times[turn]):
                    if turn == "git":
                        git(twin, "add", path)
                        git(twin, "commit", "--quiet", "-m", f"remember: {memory['name']}")
                    elif turn == "write":
                        await server.call("memory_write", memory)
                    else:
                        await search(query)
        # An agent thinks between calls, and the server must look for hand edits after a pause.
        for query in [corpus.query() for _ in range(pauses)]:
            await anyio.sleep(PAUSE_S)
            with timed(paused):
                await search(query)
        resident = server.resident_mb()

    # A call that did no work would be fast too.
    if commits(vault) != commits(twin):
        raise RuntimeError("Not every write made a commit.")
    if sum(answered) < len(answered) / 2:
        raise RuntimeError("Most searches found nothing.")
    warm = {turn: samples[WARM_UP:] for turn, samples in times.items()}
    return {**warm, "paused": paused}, resident

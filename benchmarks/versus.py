"""Compare herdbook with basic-memory on the same notes and queries.

The first run installs basic-memory from PyPI. Its indexing takes minutes in every run.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

import anyio
import peer
from common import Corpus, commits, herdbook, machine, reindex, scratch, seed_files, serve, timed
from report import Report
from starts import QUERIES

# A write has no target: basic-memory answers before it has written.
TIMES_FASTER = {"write": None, "search": 5, "search process": 20, "index from nothing": 100}
WARM_UP = 3
# Long enough for the indexing that follows a reply not to fall on the next call.
REST_S = 0.5


async def call_both(vault, other, rounds, ours, theirs):
    """Returns how many searches each answered."""
    corpus, before, answered = Corpus(1), commits(vault), [0, 0]
    with vault.with_name("peer.log").open("w") as log:
        async with serve(vault) as server, other.serve(log) as rival:
            for _ in range(WARM_UP + rounds):
                memory, query = corpus.memory(), corpus.query()
                with timed(ours["write"]):
                    await server.call("memory_write", memory)
                with timed(ours["search"]):
                    found = await server.call("memory_search", {"query": query})
                answered[0] += bool(found["results"])
                with timed(theirs["search"]):
                    answered[1] += bool(await other.search(rival, query))
                with timed(theirs["write"]):
                    await other.write(rival, memory)
                await other.settle()
                await anyio.sleep(REST_S)
            if memory["name"] not in [
                h["title"] for h in await other.search(rival, memory["name"])
            ]:
                raise RuntimeError("basic-memory does not find the note that it wrote last.")
    if commits(vault) - before != WARM_UP + rounds or min(answered) < (WARM_UP + rounds) / 2:
        raise RuntimeError(f"A write made no commit, or most searches found nothing: {answered}")
    for times in (ours, theirs):
        del times["write"][:WARM_UP], times["search"][:WARM_UP]
    return answered


def measure(folder, options):
    corpus, ours, theirs = Corpus(), defaultdict(list), defaultdict(list)
    memories = [corpus.memory() for _ in range(options.size)]
    vault, other = folder / "vault", peer.BasicMemory(options.venv, folder / "peer")
    seed_files(vault, memories, corpus)
    other.seed(memories)
    ours["index from nothing"].append(reindex(vault, options.size) * 1000)
    theirs["index from nothing"].append(other.reindex(options.size) * 1000)
    for query in QUERIES:
        with timed(ours["search process"]):
            found = herdbook(vault, "search", query)["results"]
        with timed(theirs["search process"]):
            also = other.search_command(query)
        if not found or not also:
            raise RuntimeError(f"A search for {query!r} found nothing.")
    return ours, theirs, anyio.run(call_both, vault, other, options.rounds, ours, theirs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default="python3.12", help="3.12 or later, for basic-memory")
    parser.add_argument(
        "--venv",
        type=lambda text: Path(text).absolute(),
        default=Path(sys.prefix, "basic-memory"),
        help="its environment, which later runs use again",
    )
    parser.add_argument("--size", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=30, help="timed calls of each kind")
    options = parser.parse_args()
    try:
        peer.install(Path(options.python).expanduser(), options.venv)
    except FileNotFoundError:
        parser.error(f"{options.python} was not found; name a Python 3.12 with --python")
    print(f"{machine()}. Times are medians.", flush=True)
    with scratch() as folder:
        ours, theirs, answered = measure(folder, options)

    report = Report()
    report.heading(f"{options.size:,} memories: herdbook against {peer.REQUIREMENT}, keywords only")
    for kind, least in TIMES_FASTER.items():
        our, their = median(ours[kind]), median(theirs[kind])
        figure = f"{our:,.1f} against {their:,.1f} ms, {their / our:.1f} times"
        target = (f"at least {least} times faster", their / our >= least) if least else ()
        report.row(kind, figure, *target)
    figure = f"{answered[0]} against {answered[1]}, of {WARM_UP + options.rounds}"
    report.row("searches with a result", figure)
    return report.status


if __name__ == "__main__":
    sys.exit(main())

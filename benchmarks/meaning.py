"""Time searches and writes over stdio with search by meaning on, in turns with it off."""

import argparse
import json
import os
import statistics
import sys

import anyio
from common import HERDBOOK, MODEL, Corpus, connect, machine, reindex, scratch, seed_files, timed
from report import Report, spread

WARM_UP = 5
MOST_TIMES_KEYWORDS = 5


async def measure(vault, envs, rounds):
    corpus = Corpus(1)
    times = {(label, call): [] for label in envs for call in ("search", "write")}
    command = [HERDBOOK, "mcp", "--vault", vault]
    async with connect(command, envs["words"]) as words, connect(command, envs["meaning"]) as other:
        servers = {"words": words, "meaning": other}
        for _ in range(WARM_UP + rounds):
            query = {"query": corpus.query()}
            for label, server in servers.items():
                with timed(times[label, "search"]):
                    found = await server.call("memory_search", query)
                if len(found.get("warnings", ())) > found.get("weak", False):
                    raise RuntimeError(found["warnings"][0])
        for _ in range(WARM_UP + rounds):
            for label, server in servers.items():
                with timed(times[label, "write"]):
                    await server.call("memory_write", corpus.memory())
        return {key: samples[WARM_UP:] for key, samples in times.items()}, other.resident_mb()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--model", default=MODEL, help="absolute folders, with commas between")
    options = parser.parse_args()
    settings = json.dumps({"semantic_model": options.model})
    print(machine())
    with scratch() as home:
        vault, corpus = home / "vault", Corpus()
        seed_files(vault, (corpus.memory() for _ in range(options.size)), corpus)
        (home / ".herdbook").mkdir(exist_ok=True)
        (home / ".herdbook/config.json").write_text(settings)
        seconds = reindex(vault, options.size)
        envs = {"words": {**os.environ, "HOME": str(home / "project")}, "meaning": os.environ}
        times, resident = anyio.run(measure, vault, envs, options.rounds)

    report = Report()
    report.heading(f"{options.size:,} memories")
    report.row("index and vectors from nothing", f"{seconds:,.1f} s")
    for (label, call), samples in times.items():
        report.row(f"{call} by {label}", spread(samples))
    words, meaning = (statistics.median(times[label, "search"]) for label in envs)
    met = meaning < MOST_TIMES_KEYWORDS * words
    report.row("meaning / words", f"{meaning / words:.1f}", f"under {MOST_TIMES_KEYWORDS}", met)
    report.row("server resident, by meaning", f"{resident:.0f} MB")
    sys.exit(report.status)


if __name__ == "__main__":
    main()

"""Measure indexing, starts, writes, searches and memory at each size. Exits 1 on a miss."""

import argparse
import sys
from statistics import median

import anyio
import calls
import starts
from common import Corpus, machine, reindex, scratch, seed_files
from report import Report, spread

SIZES = (100, 1_000, 10_000, 100_000)
WRITE_RATIO, WRITE_SIZES = 0.6, (1_000, 10_000)
SEARCH_GROWTH = 3
START_MS = 300
# What a memory may cost to index, against the size before.
LINEAR = 1.2
RESIDENT_MB = 130


def index(report, vault, size, earlier):
    seconds = reindex(vault, size)
    figure, target = f"{seconds:.2f} s", ()
    if earlier:
        smaller = max(earlier)
        growth, most = seconds / earlier[smaller], LINEAR * size / smaller
        figure += f", {growth:.1f} times that at {smaller:,}"
        target = f"linear, at most {most:g} times", growth <= most
    report.row("index from nothing", figure, *target)
    earlier[size] = seconds


def start(report, vault, runs):
    times = starts.measure(vault, runs)
    extra = median(a - b for a, b in zip(times["first reply"], times["sdk"], strict=True))
    figure = f"{median(times['first reply']):,.0f} ms, {extra:,.0f} more"
    report.row("importing the SDK's server", f"{median(times['sdk']):,.0f} ms")
    report.row("server's first reply", figure, f"at most {START_MS} more", extra <= START_MS)
    report.row("server's first search result", f"{median(times['first search']):,.0f} ms")
    report.row("whole `herdbook search`", f"{median(times['command']):,.0f} ms")


def call(report, vault, size, options, earlier):
    # Git alone takes most of a second a round at the largest size.
    rounds = options.rounds or (100 if size <= 10_000 else 25)
    times, resident = anyio.run(calls.measure, vault, rounds, options.pauses, options.seed)
    middle = earlier[size] = {kind: median(samples) for kind, samples in times.items()}
    report.row("git add + git commit", spread(times["git"]))
    ratio = middle["write"] / middle["git"]
    target = (f"at most {WRITE_RATIO}", ratio <= WRITE_RATIO) if size in WRITE_SIZES else ()
    report.row("memory_write", f"{spread(times['write'])}, {ratio:.2f} of git's", *target)
    for kind, label in (("search", ""), ("paused", f" after {calls.PAUSE_S} s")):
        figure, target = spread(times[kind]), ()
        if size == 10_000 and 1_000 in earlier:
            growth = middle[kind] / earlier[1_000][kind]
            figure += f", {growth:.1f} times 1,000's"
            target = f"at most {SEARCH_GROWTH} times", growth <= SEARCH_GROWTH
        report.row(f"memory_search{label}", figure, *target)
    target = (f"at most {RESIDENT_MB} MB", resident <= RESIDENT_MB) if size <= 10_000 else ()
    report.row("server, peak resident", f"{resident:.0f} MB", *target)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, metavar="N")
    parser.add_argument("--rounds", type=int, help="timed calls of each kind; 100, or 25 if large")
    parser.add_argument("--pauses", type=int, default=7, help="searches after a pause")
    parser.add_argument("--runs", type=int, default=7, help="fresh processes of each kind")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dir", help="where to work; on a RAM disk, flushes cost nothing")
    options = parser.parse_args()
    if min(options.rounds or 2, options.pauses) < 2 or min(options.runs, *options.sizes) < 1:
        parser.error("give at least 2 rounds, 2 pauses, 1 run and 1 memory")

    print(f"{machine()}. Times are medians.")
    report, indexed, called = Report(), {}, {}
    for size in sorted(set(options.sizes)):
        with scratch(options.dir) as folder:
            vault, corpus = folder / "vault", Corpus(options.seed)
            report.heading(f"{size:,} memories")
            seed_files(vault, (corpus.memory() for _ in range(size)), corpus)
            index(report, vault, size, indexed)
            start(report, vault, options.runs)
            call(report, vault, size, options, called)
    return report.missed


if __name__ == "__main__":
    sys.exit(main())

"""Measure indexing, starts, writes, searches and memory at the usual sizes, which take turns."""

import argparse
import sys
from statistics import median

import anyio
import calls
import seeds
import starts
from common import machine, reindex, scratch
from report import Report, spread

SIZES = (100, 1_000, 10_000)
# For the largest size, some against the size before. scale.py has the targets at 1,000 and 100,000.
WRITE_RATIO = 0.6
SEARCH_GROWTH = 3
LINEAR = 1.2
# For every size.
START_MS = 300
RESIDENT_MB = 130


def index(report, vaults):
    """Up the sizes and down again, so that a drift in speed cancels out."""
    report.heading("Index from nothing")
    seconds, sizes = dict.fromkeys(vaults, 0), list(vaults)
    for size in sizes + sizes[::-1]:
        seconds[size] += reindex(vaults[size], size) / 2
    for size in sizes[:-1]:
        report.row(f"{size:,} memories", f"{seconds[size]:.2f} s")
    smaller, size = sizes[-2:]
    growth, most = seconds[size] / seconds[smaller], LINEAR * size / smaller
    figure = f"{seconds[size]:.2f} s, {growth:.1f} times that at {smaller:,}"
    report.row(f"{size:,} memories", figure, f"linear, at most {most:g} times", growth <= most)


def start(report, vault, runs):
    times = starts.measure(vault, runs)
    extra = median(a - b for a, b in zip(times["first reply"], times["sdk"], strict=True))
    figure = f"{median(times['first reply']):,.0f} ms, {extra:,.0f} more"
    report.row("importing the SDK's server", f"{median(times['sdk']):,.0f} ms")
    report.row("server's first reply", figure, f"at most {START_MS} more", extra <= START_MS)
    report.row("server's first search result", f"{median(times['first search']):,.0f} ms")
    report.row("whole `herdbook search`", f"{median(times['command']):,.0f} ms")


def call(report, times, size, smaller):
    """With `smaller`, the size before, the targets apply."""
    report.row("git add + git commit", spread(times[size, "git"]))
    ratio = median(times[size, "write"]) / median(times[size, "git"])
    target = (f"at most {WRITE_RATIO}", ratio <= WRITE_RATIO) if smaller else ()
    report.row("memory_write", f"{spread(times[size, 'write'])}, {ratio:.2f} of git's", *target)
    for kind, label in (("search", ""), ("paused", f" after {calls.PAUSE_S} s")):
        figure, target = spread(times[size, kind]), ()
        if smaller:
            growth = median(times[size, kind]) / median(times[smaller, kind])
            figure += f", {growth:.1f} times {smaller:,}'s"
            target = f"at most {SEARCH_GROWTH} times", growth <= SEARCH_GROWTH
        report.row(f"memory_search{label}", figure, *target)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, metavar="N")
    parser.add_argument("--rounds", type=int, default=100, help="timed calls of each kind")
    parser.add_argument("--pauses", type=int, default=7, help="searches after a pause")
    parser.add_argument("--runs", type=int, default=7, help="fresh processes of each kind")
    parser.add_argument("--seed", type=int, default=0, help="of the writes and queries")
    parser.add_argument("--dir", help="where to work; on a RAM disk, flushes cost nothing")
    options = parser.parse_args()
    sizes = sorted(set(options.sizes))
    if min(options.rounds, options.pauses, len(sizes)) < 2 or min(options.runs, *sizes) < 1:
        parser.error("give at least 2 sizes, 2 rounds, 2 pauses, 1 run and 1 memory")

    print(f"{machine()}. Times are medians.")
    report = Report()
    with scratch(options.dir) as folder:
        vaults = {size: seeds.vault(seeds.memories(size), folder / str(size)) for size in sizes}
        index(report, vaults)
        for size, vault in vaults.items():
            report.heading(f"Fresh processes, {size:,} memories")
            start(report, vault, options.runs)
        sides = {size: calls.Side(vault, with_git=True) for size, vault in vaults.items()}
        times, peaks = anyio.run(calls.measure, sides, options.rounds, options.pauses, options.seed)
    for size, peak in peaks.items():
        report.heading(f"A running server, {size:,} memories")
        call(report, times, size, sizes[-2] if size == sizes[-1] else None)
        met = peak <= RESIDENT_MB
        report.row("peak resident", f"{peak:.0f} MB", f"at most {RESIDENT_MB} MB", met)
    return report.status


if __name__ == "__main__":
    sys.exit(main())

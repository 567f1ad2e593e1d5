"""Hold a vault of 100,000 memories to one of 1,000, to plain git and to the released code.

The two sides of each ratio take turns. Name rows to run only those. clones.py has the row for many
clones.
"""

import argparse
import shutil
import subprocess
import sys
import time
from functools import cached_property
from statistics import mean, median

import anyio
import calls
import joining
import release
import seeds
from common import TODAY, machine, reindex, scratch, usage
from report import Report, p95, spread

from herdbook import open_vault

# In the order of running: `index` leaves the index that the next three need.
ROWS = ("index", "search", "write", "tidy", "search-small", "write-small")
ROWS += ("changes", "join", "meanwhile")
WITH_RELEASE = {"index", "search-small", "write-small"}


async def follow(path, count):
    """The seconds until the first change, and until the last."""
    async with open_vault(path, sync=False) as vault:
        start, first, seen = time.perf_counter(), None, set()
        async for change in vault.changes(since="start", follow=False):
            first = first or time.perf_counter() - start
            seen.add(change.commit)
        seconds = time.perf_counter() - start
    if len(seen) != count:
        raise RuntimeError(f"The changes of {len(seen)} commits came, of {count}.")
    return first, seconds


def packed_bytes(vault, commits):
    """What the last commits add to a repository that git has packed afresh, as a host would."""
    command = ["git", "-C", vault, "pack-objects", "--quiet", "--revs", "--thin", "--stdout"]
    command += ["--no-reuse-delta", "--delta-base-offset"]
    return len(subprocess.check_output(command, input=f"HEAD\n^HEAD~{commits}\n".encode()))


class Rows:
    def __init__(self, folder, options, report):
        self.folder, self.options, self.report = folder, options, report
        self.size, self.small = options.size, options.small
        self.is_indexed = False

    def at_most(self, label, value, most, unit="times"):
        self.report.row(label, f"{value:,.2f} {unit}", f"at most {most:g}", value <= most)

    def faster(self, value, least):
        self.report.row("faster by", f"{value:.2f} times", f"at least {least:g}", value >= least)

    @cached_property
    def large(self):
        return seeds.vault(seeds.memories(self.size), self.folder / "large")

    def indexed(self):
        if not self.is_indexed:
            reindex(self.large, self.size)
            self.is_indexed = True
        return self.large

    def small_side(self, name, program=TODAY, with_git=False):
        vault = seeds.vault(seeds.memories(self.small), self.folder / name)
        reindex(vault, self.small, program)
        return calls.Side(vault, program, with_git)

    @cached_property
    def by_size(self):
        sides = {"large": calls.Side(self.indexed()), "small": self.small_side("small")}
        return anyio.run(calls.measure, sides, self.options.rounds)

    @cached_property
    def by_code(self):
        sides = {
            "today": self.small_side("today", with_git=True),
            "released": self.small_side("released", release.program()),
        }
        return anyio.run(calls.measure, sides, self.options.rounds)[0]

    def index(self):
        self.report.heading(f"Index of {self.size:,} memories from nothing")
        seconds = []
        # The slow one once, with today's on both sides of it.
        for label, program in ("today", TODAY), ("released", release.program()), ("today", TODAY):
            shutil.rmtree(self.large / ".git/herdbook", ignore_errors=True)
            seconds.append(reindex(self.large, self.size, program))
            self.report.row(label, f"{seconds[-1]:.1f} s")
        self.is_indexed = True
        self.faster(seconds[1] / mean(seconds[::2]), 3)

    def _sizes(self, kind):
        self.report.heading(f"memory_{kind} at {self.size:,} memories, against {self.small:,}")
        large, small = (self.by_size[0][side, kind] for side in ("large", "small"))
        self.report.row(f"at {self.size:,}", spread(large))
        self.report.row(f"at {self.small:,}", spread(small))
        return large, small

    def search(self):
        large, small = self._sizes("search")
        self.at_most("median", median(large) / median(small), 3)
        self.at_most("95th percentile", p95(large) / p95(small), 6)
        self.report.row("server, peak resident", f"{self.by_size[1]['large']:.0f} MB")

    def write(self):
        large, small = self._sizes("write")
        self.at_most("median", median(large) / median(small), 1.5)
        writes = calls.WARM_UP + self.options.rounds
        for size, vault in (self.size, self.large), (self.small, self.folder / "small"):
            figure = f"{packed_bytes(vault, writes) / writes / 1000:.1f} kB a write, packed by git"
            self.report.row(f"history at {size:,}", figure)

    def tidy(self):
        self.report.heading(f"`herdbook tidy` at {self.size:,} memories")
        used = usage([*TODAY, "tidy", "--vault", self.indexed()])
        if "Never read" not in used.output:
            raise RuntimeError(f"It listed no unread memories: {used.output}")
        self.report.row("time", f"{used.seconds:.1f} s")
        self.at_most("peak resident", used.megabytes, 250, "MB")

    def search_small(self):
        self.report.heading(f"memory_search at {self.small:,} memories, against the release")
        today, released = (self.by_code[side, "search"] for side in ("today", "released"))
        self.report.row("today", spread(today))
        self.report.row("released", spread(released))
        self.faster(median(released) / median(today), 1.5)

    def write_small(self):
        self.report.heading(f"memory_write at {self.small:,} memories, against git")
        today, git = (self.by_code["today", kind] for kind in ("write", "git"))
        self.report.row("today", spread(today))
        self.report.row("released", spread(self.by_code["released", "write"]))
        self.report.row("git add + git commit", spread(git))
        self.at_most("of git's time", median(today) / median(git), 0.5)

    def changes(self):
        long, short = self.options.commits, self.options.commits // 10
        self.report.heading(f'changes(since="start") over {long:,} commits, against {short:,}')
        paths = {
            n: seeds.vault(seeds.history(n), self.folder / f"commits-{n}") for n in (long, short)
        }
        anyio.run(follow, paths[short], short)  # A first call loads code.
        runs = []
        for count in short, long, short:
            runs.append(run := anyio.run(follow, paths[count], count))
            self.report.row(f"{count:,} commits", f"{run[1]:.2f} s; the first after {run[0]:.2f}")
        growth = runs[1][1] / long / (mean(seconds for _, seconds in runs[::2]) / short)
        self.at_most("time for each commit", growth, 1.5)
        self.at_most("until the first change", runs[1][0], 1, "s")

    def join(self):
        self.report.heading(f"`herdbook init URL` on {self.size:,} memories, and a whole search")
        # With a path in place of a URL, git would link the objects and transfer nothing.
        url, vault = seeds.memories(self.size).as_uri(), self.folder / "joined"
        clones = [joining.clone(url, self.folder / "clone-before")]
        self.report.row("git clone", f"{clones[-1]:.1f} s")
        joined, first, whole = joining.join(url, vault)
        self.report.row("init", f"{joined:.1f} s")
        label = f"first search command, {'partial' if first.says_partial else 'whole'}"
        self.at_most(label, first.seconds, 2, "s")
        self.report.row("from the start to a whole search", f"{whole:.1f} s")
        clones.append(joining.clone(url, self.folder / "clone-after"))
        self.report.row("git clone", f"{clones[-1]:.1f} s")
        joining.check(vault, self.size)
        figure = f"{(joined + first.seconds) / mean(clones):.2f} times git clone"
        self.report.row("to the first answer", figure)
        self.at_most("to a whole search", whole / mean(clones), 3, "times git clone")

    def meanwhile(self):
        self.report.heading(f"A server's searches while `init URL` brings {self.size:,} memories")
        url, vault = seeds.memories(self.size).as_uri(), self.folder / "meanwhile"
        during, after, last = anyio.run(joining.meanwhile, url, vault)
        joining.check(vault, self.size)
        if not last.ids:
            raise RuntimeError("The server's search finds nothing after the join.")
        for when, answers in ("during init", during), ("while indexing", after):
            slowest = max(one.seconds for one in answers)
            self.at_most(f"{when}: slowest of {len(answers)}", slowest, 2, "s")
            partial = [one for one in answers if one.says_partial or set(one.ids) != set(last.ids)]
            said = sum(one.says_partial for one in partial)
            target = ("all", said == len(partial)) if partial else ()
            self.report.row(f"{when}: say they are partial", f"{said} of {len(partial)}", *target)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--size", type=int, default=100_000, help="memories in the large vault")
    parser.add_argument("--small", type=int, default=1000, help="memories in the small one")
    parser.add_argument("--commits", type=int, default=30_000, help="for `changes`")
    parser.add_argument("--rounds", type=int, default=200, help="timed calls of each kind")
    parser.add_argument("--dir", help="where to work; on a RAM disk, flushes cost nothing")
    options, report = parser.parse_args(), Report()
    wanted = set(options.rows or ROWS)
    if unknown := wanted - set(ROWS):
        parser.error(f"there is no row {min(unknown)}; choose from {', '.join(ROWS)}")
    if options.rounds < 2 or min(options.size, options.small, options.commits) < 100:
        parser.error("give at least 2 rounds, 100 memories and 100 commits")
    if wanted & WITH_RELEASE:
        release.program()

    print(f"{machine()}. Calls are medians of {options.rounds}.", flush=True)
    with scratch(options.dir) as folder:
        rows = Rows(folder, options, report)
        for name in sorted(wanted, key=ROWS.index):
            getattr(rows, name.replace("-", "_"))()
    return report.status


if __name__ == "__main__":
    sys.exit(main())

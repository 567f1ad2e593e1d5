"""Have 16 clones write at once, with 50 ms to their remote, and time how they converge.

Each clone has a server. Every other write appends to one memory that all share. A push counts
whether or not it wins. Today's code and the released code have a herd each, and take turns.
"""

import argparse
import os
import sys
import time
from contextlib import asynccontextmanager
from statistics import median

import anyio
import crowd
import release
import seeds
from common import TODAY, Corpus, git, machine, scratch, serve_each
from report import Report
from slow_remote import slow_remote

PATIENCE_S = 300
MOST_SHARE = 0.5
SIMULATED_WITHIN = 1.5


async def for_each(servers, work):
    async with anyio.create_task_group() as group:
        for server in servers:
            group.start_soon(work, server)


def has_all(repository, marks):
    found = git(repository, "grep", "--no-color", "-h", "-e", "^Mark ", "-e", "^id:", "HEAD")
    return sorted(line for line in found.splitlines() if line.startswith("Mark ")) == sorted(marks)


class Herd:
    def __init__(self, upstream, remote, clones, servers, shared):
        self.upstream, self.remote, self.clones = upstream, remote, clones
        self.servers, self.shared = servers, shared
        self.corpus, self.marks, self.failures = Corpus(1), [], []
        # Of each race: the seconds until the remote had all, and the pushes for each write.
        self.efforts = []

    async def sync(self, server):
        try:
            await server.call("memory_sync", {})
        except RuntimeError as error:
            self.failures.append(error)

    async def write(self, server, turn):
        self.marks.append(mark := f"Mark {len(self.marks)}.")
        if turn % 2:
            await server.call("memory_update", {"id": self.shared, "append": mark})
        else:
            memory = self.corpus.memory()
            await server.call("memory_write", {**memory, "body": f"{memory['body']}\n{mark}"})

    async def race(self, report, label, writes, *, explicit):
        """Returns the seconds until all clones are equal."""

        async def work(server):
            for turn in range(writes):
                await self.write(server, turn)
                await (self.sync(server) if explicit else anyio.sleep(1))

        # In place of a quiet minute, after which a clone's earlier pushes no longer hold it back.
        for clone in self.clones:
            (clone / ".git/herdbook/sync.json").unlink(missing_ok=True)
        self.remote.pushes, self.failures, start = 0, [], time.perf_counter()
        await for_each(self.servers, work)
        with anyio.move_on_after(PATIENCE_S) as waiting:
            while not await anyio.to_thread.run_sync(has_all, self.upstream, self.marks):
                await anyio.sleep(0.25)
        pushed = time.perf_counter() - start
        # In place of each clone's next poll.
        await for_each(self.servers, self.sync)
        seconds = time.perf_counter() - start

        tip = git(self.upstream, "rev-parse", "HEAD")
        same = all(
            git(clone, "rev-parse", "HEAD") == tip and not git(clone, "status", "--porcelain")
            for clone in self.clones
        )
        pushes = self.remote.pushes / writes / len(self.clones)
        self.efforts.append((pushed, pushes))
        figure = f"{seconds:.1f} s ({pushed:.1f} to the remote), {pushes:.2f} pushes a write"
        met = same and not waiting.cancelled_caught and not self.failures
        report.row(label, figure, "all equal, each write once, no failed sync", met)
        for message in set(map(str, self.failures)):
            print(f"    {message}")
        return seconds


@asynccontextmanager
async def herd(folder, program, options):
    folder.mkdir()
    upstream = folder / "upstream.git"
    git(folder, "clone", "--quiet", "--bare", seeds.memories(options.size), upstream)
    clones = [folder / f"clone-{number}" for number in range(options.clones)]
    async with slow_remote(upstream, options.delay / 1000) as remote:
        for clone in clones:
            git(folder, "clone", "--quiet", upstream, clone)
            git(clone, "remote", "set-url", "origin", remote.url)
        shared = min(clones[0].glob("memories/*/*.md")).stem
        async with serve_each(clones, program) as servers:
            await for_each(servers, lambda server: server.call("memory_sync", {}))
            yield Herd(upstream, remote, clones, servers, shared)


def check_simulation(report, efforts, options):
    simulated = crowd.burst(options.clones, options.writes, options.delay / 1000, os.cpu_count())
    pairs = zip(simulated, map(median, zip(*efforts, strict=True)), strict=True)
    for label, (ours, real) in zip(("s to the remote", "pushes a write"), pairs, strict=True):
        met = max(ours, real) <= SIMULATED_WITHIN * min(ours, real)
        figure = f"{ours:.2f}, against {real:.2f} measured"
        report.row(f"crowd.py: {label}", figure, f"within {SIMULATED_WITHIN} times", met)


async def measure(folder, options, report):
    title = f"{options.clones} clones, {options.delay} ms away, {options.writes} writes each"
    report.heading(f"{title}: one a second, pushed in the background")
    async with herd(folder / "today", TODAY, options) as today:
        async with herd(folder / "released", release.program(), options) as released:
            turns, times = [("today", today), ("released", released)], {"today": [], "released": []}
            for _ in range(options.turns):
                for label, one in turns:
                    times[label].append(
                        await one.race(report, label, options.writes, explicit=False)
                    )
                turns.reverse()
        ours, theirs = map(median, times.values())
        figure = f"{ours:.1f} against {theirs:.1f} s, {ours / theirs:.2f} of it"
        met = ours <= MOST_SHARE * theirs
        report.row("median, against the release's", figure, f"at most {MOST_SHARE}", met)
        check_simulation(report, today.efforts, options)
        report.heading(f"{title}: memory_sync after each")
        await today.race(report, "today", options.writes, explicit=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clones", type=int, default=16)
    parser.add_argument("--writes", type=int, default=4, help="by each clone")
    parser.add_argument("--delay", type=int, default=50, help="ms for a round trip")
    parser.add_argument("--size", type=int, default=100, help="memories at the start")
    parser.add_argument("--turns", type=int, default=3, help="of each herd")
    options, report = parser.parse_args(), Report()
    if min(options.clones, options.writes, options.size, options.turns) < 1:
        parser.error("give at least 1 clone, write, memory and turn")
    release.program()
    print(machine())
    with scratch() as folder:
        anyio.run(measure, folder, options, report)
    return report.status


if __name__ == "__main__":
    sys.exit(main())

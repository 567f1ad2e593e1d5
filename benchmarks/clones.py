"""Have 16 clones write at once, with 50 ms to their remote, and time how they converge.

Each clone has a server. Every other write appends to one memory that all share. A push counts
whether or not it wins.
"""

import argparse
import sys
import time

import anyio
from common import Corpus, git, machine, scratch, seed_vault, serve_each
from report import Report
from slow_remote import slow_remote

PATIENCE_S = 300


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

    async def race(self, report, writes, *, explicit):
        async def work(server):
            for turn in range(writes):
                await self.write(server, turn)
                await (self.sync(server) if explicit else anyio.sleep(1))

        self.remote.pushes, self.failures, start = 0, [], time.perf_counter()
        await for_each(self.servers, work)
        with anyio.move_on_after(PATIENCE_S) as waiting:
            while not await anyio.to_thread.run_sync(has_all, self.upstream, self.marks):
                await anyio.sleep(0.5)
        pushed = time.perf_counter() - start
        # In place of each clone's next poll.
        await for_each(self.servers, self.sync)
        seconds = time.perf_counter() - start

        tip = git(self.upstream, "rev-parse", "HEAD")
        same = sum(
            git(clone, "rev-parse", "HEAD") == tip and not git(clone, "status", "--porcelain")
            for clone in self.clones
        )
        met = same == len(self.clones) and not waiting.cancelled_caught
        report.row("clones at upstream's tip", str(same), "all, with every write once", met)
        report.row("time", f"{pushed:.1f} s to the remote, {seconds:.1f} s to all")
        report.row("pushes per write", f"{self.remote.pushes / writes / len(self.clones):.2f}")
        report.row("failed syncs", str(len(self.failures)), "none", not self.failures)
        for message in set(map(str, self.failures)):
            print(message)


async def measure(folder, options, report):
    seed, upstream = folder / "seed", folder / "upstream.git"
    seed_vault(seed, Corpus(), options.size)
    shared = next(seed.glob("memories/*/*.md")).stem
    git(folder, "clone", "--quiet", "--bare", seed, upstream)
    clones = [folder / f"clone-{number}" for number in range(options.clones)]
    async with slow_remote(upstream, options.delay / 1000) as remote:
        for clone in clones:
            git(folder, "clone", "--quiet", upstream, clone)
            git(clone, "remote", "set-url", "origin", remote.url)
        async with serve_each(clones) as servers:
            herd = Herd(upstream, remote, clones, servers, shared)
            await for_each(servers, lambda server: server.call("memory_sync", {}))
            title = (
                f"{options.clones} clones, {options.delay} ms away, {options.writes} writes each"
            )
            # This one first, as the other would use up the background's pushes for a minute.
            report.heading(f"{title}: one a second, pushed in the background")
            await herd.race(report, options.writes, explicit=False)
            report.heading(f"{title}: memory_sync after each")
            await herd.race(report, options.writes, explicit=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clones", type=int, default=16)
    parser.add_argument("--writes", type=int, default=4, help="by each clone")
    parser.add_argument("--delay", type=int, default=50, help="ms for a round trip")
    parser.add_argument("--size", type=int, default=100, help="memories at the start")
    options, report = parser.parse_args(), Report()
    print(machine())
    with scratch() as folder:
        anyio.run(measure, folder, options, report)
    return report.missed


if __name__ == "__main__":
    sys.exit(main())

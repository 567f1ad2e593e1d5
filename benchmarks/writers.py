"""Have 32 servers write to one clone without a pause, against one server alone.

Each has its own vault of the same memories. They take turns, so that noise falls on both alike.
"""

import argparse
import statistics
import sys
import time

import anyio
from common import Corpus, commits, git, machine, scratch, seed_vault, serve_each, timed
from report import Report, spread

TURNS = 3
LEAST_SHARE = 0.5


class Team:
    """Servers on one vault, and what their writes took."""

    def __init__(self, servers):
        self.servers = servers
        self.times = [[] for _ in servers]
        self.failures = []
        self.seconds = 0

    @property
    def writes(self):
        return sum(map(len, self.times))

    @property
    def rate(self):
        return self.writes / self.seconds

    async def write_for(self, seconds, corpus):
        start = time.perf_counter()

        async def write(server, times):
            while time.perf_counter() < start + seconds:
                memory = corpus.memory()
                try:
                    with timed(times):
                        await server.call("memory_write", memory)
                except RuntimeError as error:
                    self.failures.append(error)

        async with anyio.create_task_group() as group:
            for server, times in zip(self.servers, self.times, strict=True):
                group.start_soon(write, server, times)
        self.seconds += time.perf_counter() - start


async def measure(folder, options):
    vaults, corpus = (folder / "alone", folder / "shared"), Corpus(1)
    for vault in vaults:
        seed_vault(vault, Corpus(), options.size)
    async with serve_each([vaults[0], *[vaults[1]] * options.writers]) as servers:
        for server in servers:  # A first write loads code.
            await server.call("memory_write", corpus.memory())
        before = [commits(vault) for vault in vaults]
        teams = Team(servers[:1]), Team(servers[1:])
        for _ in range(TURNS):
            for team in teams:
                await team.write_for(options.seconds / TURNS, corpus)
    for vault, team, had in zip(vaults, teams, before, strict=True):
        if commits(vault) - had != team.writes or git(vault, "status", "--porcelain"):
            raise RuntimeError("The commits do not match the acknowledged writes.")
    return teams


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--writers", type=int, default=32)
    parser.add_argument("--size", type=int, default=1000, help="memories at the start")
    parser.add_argument("--seconds", type=float, default=12, help="of writing, for each side")
    options = parser.parse_args()
    print(machine())
    with scratch() as folder:
        alone, many = anyio.run(measure, folder, options)

    report, counts = Report(), [len(times) for times in many.times]
    times, failures = [ms for each in many.times for ms in each], alone.failures + many.failures
    report.heading(f"{options.writers} writers on one clone of {options.size:,} memories")
    report.row("one writer", f"{alone.rate:.1f} writes/s")
    figure = f"{many.rate:.1f} writes/s, {many.rate / alone.rate:.2f} of one writer's"
    report.row("all writers", figure, "at least 1", many.rate >= alone.rate)
    report.row("failed writes", str(len(failures)), "none", not failures)
    least = min(counts) / statistics.mean(counts)
    figure = f"{least:.2f} of an even one"
    report.row("smallest share", figure, f"at least {LEAST_SHARE}", least >= LEAST_SHARE)
    report.row("latency", f"{spread(times)}, worst {max(times):,.0f}")
    report.row("writes of each", " ".join(map(str, counts)))
    for message in set(map(str, failures)):
        print(message)
    return report.status


if __name__ == "__main__":
    sys.exit(main())

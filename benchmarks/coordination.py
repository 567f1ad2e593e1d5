"""Time what agents that work together lean on: shared publishes, waiting reads and claims.

Writes go to the disk of the temporary folder, or of `--folder`. One task and many take turns, each
side in a vault of its own, so that noise falls on both alike.
"""

import argparse
import subprocess
import sys
import time

import anyio
from common import PROJECT, Corpus, commits, git, machine, scratch, seed_vault, serve, timed
from report import Report, p95, spread
from slow_remote import slow_remote

from herdbook import open_vault

TURNS = 3
LEAST_GAIN = 4
WAKE_MS = 100
ROUND_TRIP_S = 0.05
# Longer than the background sync gathers writes, so that anything it would add is counted.
SETTLE_S = 0.5


async def write_all(vault, memories, tasks):
    """The seconds that it takes so many tasks."""

    async def write(share):
        for memory in share:
            await vault.write(**memory)

    start = time.perf_counter()
    async with anyio.create_task_group() as group:
        for number in range(tasks):
            group.start_soon(write, memories[number::tasks])
    return time.perf_counter() - start


async def throughput(report, folder, options):
    paths, corpus, seconds = (folder / "one", folder / "many"), Corpus(1), [0, 0]
    for path in paths:
        seed_vault(path, Corpus(), options.size)
    async with open_vault(paths[0]) as one, open_vault(paths[1]) as many:
        for vault in (one, many):  # A first write loads code.
            await vault.write(**corpus.memory())
        before = [commits(path) for path in paths]
        for _ in range(TURNS):
            memories = [corpus.memory() for _ in range(options.writes)]
            for side, (vault, tasks) in enumerate(((one, 1), (many, options.tasks))):
                seconds[side] += await write_all(vault, memories, tasks)
                await anyio.sleep(SETTLE_S)
    total = TURNS * options.writes
    for path, had in zip(paths, before, strict=True):
        if commits(path) - had != total or git(path, "status", "--porcelain"):
            raise RuntimeError("The commits do not match the acknowledged writes.")

    disk = subprocess.run(["stat", "-fc", "%T", folder], capture_output=True, text=True).stdout
    report.heading(f"Writes in one process to {options.size:,} memories, on {disk.strip() or '?'}")
    report.row("one task", f"{total / seconds[0]:,.0f} writes/s")
    gain = seconds[0] / seconds[1]
    figure = f"{total / seconds[1]:,.0f} writes/s, {gain:.1f} times one task's"
    report.row(f"{options.tasks} tasks", figure, f"at least {LEAST_GAIN}", gain >= LEAST_GAIN)


async def waking(report, folder, options):
    path, corpus, times = folder / "one", Corpus(2), []
    async with open_vault(path) as vault, serve(path) as writer:
        await writer.call("memory_write", corpus.memory())
        for number in range(options.samples):

            async def write(key, sent):
                await anyio.sleep(0.15)
                sent.append(time.perf_counter())
                await writer.call("memory_write", {**corpus.memory(), "key": key})

            async with anyio.create_task_group() as group:
                group.start_soon(write, f"result/{number}", sent := [])
                await vault.read(f"key:result/{number}", wait=30)
                times.append((time.perf_counter() - sent[0]) * 1000)

    report.heading("A waiting read, from when the write was sent to another process")
    figure = f"{spread(times)}, worst {max(times):,.0f}"
    report.row("until it returns", figure, f"p95 under {WAKE_MS} ms", p95(times) < WAKE_MS)


async def claiming(report, folder, options):
    git(folder, "init", "--quiet", "--bare", "--initial-branch=main", "remote.git")
    report.heading(f"An uncontended claim, with {ROUND_TRIP_S * 1000:.0f} ms to the remote")
    async with slow_remote(folder / "remote.git", ROUND_TRIP_S) as remote:
        for label, background in (("sync=False", False), ("with background sync", True)):
            path, times, costs = folder / f"claims-{background}", [], []
            async with open_vault(path, project=PROJECT, sync=False) as vault:
                await vault.init(remote.url)
            async with open_vault(path, project=PROJECT, sync=background) as vault:
                await anyio.sleep(2 * SETTLE_S)  # The sync at the start is no claim's cost.
                for number in range(max(2, options.samples // 5)):
                    remote.connections = remote.pushes = 0
                    claim = vault.claim(f"task-{number}")
                    with timed(times):
                        await claim.__aenter__()
                    await anyio.sleep(SETTLE_S)
                    costs.append((remote.connections - remote.pushes, remote.pushes))
                    await claim.__aexit__(None, None, None)
                    await anyio.sleep(SETTLE_S)
            fetches, pushes = map(max, zip(*costs, strict=True))
            figure = f"{fetches} to fetch, {pushes} to push; {spread(times)}"
            # A claim that was never pushed would be cheap too.
            met = fetches <= 1 and all(pushed == 1 for _, pushed in costs)
            report.row(label, figure, "one push, and at most one fetch", met)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=200)
    parser.add_argument("--writes", type=int, default=400, help="in each turn of each side")
    parser.add_argument("--size", type=int, default=1000, help="memories at the start")
    parser.add_argument("--samples", type=int, default=50, help="waiting reads; a fifth are claims")
    parser.add_argument("--folder", help="in which to make the vaults")
    options = parser.parse_args()
    print(machine())
    report = Report()
    with scratch(options.folder) as folder:
        for measure in (throughput, waking, claiming):
            anyio.run(measure, report, folder, options)
    return report.status


if __name__ == "__main__":
    sys.exit(main())

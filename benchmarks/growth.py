"""Follow a repository's size through 10,000 single writes, against a fully packed copy.

A long-lived server makes the writes. Then each of a few more is a command of its own, which has to
pack before it exits. `--writes 0 --commands 10000` leaves all to commands, and takes over an hour.
"""

import argparse
import os
import shutil
import sys
from contextlib import suppress

import anyio
from common import Corpus, commits, git, herdbook, machine, scratch, serve, timed
from report import Report, spread

MOST_RATIO = 5
# The size rises and falls between packings, so its peak over the last writes is what counts.
LAST_WRITES = 500


def megabytes(repository):
    """The disk space of `.git`, without the search index and other local state."""
    blocks = 0
    for folder, folders, files in os.walk(repository / ".git"):
        folders[:] = [name for name in folders if name != "herdbook"]
        for name in (*folders, *files):
            with suppress(FileNotFoundError):  # Packed meanwhile.
                blocks += os.lstat(f"{folder}/{name}").st_blocks
    return blocks * 512 / 1e6


async def by_server(vault, corpus, writes, times, sizes):
    async with serve(vault) as server:
        for left in reversed(range(writes)):
            memory = corpus.memory()
            with timed(times):
                await server.call("memory_write", memory)
            if left < LAST_WRITES and left % 10 == 0:
                sizes.append(megabytes(vault))


async def by_commands(vault, corpus, writes, times, sizes):
    for left in reversed(range(writes)):
        memory = corpus.memory()
        fields = [f"--{key}={memory[key]}" for key in ("name", "type", "description", "body")]
        with timed(times):
            herdbook(vault, "add", *fields)
        if left < LAST_WRITES:
            sizes.append(megabytes(vault))


def packed_megabytes(vault):
    copy = vault.with_name("packed")
    git(vault, "clone", "--quiet", vault, copy)
    git(copy, "gc", "--quiet", "--aggressive", "--prune=now")
    size = megabytes(copy)
    shutil.rmtree(copy)
    return size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--writes", type=int, default=10_000, help="through one server")
    parser.add_argument("--commands", type=int, default=80, help="further writes, a process each")
    parser.add_argument("--dir", help="where to work; a RAM disk is quicker, for the same size")
    options, report, results = parser.parse_args(), Report(), {}
    print(machine(), flush=True)
    with scratch(options.dir) as folder:
        vault, corpus = folder / "vault", Corpus()
        herdbook(vault, "init")
        before = commits(vault)
        for title, write, count in (
            (f"{options.writes:,} writes by one server", by_server, options.writes),
            (f"Then {options.commands:,} by a command each", by_commands, options.commands),
        ):
            if count > 1:
                results[title] = times, sizes = [], []
                anyio.run(write, vault, corpus, count, times, sizes)
        if commits(vault) - before != sum(len(times) for times, _ in results.values()):
            raise RuntimeError("Not every write made a commit.")
        packed = packed_megabytes(vault)

    report.heading(f"A copy after `git gc --aggressive` takes {packed:.1f} MB")
    for title, (times, sizes) in results.items():
        report.heading(title)
        report.row("size at the end", f"{sizes[-1]:.1f} MB, {sizes[-1] / packed:.1f} times")
        peak = max(sizes) / packed
        figure, target = f"{max(sizes):.1f} MB, {peak:.1f} times", f"at most {MOST_RATIO} times"
        report.row("largest in the last writes", figure, target, peak <= MOST_RATIO)
        report.row("a write", f"{spread(times)}, worst {max(times):,.0f}")
    return report.status


if __name__ == "__main__":
    sys.exit(main())

"""What the SDK, git's formats and the protocol's flushes leave of a write's time.

A server with no herdbook in it writes, hashes, flushes and renames files of the sizes that one
commit needs, in the order of LOCK-4. It parses, checks and indexes nothing. It takes turns with
`git add` plus `git commit` among 1,000 files.
"""

import argparse
import hashlib
import os
import random
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio
import mcp_types as types
from common import Corpus, connect, git, machine, scratch, timed
from mcp.server import Server
from mcp.server.stdio import stdio_server
from report import Report

SIZES = (1_000, 100_000)
WARM_UP = 3
# For each memory: a row of the index, and one of the widest tree, which has six in ten.
INDEX_BYTES, TREE_BYTES = 103, 28
# Of each, the share after the average new row. What comes before it can be hashed ahead of time.
HASHED = 0.55


def flush(path):
    descriptor = os.open(path, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def staged(folder, data):
    path = f"{folder}/tmp/{os.urandom(8).hex()}"
    with open(path, "xb", buffering=0) as file:
        file.write(data)
        os.fsync(file.fileno())
    return path


def hashed(data):
    return hashlib.sha1(data[: int(len(data) * HASHED)], usedforsecurity=False).hexdigest()


def publish(folder, size, noise, threads):
    tree, index, small = noise[: size * TREE_BYTES], noise[: size * INDEX_BYTES], noise[:500]
    hashed(tree)
    checksum, next_index = threads.submit(hashed, index), threads.submit(staged, folder, index)
    # A blob, three trees and a commit.
    objects = [staged(folder, data) for data in (small, tree, small, small, small)]
    file, intent, ref = (staged(folder, small) for _ in range(3))
    fans = [f"{folder}/objects/{fan}" for fan in random.sample(range(256), len(objects))]
    for path, fan in zip(objects, fans, strict=True):
        os.replace(path, f"{fan}/{os.path.basename(path)}")
    os.replace(intent, f"{folder}/state/intent")
    os.link(f"{folder}/state/intent", f"{folder}/index.lock")
    for changed in (*fans, f"{folder}/state"):
        flush(changed)
    os.replace(ref, f"{folder}/refs/main")
    flush(f"{folder}/refs")
    os.replace(file, f"{folder}/memories/{os.path.basename(file)}")
    checksum.result()
    # So that the old index is freed after the reply.
    old = os.open(f"{folder}/index", os.O_RDONLY | os.O_CREAT)
    os.replace(next_index.result(), f"{folder}/index")
    flush(f"{folder}/memories")
    flush(folder)
    os.unlink(f"{folder}/index.lock")
    os.unlink(f"{folder}/state/intent")
    threads.submit(os.close, old)


async def serve(root):
    noise, threads = memoryview(os.urandom(max(SIZES) * INDEX_BYTES)), ThreadPoolExecutor(3)
    for size in SIZES:
        for name in ("tmp", "state", "refs", "memories", *(f"objects/{n}" for n in range(256))):
            Path(root, str(size), name).mkdir(parents=True)

    async def list_tools(request, params):
        tool = types.Tool(name="write", input_schema={"type": "object"})
        return types.ListToolsResult(tools=[tool])

    async def call_tool(request, params):
        if size := params.arguments["size"]:
            await anyio.to_thread.run_sync(publish, f"{root}/{size}", size, noise, threads)
        return types.CallToolResult(content=[], structured_content=params.arguments)

    server = Server("floor", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


async def measure(folder, rounds):
    corpus, order, twin = Corpus(), random.Random(0), folder / "twin"
    git(folder, "init", "--quiet", twin)
    git(twin, "config", "gc.auto", "0")
    for _ in range(SIZES[0]):
        corpus.write_file(twin, corpus.memory())
    await anyio.sleep(1)  # Git reads again every file that is as new as its index.
    git(twin, "add", ".")
    git(twin, "commit", "--quiet", "-m", "Seed")
    git(twin, "config", "core.fsync", "all")
    times = {turn: [] for turn in ("git", 0, *SIZES)}
    async with connect([sys.executable, __file__, "--serve", folder]) as server:
        for _ in range(WARM_UP + rounds):
            memory = corpus.memory()
            path = corpus.write_file(twin, memory)
            for turn in order.sample(list(times), len(times)):
                with timed(times[turn]):
                    if turn == "git":
                        git(twin, "add", path)
                        git(twin, "commit", "--quiet", "-m", "One more")
                    else:
                        await server.call("write", {**memory, "size": turn})
    return {turn: statistics.median(samples[WARM_UP:]) for turn, samples in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--dir", help="where to work")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options, report = parser.parse_args(), Report()
    if options.serve:
        return anyio.run(serve, options.serve)
    print(machine(), flush=True)
    with scratch(options.dir) as folder:
        ms = anyio.run(measure, folder, options.rounds)
    few, many = (ms[size] for size in SIZES)
    report.heading("A write with no herdbook in it")
    report.row("git add + git commit at 1,000", f"{ms['git']:.1f} ms")
    report.row("a call that does nothing", f"{ms[0]:.1f} ms")
    report.row("the files of a write at 1,000", f"{few:.1f} ms, {few / ms['git']:.2f} of git's")
    report.row("at 100,000", f"{many:.1f} ms, {many - few:.1f} more, {many / few:.1f} times")
    return report.status


if __name__ == "__main__":
    sys.exit(main())

"""What the SDK, the client and the reply itself leave of a search's time.

A server with no herdbook in it is asked the same queries as today's code and the release, at 1,000
memories. It searches nothing: it sends the reply that today's code gave before, from a worker
thread and under the same schema.
"""

import argparse
import json
import random
import statistics
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import anyio
import mcp_types as types
import release
import seeds
from common import TODAY, Corpus, connect, machine, reindex, scratch, serve, timed
from mcp.server import Server
from mcp.server.stdio import stdio_server
from report import Report

SIZE = 1000
TOOL = "memory_search"


async def replay(record):
    tool = types.Tool.model_validate(record["tool"])

    async def list_tools(request, params):
        return types.ListToolsResult(tools=[tool])

    async def call_tool(request, params):
        text = await anyio.to_thread.run_sync(record["replies"].get, params.arguments["query"])
        content = [types.TextContent(text=text)]
        return types.CallToolResult(content=content, structured_content=json.loads(text))

    server = Server("floor", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


async def recorded(server, queries):
    tools = (await server.client.list_tools()).tools
    tool = next(one for one in tools if one.name == TOOL).model_dump(mode="json", by_alias=True)
    replies = {}
    for query in queries:
        replies[query] = (await server.client.call_tool(TOOL, {"query": query})).content[0].text
    return {"tool": tool, "replies": replies}


async def measure(folder, programs, rounds):
    corpus, order, servers = Corpus(1), random.Random(0), {}
    # Other queries warm the servers up, as one that came before would find its words cached.
    warm_up, queries = ([corpus.query() for _ in range(count)] for count in (5, rounds))
    async with AsyncExitStack() as stack:
        for name, program in {**programs, "recorder": TODAY}.items():
            vault = seeds.vault(seeds.memories(SIZE), folder / name)
            reindex(vault, SIZE, program)
            servers[name] = await stack.enter_async_context(serve(vault, program=program))
        record = await recorded(servers.pop("recorder"), warm_up + queries)
        (folder / "record.json").write_text(json.dumps(record))
        command = [sys.executable, __file__, "--serve", folder / "record.json"]
        servers["floor"] = await stack.enter_async_context(connect(command))
        times = {name: [] for name in servers}
        for query in warm_up + queries:
            for name in order.sample(list(servers), len(servers)):
                with timed(times[name]):
                    await servers[name].call(TOOL, {"query": query})
    return {name: statistics.median(samples[len(warm_up) :]) for name, samples in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--serve", type=Path, help=argparse.SUPPRESS)
    options, report = parser.parse_args(), Report()
    if options.serve:
        return anyio.run(replay, json.loads(options.serve.read_text()))
    programs = {"today": TODAY, "released": release.program()}
    print(machine(), flush=True)
    with scratch() as folder:
        ms = anyio.run(measure, folder, programs, options.rounds)
    floor = ms["floor"]
    report.heading(f"A search at {SIZE:,} memories, and its reply alone")
    report.row("the reply alone", f"{floor:.1f} ms, {ms['released'] / floor:.2f} times faster")
    for name in programs:
        report.row(name, f"{ms[name]:.1f} ms, {ms[name] - floor:.1f} of them its own")
    return report.status


if __name__ == "__main__":
    sys.exit(main())

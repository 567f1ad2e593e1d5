"""Time fresh processes: a server until it answers, and a whole search command."""

import json
import subprocess
import sys
import time
from collections import defaultdict
from itertools import cycle, islice

from common import HERDBOOK, herdbook, timed

QUERIES = ("deploy cache", "database migration", "queue worker")
_SDK = [sys.executable, "-c", "import mcp.server; print(flush=True)"]
_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "benchmark", "version": "0"},
}


def _import_sdk(samples):
    """Until the import is done: the exit would flatter the server, which is timed without one."""
    start = time.perf_counter()
    with subprocess.Popen(_SDK, stdout=subprocess.PIPE) as process:
        if not process.stdout.readline():
            raise RuntimeError("The MCP SDK did not load.")
        samples.append((time.perf_counter() - start) * 1000)


def _start_server(vault, query, times):
    """Plain JSON lines, as the official client's own start would be counted too."""
    start = time.perf_counter()
    command = [HERDBOOK, "mcp", "--vault", vault]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:

        def send(**message):
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()

        def ask(name, method, params):
            send(id=name, method=method, params=params)
            while (reply := json.loads(server.stdout.readline())).get("id") != name:
                pass
            times[name].append((time.perf_counter() - start) * 1000)
            return reply["result"]

        ask("first reply", "initialize", _HELLO)
        send(method="notifications/initialized")
        search = {"name": "memory_search", "arguments": {"query": query}}
        return ask("first search", "tools/call", search)["structuredContent"]["results"]


def measure(vault, runs):
    """Each kind's times in ms. Those at one place in the lists were taken one after the other."""
    times = defaultdict(list)
    for query in islice(cycle(QUERIES), runs):
        _import_sdk(times["sdk"])
        served = _start_server(vault, query, times)
        with timed(times["command"]):
            printed = herdbook(vault, "search", query)["results"]
        if not served or not printed:
            raise RuntimeError(f"A search for {query!r} found nothing.")
    return times

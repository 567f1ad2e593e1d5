"""A git remote on loopback that is as slow to answer as a distant one."""

import math
import subprocess
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import anyio
from anyio.abc import SocketAttribute

_GONE = (anyio.BrokenResourceError, anyio.ClosedResourceError, ConnectionError)


@dataclass
class SlowRemote:
    url: str
    pushes: int = 0
    connections: int = 0


async def _relay(chunks, target, delay):
    """Pass each chunk on `delay` seconds after it came, without holding up the next."""
    send, receive = anyio.create_memory_object_stream(math.inf)

    async def take():
        with send, suppress(*_GONE):
            async for chunk in chunks:
                send.send_nowait((anyio.current_time() + delay, chunk))

    async with anyio.create_task_group() as group:
        group.start_soon(take)
        with receive, suppress(*_GONE):
            async for due, chunk in receive:
                await anyio.sleep_until(due)
                await target.send(chunk)
        group.cancel_scope.cancel()


@asynccontextmanager
async def slow_remote(repository, round_trip):
    """Serve a bare repository. Connecting, and every exchange, takes `round_trip` seconds more."""
    daemon = ["git", "daemon", "--inetd", "--export-all", "--enable=receive-pack"]
    daemon += ["--log-destination=none", f"--base-path={repository.parent}", repository]

    async def requests(client):
        # The first line names the service, and may come in pieces.
        head = b""
        async for chunk in client:
            if b"\0" not in head:
                head += chunk
                remote.pushes += b"\0" in head and head[4:].startswith(b"git-receive-pack ")
            yield chunk

    async def forward(client, process):
        await _relay(requests(client), process.stdin, round_trip / 2)
        await process.stdin.aclose()

    async def handle(client):
        remote.connections += 1
        await anyio.sleep(round_trip)
        process = await anyio.open_process(daemon, stderr=subprocess.DEVNULL)
        async with client, process, anyio.create_task_group() as group:
            group.start_soon(forward, client, process)
            await _relay(process.stdout, client, round_trip / 2)
            group.cancel_scope.cancel()

    listener = await anyio.create_tcp_listener(local_host="127.0.0.1")
    port = listener.extra(SocketAttribute.local_port)
    remote = SlowRemote(f"git://127.0.0.1:{port}/{repository.name}")
    async with listener, anyio.create_task_group() as group:
        group.start_soon(listener.serve, handle)
        yield remote
        group.cancel_scope.cancel()

"""The stdio transport.

The SDK's own reads in a thread that a signal cannot stop, holds a line of any length, ignores one
that is not JSON, and drops the calls under way when the input ends.
"""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TypeAlias

import anyio
import anyio.lowlevel
import mcp_types as types
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import ServerMessageMetadata, SessionMessage

from herdbook.server import frames
from herdbook.server.revisions import Arrival
from herdbook.system import log, streams

Incoming: TypeAlias = SessionMessage | Exception

# Reading ahead keeps arrival times true while the server works through a burst.
_READ_AHEAD = 256
_DRAIN_S = 5.0


@asynccontextmanager
async def stdio_streams() -> AsyncIterator[
    tuple[MemoryObjectReceiveStream[Incoming], MemoryObjectSendStream[SessionMessage]]
]:
    """The streams for `Server.run`, which closes them."""
    to_server, requests = anyio.create_memory_object_stream[Incoming](_READ_AHEAD)
    replies, from_server = anyio.create_memory_object_stream[SessionMessage]()
    with streams.private() as (source, sink):
        wire = _Wire(source, sink)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(wire.read, to_server, replies.clone())
            tasks.start_soon(wire.write, from_server)
            yield requests, replies
            # The last replies go out, unless nobody reads them.
            tasks.cancel_scope.deadline = anyio.current_time() + _DRAIN_S


class _Wire:
    def __init__(self, source: int, sink: int) -> None:
        self._source = source
        self._sink = sink
        self._reading = anyio.CancelScope()
        self._unanswered: set[str] = set()
        self._answered = anyio.Event()

    async def read(
        self,
        to_server: MemoryObjectSendStream[Incoming],
        refusals: MemoryObjectSendStream[SessionMessage],
    ) -> None:
        decoder = frames.Decoder()
        with to_server, refusals, self._reading:
            chunk = None
            while chunk != b"":
                chunk = await streams.read_some(self._source)
                metadata = ServerMessageMetadata(request_context=Arrival(time.monotonic_ns()))
                # The last line may lack its end.
                for found in decoder.feed(chunk or b"\n"):
                    if isinstance(found, frames.Refusal):
                        log.event(log.INFO, "line_refused")
                        await refusals.send(SessionMessage(found.reply))
                    else:
                        self._expect(found)
                        await to_server.send(SessionMessage(found, metadata))
            # A script may send its requests and close its end at once.
            with anyio.move_on_after(_DRAIN_S):
                while self._unanswered:
                    self._answered = anyio.Event()
                    await self._answered.wait()

    async def write(self, from_server: MemoryObjectReceiveStream[SessionMessage]) -> None:
        with from_server:
            async for item in from_server:
                try:
                    await streams.write_all(self._sink, frames.encode(item.message))
                except OSError:
                    self._reading.cancel()  # The client is gone.
                if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
                    self._unanswered.discard(str(item.message.id))
                    self._answered.set()

    def _expect(self, message: types.JSONRPCMessage) -> None:
        match message:
            case types.JSONRPCRequest(id=id):
                self._unanswered.add(str(id))
            case types.JSONRPCNotification(
                method="notifications/cancelled", params={"requestId": int() | str() as cancelled}
            ):
                self._unanswered.discard(str(cancelled))

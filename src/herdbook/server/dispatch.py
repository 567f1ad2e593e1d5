"""Run one tool call. Whatever goes wrong, the answer is a reply."""

import math
import time
from collections.abc import Mapping
from typing import Any

import anyio.lowlevel
from mcp_types import CallToolResult

from herdbook import deadline
from herdbook.model.errors import InvalidError
from herdbook.model.text import one_line
from herdbook.server import replies
from herdbook.server.catalogue import TOOLS
from herdbook.server.holder import Holder
from herdbook.server.resends import Resends
from herdbook.server.revisions import Revisions
from herdbook.server.sender import Client
from herdbook.server.tool import Call


class Dispatcher:
    """One for each server. A `shared` one has several clients, so it supplies no base."""

    def __init__(self, holder: Holder, *, read_only: bool = False, shared: bool = False) -> None:
        self.tools = {name: tool for name, tool in TOOLS.items() if tool.read_only or not read_only}
        self._shared = shared
        self._holder = holder
        self._revisions = Revisions()
        self._resends = Resends()

    async def call(
        self,
        name: str,
        given: Mapping[str, Any],
        *,
        author: str | None,
        arrived: int,
        session: str | None = None,
    ) -> CallToolResult:
        try:
            if (tool := self.tools.get(name)) is None:
                why = "This server is read-only, and has" if name in TOOLS else "There is"
                raise InvalidError(
                    f"{why} no tool `{one_line(name, 60)}`. Use one of {', '.join(self.tools)}."
                )
            arguments = tool.accept(given)
            revisions = Revisions() if self._shared else self._revisions
            connection = session if self._shared else ""
            client = Client(arguments, arrived, revisions, self._resends, self._shared, connection)
            call = Call((await self._holder.vault())._sent_by(client, author), arguments, client)
            # A transfer or a check of every receipt takes as long as it makes progress.
            waited = (time.monotonic_ns() - arrived) / 1e9
            with deadline.within(math.inf if tool.open_world else deadline.CALL_S - waited):
                result = await tool.run(call)
            # A cancelled call gets no reply, so it shows nothing, even if its change landed.
            await anyio.lowlevel.checkpoint_if_cancelled()
            for note in call.once_shown:
                note()
            return replies.success(result)
        except Exception as error:
            return replies.failure(replies.explained(error))

"""What the cases about tools have in common."""

import json
from collections.abc import Sequence
from concurrent.futures import Future

from herdbook_conformance.cases.core_support import path_of
from herdbook_conformance.client import Agent, Json, Reply
from herdbook_conformance.repo import revision_of
from herdbook_conformance.verdicts import expect, expect_equal

NEW = {"name": "N", "type": "project", "body": "Text."}
UNREADABLE = "---\nname: never closed\n"


def revision(text: str) -> str:
    return revision_of(text.encode())


def record(id: str, side: str, fields: Sequence[str] = ("body",)) -> dict[str, str]:
    """The files of a conflict record."""
    said = {"base": None, "fields": fields, "path": path_of(id), "author": None}
    stem = f"conflicts/{id}/{revision(side)}"
    return {f"{stem}.md": side, f"{stem}.json": json.dumps(said, separators=(",", ":")) + "\n"}


def line_of(id: object, tool: str, arguments: Json) -> bytes:
    """A call as most clients send it, with no escapes for what is not ASCII."""
    params = {"name": tool, "arguments": arguments}
    message = {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}
    return json.dumps(message, ensure_ascii=False).encode()


def at_once(agent: Agent, *calls: tuple[str, Json]) -> list[Reply]:
    """Send small calls in one write, so that all have arrived before any is answered."""
    pending: list[Future[Json]] = [agent.reply_to(f"at-once-{n}") for n in range(len(calls))]
    agent.send_line(b"\n".join(line_of(f"at-once-{n}", *call) for n, call in enumerate(calls)))
    return [agent.finish(one) for one in pending]


def arguments_of(agent: Agent) -> dict[str, Json]:
    """Each tool's arguments, with their schemas."""
    tools = agent.request("tools/list")["result"]["tools"]
    return {tool["name"]: tool["inputSchema"].get("properties", {}) for tool in tools}


def expect_text_block(reply: Reply, what: str) -> None:
    blocks = reply.raw["result"].get("content") or ()
    texts = [block.get("text") for block in blocks if block.get("type") == "text"]
    expect(any(isinstance(text, str) and text for text in texts), f"{what} has no text block")


def expect_counted(result: Json, key: str, count: int) -> None:
    """A list is whole, or is cut and says so."""
    expect(result[key], f"`{key}` is empty")
    total = (result.get("totals") or {}).get(key, len(result[key]))
    expect_equal(total, count, f"the count of `{key}`, by its length or by `totals`")

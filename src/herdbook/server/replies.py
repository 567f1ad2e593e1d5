"""Turn results and errors into tool replies."""

import json
from typing import Any

import msgspec
from mcp_types import CallToolResult, TextContent

from herdbook.model.brevity import brief, brief_error
from herdbook.model.errors import HerdbookError, StorageError
from herdbook.model.results import Result
from herdbook.system import log

# Past this, clients cut a reply or put it in a file.
_MOST_TOKENS = 25_000


def may_be_cut(result: Result) -> bool:
    """A token is about four ASCII characters, or one of any other kind."""
    try:
        text = msgspec.json.encode(result).decode()
    except UnicodeEncodeError:
        text = json.dumps(msgspec.to_builtins(result), ensure_ascii=False)
    plain = len(text.encode("ascii", "ignore"))
    return plain / 4 + len(text) - plain > _MOST_TOKENS


def success(result: Result) -> CallToolResult:
    return _reply(msgspec.to_builtins(brief(result)), is_error=False)


def failure(error: HerdbookError) -> CallToolResult:
    return _reply({"error": brief_error(error.as_dict())}, is_error=True)


def explained(error: Exception) -> HerdbookError:
    """An error that a client can be told. One that nobody expected is logged."""
    if isinstance(error, HerdbookError):
        return error
    log.fault(log.ERROR, "unexpected_error", error)
    return StorageError(
        f"herdbook failed unexpectedly ({type(error).__name__}), and the server's log has the "
        "details. Read to see whether a change was made, then try again."
    )


def _reply(content: dict[str, Any], *, is_error: bool) -> CallToolResult:
    try:
        data = msgspec.json.encode(content)
    except UnicodeEncodeError:
        # A file's name need not be Unicode, and clients refuse half of a surrogate pair.
        data = json.dumps(content, ensure_ascii=False).encode(errors="replace")
        content = json.loads(data)
    # A client shows its model one form or the other, so each says everything.
    text = TextContent(text=data.decode())
    return CallToolResult(content=[text], structured_content=content, is_error=is_error)

"""A translator for each client, and how to tell whose an event is.

Each has `read(payload, event name from the arguments)`, which gives an `Event` or None;
`write(event name, reply)`; and `RUNS_ONE_ENTRY`, if an event never reaches herdbook twice.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

NAMES = ("claude", "codex", "gemini", "cursor", "copilot", "vscode")

_GEMINI_EVENTS = ("BeforeAgent", "AfterAgent", "BeforeTool", "AfterTool", "PreCompress")


def translator(client: str) -> Any:
    return __import__(f"{__name__}.{client}", fromlist=["read"])


def choose(payload: dict[str, Any], words: Sequence[str]) -> tuple[str, str]:
    """The client, and the event if the arguments name it."""
    client, named = (*words, "", "")[:2]
    if client not in NAMES or client == "claude":  # Other clients run Claude Code's entries too.
        return _recognised(payload), ""
    if client in ("copilot", "vscode"):  # These two read the same files.
        # Copilot CLI names no event to an entry in camelCase.
        foreign = named[:1].islower() and "hook_event_name" in payload
        is_cli = "tool_result" in payload or not (foreign or _is_vscode(payload))
        client = "copilot" if is_cli and client == "copilot" else "vscode"
        if "hook_event_name" not in payload and "hookEventName" not in payload:
            client = "copilot"
    return client, "" if named.startswith("-") else named


def _recognised(payload: dict[str, Any]) -> str:
    # Not by variables alone: one client may be started from another.
    transcript = str(payload.get("transcript_path") or "").replace("\\", "/")
    if "cursor_version" in payload or "conversation_id" in payload:
        return "cursor"
    if "turn_id" in payload or os.path.basename(transcript).startswith("rollout-"):
        return "codex"
    if payload.get("hook_event_name") in _GEMINI_EVENTS or "/chats/session-" in transcript:
        return "gemini"
    if "sessionId" not in payload and "hookEventName" not in payload:
        if "timestamp" not in payload or "prompt_id" in payload or "/.claude/" in transcript:
            return "claude"
        if os.environ.get("GEMINI_SESSION_ID", "") == payload.get("session_id"):
            return "gemini"
    return "vscode" if _is_vscode(payload) else "copilot"


def _is_vscode(payload: dict[str, Any]) -> bool:
    if "hookEventName" in payload or "tool_response" in payload or "tool_use_id" in payload:
        return "tool_result" not in payload
    name = payload.get("hook_event_name")
    return "transcript_path" in payload and name not in (None, "Stop", "PreCompact")

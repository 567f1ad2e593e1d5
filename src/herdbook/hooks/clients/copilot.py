"""Copilot CLI. An entry in camelCase gets camelCase and no event name; any other, snake_case."""

from __future__ import annotations

import os

from herdbook.hooks.clients import claude, common
from herdbook.hooks.events import Cap, Event, Reply

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from herdbook.hooks.events import Kind

RUNS_ONE_ENTRY = False
_OWN: dict[Kind, str] = {
    "read": "view",
    "search": "grep rg glob",
    "edit": "create edit apply_patch str_replace_editor",
    "shell": "bash powershell",
    "passive": """
        web_fetch web_search ask_user update_todo report_intent task task_complete skill sql
        exit_plan_mode write_agent stop_bash stop_powershell
    """,
}
TOOLS = {kind: f"{names} {claude.TOOLS[kind]}" for kind, names in _OWN.items()}
EVENTS = {
    "sessionStart": "SessionStart",
    "userPromptSubmitted": "UserPromptSubmit",
    "preToolUse": common.BEFORE,
    "postToolUse": common.AFTER,
    "postToolUseFailure": common.FAILED,
    "agentStop": "Stop",
    "preCompact": "PreCompact",
    "sessionEnd": "SessionEnd",
}
# With no name, the first of these keys that a payload has gives its event.
_SIGNS = {
    "toolResult": common.AFTER,
    "toolName": common.BEFORE,
    "agentName": "",
    "source": "SessionStart",
    "prompt": "UserPromptSubmit",
    "stopReason": "Stop",
    "trigger": "PreCompact",
    "reason": "SessionEnd",
}
_HEARD = ("SessionStart", common.AFTER, common.FAILED)
# All hooks share 10 KB.
_CAP = 9000


def read(payload: dict[str, Any], named: str) -> Event | None:
    if not (given := common.text(payload, "hook_event_name") or named):
        given = next((name for key, name in _SIGNS.items() if key in payload), "")
        given = common.FAILED if given == common.BEFORE and "error" in payload else given
    if (name := EVENTS.get(given, given)) not in EVENTS.values():
        return None
    result = payload.get("toolResult", payload.get("tool_result"))
    arguments = common.parsed(payload.get("toolArgs", payload.get("tool_input", {})))
    tool = common.text(payload, "toolName", "tool_name")
    views = tool == "str_replace_editor" and common.text(arguments, "command") == "view"
    details = {
        **payload,
        "session_id": payload.get("sessionId") or payload.get("session_id"),
        "tool_name": "view" if views else tool,
        "tool_input": arguments,
        "tool_response": result,
    }
    cap = Cap(_CAP if name in _HEARD else 0, "bytes")
    found = common.event(name, details, cap, TOOLS, os.environ.get("COPILOT_PROJECT_DIR", ""))
    if found:
        found.hears_prompts = False
    if found and (call := found.call):
        if common.text(result, "resultType", "result_type") == "failure":
            call.failed, call.output = "yes", common.output(result)
        elif common.exit_code(call, "with exit code ") not in ("", "0"):
            call.failed = "yes"
        # In plan mode the plan is a file.
        if call.edits and all("/.copilot/session-state/" in edit.path for edit in call.edits):
            call.kind = "passive"
    return found


def write(_name: str, reply: Reply) -> dict[str, object]:
    if reply.denies:
        return {"permissionDecision": "deny", "permissionDecisionReason": reply.text}
    return {"additionalContext": reply.text} if reply.text else {}

"""Claude Code, whose names for events and their fields are the ones that the core uses."""

from __future__ import annotations

import os

from herdbook.hooks.clients import common
from herdbook.hooks.entries import NAMES
from herdbook.hooks.events import Cap, Event, Reply

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from herdbook.hooks.events import Kind

RUNS_ONE_ENTRY = True
TOOLS: dict[Kind, str] = {
    "read": "Read NotebookRead",
    "search": "Grep Glob LS LSP",
    "edit": "Edit Write MultiEdit NotebookEdit",
    "shell": "Bash PowerShell",
    "passive": """
        WebFetch WebSearch ToolSearch TodoWrite TodoRead TaskCreate TaskUpdate TaskGet TaskList
        TaskOutput TaskStop BashOutput KillShell EnterPlanMode ExitPlanMode AskUserQuestion Task
        Agent Skill SlashCommand SendMessage SendUserMessage StructuredOutput
    """,
}
# More than 10,000 becomes a file and a short preview.
_CAP = 9900


def read(payload: dict[str, Any], _named: str) -> Event | None:
    name = common.text(payload, "hook_event_name")
    if name != common.BEFORE and name not in NAMES:
        return None
    cap = Cap(0 if name in ("Stop", "SessionEnd") else _CAP)
    found = common.event(name, payload, cap, TOOLS, os.environ.get("CLAUDE_PROJECT_DIR", ""))
    # In plan mode the plan is a file.
    if found and (call := found.call) and call.edits:
        home = os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
        path = os.path.normpath(call.edits[0].path)
        planning = payload.get("permission_mode") == "plan" and path.endswith(".md")
        if planning or os.path.dirname(path) == os.path.normpath(f"{home}/plans"):
            call.kind = "passive"
    return found


def write(name: str, reply: Reply) -> str | dict[str, object]:
    # The text goes to the summariser as it is; `additionalContext` is refused there.
    return reply.text if name == "PreCompact" else common.nested(name, reply)

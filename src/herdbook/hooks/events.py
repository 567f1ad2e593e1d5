"""The one form that every client's events are put in. Plain classes, as they load fastest."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    # "passive" is a tool that plans, asks, browses or starts a subagent.
    Kind = Literal["read", "search", "edit", "shell", "passive", "other"]


class Cap:
    """How much context a client takes at one event, in its own unit. 0 if it takes none."""

    def __init__(self, most: int = 0, unit: Literal["utf-16", "bytes"] = "utf-16") -> None:
        self.most, self.unit = most, unit

    def size(self, text: str) -> int:
        if self.unit == "bytes":
            return len(text.encode(errors="replace"))
        return len(text.encode("utf-16-le", "replace")) // 2

    def fit(self, text: str) -> str:
        """As many whole lines as fit. A client's own cut would take the middle, or all."""
        if self.size(text) <= self.most:
            return text
        kept, room = [], self.most - len(end := "(The rest did not fit.)")
        for line in text.split("\n"):
            if (room := room - self.size(line) - 1) < 0:
                break
            kept.append(line)
        return "\n".join((*kept, end)) if kept else ""


class Read:
    """A whole path with `/`, and lines from 1. No `last` is "to the end"; neither, unknown."""

    def __init__(self, path: str, first: int | None = None, last: int | None = None) -> None:
        self.path, self.first, self.last = path, first, last


class Edit:
    """A whole path with `/`, and each piece of text that is replaced or that replaces, if known."""

    def __init__(self, path: str, old: list[str], new: list[str]) -> None:
        self.path, self.old, self.new = path, old, new


class Call:
    """A tool call, before it runs or after."""

    def __init__(self, tool: str, kind: Kind, arguments: Any, cwd: str, after: bool) -> None:
        self.tool, self.arguments = tool, arguments  # As the client has them.
        self.kind: Kind = kind
        self.cwd, self.after = cwd, after
        self.reads: list[Read] = []
        self.edits: list[Edit] = []
        self.command = ""
        # The same in the words of sh, if it is for another shell.
        self.line = ""
        # "maybe" is for a command whose client gives no exit code.
        self.failed: Literal["", "maybe", "yes"] = ""
        # What a command printed, or a tool's error.
        self.output = ""
        # The tool's whole answer, as the client has it.
        self.response: Any = None
        # The subagent that calls, if it has a context of its own.
        self.agent = ""
        self.cap = Cap()


class Event:
    """`name` is PreToolUse or a key of `entries.NAMES`, whatever the client calls it."""

    def __init__(self, name: str, details: dict[str, Any], cwd: str, start: str, cap: Cap) -> None:
        self.name, self.cwd, self.cap = name, cwd, cap
        # The agent may change directory, even into another repository; where it started stays.
        self.start = start
        # Also `session_id`, and where they apply `prompt`, `source`, `agent_id` and the like.
        self.details: dict[str, Any] = {**details, "hook_event_name": name, "cwd": cwd}
        self.call: Call | None = None
        # Whether the model hears from hooks with each prompt.
        self.hears_prompts = True


class Reply:
    """`text` is context for the model or, if it `denies`, the reason. `problems` are the user's."""

    def __init__(self, text: str = "", denies: bool = False, problems: str = "") -> None:
        self.text, self.denies, self.problems = text, denies, problems

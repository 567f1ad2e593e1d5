"""What the translators share. Clients' tools differ in their names more than in their arguments."""

from __future__ import annotations

import json
import os

from herdbook.hooks.events import Call, Cap, Edit, Event, Read, Reply
from herdbook.system import dialect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from herdbook.hooks.events import Kind

BEFORE, AFTER, FAILED = TOOL_EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure")

_PATHS = ("file_path", "filePath", "path", "notebook_path", "absolute_path", "target_file")
_OLD = ("old_string", "oldString", "old_str")
_NEW = ("new_string", "newString", "new_str", "content", "contents", "file_text", "code")
_PLACES = ("workdir", "dir_path", "directory", "working_directory", "cwd")
_OUTPUTS = ("stdout", "stderr", "output", "llmContent", "textResultForLlm", "text_result_for_llm")


def text(source: object, *keys: str) -> str:
    """The first of these that holds text."""
    values = (source.get(key) for key in keys) if isinstance(source, dict) else ()
    return next((value for value in values if value and isinstance(value, str)), "")


def parsed(value: Any) -> Any:
    """An object that came as JSON text; anything else as it is."""
    try:
        return json.loads(value) if isinstance(value, str) and value[:1] == "{" else value
    except (ValueError, RecursionError):
        return value


def event(
    name: str, details: dict[str, Any], cap: Cap, tools: Mapping[Kind, str], start: str = ""
) -> Event | None:
    """`details` have Claude Code's keys. `tools` has the names of each kind, between spaces."""
    start = dialect.local_path(start)
    cwd = dialect.local_path(text(details, "cwd")) or start or os.getcwd()
    found = Event(name, details, cwd, start or cwd, cap)
    if name == "UserPromptSubmit":
        from herdbook.sessions.prompts import typed

        # A subagent's prompt is its parent's words.
        if (prompt := typed(text(details, "prompt"))) is None or details.get("agent_id"):
            return None
        found.details["prompt"] = prompt
    if name in TOOL_EVENTS:
        tool = text(details, "tool_name")
        kind: Kind = next((k for k, names in tools.items() if tool in names.split()), "other")
        call = found.call = Call(tool, kind, details.get("tool_input", {}), cwd, name != BEFORE)
        call.agent, call.cap = text(details, "agent_id"), cap
        call.response = details.get("tool_response")
        # On Windows only Claude Code and Copilot CLI have a Bash. Codex just borrows its name.
        is_bash = tool.lower() == "bash" and "turn_id" not in details
        _find_files(call, tool.lower() == "powershell" or (dialect.IS_WINDOWS and not is_bash))
        if name == FAILED:
            call.output = text(details, "error") or text(details.get("error"), "message")
            call.failed = "" if details.get("is_interrupt") else "yes"
        elif kind == "shell" and call.after:
            call.output = output(call.response)
    return found


def output(response: object) -> str:
    if isinstance(response, str):
        return response
    return "\n".join(filter(None, (text(response, key) for key in _OUTPUTS)))


def exit_code(call: Call, before: str) -> str:
    """The number after the last `before` near the end of a command's output, or ""."""
    _, found, rest = call.output[-500:].rpartition(before)
    return rest[: len(rest) - len(rest.lstrip("-0123456789"))] if found else ""


def may_have_failed(call: Call) -> None:
    """For a command with no exit code. The text of a file that it showed is no error."""
    if call.reads:
        from herdbook.hooks.read_only import is_reading_line

        if is_reading_line(call.line or call.command):
            return
    call.failed = "maybe" if call.output else ""


def nested(name: str, reply: Reply) -> dict[str, object]:
    """The answer in the form that Claude Code began."""
    found: dict[str, object] = {}
    if reply.text:
        denial = {"permissionDecision": "deny", "permissionDecisionReason": reply.text}
        body = denial if reply.denies else {"additionalContext": reply.text}
        found["hookSpecificOutput"] = {"hookEventName": name, **body}
    if reply.problems:
        found["systemMessage"] = reply.problems
    return found


def _find_files(call: Call, is_powershell: bool) -> None:
    given = call.arguments
    cwd, path = call.cwd, _absolute(call.cwd, text(given, *_PATHS))
    if call.kind == "shell":
        call.command = _command(given)
        cwd = _absolute(cwd, text(given, *_PLACES)) or cwd
        if call.command:
            from herdbook.hooks.shell_reads import reads

            if is_powershell:
                from herdbook.hooks.powershell import as_sh

                call.line = as_sh(call.command)
            call.reads = reads(call.line or call.command, cwd)
    elif call.kind == "read" and path:
        call.reads = [Read(path, *_lines(given))]
    elif call.kind == "read" and isinstance(given, dict):
        names = [name for key in ("include", "paths") for name in _list(given.get(key))[:50]]
        paths = (_absolute(cwd, name) for name in names if isinstance(name, str))
        call.reads = [Read(one, 1) for one in paths if os.path.isfile(one)]
    elif call.kind == "search" and os.path.isfile(path):
        call.reads = [Read(path)]
    elif call.kind == "edit" and isinstance(given, dict):
        edits: dict[str, Edit] = {}
        for part in (given, *_list(given.get("edits")), *_list(given.get("replacements"))):
            if own := _absolute(cwd, text(part, *_PATHS)) or path:
                edit = edits.setdefault(own, Edit(own, [], []))
                edit.old += filter(None, [text(part, *_OLD)])
                edit.new += filter(None, [text(part, *_NEW)])
        call.edits = list(edits.values())
    if (call.kind == "edit" and not call.edits) or "apply_patch" in call.command:
        patch = given if isinstance(given, str) else text(given, "command", "input", "patch")
        call.edits = _patched(call.command or patch, cwd)


def _command(given: object) -> str:
    if isinstance(given, dict) and isinstance(words := given.get("command"), list):
        from shlex import join

        if words[-2:-1] == ["-Command"] and dialect.IS_WINDOWS:
            return str(words[-1])
        return join(map(str, words))
    return text(given, "command", "cmd")


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _absolute(cwd: str, path: str) -> str:
    if not path or "\0" in path:
        return ""
    whole = os.path.join(cwd, os.path.expanduser(dialect.local_path(path)))
    return dialect.slashed(whole).replace("/./", "/")


def _lines(given: dict[str, Any]) -> tuple[int, int | None]:
    def number(*values: object) -> int | None:
        digits = (str(value) for value in values if isinstance(value, int | str))
        return next((int(d) or None for d in digits if d.isdecimal() and len(d) < 12), None)

    start, end = (*_list(given.get("view_range")), None, None)[:2]
    first = number(start, *map(given.get, ("offset", "start_line", "startLine"))) or 1
    if limit := number(given.get("limit")):
        return first, first + limit - 1
    return first, number(end, *map(given.get, ("end_line", "endLine")))


def _patched(patch: str, cwd: str) -> list[Edit]:
    """The files of an `apply_patch`, with each hunk as it was and as it will be."""
    files: list[tuple[str, list[list[str]]]] = []
    for line in patch.replace("\r\n", "\n").split("\n"):
        action, _, name = line.partition(": ")
        if action in ("*** Update File", "*** Add File", "*** Delete File"):
            files.append((name, [[]]))
        elif files and action == "*** Move to":
            files.insert(-1, (name, []))
        elif files and line.startswith("@@"):
            files[-1][1].append([])
        elif files and line[:1] in " +-":
            files[-1][1][-1].append(line or " ")
        elif line.startswith("*** End Patch"):
            files.append(("", [[]]))

    def side(hunks: list[list[str]], other: str) -> list[str]:
        texts = ("\n".join(line[1:] for line in hunk if line[0] != other) for hunk in hunks)
        return list(filter(None, texts))

    return [
        Edit(path, side(hunks, "+"), side(hunks, "-"))
        for name, hunks in files
        if (path := _absolute(cwd, name.strip()))
    ]

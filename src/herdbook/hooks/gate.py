"""What a session may do before it has its file, and what it is told.

The gate keeps a habit and is no security boundary: a session can always opt out.
"""

import os
import time

from herdbook.hooks import read_only
from herdbook.hooks.events import Call
from herdbook.sessions import markers
from herdbook.sessions.folder import file_name, opt_out_markers, session_file
from herdbook.system import dialect, spelling


def lets_through(call: Call, folder: str, sid: str) -> bool:
    """Whether the call changes nothing, is herdbook's own, makes a session file or opts out."""
    if call.kind == "other":
        tool = call.tool
        return not tool or read_only.is_own_tool(tool) or read_only.is_reading_tool(tool)
    if call.kind == "shell":
        line = call.line or call.command
        opts_out = [f"touch {dialect.slashed(marker)}" for marker in opt_out_markers(folder, sid)]
        return line.strip() in opts_out or read_only.is_reading_line(line)
    if call.kind == "edit":
        paths = [spelling.real(edit.path) for edit in call.edits]
        return bool(paths) and all(_opens_gate(path, folder, sid) for path in paths)
    return True


def _opens_gate(path: str, folder: str, sid: str) -> bool:
    if path in map(spelling.real, opt_out_markers(folder, sid)):
        return True
    sessions = spelling.real(os.path.join(folder, "sessions"))
    if os.path.dirname(path) != sessions or not path.endswith(".md"):
        return False
    # A session may take over an abandoned file, but not one that a live session is using.
    taken = (session_file(folder, other["session_id"]) for other in markers.live(folder))
    return path not in map(spelling.real, filter(None, taken))


def instructions(folder: str, sid: str) -> str:
    today = time.strftime("%Y-%m-%d")
    path = os.path.join(folder, "sessions", f"{today}-{file_name(sid)}.md")
    return (
        f"herdbook: session {sid} has no session file yet. Before you change anything, "
        "do one of these:\n"
        f'- Call the `session_note` tool with `session_id` "{sid}" and `intent`, a sentence on '
        "what the user wants.\n"
        f"- Or use your file tool to create {path} with:\n"
        f'---\nsession_id: "{sid}"\ndate: {today}\nstatus: active\n---\n'
        "## Intent\n(what the user wants)\n"
        "- Or, if the user does not want this session recorded, opt out: create the "
        f"empty file {opt_out_markers(folder, sid)[0]}"
    )

"""What a session may do before it has its file, and what it is told.

The gate keeps a habit and is no security boundary: a session can always opt out.
"""

import os
import re
import time

from herdbook.sessions import markers
from herdbook.sessions.folder import file_name, opt_out_markers, session_file

# One shell command: outside quotes no operator or comment, and nowhere a substitution.
_PLAIN_NOTE = (
    r"herdbook[ \t]+session-note(?:[ \t](?:"
    r"""[^'"\\;&|<>`$()#\n]|\\.|'[^']*+'|"(?:[^"\\`$]|\\.|\$(?=[\d ]))*+"""
    r'")*+)?'
)


def lets_through(tool: str, arguments: object, folder: str, sid: str, cwd: str) -> bool:
    """Whether the call is a way to get a session file or to opt out."""
    # By default a server's tools have to be found by tool search before they can be called.
    if tool.endswith("session_note") or tool == "ToolSearch":
        return True
    if not isinstance(arguments, dict):
        return False
    if tool == "Bash":
        return bool(re.fullmatch(_PLAIN_NOTE, str(arguments.get("command")).strip(), re.DOTALL))
    if tool not in ("Write", "Edit", "MultiEdit"):
        return False
    path = os.path.realpath(os.path.join(cwd, os.path.expanduser(str(arguments.get("file_path")))))
    if path in map(os.path.realpath, opt_out_markers(folder, sid)):
        return True
    sessions = os.path.realpath(os.path.join(folder, "sessions"))
    if os.path.dirname(path) != sessions or not path.endswith(".md"):
        return False
    # A session may take over an abandoned file, but not one that a live session is using.
    taken = (session_file(folder, other["session_id"]) for other in markers.live(folder))
    return path not in map(os.path.realpath, filter(None, taken))


def instructions(folder: str, sid: str) -> str:
    today = time.strftime("%Y-%m-%d")
    path = os.path.join(folder, "sessions", f"{today}-{file_name(sid)}.md")
    return (
        f"herdbook: session {sid} has no session file yet. Before other work, do one of these:\n"
        f'- Call the `session_note` tool with `session_id` "{sid}" and `intent`, a sentence on '
        "what the user wants.\n"
        f"- Or use Write to create {path} with:\n"
        f'---\nsession_id: "{sid}"\ndate: {today}\nstatus: active\n---\n'
        "## Intent\n(what the user wants)\n"
        "- Or, if the user does not want this session recorded, opt out: use Write to create the "
        f"empty file {opt_out_markers(folder, sid)[0]}"
    )

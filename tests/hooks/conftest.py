import json
from pathlib import Path

import pytest

from herdbook.hooks.dispatch import answer
from support import code_repository


class Session:
    """Sends the events of one Claude Code session to the hook, in this process."""

    def __init__(self, root, id="1a2b3c4d-0000-4000-8000-000000000001"):
        self.root, self.id = Path(root), id
        self.folder = self.root / ".claude-sessions"
        self.raw = self.folder / "raw" / f"{id}.jsonl"
        self.log = self.folder / "log.md"

    def sibling(self, id="99990000-0000-4000-8000-000000000002"):
        return Session(self.root, id)

    def event(self, name, **fields):
        return {"hook_event_name": name, "session_id": self.id, "cwd": str(self.root), **fields}

    def send(self, name, **fields):
        text = answer(self.event(name, **fields))
        return json.loads(text or "{}") if name != "PreCompact" else text

    def reminder(self):
        output = self.send("UserPromptSubmit", prompt="Hello").get("hookSpecificOutput", {})
        return output.get("additionalContext", "")

    def is_denied(self, tool="Write", **arguments):
        output = self.send("PreToolUse", tool_name=tool, tool_input=arguments)
        return bool(output) and output["hookSpecificOutput"]["permissionDecision"] == "deny"

    def lines(self):
        return [json.loads(line) for line in self.raw.read_text("utf-8").splitlines()]

    def write_file(self, text=None):
        path = self.folder / "sessions" / f"2026-01-01-{self.id[:4]}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        default = f"---\nsession_id: {self.id[:8]}\nstatus: active\n---\n## Intent\nWork.\n"
        path.write_bytes((default if text is None else text).encode())
        return path


@pytest.fixture
def agent(tmp_path):
    return Session(code_repository(tmp_path / "code"))

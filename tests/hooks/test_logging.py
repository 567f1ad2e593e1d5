import json
import os
import re
import time

import pytest

from herdbook.hooks import journal
from herdbook.sessions import markers
from support import git, symlink

TOKEN = "ghp_" + "Zq7Lm2Xv9Rt4" * 3


def age(path, days):
    os.utime(path, (time.time() - days * 86400,) * 2)


def test_a_whole_session(agent):
    path = agent.write_file()
    agent.send("SessionStart", source="compact")
    agent.send("UserPromptSubmit", prompt="Fix\nthe \x1bqueue \ud83d")
    agent.send("PostToolUse", tool_name="Edit", tool_input={"file_path": "/a/b.py"})
    agent.send("PostToolUseFailure", tool_name="Bash", tool_input={"command": "x"}, error="Exit 1")
    agent.send("SubagentStart", agent_type="Explore")
    assert agent.send("Stop") == {}
    assert "hookSpecificOutput" not in agent.send("PreCompact", trigger="auto")
    agent.send("SessionEnd", reason="other")
    lines = agent.lines()
    assert " ".join(line["event"] for line in lines) == (
        "session_start user_prompt tool_use tool_failure subagent_start stop "
        "pre_compact session_end"
    )
    assert re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}Z", lines[0]["timestamp"])
    assert (lines[2]["summary"], lines[3]["summary"]) == ("Modified b.py", "Ran: x")
    assert lines[3]["error"] == "Exit 1"
    assert re.findall(r"- \[.*?\d\d:\d\d\] (.*)", agent.log.read_text()) == [
        "SESSION 1a2b3c4d started (compact)",
        "PROMPT: [1a2b3c4d] Fix the queue ?",
        "COMPACT: session 1a2b3c4d",
        "SESSION 1a2b3c4d ended",
    ]
    assert "status: completed" in path.read_text()


def test_an_object_response_is_readable(agent):
    response = {"stdout": "3 passed ✓", "stderr": "", "files": [{"name": "a.py"}], "code": 0}
    agent.send("PostToolUse", tool_name="Bash", tool_input={}, tool_response=response)
    assert agent.lines()[0]["response_preview"] == "stdout: 3 passed ✓\nfiles: name: a.py\ncode: 0"


@pytest.mark.parametrize("before", [0, 100, 180, 470, 1980])
def test_a_token_reaches_neither_the_logs_nor_git_even_across_a_cut(agent, before):
    text = "." * before + f"\n{TOKEN}"
    call = {"tool_name": "Bash", "tool_input": {"command": text}}
    agent.send("UserPromptSubmit", prompt=text)
    agent.send("PreToolUse", **call)
    agent.send("PostToolUse", **call, tool_response={"stdout": text})
    agent.send("PostToolUseFailure", **call, error=text)
    stored = "".join(path.read_text() for path in agent.folder.rglob("*") if path.is_file())
    assert "[redacted]" in stored
    assert TOKEN[:6] not in stored
    git(agent.root, "add", "--all")
    assert git(agent.root, "status", "--porcelain") == ""


def test_opting_out_takes_back_the_log_and_keeps_the_context(agent):
    agent.send("UserPromptSubmit", prompt="Do not record this")
    agent.sibling().send("UserPromptSubmit", prompt="What did 1a2b3c4d do?")
    (agent.folder / ".opt-out" / agent.id).touch()
    agent.send("UserPromptSubmit", prompt="Nor this")
    assert agent.send("SessionStart", source="compact")["hookSpecificOutput"]["additionalContext"]
    assert not agent.raw.exists()
    assert re.findall(r"\] (.*)", agent.log.read_text()) == [
        "PROMPT: [99990000] What did 1a2b3c4d do?"
    ]
    assert [x["session_id"] for x in markers.live(str(agent.folder))] == [agent.sibling().id]


def test_a_torn_line_does_not_swallow_the_next(agent):
    agent.send("Stop")
    agent.raw.write_text('{"timestamp":"20')
    agent.send("Stop")
    assert json.loads(agent.raw.read_text().splitlines()[1])["event"] == "stop"


@pytest.mark.parametrize(
    ("days", "kept"), [("", [29]), ("7", []), ("0", [29, 31]), ("never", [29, 31])]
)
def test_raw_logs_expire(agent, monkeypatch, days, kept):
    monkeypatch.setenv("HERDBOOK_RAW_LOG_DAYS", days)
    logs = {old: agent.sibling(f"old-{old}") for old in (29, 31)}
    for old, sibling in logs.items():
        sibling.send("Stop")
        age(sibling.raw, old)
    age(path := agent.write_file(), 400)
    agent.send("SessionStart")
    assert [old for old, sibling in logs.items() if sibling.raw.exists()] == kept
    assert path.exists()


def test_the_readable_log_is_bounded(agent):
    agent.send("Stop")
    agent.log.write_text("- [09:00] PROMPT: é\n" * (journal.LOG_BYTES // 20), "utf-8")
    agent.send("UserPromptSubmit", prompt="Newest")
    lines = agent.log.read_text("utf-8").splitlines()
    assert agent.log.stat().st_size <= journal.LOG_BYTES // 2
    assert set(lines[:-1]) == {"- [09:00] PROMPT: é"}
    assert lines[-1].endswith("Newest")


def test_a_link_in_the_place_of_the_log_is_not_followed(agent):
    agent.folder.mkdir()
    symlink(agent.log, agent.root / "README.md")
    agent.send("UserPromptSubmit", prompt="Hello")
    assert (agent.root / "README.md").read_text() == "# code\n"


def test_worktrees_and_subfolders_share_one_folder(agent, tmp_path):
    git(agent.root, "worktree", "add", "-b", "feature/x", tmp_path / "linked")
    (inside := tmp_path / "linked/src").mkdir()
    agent.send("Stop")
    age(agent.folder / ".active" / agent.id, 0.01)
    agent.sibling("linked").send("Stop", cwd=str(inside))
    agent.sibling("killed").send("Stop")
    age(agent.folder / ".active/killed", 1)
    agent.sibling("ended").send("Stop")
    agent.sibling("ended").send("SessionEnd")
    assert list(tmp_path.rglob(".claude-sessions")) == [agent.folder]
    assert [(x["session_id"], x["branch"], x["cwd"]) for x in markers.live(str(agent.folder))] == [
        ("linked", "feature/x", inside.as_posix()),
        (agent.id, "main", agent.root.as_posix()),
    ]


def test_the_launch_directory_decides_and_an_id_is_only_a_name(agent, home, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(agent.root))
    agent.send("Stop", cwd=str(home), session_id="../../x y")
    [name] = os.listdir(agent.folder / "raw")
    assert re.fullmatch(r"xy\+[0-9a-f]{16}\.jsonl", name)

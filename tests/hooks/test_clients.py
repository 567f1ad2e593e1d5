"""Each translator, on its client's payloads and with its exact answers."""

import json
from unittest.mock import ANY

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from herdbook import open_vault
from herdbook.api import internal
from herdbook.hooks import clients
from herdbook.hooks.dispatch import answer
from support import note

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@ def f\n x\n-old\n+new\n*** End Patch"
CHANGE = {"old_string": "old", "new_string": "new"}
CAMEL = ("sessionStart", "userPromptSubmitted", "preToolUse", "postToolUse")
PASCAL = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse")
START, PROMPT, BEFORE, AFTER = range(4)
# Its names for those four events, the keys of a tool's answer, and a read, an edit and a command.
CLIENTS = {
    "claude": (
        PASCAL,
        "tool_response",
        ("Read", {"file_path": "a.py", "offset": 3, "limit": 2}),
        ("Edit", {"file_path": "a.py", **CHANGE}),
        "Bash",
    ),
    "codex": (
        PASCAL,
        "tool_response",
        ("Bash", {"command": "nl -ba a.py | sed -n '3,4p'"}),
        ("apply_patch", {"command": PATCH}),
        "Bash",
    ),
    "gemini": (
        ("SessionStart", "BeforeAgent", "BeforeTool", "AfterTool"),
        "tool_response",
        ("read_file", {"file_path": "a.py", "start_line": 3, "end_line": 4}),
        ("replace", {"file_path": "a.py", **CHANGE}),
        "run_shell_command",
    ),
    "cursor": (
        ("sessionStart", "beforeSubmitPrompt", "preToolUse", "postToolUse"),
        "tool_output",
        ("Read", {"file_path": "a.py", "offset": 3, "limit": 2}),
        ("Write", {"file_path": "a.py", **CHANGE}),
        "Shell",
    ),
    "copilot": (
        CAMEL,
        "toolResult",
        ("view", {"path": "a.py", "view_range": [3, 4]}),
        ("edit", {"path": "a.py", "old_str": "old", "new_str": "new"}),
        "bash",
    ),
    "copilot-pascal": (
        PASCAL,
        "tool_result",
        ("Read", {"path": "a.py", "view_range": [3, 4]}),
        ("Edit", {"path": "a.py", "old_str": "old", "new_str": "new"}),
        "Bash",
    ),
    "vscode": (
        PASCAL,
        "tool_response",
        ("read_file", {"filePath": "a.py", "startLine": 3, "endLine": 4}),
        (
            "multi_replace_string_in_file",
            {"replacements": [{"filePath": "a.py", "oldString": "old", "newString": "new"}]},
        ),
        "run_in_terminal",
    ),
}
each_client = pytest.mark.parametrize("client", CLIENTS)


def payload(client, agent, moment, call=None, result="ok", **fields):
    names, result_key, *_ = CLIENTS[client]
    fields |= {START: {"source": "startup"}, AFTER: {result_key: result}}.get(moment, {})
    root, stamp = str(agent.root), "2026-01-01T00:00:00Z"
    if client == "copilot":
        tool = {"toolName": call[0], "toolArgs": json.dumps(call[1])} if call else {}
        return {"sessionId": agent.id, "timestamp": 1, "cwd": root, **tool, **fields}
    own = {
        "claude": {"transcript_path": "/h/.claude/projects/p/s.jsonl"},
        "codex": {"transcript_path": "/h/.codex/sessions/2026/01/01/rollout-1-s.jsonl"},
        "gemini": {"transcript_path": "/h/.gemini/tmp/p/chats/session-1.jsonl", "timestamp": stamp},
        "cursor": {"conversation_id": agent.id, "workspace_roots": [root], "cwd": ""},
        "copilot-pascal": {"timestamp": stamp},
        "vscode": {"transcript_path": "/h/transcripts/s.jsonl", "timestamp": stamp},
    }[client]
    tool = {"tool_name": call[0], "tool_input": call[1]} if call else {}
    return agent.event(names[moment]) | own | tool | fields


def words(client, moment):
    """The arguments that `setup` writes."""
    if client.startswith(("copilot", "vscode")):
        return ["copilot", (PASCAL if client == "copilot-pascal" else CAMEL)[moment]]
    return [client]


def call_of(sent):
    client, named = clients.choose(sent, [])
    return clients.translator(client).read(sent, named).call


def context(client, moment):
    if client == "cursor":
        return {"additional_context": ANY}
    if client.startswith("copilot"):
        return {"additionalContext": ANY}
    name = CLIENTS[client][0][moment]
    return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": ANY}}


@each_client
@pytest.mark.parametrize("named", [False, True])
async def test_a_session_is_answered_in_the_clients_form(agent, client, named):
    def send(moment, *args):
        text = answer(payload(client, agent, moment, *args), words(client, moment) * named)
        return json.loads(text or "{}")

    _, _, read, edit, _ = CLIENTS[client]
    async with open_vault(author="ada", project=agent.root) as vault:
        await internal.claim(vault, "api", files=["a.py"])
    assert send(START) == context(client, START)
    assert send(BEFORE, read) == {}
    denial = {"permissionDecision": "deny", "permissionDecisionReason": ANY}
    assert send(BEFORE, edit) == {
        "gemini": {"decision": "deny", "reason": ANY},
        "cursor": {"permission": "deny", "agent_message": ANY, "user_message": ANY},
        "copilot": denial,
        "copilot-pascal": denial,
    }.get(client, {"hookSpecificOutput": {"hookEventName": "PreToolUse", **denial}})
    agent.write_file()
    told = [send(BEFORE, edit), send(AFTER, edit)]
    early = client in ("claude", "codex", "vscode")
    assert told == ([context(client, BEFORE), {}] if early else [{}, context(client, AFTER)])
    assert "claimed by ada" in str(told)
    assert agent.lines()[-1]["summary"] == "Modified a.py"


@each_client
def test_what_a_call_reads_and_edits(agent, client):
    _, _, read, edit, _ = CLIENTS[client]
    (path := agent.root / "a.py").touch()
    call = call_of(payload(client, agent, AFTER, read))
    assert [vars(one) for one in call.reads] == [{"path": path.as_posix(), "first": 3, "last": 4}]
    assert (call.after, call.failed, call.edits) == (True, "", [])
    call = call_of(payload(client, agent, BEFORE, edit))
    [one] = call.edits
    assert (call.after, one.path) == (False, path.as_posix())
    assert one.old == ["x\nold" if client == "codex" else "old"]


@each_client
async def test_a_read_brings_its_memory_once(agent, client):
    (agent.root / "a.py").write_text("x = 1\n" * 5)
    async with open_vault(project=agent.root) as vault:
        memory = await note(vault, files=["a.py"])
    sent = [
        (payload(client, agent, at, CLIENTS[client][2]), words(client, at))
        for at in (BEFORE, AFTER)
    ]
    assert "".join(answer(*one) for one in sent).count(memory.id) == 1


def test_a_patch_of_several_files_by_a_subagent(agent):
    more = "*** Move to: b.py\n@@\n-1\n@@\n-2\n*** Add File: c d.py\n+3\n*** Delete File: e\n"
    patch = f"*** Begin Patch\n*** Update File: a.py\n{more}*** End Patch"
    for tool, command in (("apply_patch", patch), ("Bash", f"apply_patch <<'E'\n{patch}\nE")):
        call = call_of(payload("codex", agent, BEFORE, (tool, {"command": command}), agent_id="7"))
        found = {one.path.removeprefix(f"{agent.root.as_posix()}/"): one.old for one in call.edits}
        assert found == {"a.py": ["1", "2"], "b.py": [], "c d.py": [], "e": []}
        assert call.agent == "7"


@pytest.mark.parametrize(
    ("client", "result", "fields", "failed", "heard"),
    [
        ("claude", {"stdout": "boom"}, {}, "", True),
        ("claude", None, {"hook_event_name": "PostToolUseFailure", "error": "boom"}, "yes", True),
        ("codex", "boom", {}, "maybe", True),
        ("gemini", {"llmContent": "Output: boom\nExit Code: 3\nPGID: 1"}, {}, "yes", True),
        ("gemini", {"llmContent": "Output: boom"}, {}, "", True),
        ("gemini", {"error": {"message": "boom"}}, {}, "yes", False),
        ("cursor", '{"exitCode": 1, "stderr": "boom"}', {}, "yes", True),
        ("cursor", '{"exitCode": 0, "stdout": "boom"}', {}, "", True),
        (
            *("cursor", None),
            {"hook_event_name": "postToolUseFailure", "error_message": "boom"},
            *("yes", False),
        ),
        ("copilot", {"textResultForLlm": "boom\n<exited with exit code 2>"}, {}, "yes", True),
        ("copilot-pascal", {"text_result_for_llm": "boom"}, {}, "", True),
        ("vscode", "boom\nCommand exited with code 1", {}, "yes", True),
    ],
)
def test_a_failed_command(agent, client, result, fields, failed, heard):
    command = (CLIENTS[client][4], {"command": "make"})
    call = call_of(payload(client, agent, AFTER, command, result, **fields))
    assert (call.failed, bool(call.cap.most), call.command) == (failed, heard, "make")
    assert "boom" in call.output


@pytest.mark.parametrize(("own", "other"), [("cursor", "cursor"), ("copilot", "copilot-pascal")])
def test_an_event_that_reaches_two_entries_counts_once(agent, own, other):
    assert agent.id in answer(payload(own, agent, START), words(own, START))
    assert answer(payload(other, agent, START)) in ("", "{}")
    for _ in range(2):  # The same call twice is two calls.
        answer(payload(other, agent, AFTER, CLIENTS[other][2]))
    for _ in range(2):
        answer(payload(own, agent, AFTER, CLIENTS[own][2]), words(own, AFTER))
    events = [line["event"] for line in agent.lines()]
    assert events == ["session_start", "gate_decision", "tool_use", "tool_use"]


def test_codex_keeps_its_session_in_another_folder_and_its_cap_in_bytes(agent, tmp_path):
    transcript = tmp_path / "rollout-1.jsonl"
    transcript.write_text(json.dumps({"type": "session_meta", "payload": {"cwd": str(agent.root)}}))
    agent.write_file()
    place = {"cwd": str(tmp_path), "transcript_path": str(transcript)}
    assert answer(payload("codex", agent, BEFORE, ("Bash", {"command": "make"}), **place)) == ""
    assert not (tmp_path / ".claude-sessions").exists()
    lines = (f"- [2026-01-01] Y: {n} {'語' * 300}\n" for n in range(30))
    (agent.folder / "decisions.md").write_text("## T\n" + "".join(lines), "utf-8")
    for n in range(12):
        agent.sibling(f"{n:04}aaaa").write_file(f"---\nsummary: {'語' * 300}\n---\n")
    told = json.loads(answer(payload("codex", agent, START)))["hookSpecificOutput"]
    assert 2000 < len(told["additionalContext"].encode()) <= 9900


@pytest.mark.parametrize(
    ("client", "prompt", "logged"),
    [
        ("claude", "<task-notification>\n<id>1</id>\n</task-notification>\n", None),
        ("claude", "<system-reminder>a</system-reminder> <bash-stdout>b</bash-stdout>", None),
        ("claude", "<ide_opened_file>a.py</ide_opened_file>\nFix it", "Fix it"),
        ("claude", "Why <task-notification>a</task-notification>?", ...),
        ("claude", "<task-notification> means what?", ...),
        ("claude", "<div>a</div>", ...),
        ("codex", '<hook_prompt hook_run_id="1">Go on</hook_prompt>', None),
        ("gemini", "<hook_context>Ours &lt;a&gt;</hook_context>\n\nFix it", "Fix it"),
    ],
)
def test_only_what_was_typed_is_a_prompt(agent, client, prompt, logged):
    told = answer(payload(client, agent, PROMPT, prompt=prompt))
    if logged is None:
        assert (told, agent.raw.exists()) == ("", False)
    else:
        assert agent.lines()[0]["prompt"] == (prompt if logged is ... else logged)


def test_geminis_precompress_is_no_compaction(agent):
    assert answer(agent.event("PreCompress", trigger="auto")) == ""
    assert not agent.raw.exists()


ODD = st.sampled_from([None, 7, -1.5, True, "", "\0", "\ud800", "{", [], [None], {}, {"a": []}])


@each_client
def test_a_field_of_any_shape_troubles_nothing(agent, client, capfd):
    @settings(max_examples=40)
    @given(st.data(), st.sampled_from([BEFORE, AFTER]), st.sampled_from([2, 3]), ODD)
    def check(data, moment, tool, value):
        name, arguments = CLIENTS[client][tool]
        arguments = dict(arguments)
        sent = payload(client, agent, moment, (name, arguments))
        holder = data.draw(st.sampled_from([sent, arguments]))
        key = data.draw(st.sampled_from(sorted(set(holder) - {"cwd", "workspace_roots"})))
        holder[key] = value
        assert isinstance(json.loads(answer(sent, words(client, moment)) or "{}"), dict)
        assert capfd.readouterr().err == ""

    check()

import os
import re
from pathlib import Path

import pytest

from herdbook.sessions.folder import session_file
from support import symlink


def test_following_the_reminder_opens_the_gate_for_that_session_alone(agent):
    assert agent.is_denied()
    reminder = agent.reminder()
    assert f'`session_id` "{agent.id}"' in reminder
    path, text = re.search(r"create (\S+) with:\n(.*?)\n- Or", reminder, re.S).groups()
    assert not agent.is_denied("Write", file_path=path)
    Path(path).write_text(text)
    assert not agent.is_denied()
    assert agent.reminder() == ""
    assert agent.sibling().is_denied()
    assert [x["decision"] for x in agent.lines() if "decision" in x] == ["deny", "reminder"]


@pytest.mark.parametrize(
    ("text", "opens"),
    [
        ("\ufeff---\r\nsession_id: '1a2b3c4d'  # mine\r\n---\r\n", True),
        ('\n---\nsummary: a --- b\nsession_id: "1a2b3c4d"\n---\n', True),
        ("", False),
        ("---\ndate: 2026-01-01\n---\nsession_id: 1a2b3c4d\n", False),
        ("---\nsession_id: 1a2b3c4d-another\n---\n", False),
    ],
)
def test_a_file_counts_by_its_frontmatter(agent, text, opens):
    agent.write_file(text)
    assert agent.is_denied() != opens


def test_a_file_that_is_renamed_is_found_and_one_taken_over_is_not(agent):
    path = agent.write_file()
    assert not agent.is_denied()
    path = path.rename(path.with_name("2026-01-01-better-name.md"))
    assert not agent.is_denied()
    path.write_text("---\nsession_id: 99990000\n---\n")
    assert agent.is_denied()


def test_a_file_mended_in_place_after_a_denial_is_found(agent):
    path = agent.write_file("")
    assert agent.is_denied()
    agent.write_file()
    os.utime(path, (0, 0))
    assert not agent.is_denied()


def test_the_peers_folder_is_read_and_not_changed():
    folder = Path(__file__).parent.parent / "fixtures/claude-sessions"
    before = set(folder.rglob("*"))
    found = session_file(str(folder), "5e6f7a8b-0000-4000-8000-000000000002")
    assert Path(found).name == "2026-12-08-outbox-migration.md"
    assert set(folder.rglob("*")) == before


@pytest.mark.parametrize("length", [8, 36])
def test_opting_out(agent, length):
    marker = agent.folder / ".opt-out" / agent.id[:length]
    assert not agent.is_denied("Write", file_path=str(marker))
    assert agent.sibling().is_denied("Write", file_path=str(marker))
    marker.touch()
    assert not agent.is_denied()
    assert agent.reminder() == ""


def test_tools_that_pass(agent):
    for tool in ("mcp__herdbook__session_note", "mcp__plugin_a_b__session_note", "ToolSearch"):
        assert not agent.is_denied(tool)
    assert not agent.is_denied("mcp__herdbook__memory_write")
    assert agent.is_denied("mcp__github__create_issue")


def test_paths_are_resolved(agent):
    assert not agent.is_denied("Edit", file_path=".claude-sessions/sessions/a.md")
    for path in ("sessions/../../README.md", "sessions/a.py", "log.md"):
        assert agent.is_denied("Write", file_path=f"{agent.folder}/{path}"), path


def test_a_link_among_the_sessions_is_no_session_file(agent):
    link = agent.folder / "sessions/link.md"
    assert not agent.is_denied("Write", file_path=str(link))
    symlink(link, agent.root / "README.md")
    assert agent.is_denied("Write", file_path=str(link))


def test_a_live_siblings_file_cannot_be_taken(agent):
    sibling = agent.sibling()
    path = sibling.write_file()
    assert not sibling.is_denied()
    assert agent.is_denied("Edit", file_path=str(path))
    sibling.send("SessionEnd")
    assert not agent.is_denied("Edit", file_path=str(path))


def test_a_note_command_passes_but_takes_no_other_along(agent):
    for rest in ("", " --intent 'a; b && $(c)'", ' --intent "it\'s $5; \\"x\\"" \\\n --json\n'):
        assert not agent.is_denied("Bash", command=f"herdbook session-note{rest}"), rest
    chained = ("; make", " && make", " | sh", " > x", "\nmake", ' "$(make)"', " `make`")
    for rest in (*chained, " # '\nmake\n'", " 'open", " \\'; make; \\'"):
        assert agent.is_denied("Bash", command=f"herdbook session-note{rest}"), rest


def test_the_setting_and_its_order(agent, home, monkeypatch):
    def effects():
        return bool(agent.reminder()), agent.is_denied()

    (home / ".herdbook").mkdir(exist_ok=True)
    (home / ".herdbook/config.json").write_text('\ufeff{"gate": "remind"}', "utf-8")
    assert effects() == (True, False)
    config = agent.root / ".memory/.herdbook/config.yaml"
    config.parent.mkdir(parents=True)
    config.write_bytes(b"format: 1\r\nother:\r\n  gate: deny\r\ngate: 'off' # quiet\r\n")
    assert effects() == (False, False)
    monkeypatch.setenv("HERDBOOK_GATE", "deny")
    assert effects() == (True, True)


def test_a_wrong_setting_fails_open_and_is_named(agent, monkeypatch):
    monkeypatch.setenv("HERDBOOK_GATE", "of")
    assert not agent.is_denied()
    assert "$HERDBOOK_GATE must be deny" in agent.send("SessionStart")["systemMessage"]


def test_a_folder_that_cannot_be_made_fails_open(agent):
    agent.folder.write_text("a file")
    assert not agent.is_denied()

"""Files as editors, Windows and people save them, through a whole vault; and fuzzed parsers."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from herdbook import InvalidError, TooLargeError
from herdbook.model import receipt
from herdbook.model.config import load_config
from herdbook.sessions import decisions, parser, tiers
from support import git, note

CLEAN = """---
name: Café rule
description: Deploy rule: tag first
type: feedback
tags: [2026, no]
created_at: 2026-04-14
---
Сначала тег. 先にタグ。
"""
SAVED = [
    CLEAN,
    "\ufeff" + CLEAN,
    CLEAN.replace("\n", "\r\n"),
    "\n\n" + CLEAN,
    CLEAN.rstrip(),
    CLEAN.replace("type: feedback", "Type: Feedback"),
    CLEAN.replace("[2026, no]", "2026, no"),
    CLEAN.replace("2026-04-14", "2026/4/14"),
    CLEAN.replace("2026-04-14", "April 14, 2026"),
    CLEAN.replace("name:", "# Ask ops.\nowner: ops\nname:"),
]


async def test_ten_files_read_alike_and_the_unreadable_one_is_named(vault):
    await note(vault)
    folder = vault.path / "memories/feedback"
    folder.mkdir()
    for number, text in enumerate(SAVED):
        (folder / f"notes{number}.md").write_bytes(text.encode())
    (folder / "bad.md").write_bytes(CLEAN.encode("utf-16"))
    await vault.reindex()

    found = await vault.search("тег", limit=20)
    assert len(found.results) == 10
    assert ["bad.md" in warning and "UTF-8" in warning for warning in found.warnings] == [True]
    for hit in found.results:
        memory = (await vault.update(hit.id, importance=1)).memory
        assert (memory.name, memory.description, memory.type, memory.tags, memory.body) == (
            *("Café rule", "Deploy rule: tag first", "feedback", ["2026", "no"]),
            "Сначала тег. 先にタグ。",
        )
        assert memory.created_at == "2026-04-14T00:00:00.000Z"
    assert "# Ask ops.\nowner: ops\n" in (folder / "notes9.md").read_text("utf-8")
    await vault.sync()
    assert git(vault.path, "status", "--porcelain") == "?? memories/feedback/bad.md"
    assert (folder / "bad.md").read_bytes() == CLEAN.encode("utf-16")


def test_the_config_reads_alike_in_any_case():
    clean, _ = load_config("c", b"write_to: project\nsync:\n  timeout_s: 5\n")
    typed = "\ufeffWrite-To: Project\r\nSync:\r\n\tTimeout_S: '5'".encode()
    assert load_config("c", typed) == (clean, [])
    assert (clean.write_to, clean.sync.timeout_s) == ("project", 5)


def pieces(*parts):
    return st.lists(st.sampled_from(parts) | st.text(max_size=3), max_size=14).map("".join)


@settings(max_examples=300)
@given(pieces("path:", "grep:", "lines:", "command:", "@", ":", "1-2", "#", "../", "/", "a", " "))
def test_a_receipt_is_refused_or_reads_back_the_same(text):
    try:
        parsed = receipt.parse(text)
    except (InvalidError, TooLargeError):
        return
    assert receipt.parse(str(parsed)) == parsed
    assert ".." not in parsed.path.split("/")


@pytest.mark.parametrize("tier", ["hot", "cold"])
@settings(max_examples=150)
@given(
    text=pieces(
        *("---\n", "\n", "\r\n", "## Decisions\n", "## Open Items\n", "- [ ] ", "- [2026-01-02] "),
        *("tags: [", "date: ", "summary: ", '"', "~~", "SUPERSEDED", "Y: ", "Session: "),
    )
)
def test_any_session_text_parses_and_renders_within_its_room(tier, text):
    assert len(tiers.render(parser.parse("2026-01-02-x", text), tier, 120)) <= 120
    assert len(decisions.parse(text)) <= len(text.splitlines())


def test_no_break_spaces_in_decisions_are_spaces():
    clean = "## CI\n- [2026-12-21] Y: Retry. Confidence: low. Session: 9c0d1e2f\n"
    assert decisions.parse(clean.replace(" ", "\xa0")) == decisions.parse(clean) != []

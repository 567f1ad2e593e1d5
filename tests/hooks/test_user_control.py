"""The off switch and the briefing's size, as agents meet them."""

import json
from pathlib import Path

import pytest

from herdbook import InvalidError, open_vault
from herdbook.hooks import entries
from herdbook.hooks.dispatch import answer
from herdbook.local import switch
from herdbook.model.text import utf16_length
from herdbook.server import context
from herdbook.server.holder import holding
from support import note


def set_size(home, size):
    (home / ".herdbook").mkdir(exist_ok=True)
    (home / ".herdbook" / "config.json").write_text(json.dumps({"briefing_size": size}))


def told(agent, name, **fields):
    return agent.send(name, **fields).get("hookSpecificOutput", {}).get("additionalContext", "")


async def instructions():
    async with holding(open_vault, early=False) as holder:
        text = await context.instructions(holder)
    assert "memory_search" in text
    return text


def test_hooks_do_nothing_while_off(agent):
    marker = Path(switch.marker(str(agent.root)))
    marker.parent.mkdir()
    marker.touch()
    for name in (*entries.NAMES, "PreToolUse"):
        assert answer(agent.event(name, tool_name="Read", prompt="Hello")) == ""
    assert not agent.folder.exists()
    marker.unlink()
    assert agent.is_denied()


@pytest.mark.anyio
async def test_briefing_size_caps_what_agents_get(agent, home, monkeypatch):
    monkeypatch.setenv("HERDBOOK_GATE", "off")
    prompt = "How do I rotate the zebra signing certificate?"
    async with open_vault() as vault:
        async with vault.batch() as batch:
            for n in range(12):
                batch.write(name=f"Rule {n}", type="user", body=f"Keep to rule number {n}.")
        await note(vault, "Rotate the zebra signing certificate with make rotate.", name="Zebra")
        set_size(home, 400)
        greeting = (await instructions()).partition("\n\n")[2]
        for text in (await vault.briefing(), told(agent, "SubagentStart"), greeting):
            assert "Rule" in text
            assert utf16_length(text) <= 400
        assert utf16_length(await vault.briefing(budget=2000)) > 400
        assert "make rotate" in told(agent.sibling(), "UserPromptSubmit", prompt=prompt)

        set_size(home, 0)
        assert await vault.briefing() == ""
        assert "mem_" not in told(agent, "SessionStart")
        assert told(agent, "UserPromptSubmit", prompt=prompt) == ""
        assert "Saved memories" not in await instructions()

        set_size(home, -1)
        with pytest.raises(InvalidError, match="briefing_size"):
            await vault.briefing()

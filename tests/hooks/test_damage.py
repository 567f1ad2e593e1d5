"""A damaged file in the session folder costs only itself."""

import json
import shutil
from pathlib import Path

import pytest

from herdbook import InvalidError, open_vault
from herdbook.sessions import decisions, markers
from support import run_cli, symlink

EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "PreCompact", "Stop")


def swap(path):
    if path.is_dir():
        shutil.rmtree(path)
        path.write_text("A file")
    else:
        path.unlink()
        path.mkdir()
        (path / "inside").touch()


DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size or 9)),
    "cut": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "swapped": swap,
}


@pytest.fixture
async def own(agent):
    async with open_vault(project=agent.root) as vault:
        yield vault


@pytest.mark.parametrize("damage", [*DAMAGE, "folders"])
async def test_what_is_derived_comes_back_without_a_word(agent, own, damage, capfd):
    folder, parts = agent.folder, {"session_id": agent.id, "tags": ["db"]}
    first = await own.session_note(decisions=["Use npm", "Keep a Redis list"], **parts)
    await own.session_note(reversals=["Redis list: A Postgres outbox"], **parts)
    for decision in decisions.standing(folder):
        await own.delete(decision.memory_id)
    for name in EVENTS:
        agent.send(name, prompt="Hello", tool_name="Read")
    names = ("index.md", "topics.md", ".gitignore", "decisions.md")
    before = [(folder / name).read_bytes() for name in names]
    count = (await own.history()).changes

    spared = (folder / "sessions", Path(first.path), folder / "decisions.md")
    for path in [path for path in folder.rglob("*") if path not in spared]:
        if path.exists() and path.is_dir() == (damage == "folders"):
            DAMAGE.get(damage, swap)(path)
    assert not agent.is_denied()
    for name in EVENTS:
        assert "systemMessage" not in agent.send(name, prompt="Again", tool_name="Read")
    again = await own.session_note(**parts)
    assert (again.path, again.warnings) == (first.path, [])
    assert [(folder / name).read_bytes().strip() for name in names] == [x.strip() for x in before]
    assert (await own.history()).changes == count
    assert [marker["session_id"] for marker in markers.live(str(folder))] == [agent.id]
    assert json.loads(agent.raw.read_bytes().splitlines()[-1])["event"] == "stop"
    assert "Again" in agent.log.read_text()
    agent.send("SessionEnd")
    assert capfd.readouterr().err == ""


async def test_an_index_that_is_not_utf8_costs_only_itself(agent, own):
    await own.session_note(intent="One")
    (index := agent.folder / "index.md").write_bytes(b"caf\xe9\n")
    [warning] = (await own.session_note(tags=["db"])).warnings
    assert warning.startswith(str(index))
    assert "Delete it" in warning
    assert "## db" in (agent.folder / "topics.md").read_text()
    index.unlink()
    assert (await own.session_note()).warnings == []
    assert "One" in index.read_text()


async def test_unreadable_decisions_stop_only_decisions(agent, own):
    (path := agent.folder / "decisions.md").mkdir(parents=True)
    assert (await own.session_note(intent="One")).warnings == []
    for command in ("sessions", "analytics"):
        done = run_cli(command, cwd=agent.root)
        assert (done.returncode, "Traceback" in done.stderr) == (0, False)
    with pytest.raises(InvalidError, match="move it away"):
        await own.session_note(decisions=["Use npm"])
    path.rename(agent.root / "away")
    assert len((await own.session_note(decisions=["Use npm"])).decisions) == 1


def test_a_log_that_cannot_be_written_costs_neither_gate_nor_marker(agent):
    agent.raw.parent.mkdir(parents=True)
    symlink(agent.raw, agent.root / "elsewhere")
    assert "no session file yet" in agent.reminder()
    assert agent.is_denied()
    assert "Hello" in agent.log.read_text()
    assert len(markers.live(str(agent.folder))) == 1

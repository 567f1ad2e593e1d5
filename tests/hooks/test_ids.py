"""All of a session's id counts."""

import os
import re
from pathlib import Path

import pytest

from herdbook import InvalidError, open_vault
from herdbook.sessions import decisions, markers, parser
from herdbook.sessions.folder import clean_id
from support import cli_json

UUID = "1a2b3c4d-0000-4000-8000-00000000000"
PAIRS = [
    ("export-job-1", "export-job-2"),
    ("export-j", "export-job-1"),
    ("export-job-1", "export-j"),
    ("job1", "job_1"),
    ("a/b", "a:b"),
    ("Job", "job"),
    ("仕事", "作業"),
    ("x" * 128 + "1", "x" * 128 + "2"),
    (f"{UUID}1", f"{UUID}2"),
]


@pytest.fixture
async def notes(agent, tmp_path):
    async with open_vault(tmp_path / "vault", project=agent.root) as vault:
        yield vault.session_note


@pytest.mark.parametrize("ids", PAIRS)
async def test_look_alikes_share_nothing(agent, notes, ids):
    sessions = first, second = [agent.sibling(id) for id in ids]
    paths = []
    for number, session in enumerate(sessions):
        assert session.is_denied()
        told = session.send("UserPromptSubmit", prompt=f"Prompt {number}")
        [id] = re.findall(r'`session_id` "(.*?)"', told["hookSpecificOutput"]["additionalContext"])
        noted = await notes(session_id=id, summary=f"S{number}", decisions=[f"Choice {number}"])
        assert (noted.session_id, noted.warnings) == (id, [])
        assert not session.is_denied()
        paths.append(noted.path)
    canonical = list(map(clean_id, ids))
    assert [parser.load(path).summary for path in paths] == ["S0", "S1"]
    assert [one.session_id for one in decisions.standing(agent.folder)] == canonical
    assert {one["session_id"] for one in markers.live(str(agent.folder))} == set(canonical)
    assert len({name.casefold() for name in os.listdir(agent.folder / "raw")}) == 2

    Path(paths[0]).rename(agent.root / "away.md")
    Path(first.reminder().split()[-1]).touch()
    assert not first.is_denied()
    assert re.findall(r"Prompt \d", agent.log.read_text()) == ["Prompt 1"]
    assert len(os.listdir(agent.folder / "raw")) == 1
    assert (await notes(session_id=canonical[0], intent="More")).path is None
    assert (await notes(session_id=canonical[1], intent="More")).path == paths[1]
    second.send("Stop")
    assert len(os.listdir(agent.folder / "raw")) == 1


async def test_show_takes_the_whole_id(agent, notes):
    for id in ("job 1", "job 10", "job-1", "job-10"):
        await notes(session_id=id, summary=id)
    for id in ("job 1", "job-1"):
        assert cli_json("sessions", "show", id, cwd=agent.root)["session"]["summary"] == id


@pytest.mark.parametrize(
    ("id", "stored", "alike"),
    [
        ("export-job-1", "export-j", "export-job-2"),
        ("my_job", "myjob", "my.job"),
        (f"{UUID}1", "1a2b3c4d", f"{UUID}2"),
    ],
)
@pytest.mark.parametrize("hooked", [True, False])
async def test_a_file_with_a_short_id_goes_on_with_one_session(
    agent, notes, id, stored, alike, hooked
):
    path = agent.write_file(f'---\nsession_id: "{stored}"\n---\n## Intent\nOld.\n')
    if hooked:
        assert not agent.sibling(id).is_denied()
        assert agent.sibling(alike).is_denied()
    assert (await notes(session_id=id, intent="New.")).path == str(path)
    assert (await notes(session_id=alike, intent="Other.")).path != str(path)
    session = parser.load(path)
    assert (session.session_id, session.intent) == (id, "Old.\n\nNew.")


async def test_a_note_may_shorten_a_uuid_while_only_one_fits(notes):
    first = await notes(session_id=f"{UUID}1", intent="One")
    assert (await notes(session_id="1a2b3c4d", intent="More")).path == first.path
    await notes(session_id=f"{UUID}2", intent="Two")
    with pytest.raises(InvalidError, match="Give the whole one") as refusal:
        await notes(session_id="1a2b3c4d", intent="Which")
    whole = re.search(r"ids: ([\w-]+)", refusal.value.message)[1]
    assert (await notes(session_id=whole, intent="Which")).path == first.path

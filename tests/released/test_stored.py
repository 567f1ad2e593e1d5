"""A home folder that the release wrote opens whole, and work goes on in it."""

import json
import re
from pathlib import Path

import pytest
from released.archive import unpack
from released.questions import ask

from herdbook import open_vault
from support import assert_whole, body_of, cli_json, converge, git

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "answers.json").read_text(encoding="utf-8"))
FIELDS = set(re.findall(r": field (\w+)", (HERE / "surface.txt").read_text()))
IDS = {memory["name"]: memory["id"] for memory in ANSWERS["export"]["memories"]}


@pytest.fixture(autouse=True)
def stored(home):
    unpack(home)


def as_released(today, then):
    """Leave out keys that are new since the release. One that it knew, as `warnings`, stays."""
    if isinstance(today, dict) and isinstance(then, dict):
        known = [key for key in today if key in then or key in FIELDS]
        return {key: as_released(today[key], then.get(key)) for key in known}
    if isinstance(today, list) and isinstance(then, list) and len(today) == len(then):
        return [as_released(*pair) for pair in zip(today, then, strict=True)]
    return today


def files(home):
    paths = [path for path in home.rglob("*") if path.is_file() and ".git" not in path.parts]
    return {path: path.read_bytes() for path in paths if path.suffix in (".md", ".yaml")}


async def test_the_answers_are_those_that_the_release_gave(home):
    before = files(home)
    today = await ask()
    assert list(today) == list(ANSWERS)
    for question, answer in ANSWERS.items():
        assert as_released(today[question], answer) == answer, question
    assert files(home) == before


async def test_work_goes_on_and_what_was_waiting_reaches_the_remote(home, tmp_path):
    head = git(home / "notes", "rev-parse", "origin/main")
    async with (
        open_vault(project=home / "api", sync=False) as vault,
        open_vault(tmp_path / "new", project="acme/api", sync=False) as new,
    ):
        # No commit holds this base: it is the hand edit, as the release showed it.
        shown = ANSWERS["read Editor"]["memory"]
        editor = vault.path / "memories/user/editor.md"
        editor.write_text(editor.read_text().replace("vim keys", "its own keys"))
        body = shown["body"].replace("Zed", "Kate")
        await vault.update("editor", body=body, base_revision=shown["revision"])
        await vault.write(name="Today", type="project", body="Written after the upgrade.")
        await vault.restore(IDS["Queue"])
        [conflict] = ANSWERS["conflicts"]
        await vault.resolve(IDS["Port"], keep="other", revisions=[conflict["revision"]])
        await vault.sync()
        await new.init(str(home / "remote.git"))
        await converge(vault, new)

        listed = (await new.list(profile="all", limit=100)).memories
        assert {memory.name: await body_of(new, memory.id) for memory in listed} == {
            **{
                memory["name"]: memory["body"]
                for memory in ANSWERS["export"]["memories"]
                if memory["name"] not in ("Signing", "Stand-up")  # These are in other vaults.
            },
            "Editor": "Ada uses Kate.\nWith its own keys.",
            "Port": "The port is 82.",
            "Today": "Written after the upgrade.",
            "Unpulled": "Only the remote has this.",
        }
        assert await new.conflicts() == []
        text = (await new.source("editor")).text
        for kept in ("# Typed by a person.", "# one so far", "{team: platform, round: 2}"):
            assert kept in text
    git(home / "remote.git", "merge-base", "--is-ancestor", head, "main")


async def test_the_session_the_project_vault_and_the_mapped_vault_take_more(home):
    [file] = (home / "api/.claude-sessions/sessions").iterdir()
    async with open_vault(project=home / "api", sync=False) as vault:
        noted = await vault.session_note(
            session_id="5e6f7a8b", done_items=["Backfill jobs"], reversals=["outbox: Use Kafka"]
        )
        assert Path(noted.path) == file
        assert "- [ ] Alert on depth\n- [x] Backfill jobs" in file.read_text()
        assert noted.decisions[0].reversed.id == IDS["Use an outbox"]
        # The decisions that the release saved are not saved a second time.
        assert (await vault.list(profile="all")).total == ANSWERS["list"]["total"] + 1

        await vault.update(IDS["Signing"], append="With SHA-256.")
        assert "+With SHA-256." in git(home / "api", "diff", ".memory")
        assert (await vault.doctor()).verdicts == ANSWERS["stats"]["verdicts"]
        await vault.write(name="Rota", type="project", body="Weekly.", profile="team/ops")
    assert len(list((home / "team/memories/project").iterdir())) == 2
    assert_whole(home / "team")


def test_the_export_imports_whole(home):
    cli_json("import", "--from", "json", home / "export.json", "--vault", home / "empty")
    exported = json.loads((home / "export.json").read_text())
    assert as_released(cli_json("export", "--vault", home / "empty"), exported) == exported

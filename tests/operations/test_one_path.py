"""Every change is routed, checked and synced alike; and a name has one form."""

import json
import unicodedata

import pytest

from herdbook import InvalidError, open_vault
from herdbook.operations import project_vault
from support import cli_json, code_repository, converge, git, note, run_cli

NFC, NFD = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))


@pytest.fixture
def app(tmp_path):
    return code_repository(tmp_path / "app", "git@host:acme/app.git")


@pytest.fixture
def team(home, tmp_path):
    (home / ".herdbook").mkdir()
    routes = {"vaults": {"acme/*": str(tmp_path / "team")}}
    (home / ".herdbook/config.json").write_text(json.dumps(routes))
    return tmp_path / "team"


def test_a_fix_by_the_doctor_is_synced(app, remote):
    cli_json("init", remote)
    cli_json("add", "-n", "N", "-t", "project", "-b", "B", "--evidence", "README.md", cwd=app)
    git(app, "mv", "README.md", "INTRO.md")
    git(app, "commit", "-m", "Rename")
    assert cli_json("doctor", "--fix", cwd=app)["fixed"]
    assert "path:INTRO.md" in git(remote, "show", "main")


def test_an_import_goes_where_an_add_would(app, team, home, remote, tmp_path):
    cli_json("init", remote, "--vault", team)
    notes = tmp_path / "notes"
    notes.mkdir()
    (notes / "work.md").write_text("---\nevidence: [path:gone.py]\n---\nFor the team.\n")
    (notes / "me.md").write_text("---\ntype: user\n---\nLikes tea.\n")
    command = ("import", "--from", "markdown", notes, "--project", app)
    assert len(cli_json(*command, "--dry-run")["paths"]) == 2
    assert not (home / ".herdbook/vault").exists()
    assert "gone.py" in cli_json(*command)["warnings"][0]
    pushed = git(remote, "log", "-p", "main")
    assert ("For the team." in pushed, "Likes tea." in pushed) == (True, False)
    assert "Likes tea." in git(home / ".herdbook/vault", "show")


def test_an_import_follows_write_to(app, tmp_path):
    cli_json("init", "--project", cwd=app)
    (app / ".memory/.herdbook/config.yaml").write_text("write_to: project\n")
    cli_json("compile", cwd=app)
    (app / "note.md").write_text("For the repository.\n")
    assert cli_json("import", "--from", "markdown", "note.md", cwd=app)["path"] == f"{app}/.memory"
    assert "For the repository." in (app / "AGENTS.md").read_text()


async def edit(vault, id, old, new):
    source = await vault.source(id)
    return await vault.edit(id, source.text.replace(old, new), base_revision=source.revision)


async def test_an_edit_has_the_checks_of_an_update(app, team):
    async with open_vault(project=app, sync=False) as vault:
        id = (await note(vault, evidence=["path:README.md"])).id
        refused = {
            "path:README.md": ("path:../../etc", "grep:(", "lines:README.md:5-9"),
            "type: project": ("type: user", f"type: project\nsupersedes: {id}"),
            "acme/app": ("global", "other/app", "all"),
        }
        for old, news in refused.items():
            for new in news:
                with pytest.raises(InvalidError):
                    await edit(vault, id, old, new)
        assert "fails" in (await edit(vault, id, "README.md", "src/gone.py")).warnings[0]
        anchored = await edit(vault, id, "path:src/gone.py", "lines:README.md:1-1")
        assert "#" in anchored.memory.evidence[0]
        assert "fails" in (await vault.undo()).warnings[0]


async def test_no_other_change_makes_a_team_memory_personal(app, team):
    async with open_vault(team, project=app, sync=False) as alone:
        personal = await note(alone, type="user")
        await alone.update(personal.id, type="project")
    async with open_vault(project=app, sync=False) as vault:
        for attempt in (vault.restore(personal.id, personal.revision), vault.undo(personal.id)):
            with pytest.raises(InvalidError, match="belongs in the vault"):
                await attempt


async def test_sharing_checks_receipts_and_takes_along_a_change_made_meanwhile(app, monkeypatch):
    async with open_vault(project=app, sync=False) as vault:
        await vault.init_project()
        memory = await note(vault, evidence=["path:gone.py"])
        listed = project_vault.Listed

        def after_an_append(*args):
            monkeypatch.setattr(project_vault, "Listed", listed)
            assert run_cli("update", memory.id, "--append", "Meanwhile.").returncode == 0
            return listed(*args)

        monkeypatch.setattr(project_vault, "Listed", after_an_append)
        shared = await vault.share(memory.id)
        assert "gone.py" in shared.warnings[0]
        now = (await vault.read(memory.id)).memory
        assert (now.vault, now.body) == ("project", f"{memory.body}\nMeanwhile.")


async def test_a_tag_or_profile_is_one_in_every_spelling(vault):
    first = await note(vault, "One.", tags=[NFC, NFD])
    second = await note(vault, "Two.", tags=[NFD.upper()])
    assert len(first.tags) == 1
    for spelling in (NFC, NFD):
        assert (await vault.list(tags=[spelling])).total == 2
    assert list((await vault.stats()).tags.values()) == [2]
    assert not (await vault.update(second.id, add_tags=[NFC])).changed
    assert (await vault.update(second.id, remove_tags=[NFC])).memory.tags == []
    await note(vault.view(author=NFD), "Three.", profile=f"acme/{NFD}")
    assert (await vault.list(profile=f"ACME/{NFC}")).total == 1
    assert len((await vault.history(author=NFC)).changes) == 1


async def test_ids_that_differ_only_in_case_are_held_or_flagged(clones, tmp_path):
    if (tmp_path / "A").exists():
        pytest.skip("this file system cannot hold both; tests/folding has its side")
    a, b = clones
    for clone, id in ((a, "Deploy"), (a, "deploy"), (b, "DEPLOY")):
        (clone.path / "memories/user").mkdir(parents=True, exist_ok=True)
        (clone.path / f"memories/user/{id}.md").write_text(f"By {id}.\n")
    assert "deploy.md has the id Deploy" in (await a.sync()).warnings[0]
    (a.path / "memories/user/deploy.md").rename(a.path / "memories/user/deploy-2.md")
    await converge(a, b)
    assert "letter case" in (await b.status()).problems[0].message

    export = cli_json("export", "--vault", a.path)
    (tmp_path / "export.json").write_text(json.dumps(export))
    result = cli_json("import", "--from", "json", tmp_path / "export.json")
    assert (len(result["imported"]), [s["reason"] for s in result["skipped"]]) == (2, ["id_taken"])

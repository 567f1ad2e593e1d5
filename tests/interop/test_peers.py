"""Elefante's vaults open in place, and its and oliphant's command lines keep working."""

import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from herdbook import open_vault
from herdbook.cli.app import app
from support import body_of, code_repository, git

SAMPLE = Path(__file__).parents[1] / "fixtures/elefante-vault"
PNPM = "mem_g2DaOga1cEbi"


async def test_an_elefante_vault_with_dirty_counters_syncs_and_loses_nothing(tmp_path, remote):
    one, other = tmp_path / "one", tmp_path / "other"
    shutil.copytree(SAMPLE, one)
    git(one, "init", "--initial-branch=main")
    git(one, "add", ".")
    git(one, "commit", "-m", "Elefante")
    git(one, "remote", "add", "origin", remote)
    git(one, "push", "origin", "main")
    git(tmp_path, "clone", remote, other)
    for count, clone in enumerate((one, other), 2):
        file = clone / f"memories/user/{PNPM}.md"
        file.write_text(file.read_text().replace("access_count: 1", f"access_count: {count}"))
        (clone / "index/search.json").write_text(f'{{"by": {count}}}')
    git(one, "commit", "-am", "Elefante's own commit")

    async with open_vault(one, sync=False) as a, open_vault(other, sync=False) as b:
        await b.update(PNPM, append="Also in CI.")
        for vault in (a, b, a):
            assert (await vault.sync()).conflicts == []
        assert await body_of(a, PNPM) == "Always use pnpm.\nAlso in CI."
        status = await b.status()
        assert (status.memories, status.problems) == (12, [])
    assert (other / "index/search.json").read_text() == '{"by": 2}'
    assert git(other, "status", "--porcelain") == ""


ELEFANTE = """init {remote}; status; add -n Port -t project -b 80 -d Why -p global --tags a,b
    read mem_; list -t project -p global -s importance -l 5; search port -t project -p global -l 5
    sync; reindex; delete mem_; --version"""
OLIPHANT = """init --project; m 'tokens use HMAC' --kind decision --tag a --tag b
    --evidence README.md
    --evidence file:README.md --evidence test:true --confidence 0.9 --source codex; recall tokens
    doctor --skip-commands --ci --json; compile; ls; stats; forget mem_
    help; help doctor; version"""


@pytest.mark.parametrize("script", [ELEFANTE, OLIPHANT], ids=["elefante", "oliphant"])
def test_a_peers_command_lines(script, tmp_path, remote, monkeypatch):
    monkeypatch.chdir(code_repository(tmp_path / "code"))
    lines = script.format(remote=remote).replace("\n    --", " --").replace("\n", ";")
    for line in lines.split(";"):
        result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == 0, (line, result.output)


def test_elefantes_variable_names_the_vault(tmp_path, monkeypatch):
    shutil.copytree(SAMPLE, tmp_path / "old")
    monkeypatch.setenv("ELEFANTE_VAULT_DIR", str(tmp_path / "old"))
    assert PNPM in CliRunner().invoke(app, ["search", "pnpm"]).stdout

import json
import os
import subprocess
from pathlib import Path

import anyio
import pytest
from click.testing import CliRunner

from herdbook import ConflictError, InvalidError, NotFoundError, StorageError, open_vault
from herdbook.cli.app import app
from herdbook.system.bare import native
from support import HERDBOOK, assert_whole, body_of, code_repository, git, note, posix_only


@pytest.fixture
def code(tmp_path):
    return code_repository(tmp_path / "code", "git@example.invalid:acme/api.git")


@pytest.fixture
async def both(tmp_path, code):
    async with open_vault(tmp_path / "vault", author="ada", project=code, sync=False) as vault:
        await vault.init_project()
        yield vault


async def test_a_shared_write_touches_nothing_of_the_teams_git(both, code):
    index, refs = (code / ".git/index").read_bytes(), git(code, "for-each-ref")
    memory = await note(both, share=True)
    await both.update(memory.id, type="reference")
    assert ((code / ".git/index").read_bytes(), git(code, "for-each-ref")) == (index, refs)
    assert git(code, "ls-files", "--others").split() == [
        ".memory/.herdbook/config.yaml",
        ".memory/.prettierrc",
        f".memory/memories/reference/{memory.id}.md",
    ]
    assert memory.vault == "project"
    assert not both.path.exists()


async def test_two_vaults_are_one_collection(both):
    written = [await note(both, f"port {n}", share=n % 2 == 0, importance=n) for n in range(6)]
    page = await both.list(sort="importance", limit=3, offset=2)
    assert [(m.id, m.vault) for m in page.memories] == [(m.id, m.vault) for m in written[3:0:-1]]
    assert page.total == 6
    assert (await both.search("port 3")).results[0].id == written[3].id
    assert (await both.search("port 4")).results[0].id == written[4].id
    assert (await both.list(profile="acme/web")).total == 0
    await note(both, "Newer", supersedes=[written[4].id])
    briefing = await both.briefing()
    assert [m.id in briefing for m in written] == [True, True, True, True, False, True]
    assert (await both.read(written[4].id)).memory.marks == ["superseded"]

    async def across():
        async with both.batch() as batch:
            batch.delete(written[0].id)
            batch.delete(written[1].id)

    with pytest.raises(InvalidError, match="one vault"):
        await across()


async def test_stale_updates_merge_across_connections(both, code):
    seen = await note(both, "Shared", share=True)

    async def agent(n):
        async with open_vault(both.path, project=code / ".memory", sync=False) as own:
            await own.update(seen.id, body=f"Shared\nLine {n}", base_revision=seen.revision)

    async with anyio.create_task_group() as group:
        for n in range(5):
            group.start_soon(agent, n)
    assert sorted((await body_of(both, seen.id)).split("\n"))[:5] == [f"Line {n}" for n in range(5)]
    assert len((await both.search("line")).results) == 1
    with pytest.raises(ConflictError):
        await both.delete(seen.id, base_revision=seen.revision)
    assert (await both.restore(seen.id, seen.revision)).memory.body == "Shared"


async def test_sharing_moves_a_memory(both):
    memory = await note(both, profile="global")
    shared = (await both.share(memory.id)).memory
    assert (shared.id, shared.vault, shared.profile) == (memory.id, "project", "acme/api")
    assert not (await both.share(memory.id)).created
    assert (await both.update(memory.id, append="More.")).memory.vault == "project"
    assert (await both.list(profile="all")).total == 1
    assert_whole(both.path)
    await both.delete(memory.id, reason="moved")
    with pytest.raises(NotFoundError, match=r"\(moved\)"):
        await both.read(memory.id)
    assert (await both.restore(memory.id)).memory.vault == "project"


async def test_write_to_project_takes_only_this_projects_writes(both, code):
    (code / ".memory/.herdbook/config.yaml").write_text("write_to: project\n")
    places = [(await note(both, profile=p)).vault for p in (None, "global", "acme/web")]
    assert places == ["project", "standalone", "standalone"]


async def test_a_foreign_memory_folder_is_no_vault(tmp_path, code):
    (code / ".memory").mkdir()
    (code / ".memory/memories.json").write_text("[]")
    async with open_vault(tmp_path / "vault", project=code) as vault:
        assert await vault.project_vault() is None
        with pytest.raises(InvalidError, match="init --project"):
            await note(vault, share=True)


async def test_each_worktree_has_its_own_files(both, code, tmp_path):
    memory = await note(both, share=True)
    git(code, "add", ".")
    git(code, "commit", "-m", "Remember")
    git(code, "worktree", "add", tmp_path / "linked")
    linked = both.view(project=tmp_path / "linked")
    await linked.update(memory.id, append="On the branch.")
    assert await body_of(both, memory.id) == "The port is 80."
    assert git(tmp_path / "linked", "status", "--porcelain").startswith("M .memory/")


async def test_an_interrupted_batch_is_finished_whole(both, code, monkeypatch):
    real, placed = native.replace, []

    def fail_at_the_second_file(source, target):
        if ".memory" in Path(target).parts and len(placed) == 1:
            raise OSError(28, "No space left on device")
        real(source, target)
        placed.extend([target] * (".memory" in Path(target).parts))

    async def two():
        async with both.batch() as batch:
            for name in "ab":
                batch.write(name=name, type="project", body=name, share=True)

    with monkeypatch.context() as patch:
        patch.setattr(native, "replace", fail_at_the_second_file)
        with pytest.raises(StorageError, match="next call will finish"):
            await two()
    assert len(list((code / ".memory/memories").rglob("*.md"))) == 1
    assert (await both.list()).total == 2


def test_remember_on_the_command_line(code, monkeypatch):
    def run(*args):
        result = CliRunner().invoke(app, [*args, "--json"], catch_exceptions=False)
        return result.exit_code, json.loads(result.stdout)

    monkeypatch.chdir(code)
    assert run("remember", "before", "the", "vault")[1]["memory"]["vault"] == "standalone"
    assert run("init", "--project") == (0, {"path": str(code / ".memory")})
    claim = ("remember", "tokens are signed with HMAC", "--tag", "auth", "--source", "codex")
    memory = run(*claim, "--evidence", "path:gone.py")[1]["memory"]
    assert [memory[key] for key in ("vault", "type", "name", "author", "confidence")] == [
        *("project", "project", "tokens are signed with HMAC", "codex", 0.8)
    ]
    assert run("remember", "no")[1]["error"]["code"] == "invalid"
    assert run("ls")[1]["memories"][0]["marks"] == ["dead"]
    assert memory["id"] not in run("briefing")[1]["briefing"]
    run("forget", memory["id"], "moved")
    revived = run("revive", memory["id"], "--evidence", "lines:README.md:1-1")[1]["memory"]
    assert revived["evidence"][0].startswith("lines:README.md:1-1#")
    assert run("recall", "tokens")[1]["results"][0]["marks"] == ["ok"]
    assert memory["id"] in run("briefing")[1]["briefing"]


@posix_only("a pseudo-terminal")
@pytest.mark.parametrize("typed", [True, False])
def test_a_command_typed_at_a_terminal_is_approved(code, typed):
    controller, terminal = os.openpty()
    claim = [*HERDBOOK, "remember", "it runs", "--evidence", "command:touch ran"]
    stdin = terminal if typed else subprocess.DEVNULL
    subprocess.run(claim, cwd=code, stdin=stdin, capture_output=True, check=True, timeout=120)
    os.close(controller)
    os.close(terminal)
    assert (code / "ran").exists() == typed

"""Locks held by others, errors inside a write, and a damaged repository."""

import os
import subprocess

import pytest

from herdbook import HerdbookError, open_vault
from herdbook.git.refs import Refs
from herdbook.store import base
from herdbook.store.file_updater import FileUpdater
from herdbook.system import files
from support import (
    PERSON,
    assert_whole,
    body_of,
    call,
    cli_json,
    file_of,
    git,
    mcp_client,
    not_in_wine,
    note,
    run_cli,
)


@not_in_wine("a git that is talked to while it runs")
async def test_a_commit_with_its_editor_open_makes_writes_busy(vault, monkeypatch):
    monkeypatch.setattr(base, "GIT_WAIT_S", 0.1)
    memory = await note(vault)
    path = file_of(vault, memory)
    path.write_text(path.read_text() + "\nTyped by hand.\n")
    with subprocess.Popen(
        ["git", *PERSON, "-C", vault.path, "commit", "--all", "--quiet"],
        env={**os.environ, "GIT_EDITOR": "echo open; read -r _; echo Mine >"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as person:
        while (line := person.stdout.readline()) != b"open\n":
            assert line
        lock = vault.path / ".git/index.lock"
        theirs = lock.read_bytes()
        with pytest.raises(HerdbookError, match=r"index\.lock") as refusal:
            await note(vault, "Later.", "Later")
        assert refusal.value.code == "busy"
        assert lock.read_bytes() == theirs
        assert "Typed by hand." in await body_of(vault, memory.id)
    assert person.returncode == 0

    await note(vault, "Later.", "Later")
    assert git(vault.path, "log", "-2", "--format=%s") == "remember: Later\nMine"
    assert_whole(vault.path)


async def test_an_idle_server_holds_no_lock(tmp_path):
    root = tmp_path / "vault"
    async with mcp_client(root) as client:
        await call(client, "memory_write", name="Port", type="project", body="The port is 80.")
        cli_json("add", "--vault", root, "--name", "Host", "--type", "user", "--body", "Alpha.")
        assert (await call(client, "memory_list"))["total"] == 2


@pytest.mark.parametrize(
    ("owner", "method", "kept"), [(Refs, "swap", 0), (FileUpdater, "apply", 1)]
)
async def test_a_write_follows_one_that_raised(vault, monkeypatch, owner, method, kept):
    await note(vault)
    with monkeypatch.context() as patch:
        patch.setattr(owner, method, lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            await note(vault, "Interrupted.", "Interrupted")
    await note(vault, "Later.", "Later")
    assert (await vault.list()).total == 2 + kept
    assert_whole(vault.path)


@pytest.mark.parametrize("part", ["HEAD", "HEAD^{tree}"])
@pytest.mark.parametrize("with_remote", [False, True])
async def test_an_emptied_object_spares_reads_and_names_a_way_out(
    tmp_path, remote, part, with_remote
):
    root, url = tmp_path / "vault", [remote] * with_remote
    async with open_vault(root, sync=False) as vault:
        await vault.init(*map(str, url))
        pushed = await note(vault)
        await vault.sync()
        newest = await note(vault, "The host is alpha.", "Host")
    oid = git(root, "rev-parse", part)
    damaged = root / ".git/objects" / oid[:2] / oid[2:]
    files.unlink(damaged)  # It is read-only, which on Windows stops a plain unlink.
    damaged.touch()

    # In a process of its own, which has no tree in its cache.
    refused = run_cli("update", newest.id, "--append", "More.", "--vault", root, "--json")
    assert refused.returncode == 1
    assert '"storage"' in refused.stdout
    assert "`herdbook init`" in refused.stdout
    async with open_vault(root, sync=False) as vault:
        assert await body_of(vault, newest.id) == newest.body
        assert [hit.id for hit in (await vault.search("alpha")).results] == [newest.id]
        assert (await vault.status()).memories == 2

    (root / ".git").rename(tmp_path / "damaged.git")
    async with open_vault(root, sync=False) as vault:
        assert (await vault.init(*map(str, url))).conflicts == []
        await vault.update(newest.id, append="More.")
        assert await body_of(vault, pushed.id) == pushed.body
    assert_whole(root)

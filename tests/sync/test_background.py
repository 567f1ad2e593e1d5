import time

import pytest

from herdbook import RejectedError, open_vault
from herdbook.git import packing
from herdbook.git.repository import Repository
from herdbook.sync import state
from support import assert_whole, git, hook, note, until


def pushed(remote, memory):
    return memory.id in git(remote, "ls-tree", "-r", "HEAD")


def failure(vault):
    return state.load(vault.path / ".git/herdbook").failure


@pytest.fixture
async def quick(clones):
    """The first clone's path, with a short poll."""
    a, _ = clones
    (a.path / ".herdbook/config.yaml").write_text("format: 1\nsync:\n  poll_interval_s: 0.1\n")
    await a.sync()
    return a.path


async def test_a_write_is_pushed_soon(clones, remote):
    async with open_vault(clones[0].path) as vault:
        memory = await note(vault)
        await until(lambda: pushed(remote, memory))
    assert_whole(vault.path)


async def test_leaving_the_block_pushes(clones, remote, monkeypatch):
    monkeypatch.setattr("herdbook.api.runtime._EXIT_S", 60)
    monkeypatch.setattr("herdbook.api.runtime._GATHER_S", 3600)
    async with open_vault(clones[0].path) as vault:
        memory = await note(vault)
    assert pushed(remote, memory)


async def test_a_poll_pulls(clones, quick):
    async with open_vault(quick) as vault:
        memory = await note(clones[1])
        await clones[1].sync()
        await until((quick / f"memories/project/{memory.id}.md").exists)
        assert (await vault.search("port", profile="all")).results[0].id == memory.id


async def test_a_refusal_is_told_to_the_next_write_and_not_retried(quick, remote):
    refusing = hook(remote, "pre-receive", "echo try >> tries; echo 'No pushes today' >&2; exit 1")
    async with open_vault(quick) as vault:
        await note(vault)
        await until(lambda: failure(vault))
        second = await vault.write(name="Second", type="user", body="b")
        assert (second.unpushed, second.sync_error.code) == (2, "rejected")
        assert "No pushes today" in second.warnings[-1]
        for _ in range(2):
            now = time.time()
            await until(lambda now=now: state.load(quick / ".git/herdbook").tried_at > now)
        assert (remote / "tries").read_text() == "try\n"
        with pytest.raises(RejectedError):
            await vault.sync()
        refusing.unlink()
        assert (await vault.sync()).pushed == 2
        assert (await vault.status()).sync_error is None


async def test_the_next_poll_pushes_after_an_outage(quick, remote):
    away = remote.rename(remote.with_name("away"))
    async with open_vault(quick) as vault:
        memory = await note(vault)
        await until(lambda: failure(vault))
        assert (await vault.status()).sync_error.code == "offline"
        away.rename(remote)
        await until(lambda: pushed(remote, memory))


def test_background_pushes_keep_to_six_a_minute():
    recent = state.SyncState()
    for _ in range(6):
        assert recent.push_delay() == 0
        recent.note_push()
    assert recent.push_delay() > 0
    recent.pushed_at[0] -= 60
    assert recent.push_delay() == 0


async def test_a_few_wide_trees_make_packing_due(vault, monkeypatch):
    monkeypatch.setattr(packing, "_HARMLESS_BYTES", 0)
    monkeypatch.setattr(packing, "_SAMPLING", 1)
    # Or the background task might pack as soon as it is due, before this test can look.
    monkeypatch.setattr(packing, "pack", lambda *args: None)
    async with vault.batch() as batch:
        for n in range(60):
            batch.write(name=f"Note {n}", type="project", body=f"Text {n}.")
    git(vault.path, "repack", "-adq")
    repository = Repository(vault.path)
    await note(vault)
    assert not packing.is_due(repository)
    for n in range(15):
        await note(vault, f"Later {n}.")
    assert packing.is_due(repository)


async def test_loose_objects_get_packed_and_old_revisions_stay(tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "_MOST_LOOSE", -1)
    async with open_vault(tmp_path / "vault") as vault:
        first = await note(vault)
        for n in range(30):
            await vault.update(first.id, append=f"Line {n}")
    assert git(vault.path, "count-objects").startswith("0 objects")
    async with open_vault(tmp_path / "vault") as vault:
        assert (await vault.read(first.id, revision=first.revision)).memory == first
    assert_whole(vault.path)

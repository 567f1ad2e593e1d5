"""One bad file costs only itself, and what can be derived is rebuilt without a word."""

import sqlite3
from contextlib import closing

import pytest

from herdbook import InvalidError, StorageError, open_vault
from herdbook.search import database
from support import (
    assert_whole,
    body_of,
    converge,
    file_of,
    follow,
    git,
    names,
    not_in_wine,
    note,
    posix_only,
    run_cli,
)


@pytest.mark.parametrize(
    "text", [b"sync:\n  timeout_s: 3o\n", b"sync: [\n", b"\xff", b"stray words\n"]
)
async def test_a_mistake_in_the_config_warns_and_its_cure_arrives(clones, text):
    a, b = clones
    config = a.path / ".herdbook/config.yaml"
    config.write_bytes(b"format: 1\n" + text)
    await converge(a, b)
    written = await b.write(name="Port", type="project", body="80")
    for warnings in (written.warnings, (await b.list()).warnings, (await b.sync()).warnings):
        assert "config.yaml" in warnings[0]
    assert [problem.path for problem in (await b.status()).problems] == [".herdbook/config.yaml"]
    config.write_text("format: 1\n")
    await converge(a, b)
    assert (await b.list()).warnings == []


@pytest.mark.parametrize("spoil", [lambda data: data + b"x" * 2**20, lambda data: b"\xff" + data])
@pytest.mark.parametrize("cure", ["revert", "undo", "restore", "forget"])
async def test_a_committed_file_that_cannot_be_read_can_be_mended(clones, spoil, cure):
    a, b = clones
    memory = await note(a)
    path = file_of(a, memory)
    path.write_bytes(spoil(path.read_bytes()))
    git(a.path, "commit", "-am", "Spoil")
    await converge(a, b)
    with pytest.raises(InvalidError):
        await b.read(memory.id)
    if cure == "revert":
        git(a.path, "revert", "--no-edit", "HEAD")
    elif cure == "forget":
        await a.delete(memory.id)
        await converge(a, b)
        assert (await b.list()).warnings == []
    await (a.undo(memory.id) if cure == "undo" else a.status())
    if cure in ("restore", "forget"):
        await a.restore(memory.id, memory.revision)
    await converge(a, b)
    assert await body_of(b, memory.id) == memory.body


async def test_an_unreadable_hand_edit_is_never_replaced(vault):
    memory = await note(vault)
    file_of(vault, memory).write_bytes(typed := b"---\nunfinished")
    for attempt in (vault.delete(memory.id), vault.restore(memory.id, memory.revision)):
        with pytest.raises(InvalidError, match="cannot be read"):
            await attempt
    assert file_of(vault, memory).read_bytes() == typed


SPOILERS = {
    "empty": lambda data: b"",
    "zeros": lambda data: bytes(len(data) or 9),
    "cut": lambda data: data[: len(data) // 2],
    "noise": lambda data: b"\xff\xfe[{" * 9,
}


@pytest.mark.parametrize("spoiler", SPOILERS)
async def test_every_piece_of_local_state_may_be_damaged(clones, spoiler):
    a, b = clones
    memory = await note(a)
    await a.read(memory.id)
    await converge(a, b)
    git_dir = a.path / ".git"
    own = [path for path in (git_dir / "herdbook").iterdir() if path.is_file()]
    others = ("index", "refs/herdbook/synced", "refs/remotes/origin/main", "refs/heads/main")
    others += ("herdbook/behind", "herdbook/intent", "herdbook/hooks/pre-push", "logs/HEAD")
    await a._runtime.run(a._runtime.home.close)
    for number, path in enumerate([*own, *(git_dir / name for name in others)]):
        await b.update(memory.id, add_tags=[f"t{number}"])
        await b.sync()
        path.write_bytes(SPOILERS[spoiler](path.read_bytes() if path.exists() else b"{}"))
        async with open_vault(a.path, project="acme/api", sync=False) as again:
            assert await names(again, "port") == ["Port"], path
            assert (await again.status()).warnings == [], path
            written = await again.write(name="N", type="user", body=str(number))
            assert written.warnings == (await again.sync()).warnings == [], path
    await converge(a, b)
    assert (await b.list()).total == number + 2
    assert len((await a.read(memory.id)).memory.tags) == number + 1


@posix_only("mv")
@pytest.mark.parametrize("packed", [False, True])
async def test_damaged_packed_refs_are_not_blamed_on_the_network(clones, remote, packed):
    a, b = clones
    memory = await note(a)
    if packed:
        git(a.path, "pack-refs", "--all")
    (a.path / ".git/packed-refs").write_bytes(b"\xff noise\n")
    with pytest.raises(StorageError, match="packed-refs is damaged") as refusal:
        await a.sync()
    follow(refusal.value.message, "mv ", a.path)
    await converge(a, b)
    assert await body_of(b, memory.id) == memory.body

    (remote / "packed-refs").write_bytes(b"noise\n")
    with pytest.raises(StorageError, match="mended there"):
        await a.sync()


@not_in_wine("a git that takes the statuses of files as Windows gives them")
async def test_a_sync_alone_rebuilds_gits_index(vault):
    await note(vault)
    index = vault.path / ".git/index"
    index.write_bytes(index.read_bytes()[:40])
    await vault.sync()
    assert git(vault.path, "diff-files") == ""
    assert_whole(vault.path)
    assert (vault.path / ".git/herdbook/damaged-index").stat().st_size == 40


@pytest.mark.parametrize("value", ["x'ff00'", "NULL", "7", "'text'"])
async def test_any_value_in_the_search_index_may_be_spoilt(tmp_path, value):
    root = tmp_path / "vault"
    async with open_vault(root, sync=False) as vault:
        await note(vault)
    for table, column in (("contents", "summary"), ("meta", "value")):
        with closing(sqlite3.connect(root / ".git/herdbook" / database.FILE)) as db, db:
            db.execute(f"UPDATE {table} SET {column} = {value}")
        async with open_vault(root, sync=False) as vault:
            written = await vault.write(name="Port", type="user", body=f"The port is {table}.")
            assert written.created
            assert "Port" in await names(vault, "port")
            assert (await vault.list()).memories


def test_a_fault_that_nobody_foresaw_shows_no_traceback(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import herdbook.operations.reads as reads\nreads.page = lambda *_: 1 / 0\n"
    )
    done = run_cli("list", env={"PYTHONPATH": str(tmp_path)})
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "HERDBOOK_LOG=debug" in done.stderr
    told = run_cli("list", env={"PYTHONPATH": str(tmp_path), "HERDBOOK_LOG": "debug"})
    assert "Traceback" in told.stderr

"""What makes a write quick: rows kept between writes, and flushes side by side."""

import errno
import threading
from contextlib import closing

import pytest

from herdbook import open_vault
from herdbook.api.runtime import Runtime
from herdbook.git import trees
from herdbook.git.objects import Objects
from herdbook.git.trees import FILE, Entry
from herdbook.operations.open_vaults import OpenVaults
from herdbook.search import database, queries
from herdbook.search.queries import Filter
from herdbook.store import base
from herdbook.system import flushing
from support import assert_whole, git, note


async def test_what_a_person_stages_between_two_writes_stays(vault):
    await note(vault)
    (vault.path / "README.md").write_text("Ours.\n")
    git(vault.path, "add", "README.md")
    await note(vault, "The host is alpha.", "Host")
    await note(vault, "Deploy on Fridays.", "Deploy")
    assert git(vault.path, "status", "--porcelain") == "A  README.md"


async def test_an_index_of_many_pieces_stays_whole(vault):
    await note(vault)
    blob = git(vault.path, "rev-parse", "HEAD:.herdbook/config.yaml")
    staged = [f"notes/{number}" for number in range(2100)]
    entries = (f"--cacheinfo=100644,{blob},{path}" for path in staged)
    git(vault.path, "update-index", "--add", *(p for e in entries for p in e.split("=")))
    memory = await note(vault, "The host is alpha.", "Host")
    await vault.delete(memory.id)
    assert git(vault.path, "diff", "--cached", "--name-only").split() == sorted(staged)


def test_a_wide_folder_shows_a_change_at_any_place(tmp_path):
    objects = Objects(tmp_path)
    one, other = (Entry(FILE, objects.add("blob", data)) for data in (b"one", b"other"))
    names = [f"{number:03}" for number in range(256)]
    tree = trees.edit(objects, None, dict.fromkeys(names, one))
    for name in names:
        for changes in ({name: other}, {name: None}, {name + "x": other, "100": None}):
            expected = {p: (one if p in names else None, new) for p, new in changes.items()}
            assert trees.diff(objects, tree, trees.edit(objects, tree, changes)) == expected


def flushers():
    return {thread for thread in threading.enumerate() if thread.name.startswith("herdbook-flush")}


async def test_the_flushing_threads_end_with_the_block(tmp_path):
    before = flushers()
    async with open_vault(tmp_path / "vault", sync=False) as vault:
        await note(vault)
        assert flushers() - before
    assert not flushers() - before


async def test_a_write_is_flushed_where_no_thread_can_start(vault, monkeypatch):
    def refuse(*_):
        raise RuntimeError("cannot schedule new futures after interpreter shutdown")

    await note(vault)
    flushed = []
    monkeypatch.setattr("concurrent.futures.ThreadPoolExecutor.submit", refuse)
    monkeypatch.setattr(flushing, "flush", flushed.append)
    await note(vault, "The host is alpha.", "Host")
    assert {f"{vault.path}/{name}" for name in (".git", "memories/project")} <= set(flushed)
    assert_whole(vault.path)


def test_a_flush_that_fails_last_is_waited_for_and_reported(monkeypatch):
    first_is_done = threading.Event()

    def flush(path):
        if path == "first":
            first_is_done.set()
        elif first_is_done.wait(60):
            raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(flushing, "flush", flush)
    with closing(flushing.Flushers()) as threads, pytest.raises(OSError, match="Input/output"):
        threads.flush(["first", "second"])


async def test_indexing_ahead_neither_waits_for_the_lock_nor_builds_an_index(vault, monkeypatch):
    def indexed():
        return opened.index.read(lambda db: queries.count(db, Filter()), sees="cached")

    monkeypatch.setattr(base, "READ_WAIT_S", 0)  # Whoever waits soon reads without the lock.
    monkeypatch.setattr(Runtime, "tend_soon", lambda self: None)
    await note(vault)
    with (
        closing(OpenVaults.configured(vault.path)) as home,
        closing(OpenVaults.configured(vault.path)) as rival,
    ):
        opened, stop = home.find(), threading.Event()
        with rival.find().store.locked():
            opened.tend(stop)
        assert indexed() == 0
        opened.tend(stop)
        assert indexed() == 1
        (opened.store.state / database.FILE).unlink()
        opened.tend(stop)
        assert indexed() == 0

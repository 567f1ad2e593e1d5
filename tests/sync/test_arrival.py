"""A search tells that memories are still on their way, and does not wait for them."""

import anyio

from herdbook import open_vault
from herdbook.search import backlog
from herdbook.search.index import Index
from herdbook.store import publish
from herdbook.store.base import Store
from herdbook.store.file_updater import FileUpdater
from herdbook.system import deadline
from support import git, note


async def test_before_the_first_sync(clones, remote, tmp_path):
    await note(clones[0], "Deploy on Fridays.", confirmed=True)
    async with open_vault(tmp_path / "new", project="acme/api", sync=False) as vault:
        await vault.init()
        assert not (await vault.search("deploy")).partial
        git(vault.path, "remote", "add", "origin", str(remote))
        early = await vault.search("deploy")
        assert (early.results, early.partial) == ([], True)
        assert "yet to take in" in early.warnings[0]
        await vault.sync()
        late = await vault.search("deploy")
        assert (len(late.results), late.partial, late.warnings) == (1, False, [])


async def test_an_empty_remote_leaves_nothing_to_come(clones):
    assert not (await clones[0].search("deploy")).partial


async def test_during_a_large_pull(clones, monkeypatch):
    a, b = clones
    old = await note(b, "Deploy on Mondays.", confirmed=True)
    await note(a, "Deploy on Fridays.", confirmed=True)
    apply, meanwhile = FileUpdater.apply, []
    async with open_vault(b.path, project="acme/api", sync=False) as reader:
        await reader.search("deploy")

        def after_a_search(self):
            with deadline.apart():
                meanwhile.append(anyio.from_thread.run(reader.search, "deploy"))
            return apply(self)

        monkeypatch.setattr(publish, "_LONG_INTENT", 0)
        monkeypatch.setattr(FileUpdater, "apply", after_a_search)
        await b.sync()
        [found] = meanwhile
        assert ([hit.id for hit in found.results], found.partial) == ([old.id], True)
        whole = await reader.search("deploy")
        assert (len(whole.results), whole.partial) == (2, False)


async def test_a_large_pull_during_its_wait_is_not_indexed_under_the_lock(vault, monkeypatch):
    # In the background, it would meet the staged pull before the list does.
    monkeypatch.setattr(Index, "keep_up", lambda self: None)
    await note(vault, "Deploy on Mondays.")
    await vault.search("deploy")
    quiet, index, locked = Store.quiet, Index._index, []

    def pull(*names):
        for name in names:
            (vault.path / f"memories/project/{name}.md").write_text("Deploy often.")
        git(vault.path, "add", ".")
        git(vault.path, "commit", "--quiet", "-m", "Pulled")

    def after_a_pull(store):
        monkeypatch.setattr(Store, "quiet", quiet)
        pull(*"bcdefg")
        return quiet(store)

    def noting(self, paths, head):
        locked.extend(paths if self._store._lock.is_mine else ())
        index(self, paths, head)

    pull("a")
    monkeypatch.setattr(backlog, "WHOLE", 3)
    monkeypatch.setattr("herdbook.search.index._BULK", 3)
    monkeypatch.setattr(Store, "quiet", after_a_pull)
    monkeypatch.setattr(Index, "_index", noting)
    assert (await vault.list()).total == 8
    assert not [path for path in locked if path.endswith("/g.md")]

"""A push that another clone's overtakes."""

import threading
from types import SimpleNamespace

from herdbook.store.standalone import StandaloneStore
from herdbook.sync import pacing, state, syncer
from support import git, note


async def test_a_background_push_that_loses_waits_outside_the_sync(
    vault, http, remote, monkeypatch
):
    await vault.init(http.url)
    memory = await note(vault)
    store = StandaloneStore(vault.path)

    def overtake():
        http.before_push = lambda: None
        person = ("-c", "user.name=Other", "-c", "user.email=other@example.invalid")
        commit = git(remote, *person, "commit-tree", "-m", "First", "-p", "main", "main^{tree}")
        git(remote, "update-ref", "refs/heads/main", commit)

    http.before_push = overtake
    monkeypatch.setattr(state, "random", SimpleNamespace(uniform=lambda *_: 3600))
    report = syncer.sync(store, syncer.Options(background=True), threading.Event())
    assert (report.pulled, report.pushed) == (0, 0)
    assert report.push_in > 0
    # Until its turn, further writes do not make it ask the remote again.
    with monkeypatch.context() as patch:
        patch.setattr(syncer, "Remote", None)
        again = syncer.sync(store, syncer.Options(background=True), threading.Event())
    assert (again.pushed, again.push_in > 0) == (0, True)
    # A poll pulls all the same.
    monkeypatch.setattr(pacing, "FRESH_S", 0)
    again = syncer.sync(store, syncer.Options(background=True), threading.Event())
    assert (again.pulled, again.pushed) == (1, 0)

    # A person's sync does not wait.
    assert (await vault.sync()).pushed == 1
    assert memory.id in git(remote, "ls-tree", "-r", "HEAD")
    assert state.load(store.state).push_delay() == 0

"""Cancel a whole `open_vault` block at its first await, its second, and so on."""

import asyncio
import itertools
import shutil
import threading
import types

import anyio
import pytest
from store.faults import scenes

from herdbook.store.publish import Publisher
from support import assert_whole, git, note


@types.coroutine
def stepped(coroutine, on_await):
    """Run a coroutine, and call `on_await` each time that it is about to wait."""
    resume, value = coroutine.send, None
    while True:
        try:
            waiting = resume(value)
        except StopIteration:
            return
        on_await()
        try:
            resume, value = coroutine.send, (yield waiting)
        except BaseException as error:
            resume, value = coroutine.throw, error


async def cancelled_at(step, coroutine, how):
    """Whether the coroutine got as far as that await."""
    awaits = itertools.count()

    async def run(cancel):
        await stepped(coroutine, lambda: next(awaits) == step and cancel())

    if how == "scope":
        with anyio.CancelScope() as scope:
            await run(scope.cancel)
    else:
        task = asyncio.create_task(run(lambda: asyncio.get_running_loop().call_soon(task.cancel)))
        await asyncio.wait([task])
        assert task.cancelled() or task.result() is None
    return next(awaits) > step


@pytest.mark.parametrize("scene", ["batch", "sync"])
@pytest.mark.parametrize(
    ("anyio_backend", "how"), [("asyncio", "scope"), ("asyncio", "native"), ("trio", "scope")]
)
async def test_cancelling_at_each_await(tmp_path, anyio_backend, how, scene):
    prepare, act = scenes.SCENES[scene]
    root, template = tmp_path / "run", tmp_path / "template"
    await prepare(root)
    shutil.copytree(root, template)
    old, outcomes = scenes.memory_files(root), []
    for step in itertools.count():
        reached = await cancelled_at(step, act(root), how)
        assert_whole(root / "vault")
        outcomes.append(scenes.memory_files(root) != old)
        async with scenes.opened(root) as vault:
            await note(vault, "Later.", "Later")
        assert "edit:" not in git(root / "vault", "log", "--format=%s")
        if not reached:
            break
        shutil.rmtree(root)
        shutil.copytree(template, root)
    print(scene, anyio_backend, how, step)
    assert set(outcomes[:-1]) == {False, True}


@pytest.mark.parametrize("act", [scenes.append, scenes.sync])
async def test_a_cancelled_task_waits_for_the_publish_that_it_began(tmp_path, monkeypatch, act):
    await scenes.edited_by_hand(tmp_path)
    begun, go_on, publish = threading.Event(), threading.Event(), Publisher.publish

    def paused(*args, **options):
        begun.set()
        go_on.wait(60)
        publish(*args, **options)

    monkeypatch.setattr(Publisher, "publish", paused)
    task = asyncio.create_task(act(tmp_path))
    assert await asyncio.to_thread(begun.wait, 60)
    task.cancel()
    ended_early, _ = await asyncio.wait([task], timeout=0.2)
    go_on.set()
    await asyncio.wait([task])
    assert not ended_early
    assert task.cancelled()
    assert_whole(tmp_path / "vault")

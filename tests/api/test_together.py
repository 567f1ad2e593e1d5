"""Calls that wait in one process share a publish, and are each a call of their own all the same."""

import errno
from functools import partial

import anyio
import pytest

from herdbook import ConflictError, HerdbookError, SecretDetectedError, StorageError
from herdbook.git.refs import Refs
from herdbook.store.file_updater import FileUpdater
from herdbook.store.publish import Publisher
from support import (
    assert_whole,
    body_of,
    file_of,
    git,
    locked,
    names,
    not_in_wine,
    note,
    someone_waits,
    until,
)

SECRET = "ghp_" + "aB3dE9fG1h" * 3 + "Zy8Xw7"


async def at_once(*calls):
    outcomes = [None] * len(calls)

    async def run(number, call):
        try:
            outcomes[number] = await call()
        except HerdbookError as error:
            outcomes[number] = error

    async with anyio.create_task_group() as tasks:
        for number, call in enumerate(calls):
            tasks.start_soon(run, number, call)
    return outcomes


def notes(vault, count):
    return [partial(note, vault.view(author=f"a{n}"), f"Word{n}.", f"N{n}") for n in range(count)]


@pytest.fixture
async def publishes(vault, monkeypatch):
    await note(vault, key="log")
    made, publish = [], Publisher.publish
    monkeypatch.setattr(Publisher, "publish", lambda *a, **k: made.append(1) or publish(*a, **k))
    return made


@pytest.mark.parametrize(
    "anyio_backend", ["asyncio", pytest.param("trio", marks=not_in_wine("trio"))]
)
async def test_each_has_its_own_commit_and_can_be_undone_alone(vault, publishes, anyio_backend):
    made = await at_once(*notes(vault, 150))
    assert len(publishes) <= 4
    changes = (await vault.history(limit=150)).changes
    assert {(c.id, c.author) for c in changes} == {(m.id, f"a{n}") for n, m in enumerate(made)}
    assert len({change.commit for change in changes}) == 150
    assert_whole(vault.path)
    await vault.view(author="a70").undo()
    assert (await vault.list()).total == 150
    assert (await names(vault, "word71"))[0] == "N71"
    git(vault.path, "gc", "--quiet", "--prune=now")
    assert_whole(vault.path)


async def test_each_fails_alone(vault, publishes):
    stale = (await vault.read("key:log")).memory.revision
    strict = partial(vault.update, "key:log", base_revision=stale, strict=True)
    first, secret, won, lost, last = await at_once(
        partial(note, vault, "First."),
        partial(note, vault, SECRET),
        partial(strict, importance=1),
        partial(strict, importance=2),
        partial(note, vault, "Last."),
    )
    assert (type(secret), type(lost)) == (SecretDetectedError, ConflictError)
    assert lost.memory == won.memory
    assert [await body_of(vault, one.id) for one in (first, last)] == ["First.", "Last."]
    objects = ["git", "-C", vault.path, "cat-file", "--batch-all-objects", "--batch"]
    assert SECRET.encode() not in (await anyio.run_process(objects)).stdout
    assert_whole(vault.path)


async def test_each_sees_those_before_it(vault, publishes):
    memory = (await vault.read("key:log")).memory
    file_of(vault, memory).write_text(file_of(vault, memory).read_text() + "By hand.\n")
    await at_once(*(partial(vault.update, "key:log", append=f"Line {n}.") for n in range(20)))
    lines = ["The port is 80.", "By hand.", *(f"Line {n}." for n in range(20))]
    assert (await body_of(vault, "key:log")).split("\n") == lines
    assert len(publishes) == 1

    write = partial(vault.write, name="N", type="user")
    results = await at_once(
        *(partial(write, body=f"Try {n}.", key="k") for n in range(3)),
        *[partial(write, body="Twin.")] * 3,
        *[partial(vault.update, "key:log", append="Once.", request_id="r")] * 3,
        *[partial(vault.update, "key:log", append="Resent.")] * 3,
    )
    assert [result.created for result in results[:6]] == [True, False, False] * 2
    assert (await body_of(vault, "key:log")).split("\n") == [*lines, "Once.", "Resent."]
    assert_whole(vault.path)


@pytest.mark.parametrize(
    ("owner", "method", "is_decided"), [(Refs, "swap", False), (FileUpdater, "apply", True)]
)
async def test_a_publish_that_fails_makes_no_change_twice(
    vault, publishes, monkeypatch, owner, method, is_decided
):
    real = getattr(owner, method)

    def fail_once(*args):
        monkeypatch.setattr(owner, method, real)
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(owner, method, fail_once)
    results = await at_once(*(partial(vault.update, "key:log", append=f"L{n}") for n in range(5)))
    assert [isinstance(result, StorageError) for result in results] == [is_decided] * 5
    assert sorted((await body_of(vault, "key:log")).split("\n")[1:]) == [f"L{n}" for n in range(5)]
    assert_whole(vault.path)


@pytest.mark.parametrize("cancelled", [0, 1])
async def test_a_call_that_is_cancelled_while_it_waits_costs_only_itself(vault, cancelled):
    await note(vault)
    scopes, ended = [anyio.CancelScope() for _ in range(3)], []

    async def write(number):
        with scopes[number]:
            await note(vault, f"Word{number}.", f"N{number}")
        ended.append(number)

    async with anyio.create_task_group() as tasks:
        with locked(vault.path):
            for number in range(3):
                tasks.start_soon(write, number)
            await until(lambda: someone_waits(vault.path))
            scopes[cancelled].cancel()
            await until(lambda: ended)
    kept = {memory.name for memory in (await vault.list()).memories}
    assert kept == {"Port", "N0", "N1", "N2"} - {f"N{cancelled}"}

"""Changes that the remote decides. Races are staged at the moment of the push."""

import shutil
import time
from types import SimpleNamespace

import anyio
import pytest
from sync.remotes.servers import http_server

from herdbook import (
    BusyError,
    ConflictError,
    InvalidError,
    NotFoundError,
    OfflineError,
    RejectedError,
    UnsupportedError,
    open_vault,
)
from herdbook.git.commits import Person
from herdbook.model import times
from herdbook.sync import confirm
from herdbook.sync.remote import Remote
from herdbook.system import deadline
from support import assert_whole, body_of, code_repository, converge, file_of, git, hook, note


def tip(repository):
    return git(repository, "rev-parse", "HEAD")


@pytest.fixture
def before_push(monkeypatch):
    """Run an async function once, between a call's fetch and its push."""
    push = Remote.push

    def stage(rival):
        def staged(*args, **options):
            monkeypatch.setattr(Remote, "push", push)
            with deadline.apart():
                anyio.from_thread.run(rival)
            return push(*args, **options)

        monkeypatch.setattr(Remote, "push", staged)

    return stage


def add_one(memory):
    return {"body": str(int(memory.body) + 1)}


async def test_the_remote_has_each_kind_of_change_when_the_call_returns(clones, remote):
    a, b = clones
    await note(a, "Unpushed.", key="earlier")
    memory = await note(a, confirmed=True)
    assert tip(remote) == tip(a.path)
    await b.update(memory.id, append="Use TLS.", confirmed=True)
    await b.delete("key:earlier", confirmed=True)
    async with a.batch(confirmed=True) as batch:
        batch.update(memory.id, add_tags=["net"])
        batch.write(name="Host", type="project", body="Alpha.")
    assert batch.results[0].memory.body == "The port is 80.\nUse TLS."
    assert tip(remote) == tip(a.path)
    assert (await b.list()).total == 1
    assert (await b.list(confirmed=True)).total == 2
    await converge(a, b)


async def test_of_two_that_race_for_a_key_one_creates_it(clones, before_push):
    a, b = clones
    before_push(lambda: note(b, "Bo's.", key="k", confirmed=True))
    lost = await a.write(name="Port", type="project", body="Ada's.", key="k", confirmed=True)
    assert (lost.created, lost.memory.body) == (False, "Bo's.")
    await converge(a, b)
    assert await a.conflicts() == []


async def test_a_lost_race_is_worked_out_again_and_strict_is_exact(clones, before_push):
    a, b = clones
    memory = await note(a, confirmed=True)
    before_push(lambda: b.update(memory.id, append="Bo.", confirmed=True))
    merged = (await a.update(memory.id, append="Ada.", confirmed=True)).memory
    assert merged.body == "The port is 80.\nBo.\nAda."

    before_push(lambda: b.update(memory.id, append="Again.", confirmed=True))
    with pytest.raises(ConflictError) as caught:
        await a.update(
            memory.id, importance=3, base_revision=merged.revision, strict=True, confirmed=True
        )
    assert caught.value.memory.body.endswith("Again.")
    assert (await a.status()).unpushed == 0


async def test_two_changes_that_are_alike_in_all_do_not_both_win(clones, before_push, monkeypatch):
    a, b = clones
    await note(a, "0", key="n", confirmed=True)
    monkeypatch.setattr(Person, "signature", lambda _: b"ada <a@b.invalid> 1700000000 +0000")
    monkeypatch.setattr(times, "now", lambda: "2026-01-01T00:00:00.000Z")
    before_push(lambda: b.modify("key:n", add_one, confirmed=True))
    assert (await a.modify("key:n", add_one, confirmed=True)).memory.body == "2"


async def test_a_write_here_goes_on_during_the_push_and_is_kept(clones, before_push):
    a, b = clones
    before_push(lambda: note(a, "Meanwhile.", key="late"))
    await note(a, key="first", confirmed=True)
    assert (await a.status()).unpushed == 1
    await converge(a, b)
    assert (await b.list()).total == 2


async def test_a_hand_edit_goes_first(clones):
    a, b = clones
    memory = await note(a, confirmed=True)
    file_of(a, memory).write_text(file_of(a, memory).read_text().replace("80", "81"))
    await a.update(memory.id, body="The port is 82.", confirmed=True)
    assert (await b.read(memory.id, confirmed=True)).memory.body == "The port is 82."
    assert "The port is 81." in git(b.path, "log", "-p")
    assert await a.conflicts() == []
    assert_whole(a.path)


async def test_offline_or_refused_it_leaves_nothing_to_push(clones, remote, tmp_path):
    a, _ = clones
    head = tip(a.path)
    refusing = hook(remote, "pre-receive", "echo no >&2; exit 1")
    with pytest.raises(RejectedError, match="Nothing was changed"):
        await note(a, confirmed=True)
    refusing.unlink()
    shutil.move(remote, tmp_path / "away")
    for call in (note(a, confirmed=True), a.claim("task").__aenter__(), a.list(confirmed=True)):
        with pytest.raises(OfflineError) as caught:
            await call
        assert not caught.value.outcome_unknown
    shutil.move(tmp_path / "away", remote)
    await a.sync()
    assert tip(a.path) == tip(remote) == head
    assert_whole(a.path)


async def test_a_lost_answer_is_learnt_or_settled_by_a_retry(tmp_path, remote, monkeypatch):
    with http_server(remote) as server:
        async with open_vault(tmp_path / "a", project="acme/api", sync=False) as a:
            await a.init(server.url)
            memory = await note(a, confirmed=True)
            server.lose_answers = True
            await a.update(memory.id, append="Once.", confirmed=True)

            push, left = Remote.push, deadline.left

            def then_down(*args, **options):
                try:
                    return push(*args, **options)
                finally:
                    server.status = 503
                    # No time is left to learn the outcome.
                    monkeypatch.setattr(deadline, "left", lambda most=0: 0.05)

            monkeypatch.setattr(Remote, "push", then_down)
            again = {"append": "Twice?", "confirmed": True, "request_id": "r"}
            with pytest.raises(OfflineError, match="request_id") as caught:
                await a.update(memory.id, **again)
            assert caught.value.outcome_unknown
            monkeypatch.setattr(Remote, "push", push)
            monkeypatch.setattr(deadline, "left", left)
            server.status = None
            settled = await a.update(memory.id, **again)
            assert settled.memory.body == "The port is 80.\nOnce.\nTwice?"
            assert await body_of(a, memory.id) == settled.memory.body
            assert tip(a.path) == tip(remote)


async def test_a_loser_starts_no_push_that_it_would_have_to_cut_short(clones, monkeypatch):
    a, b = clones
    memory = await note(a, confirmed=True)
    push, clock = Remote.push, SimpleNamespace(now=0.0)

    def slow_and_overtaken(*args, timeout, **options):
        clock.now += min(timeout, 4)
        if timeout < 4:
            raise OfflineError("The remote was silent.")
        git(b.path, "pull", "--quiet", "--ff-only")
        git(b.path, "commit", "--quiet", "--allow-empty", "-m", "A rival")
        git(b.path, "push", "--quiet")
        return push(*args, timeout=timeout, **options)

    monkeypatch.setattr(Remote, "push", slow_and_overtaken)
    monkeypatch.setattr(
        confirm, "time", SimpleNamespace(monotonic=lambda: clock.now, time=time.time)
    )
    monkeypatch.setattr(deadline, "left", lambda most=29: min(most, 29 - clock.now))
    with pytest.raises(BusyError, match="Nothing was changed"):
        await a.update(memory.id, append="Never.", confirmed=True)
    assert clock.now >= 10


async def test_it_follows_a_remote_whose_branch_was_renamed(clones, remote):
    a, _ = clones
    await note(a, confirmed=True)
    git(remote, "branch", "--move", "main", "trunk")
    await note(a, "Later.", confirmed=True)
    assert git(remote, "for-each-ref", "--format=%(refname:short) %(objectname)") == (
        f"trunk {tip(a.path)}"
    )


async def test_without_a_remote_the_lock_is_enough(vault):
    await note(vault, "0", key="n", confirmed=True)
    assert (await vault.modify("key:n", add_one, confirmed=True)).memory.body == "1"
    assert (await vault.read("key:n", confirmed=True)).memory.body == "1"


async def test_a_project_vault_cannot_confirm(tmp_path):
    app = code_repository(tmp_path / "app")
    async with open_vault(tmp_path / "vault", project=app, sync=False) as vault:
        await vault.init_project()
        memory = await note(vault, share=True)
        for call in (
            note(vault, "Other.", share=True, confirmed=True),
            vault.update(memory.id, append="More.", confirmed=True),
            vault.read(memory.id, confirmed=True),
        ):
            with pytest.raises(UnsupportedError):
                await call
        assert [one.revision for one in (await vault.list()).memories] == [memory.revision]


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_a_counter_is_exact_among_tasks_and_handles(vault, anyio_backend):
    async def slowly(memory):
        await anyio.lowlevel.checkpoint()
        return add_one(memory)

    await note(vault, "0", key="n")
    async with (
        open_vault(vault.path, project="acme/api", sync=False) as other,
        anyio.create_task_group() as tasks,
    ):
        for _ in range(10):
            tasks.start_soon(vault.modify, "key:n", slowly)
            tasks.start_soon(other.modify, "key:n", add_one)
    assert await body_of(vault, "key:n") == "20"


async def test_modify_repeats_until_its_time_is_up(vault):
    seen = []

    async def disturbed(memory):
        seen.append(memory.body)
        if len(seen) < 3 or timeout:
            await vault.update(memory.id, body=str(int(memory.body) + 10))
        return add_one(memory)

    await note(vault, "0", key="n")
    timeout = None
    assert (await vault.modify("key:n", disturbed)).memory.body == "21"
    assert seen == ["0", "10", "20"]
    timeout = 0.3
    with pytest.raises(BusyError, match="Nothing was changed"):
        await vault.modify("key:n", disturbed, timeout=timeout)
    assert int(await body_of(vault, "key:n")) % 10 == 1


async def test_what_modify_takes_from_its_function(vault):
    memory = await note(vault, "0", key="n")
    unchanged = await vault.modify("key:n", lambda memory: None)
    assert (unchanged.changed, unchanged.memory.revision) == (False, memory.revision)
    for bad in ("1", {"strict": False}, {"colour": "red"}, {"key": "m"}, {"body": 1}):
        with pytest.raises(InvalidError):
            await vault.modify("key:n", lambda memory, bad=bad: bad)
    with pytest.raises(ZeroDivisionError):
        await vault.modify("key:n", lambda memory: 1 / 0)
    with pytest.raises(InvalidError, match="inside"):
        await vault.modify("key:n", lambda memory: vault.modify("key:n", add_one))
    with pytest.raises(NotFoundError):
        await vault.modify("key:none", add_one)
    for _ in range(2):
        assert (await vault.modify("key:n", add_one, request_id="r")).memory.body == "1"
    assert await body_of(vault, "key:n") == "1"

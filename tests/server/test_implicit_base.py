"""The base that a connection supplies, against a real vault and without a process."""

import time
from functools import partial

import anyio
import pytest

from herdbook import open_vault
from herdbook.api.vault import Vault
from herdbook.server import revisions
from herdbook.server.app import Dispatcher
from herdbook.server.holder import holding
from support import body_of, git, note


class Agent:
    def __init__(self, holder):
        self.dispatcher = Dispatcher(holder)

    async def send(self, tool, arrived=None, **arguments):
        arrived = arrived or time.monotonic_ns()
        reply = await self.dispatcher.call(f"memory_{tool}", arguments, author="a", arrived=arrived)
        return reply.structured_content

    async def does(self, tool, **arguments):
        result = await self.send(tool, **arguments)
        assert "error" not in result, result
        return result

    async def conflicts(self, tool, **arguments):
        error = (await self.send(tool, **arguments))["error"]
        assert error["code"] == "conflict", error
        return error


@pytest.fixture
async def holder(tmp_path):
    async with holding(partial(open_vault, tmp_path / "vault", sync=False)) as holder:
        yield holder


@pytest.fixture
async def vault(holder):
    """Someone who is not on the connection."""
    return await holder.vault()


@pytest.fixture
def agent(holder):
    return Agent(holder)


@pytest.mark.parametrize("length", [None, 9])
async def test_the_last_read_is_the_base(agent, vault, length):
    id = (await note(vault, "The port is 80.")).id
    await agent.does("read", id=id)
    await vault.update(id, body="The port is 81.")
    result = await agent.does("update", id=id[:length], body="The port is 80. Use TLS.")
    assert (result["memory"]["body"], result["merged"]) == ("The port is 81. Use TLS.", True)


@pytest.mark.parametrize(("field", "value"), [("body", "Other."), ("tags", ["other"])])
async def test_replacing_what_was_never_shown_is_refused_every_time(agent, vault, field, value):
    memory = await note(vault, tags=["net"])
    for _ in range(2):
        error = await agent.conflicts("update", id=memory.id, **{field: value})
        assert (error["memory"]["body"], error["fields"]) == (memory.body, [field])
    base = error["memory"]["revision"]
    result = await agent.does("update", id=memory.id, base_revision=base, **{field: value})
    assert result["memory"][field] == value


async def test_other_changes_need_no_read(agent, vault):
    first, second = await note(vault), await note(vault, "Other.")
    assert (await agent.does("update", id=first.id, importance=3))["changed"]
    assert (await agent.does("delete", id=second.id))["id"] == second.id


async def test_neither_a_conflict_nor_an_old_revision_moves_the_base(agent, vault):
    memory = await note(vault, "The port is 79.")
    id = memory.id
    await vault.update(id, body="The port is 80.")
    await agent.does("read", id=id)
    between = (await vault.update(id, body="The port is 81.")).memory
    await vault.update(id, append="Use TLS.")
    await agent.conflicts("update", id=id, body="The port is 82.")
    await agent.does("read", id=id, revision=between.revision)
    error = await agent.conflicts("update", id=id, body="The port is 82.")

    await agent.does("read", id=id, revision=error["memory"]["revision"])
    await agent.does("update", id=id, body="The port is 82.\nUse TLS.")
    assert await body_of(vault, id) == "The port is 82.\nUse TLS."


@pytest.mark.parametrize(("tool", "arguments"), [("list", {}), ("search", {"query": "port"})])
async def test_a_later_listing_is_a_base_only_for_what_it_shows(agent, vault, tool, arguments):
    id = (await note(vault, tags=["a"])).id
    await agent.does(tool, **arguments)
    await vault.update(id, add_tags=["b"])
    await agent.does(tool, **arguments)
    await agent.conflicts("delete", id=id[:9])
    assert (await agent.does("update", id=id, tags=["c"]))["memory"]["tags"] == ["c"]
    await agent.does("delete", id=id)
    assert (await agent.send("update", id=id, body="Late."))["error"]["code"] == "not_found"


async def test_additions_take_the_base_only_when_strict(agent, vault):
    id = (await note(vault)).id
    await agent.does("read", id=id)
    await vault.update(id, append="Theirs.")
    await agent.conflicts("update", id=id, append="Mine.", strict="true")
    assert not (await agent.does("update", id=id, append="Mine.", add_tags="a,b"))["merged"]
    assert (await agent.does("update", id=id, remove_tags=["a"], strict=True))["changed"]


async def test_a_prefix_does_not_borrow_the_base_of_another_memory(agent, vault):
    await note(vault)
    for name in ("notes", "notes2"):
        (vault.path / f"memories/project/{name}.md").write_text(f"---\nname: {name}\n---\nText.\n")
    await vault.reindex()
    await agent.does("read", id="notes2")
    error = await agent.conflicts("update", id="notes", body="Blind.")
    assert (error["memory"]["id"], error["fields"]) == ("notes", ["body"])
    assert (await agent.send("delete", id="note"))["error"]["code"] == "invalid"


async def test_a_reply_sent_after_the_request_arrived_is_not_its_base(agent, vault):
    id = (await agent.does("write", name="N", type="user", body="The port is 80."))["memory"]["id"]
    arrived = time.monotonic_ns()
    await agent.does("update", id=id, body="The port is 81.")
    await agent.conflicts("update", arrived=arrived, id=id, body="The port is 82.")
    await agent.does("update", arrived=arrived, id=id, body="The port is 80.\nUse TLS.")
    assert await body_of(vault, id) == "The port is 81.\nUse TLS."


async def test_two_agents_on_one_connection_do_not_undo_each_other(agent, vault):
    id = (await note(vault, "The port is 80. Ask Ann.")).id
    await agent.does("read", id=id)
    await agent.does("update", id=id, body="The port is 81. Ask Ann.")
    error = await agent.conflicts("update", id=id, body="The port is 80. Ask Ann. Use TLS.")
    assert "base_revision" in error["message"]
    assert await body_of(vault, id) == "The port is 81. Ask Ann."


@pytest.mark.parametrize("change", [{"body": "One.\nMine."}, {"append": "Mine."}])
async def test_going_on_from_ones_own_text_does_not_drop_what_was_merged(agent, vault, change):
    id = (await note(vault, "One.")).id
    await agent.does("read", id=id)
    await vault.update(id, append="Theirs.")
    await agent.does("update", id=id, **change)
    await agent.conflicts("update", id=id, body="One.\nMine.\nMore.")
    assert await body_of(vault, id) == "One.\nTheirs.\nMine."


async def test_one_agent_may_keep_rewriting(agent, vault):
    id = (await note(vault, "Use MySQL.")).id
    await agent.does("read", id=id)
    for body in ("Use Postgres with a pool.", "Use SQLite.", "Use SQLite.\nIn WAL mode."):
        assert (await agent.does("update", id=id, body=body))["memory"]["body"] == body


@pytest.mark.parametrize("change", [{"body": "One.\nMine."}, {"append": "Mine."}])
async def test_a_resent_update_applies_once_while_its_lines_stand(agent, vault, change):
    memory = await note(vault, "One.")
    id, change = memory.id, {**change, "base_revision": memory.revision}
    await vault.update(id, append="Before.")
    async with anyio.create_task_group() as tasks:
        for _ in range(2):
            tasks.start_soon(partial(agent.does, "update", id=id, **change))
    await vault.update(id, append="After.")
    head = git(vault.path, "rev-parse", "HEAD")
    again = await agent.does("update", id=id[:9], **change)
    assert (again["changed"], again["memory"]["body"]) == (False, "One.\nBefore.\nMine.\nAfter.")
    assert git(vault.path, "rev-parse", "HEAD") == head

    await vault.update(id, body="One.")
    assert (await agent.does("update", id=id, **change))["memory"]["body"] == "One.\nMine."


async def test_a_cancelled_call_shows_nothing(agent, vault, monkeypatch):
    id = (await note(vault, "One.")).id
    await agent.does("read", id=id)
    await vault.update(id, append="Theirs.")
    update = Vault.update

    async def cancelled_after_landing(self, **arguments):
        result = await update(self, **arguments)
        scope.cancel()
        return result

    with monkeypatch.context() as patch, anyio.CancelScope() as scope:
        patch.setattr(Vault, "update", cancelled_after_landing)
        await agent.send("update", id=id, body="One.\nMine.")
    assert scope.cancelled_caught
    await agent.conflicts("delete", id=id)
    await agent.does("update", id=id, body="One.\nMine.")
    assert await body_of(vault, id) == "One.\nTheirs.\nMine."


async def test_a_base_outlives_the_bodies_that_are_remembered(agent, vault, monkeypatch):
    monkeypatch.setattr(revisions, "_MOST_PIECES", 1)
    id = (await note(vault, "One.\nTwo.")).id
    await agent.does("read", id=id)
    await vault.update(id, append="Theirs.")
    await agent.does("update", id=id, body="Two.")
    assert await body_of(vault, id) == "Two.\nTheirs."


async def test_an_unexpected_error_is_a_reply(agent, monkeypatch):
    async def broken(self, **arguments):
        raise RuntimeError("private detail")

    monkeypatch.setattr(Vault, "search", broken)
    error = (await agent.send("search", query="x"))["error"]
    assert error["code"] == "storage"
    assert "private detail" not in error["message"]
    assert (await agent.does("list"))["total"] == 0

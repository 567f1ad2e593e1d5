"""A server that is read-only, switched off, or has no briefing. The client is in this process."""

from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import anyio.lowlevel
import pytest
from mcp import Client, MCPError

from herdbook import Vault, open_vault
from herdbook.api.runtime import Runtime
from herdbook.local import settings, switch
from herdbook.operations import glance
from herdbook.server import context
from herdbook.server.app import build_server
from herdbook.server.catalogue import TOOLS
from herdbook.server.lifetime import holding_vault
from herdbook.server.options import Options
from herdbook.store.worktree import WorkTree
from support import bare_remote, call, code_repository, file_of, git, note, until

NOTE = {"name": "New", "type": "user", "body": "New."}


@asynccontextmanager
async def served(path, shared=False, **given):
    options = Options(vault=str(path), **given)
    async with (
        holding_vault(options) as holder,
        Client(build_server(holder, options, shared=shared)) as client,
    ):
        yield client


async def refusal(client, tool):
    reply = await client.call_tool(tool, NOTE)
    assert reply.is_error
    return reply.structured_content["error"]["message"]


@pytest.mark.parametrize("shared", [False, True])
async def test_read_only_commits_and_pushes_nothing(tmp_path, monkeypatch, shared):
    path, remote = tmp_path / "vault", tmp_path / "remote.git"
    bare_remote(remote)
    async with open_vault(path, sync=False) as vault:
        await vault.init(str(remote))
        memory = await note(vault)
        file = file_of(vault, memory)
    file.write_text(file.read_text().replace("is 80.", "is 81."))
    before = git(path, "rev-parse", "HEAD"), git(remote, "for-each-ref")
    rounds, turn = [], Runtime._round
    monkeypatch.setattr(Runtime, "_round", lambda *all: rounds.append(turn(*all)) or rounds[-1])

    async with served(path, shared, read_only=True) as client:
        listed = {tool.name for tool in (await client.list_tools()).tools}
        assert listed == {f"memory_{n}" for n in ("read", "search", "list", "history", "stats")}
        assert "read-only" in client.instructions
        assert "is 81." in client.instructions
        for name in TOOLS.keys() - listed:
            assert name not in client.instructions
            assert "read-only" in await refusal(client, name)
        assert "81" in (await call(client, "memory_read", id=memory.id))["memory"]["body"]
        assert (await call(client, "memory_search", query="port"))["results"]
        for name in ("memory_list", "memory_history", "memory_stats"):
            await call(client, name)
        await until(lambda: rounds)
    assert (git(path, "rev-parse", "HEAD"), git(remote, "for-each-ref")) == before


async def test_the_switch_holds_from_the_next_request(tmp_path):
    path, code = tmp_path / "vault", tmp_path / "code"
    code_repository(code)
    async with open_vault(path, project=code, sync=False) as vault:
        await note(vault)
    marker = Path(switch.marker(str(code)))
    marker.parent.mkdir(exist_ok=True)
    marker.touch()

    async with served(path, project=str(code), sync=False) as client:
        assert client.instructions == context.OFF
        assert (await client.list_tools()).tools == []
        assert (await client.list_resources()).resources == []
        assert "is off" in await refusal(client, "memory_write")
        with pytest.raises(MCPError, match="is off"):
            await client.read_resource(context.URI)
        marker.unlink()
        assert (await call(client, "memory_list"))["total"] == 1


async def test_an_empty_briefing_leaves_only_the_guidance(tmp_path):
    settings.home().mkdir(parents=True, exist_ok=True)
    (settings.home() / "config.json").write_text('{"briefing_size": 0}')
    async with served(tmp_path / "vault", sync=False) as client:
        assert client.instructions.endswith("drop it with memory_delete.")


async def test_a_costly_briefing_does_not_hold_up_the_handshake(tmp_path, monkeypatch):
    greeted = anyio.Event()

    async def costly(vault, budget=None):
        while not greeted.is_set():
            await anyio.lowlevel.checkpoint()
        return "Late."

    monkeypatch.setattr(Vault, "briefing", costly)
    monkeypatch.setattr(context, "_PATIENCE_S", 3600)
    options = Options(vault=str(tmp_path / "vault"), sync=False)
    with anyio.fail_after(60):
        async with (
            holding_vault(options) as holder,
            Client(build_server(holder, options, effort=0.02)) as client,
        ):
            greeted.set()
            assert client.instructions.endswith(f"Read {context.URI} for it.")
            assert (await client.read_resource(context.URI)).contents[0].text == "Late."


async def test_a_large_vault_is_briefed_from_its_commits_without_a_scan(vault, monkeypatch):
    port = await note(vault)
    await vault.list()
    options = Options(vault=str(vault.path), project="acme/api", sync=False)
    assert glance.briefing(options, 2000) is None

    monkeypatch.setattr(glance, "_LARGE", 1)
    later = await note(vault, "The host is db1.", name="Host")
    monkeypatch.setattr(WorkTree, "scan_memories", None)
    monkeypatch.setattr(glance, "_HUGE", 1)
    async with holding_vault(options) as holder:
        text = await context.instructions(holder, options, effort=3600)
    assert port.id in text
    assert later.id in text

"""Retries and the implied base, between real servers. The stages of a test share its processes."""

import sys
from pathlib import Path

import anyio
import pytest

from support import assert_whole, call, git, mcp_client


async def write(client, body, **fields):
    reply = await call(client, "memory_write", name=body[:20], type="project", body=body, **fields)
    return reply["memory"]


async def read(client, id):
    return (await call(client, "memory_read", id=id))["memory"]


async def update(client, id, **changes):
    return await call(client, "memory_update", id=id, **changes)


async def refused(client, code, tool="memory_update", **arguments):
    error = (await client.call_tool(tool, arguments)).structured_content["error"]
    assert error["code"] == code
    return error


async def test_two_connections_with_one_name(tmp_path):
    path = tmp_path / "vault"
    async with mcp_client(path) as a, mcp_client(path) as b:
        await equal_words_of_another_agent_land(a, b)
        await a_resend_with_its_id_undoes_nothing(a, b)
        await strict_is_strict(a, b)
        await a_list_is_a_base_for_what_it_shows(a, b)
        await own_text_may_go_once_it_was_read_back(a, b)
        await a_long_reply_is_no_base_for_a_body(a, b)
        await a_note_applies_once(a, b)
        await eight_workers_count_exactly(a, b)
    assert_whole(path)


async def equal_words_of_another_agent_land(a, b):
    id = (await write(a, "Builds."))["id"]
    for client in (a, a, b, b, a):
        await update(client, id, append="build red")
    assert (await read(a, id))["body"] == "Builds.\nbuild red\nbuild red"
    reply = await update(a, id, append="build red", request_id="a new call")
    assert reply["memory"]["body"].count("red") == 3


async def a_resend_with_its_id_undoes_nothing(a, b):
    id = (await write(a, "Log."))["id"]
    change = {"append": "x", "add_tags": ["t"], "request_id": "x"}
    first = await update(a, id, **change)
    now = (await update(b, id, append="y", remove_tags=["t"]))["memory"]
    await read(a, id)
    assert await update(a, id, **change) == first
    assert not (await update(a, id, importance=1, strict=True))["merged"]
    assert (now["body"], (await read(b, id))["tags"]) == ("Log.\nx\ny", [])
    await refused(a, "invalid", id=id, append="other", request_id="x")
    await refused(b, "invalid", "memory_delete", id=id, request_id="x")

    memory = await write(a, "Brief.", request_id="w")
    await call(b, "memory_delete", id=memory["id"])
    assert await write(a, "Brief.", request_id="w") == memory
    await refused(a, "not_found", "memory_read", id=memory["id"])


async def strict_is_strict(a, b):
    id = (await write(a, "Count 0."))["id"]
    unchecked = await update(b, id, append="Seen.", strict=True)
    assert "`strict` checked nothing" in unchecked["warnings"][0]
    change = {"body": "Count 1.", "strict": True, "base_revision": unchecked["memory"]["revision"]}
    await update(b, id, **change)
    await refused(b, "conflict", id=id, **change)
    await update(b, id, body="Count 2.", strict=True)
    await refused(b, "conflict", id=id, body="Count 2.", strict=True)


async def a_list_is_a_base_for_what_it_shows(a, b):
    for tool, arguments in (("memory_list", {}), ("memory_search", {"query": "quokka"})):
        for body in ({}, {"body": f"A quokka, in a {tool}."}):
            id = (await write(a, f"A quokka, {tool}.", importance=1, tags=["a"]))["id"]
            await update(b, id, importance=5, add_tags=["b"], append="\nTheirs.")
            await refused(a, "conflict", id=id, importance=1)
            await call(a, tool, **arguments)
            memory = (await update(a, id, importance=1, tags=["a"], **body))["memory"]
            assert (memory["importance"], memory["tags"]) == (1, ["a"])
            assert memory["body"].endswith("Theirs.")


async def own_text_may_go_once_it_was_read_back(a, b):
    id = (await write(a, "Use npm."))["id"]
    await update(a, id, append="Try yarn.")
    await refused(a, "conflict", id=id, body="Use pnpm.")
    await read(a, id)
    assert (await update(a, id, body="Use pnpm."))["memory"]["body"] == "Use pnpm."
    await update(b, id, append="Try yarn.")
    await read(a, id)
    await refused(a, "conflict", id=id, body="Use pnpm.")


async def a_long_reply_is_no_base_for_a_body(a, b):
    body = "\n".join(f"Line {number} {'word ' * 85}ends." for number in range(450))
    id = (await write(a, body))["id"]
    await call(b, "memory_list")
    seen = (await read(b, id))["body"][:100_000]
    error = await refused(b, "conflict", id=id, body=seen.replace("Line 1 ", "Line one "))
    assert "`append`" in error["message"]
    await update(b, id, append="More.")
    await update(b, id, importance=2)
    mended = (await update(a, id, body=body.replace("Line 1 ", "Line one ")))["memory"]["body"]
    assert (mended.count("\n"), "Line one" in mended) == (450, True)


async def a_note_applies_once(a, b):
    note = {"summary": "First.", "decisions": ["Stream rows as CSV"], "request_id": "note"}
    first = await call(a, "session_note", **note)
    await call(a, "session_note", summary="Second.")
    assert await call(b, "session_note", **note) == first
    [text] = [file.read_text() for file in Path(first["path"]).parent.iterdir()]
    assert ("Second." in text, "First." in text) == (True, False)
    await refused(b, "invalid", "session_note", summary="Other.", request_id="note")


async def eight_workers_count_exactly(a, b):
    id = (await write(a, "0"))["id"]

    async def add(client):
        while True:
            memory = await read(client, id)
            change = {"body": str(int(memory["body"]) + 1), "base_revision": memory["revision"]}
            reply = await client.call_tool("memory_update", {"id": id, "strict": True, **change})
            if not reply.is_error:
                return
            assert reply.structured_content["error"]["code"] == "conflict"

    async with anyio.create_task_group() as tasks:
        for client in (a, b) * 4:
            tasks.start_soon(add, client)
    assert (await read(a, id))["body"] == "8"


KILLED = """
import os, signal, sys
from herdbook.git.refs import Refs

def swap(*args, real=Refs.swap):
    real(*args)
    os.kill(os.getpid(), signal.SIGKILL)

Refs.swap = swap
from herdbook.__main__ import main
main()
"""


async def test_a_resend_after_the_server_was_killed_at_its_commit(tmp_path, monkeypatch):
    path = tmp_path / "vault"
    async with mcp_client(path) as other:
        memory = await write(other, "Log.")
        id, change = memory["id"], {"body": "Log.\nx", "request_id": "killed"}
        with monkeypatch.context() as patch:
            patch.setattr("support.HERDBOOK", [sys.executable, "-c", KILLED])
            async with mcp_client(path) as doomed:
                await read(doomed, id)
                with pytest.raises(Exception, match="closed"):
                    await update(doomed, id, **change)
        await update(other, id, append="y")
        head = git(path, "rev-parse", "HEAD")
        reply = await update(other, id, **change)
        assert (reply["changed"], reply["previous_revision"]) == (True, memory["revision"])
        assert reply["memory"]["body"] == "Log.\nx"
        assert (await read(other, id))["body"] == "Log.\nx\ny"
        assert git(path, "rev-parse", "HEAD") == head
    assert_whole(path)

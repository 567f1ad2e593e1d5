"""MCP itself: what a client may send, and how a server ends."""

import json
import os
import socket
import time
from contextlib import suppress
from pathlib import Path

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, path_of, unchanged, write
from herdbook_conformance.cases.tool_support import NEW, UNREADABLE, line_of
from herdbook_conformance.client import Agent
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import holding
from herdbook_conformance.verdicts import Failure, Inconclusive, ServerGone, expect, expect_equal
from herdbook_conformance.world import World

_EXIT_S = 10


@case("mcp/offers-tools-and-the-resource", "core", "TOOL-1 TOOL-2 BRIEF-1", shared=True)
def offers(world: World) -> None:
    _, ada = world.solo()
    for capability in "tools", "resources":
        offered = ada.info["capabilities"].get(capability)
        expect(isinstance(offered, dict), f"the handshake does not offer {capability}")
    for key in "name", "version":
        expect(isinstance(ada.info["serverInfo"][key], str), f"serverInfo.{key} is no text")
    uri = "herdbook://context"
    listed = {one["uri"]: one for one in ada.request("resources/list")["result"]["resources"]}
    expect(listed.get(uri, {}).get("name"), f"{uri} is not listed with a name")
    contents = ada.request("resources/read", {"uri": uri})["result"]["contents"]
    expect_equal(contents[0]["uri"], uri, "the address of the resource's content")
    kinds = dict.fromkeys(("tags", "add_tags", "remove_tags"), "array")
    kinds |= dict.fromkeys(("evidence", "supersedes", "resolve"), "array")
    kinds |= {"importance": "number", "confidence": "number", "strict": "boolean"}
    kinds |= dict.fromkeys(("limit", "offset"), "integer")
    kinds |= dict.fromkeys(("id", "name", "body", "append", "query", "base_revision"), "string")
    for tool in ada.request("tools/list")["result"]["tools"]:
        schema = tool["inputSchema"]
        expect_equal(schema["type"], "object", f"the type of the schema of {tool['name']}")
        for key, own in schema.get("properties", {}).items():
            expect(isinstance(own, dict), f"{key} of {tool['name']} has no schema")
            # A client that checks its calls could not send the argument otherwise.
            named = str(own.get("type", kinds.get(key)))
            fits = key not in kinds or kinds[key] in named.replace("number", "number integer")
            expect(fits, f"the schema of {tool['name']} gives {key} the type {named}")


@case("mcp/answers-each-request-and-no-more", "core", "TOOL-1", shared=True)
def answers(world: World) -> None:
    vault, ada = world.solo()
    expect("result" in ada.request("ping"), "a ping failed")
    unasked = ada.reply_to(None)
    for method in "notifications/cancelled", "notifications/roots/list_changed":
        params = {"params": {"requestId": "never-sent"}} if "cancelled" in method else {}
        ada.send_line(json.dumps({"jsonrpc": "2.0", "method": method, **params}).encode())
    for id in 0, "a text":
        pending = ada.reply_to(id)
        ada.send_line(json.dumps({"jsonrpc": "2.0", "id": id, "method": "ping"}).encode())
        expect(ada.finish(pending).ok, f"a ping with the id {id!r} failed")
    bare = ada.request("tools/call", {"name": "memory_history"})
    expect("changes" in bare["result"]["structuredContent"], "a call with no `arguments` failed")
    expect(not unasked.done(), "a notification was answered")
    with unchanged(vault):
        for name in "memory_unheard_of", "constructor":
            expect(not ada.call(name).ok, f"the unknown tool {name} succeeded")
            expect_equal(ada.request(name)["error"]["code"], -32601, "an unknown method's error")
    missing = ada.request("resources/read", {"uri": "herdbook://unheard-of"})["error"]
    expect(isinstance(missing["code"], int) and missing["message"], f"a bad error: {missing}")


@case("mcp/lines-are-utf-8-of-any-length", "core", "TOOL-1 TOOL-5", shared=True)
def lines(world: World) -> None:
    _, ada = world.solo()
    # Longer than a pipe holds, so that some read ends inside a character.
    body = "a\u2028b\u2029c\x85d " + "\U0001f404日é" * 16000
    pending = ada.reply_to("long")
    ada.send_line(line_of("long", "memory_write", {**NEW, "name": world.word(), "body": body}))
    reply = ada.finish(pending)
    expect(reply.ok, f"the write failed: {reply.error}")
    expect(reply.data["memory"]["body"] == body, "the body is not the one that was sent")
    ada.ok("memory_delete", id=reply.data["memory"]["id"])


@case("error/goes-on-after-any-line", "core", "ERROR-3 TOOL-1", shared=True)
def goes_on(world: World) -> None:
    vault, ada = world.solo()
    cut_short = line_of("cut", "memory_write", NEW)[:-1]
    with unchanged(vault):
        for line in (
            b"",
            cut_short,
            b'"open',
            b"\xff\xfe{",
            b"\0",
            b"[" * 5000,
            b"null",
            b"7",
            b"{}",
        ):
            ada.send_line(line)
            expect("result" in ada.request("ping"), f"a ping failed after the line {line[:40]!r}")
        ada.ok("memory_list", limit=1)


def _start_marked(world: World, vault: Repo) -> tuple[Agent, bytes]:
    """Its children inherit the mark, even those that leave its process group."""
    mark = f"CONFORMANCE_SERVER={world.word()}"
    return world.start(vault, prefix=["env", mark]), mark.encode()


def _left(agent: Agent, mark: bytes) -> list[str]:
    if agent.process.poll() is None:
        return ["the server"]
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if mark in (process / "environ").read_bytes().split(b"\0"):
                found.append((process / "comm").read_text().strip())
    if not Path("/proc/self/environ").exists():
        with suppress(OSError):
            os.killpg(agent.process.pid, 0)
            found.append("a process of its group")
    return found


def _expect_end(agent: Agent, mark: bytes) -> None:
    agent.close_input()
    deadline = time.monotonic() + _EXIT_S
    while left := _left(agent, mark):
        if time.monotonic() > deadline:
            raise Failure(f"{_EXIT_S} s after the end of the input, these still ran: {left}")
        time.sleep(0.02)
    try:
        agent.request("ping")
    except ServerGone as gone:
        expect("not JSON-RPC" not in str(gone), str(gone))


@case("exit/leaves-no-process-and-no-stray-output", "core", "TOOL-1")
def leaves_nothing(world: World) -> None:
    """The vault has things to warn of, and git has things to say."""
    files = {path_of(world.new_id()): UNREADABLE, path_of(world.new_id()): file_of()}
    vault = world.clone(world.remote(files))
    ada, mark = _start_marked(world, vault)
    id = write(ada, world.word())["id"]
    ada.ok("memory_update", id=id, append="More.")
    ada.ok("memory_search", query="text")
    ada.ok("memory_history")
    ada.call("memory_sync")
    _expect_end(ada, mark)


@case("exit/while-a-call-waits-for-the-lock", "concurrent", "TOOL-1")
def exit_while_waiting(world: World) -> None:
    vault = world.vault()
    ada, mark = _start_marked(world, vault)
    with holding(vault):
        for _ in range(3):
            ada.begin("memory_write", **{**NEW, "name": world.word()})
        _expect_end(ada, mark)


@case("exit/while-the-remote-is-silent", "sync", "TOOL-1")
def exit_while_fetching(world: World) -> None:
    vault = world.vault()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        vault.git("config", "http.proxy", "")
        vault.git("remote", "add", "origin", f"http://127.0.0.1:{silent.getsockname()[1]}/v.git")
        ada, mark = _start_marked(world, vault)
        ada.begin("memory_sync")
        silent.settimeout(30)
        try:
            connection, _ = silent.accept()
        except TimeoutError:
            raise Inconclusive("the sync never came to the remote") from None
        with connection:
            _expect_end(ada, mark)

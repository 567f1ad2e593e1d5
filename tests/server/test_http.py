"""One HTTP server on loopback, with several clients; and what stops one from starting."""

import os
import signal
import socket
from contextlib import asynccontextmanager

import anyio
import httpx2
import pytest
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.transport_security import TransportSecurityMiddleware
from mcp_types import Implementation
from starlette.requests import Request

from herdbook import open_vault
from herdbook.model.errors import InvalidError
from herdbook.server.options import listen
from herdbook.server.web import trusted
from support import HERDBOOK, assert_whole, bare_remote, call, code_repository, git

TOKEN = "one-of-the-flock-" * 2
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


@asynccontextmanager
async def connected(http, url, name, mode):
    transport = streamable_http_client(url, http_client=http)
    async with Client(
        transport, client_info=Implementation(name=name, version="1"), mode=mode
    ) as c:
        yield c


async def test_clients_share_one_server(tmp_path):
    path, remote = tmp_path / "vault", tmp_path / "remote.git"
    bare_remote(remote)
    code_repository(tmp_path / "code")
    async with open_vault(path, sync=False) as vault:
        await vault.init(str(remote))
    env = {**os.environ, "HERDBOOK_LOG": "debug", "CLAUDE_CODE_SESSION_ID": "the-launcher"}
    env.pop("HERDBOOK_HTTP_TOKEN", None)
    command = [*HERDBOOK, "mcp", "--http", "--port", "0", "--vault", str(path)]

    with anyio.fail_after(90), open(tmp_path / "log", "wb") as log:
        process = await anyio.open_process(command, env=env, cwd=tmp_path / "code", stderr=log)
        try:
            output = BufferedByteReceiveStream(process.stdout)
            url, token = [
                (await output.receive_until(b"\n", 200)).decode().split()[-1] for _ in range(2)
            ]
            assert url.startswith("http://127.0.0.1:")
            async with httpx2.AsyncClient(trust_env=False, timeout=60) as http:
                await only_the_token_opens_it(http, url, token)
                http.headers["Authorization"] = f"Bearer {token}"
                await other_requests_are_refused(http, url)
                async with (
                    connected(http, url, "ann", "legacy") as ann,
                    connected(http, url, "bob", "legacy") as bob,
                    connected(http, url, "cy", "auto") as cy,
                ):
                    assert cy.protocol_version == "2026-07-28"
                    assert "memory_write" in cy.instructions
                    await sessions_stay_apart(ann, bob, cy)
                    await there_is_no_implicit_base(ann, cy, path)
                # With a connection still open.
                process.send_signal(signal.SIGTERM)
                assert await process.wait() == 0
            rest = b"".join([chunk async for chunk in output]).decode()
        finally:
            if process.returncode is None:
                process.kill()
            await process.aclose()

    logged = (tmp_path / "log").read_text()
    assert token not in logged + rest
    assert "Traceback" not in logged
    assert git(remote, "log", "-1", "--all", "--format=%H") == git(path, "rev-parse", "HEAD")
    assert_whole(path)


async def only_the_token_opens_it(http, url, token):
    for value in ("", "Bearer", f"Bearer {token[:-1]}", f"Basic {token}", "Bearer é"):
        reply = await http.post(url, json=PING, headers={"Authorization": value.encode()})
        assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert (await http.post(url, json=PING, params={"token": token})).status_code == 401


async def other_requests_are_refused(http, url):
    for version in ("2025-11-25", "2026-07-28"):
        for name, value, status in (
            ("Host", "other.example", 421),
            ("Origin", "http://localhost.other.example", 403),
            ("Origin", "null", 403),
        ):
            headers = {"MCP-Protocol-Version": version, name: value}
            assert (await http.post(url, json=PING, headers=headers)).status_code == status
    assert (await http.get(url)).status_code == 405
    assert (await http.post(url.removesuffix("mcp"), json=PING)).status_code == 404
    assert (await http.post(url, json="x" * 4 * 1024 * 1024)).status_code == 413


async def sessions_stay_apart(ann, bob, cy):
    notes = [await call(one, "session_note", intent="Count sheep") for one in (ann, bob, cy, cy)]
    notes.append(await call(cy, "session_note", session_id=" ", intent="Count sheep"))
    ids = [one["session_id"] for one in notes]
    assert len({*ids, "the-launcher"}) == 6
    assert len({one["path"] for one in notes}) == 5
    assert ids[2] in notes[2]["warnings"][-1]
    assert (await call(ann, "session_note", summary="Done"))["path"] == notes[0]["path"]
    again = await call(cy, "session_note", session_id=ids[2], summary="Done")
    assert again["path"] == notes[2]["path"]


async def there_is_no_implicit_base(ann, cy, path):
    first = (await call(ann, "memory_write", name="Port", type="user", body="It is 80."))["memory"]
    id = first["id"]
    await call(cy, "memory_update", id=id, append="Use TLS.")
    for client in ann, cy:
        await call(client, "memory_read", id=id)
        for change in {"body": "It is 81."}, {"tags": ["a"]}, {"name": "N", "strict": True}:
            reply = await client.call_tool("memory_update", {"id": id, **change})
            error = reply.structured_content["error"]
            assert error["code"] == "conflict"
            assert "needs `base_revision`" in error["message"]
    done = await call(
        ann, "memory_update", id=id, body="It is 81.", base_revision=first["revision"]
    )
    assert done["memory"]["body"] == "It is 81.\nUse TLS."
    assert git(path, "log", "-3", "--format=%an").split() == ["ann", "cy", "ann"]


def test_a_given_token_is_neither_shown_nor_inherited(monkeypatch):
    monkeypatch.setenv("HERDBOOK_HTTP_TOKEN", f"{TOKEN}\r\n")
    listener = listen("127.0.0.1", 0)
    with listener.socket:
        assert listener.token == TOKEN
        assert TOKEN not in listener.announcement() + repr(listener)
    assert "HERDBOOK_HTTP_TOKEN" not in os.environ


@pytest.mark.parametrize("token", ["short", f"Bearer {TOKEN}", f"{TOKEN}é"])
def test_an_unfit_token_is_refused_without_quoting_it(monkeypatch, token):
    monkeypatch.setenv("HERDBOOK_HTTP_TOKEN", token)
    with pytest.raises(InvalidError, match="16 or more") as caught:
        listen("127.0.0.1", 0)
    assert token not in caught.value.message


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(InvalidError, match=f"port {port}: .*in use.*--port"):
            listen("127.0.0.1", port)


@pytest.mark.parametrize(
    ("everywhere", "host", "origin", "status"),
    [
        (False, "barn.example:80", "https://barn.example", None),
        (False, "other.example", "", 421),
        (True, "other.example", "", None),
        (True, "other.example", "http://other.example", 403),
    ],
)
async def test_the_headers_that_other_addresses_accept(everywhere, host, origin, status):
    headers = [(b"host", host.encode()), (b"origin", origin.encode())]
    check = TransportSecurityMiddleware(trusted("barn.example", everywhere))
    refusal = await check.validate_request(Request({"type": "http", "headers": headers}))
    assert (refusal and refusal.status_code) == status

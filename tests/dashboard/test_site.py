import socket

import httpx2
from click.testing import CliRunner

from herdbook.cli.app import app
from support import note


async def test_only_its_own_page_with_the_token_gets_through(vault, dashboard):
    memory = await note(vault)
    url = dashboard(vault)
    origin, token = url.split("/?token=")
    bearer = {"Authorization": f"Bearer {token}"}
    seen = {"id": memory.id, "base_revision": memory.revision}
    with httpx2.Client(base_url=origin, timeout=60) as client:
        policy = client.get(url).headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy
        assert client.get("/").status_code == client.get("/?token=é").status_code == 401
        assert client.get(url, headers={"Host": "rebound.example.invalid"}).status_code == 421
        for headers, status in [
            ({}, 401),
            ({"Authorization": "Bearer wrong"}, 401),
            (bearer | {"Origin": "https://example.invalid"}, 403),
            (bearer | {"Origin": "http://127.0.0.1:1"}, 403),
            (bearer | {"Origin": "null"}, 403),
        ]:
            reply = client.post(f"/api/delete?token={token}", json=seen, headers=headers)
            assert reply.status_code == status, headers

        def refusal(name, **sent):
            return client.post(f"/api/{name}", headers=bearer, **sent).json()["error"]

        assert "base_revision" in refusal("update", json={"id": memory.id, "body": "x"})["message"]
        assert refusal("doctor", json={"commands": "all"})["code"] == "invalid"
        assert refusal("init", json={})["code"] == "invalid"
        assert refusal("write", content=b"[")["code"] == "invalid"
        assert refusal("write", content=b" " * (2**21 + 1))["code"] == "too_large"
        assert refusal("memory", json={"id": 7})["code"] == "invalid"
    assert (await vault.read(memory.id)).memory.revision == memory.revision


def test_a_taken_port_and_an_unwritable_file_are_named(tmp_path):
    (tmp_path / "file").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for flags, advice in [
            (["--port", str(taken.getsockname()[1])], "Choose another --port"),
            (["--output", str(tmp_path / "file/page.html")], "Choose another --output"),
        ]:
            result = CliRunner().invoke(app, ["dashboard", "--no-open", *flags])
            assert (result.exit_code, advice in result.stderr) == (1, True), result.output

"""git and ssh as children of a real MCP server."""

import json
import shutil
import socket
import subprocess

from sync.remotes.servers import program, running_in

from support import HERDBOOK, assert_whole, call, git, mcp_client, note, until


async def test_no_identity_and_children_that_read_standard_input(vault, ssh, remote, tools, home):
    await vault.init(ssh.url)
    git(home, "config", "--global", "user.useConfigOnly", "true")
    # Only git's own pipe to ssh must be left unread.
    greedy = f'case "$*" in *--git-dir=*) cat >> {home}/read;; esac'
    program(tools / "git", f'{greedy}\nexec {shutil.which("git")} "$@"')
    async with mcp_client(vault.path) as client:
        written = await call(client, "memory_write", name="Port", type="project", body="80.")
        assert (await call(client, "memory_sync"))["unpushed"] == 0

        program(tools / "ssh", f'read -r answer < /dev/tty; exec {shutil.which("ssh")} "$@"')
        ssh.known_hosts.write_text("")
        refused = await client.call_tool("memory_sync", {})
        assert refused.structured_content["error"]["code"] == "auth"
        read = await call(client, "memory_read", id=written["memory"]["id"])
        assert read["memory"]["body"] == "80."
    assert (home / "read").read_text() == ""
    assert git(remote, "log", "-1", "--format=%an %s", "main") == "tester remember: Port"


async def test_closing_the_input_ends_an_ssh_that_waits(vault, remote, monkeypatch):
    monkeypatch.setenv("GIT_SSH_COMMAND", "ssh -F /dev/null")
    await vault.init(str(remote))
    await note(vault)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "raw", "version": "1"}
    request = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"ssh://127.0.0.1:{silent.getsockname()[1]}/remote.git"
        git(vault.path, "remote", "set-url", "origin", url)
        command = [*HERDBOOK, "mcp", "--vault", vault.path]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            server.stdin.write(json.dumps(request).encode() + b"\n")
            server.stdin.flush()
            assert b"herdbook" in server.stdout.readline()
            silent.settimeout(60)
            with silent.accept()[0] as peer:
                assert peer.recv(4) == b"SSH-"
                assert running_in(vault.path)
                server.stdin.close()
                assert server.wait(60) == 0
                await until(lambda: not running_in(vault.path))
    assert (await vault.status()).unpushed == 1
    assert_whole(vault.path)

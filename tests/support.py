"""Real git, real commands and real MCP clients for the tests."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

import anyio
import pytest

HERDBOOK = [sys.executable, "-m", "herdbook"]
PERSON = ["-c", "user.name=Person", "-c", "user.email=person@example.invalid"]
WINDOWS = sys.platform == "win32"
IS_ROOT = not WINDOWS and os.geteuid() == 0


def posix_only(why):
    return pytest.mark.skipif(WINDOWS, reason=f"needs POSIX: {why}")


def not_in_wine(what):
    """For what Windows can do, but not Wine with Linux's git behind tests/wine/git_relay.c."""
    return pytest.mark.skipif("RELAY_FOLDER" in os.environ, reason=f"Wine cannot run {what}")


def symlink(path, target):
    """Windows keeps links from most users, and Wine only says that it has made one."""
    with suppress(*[OSError] * WINDOWS):
        path.symlink_to(target)
    if not path.is_symlink():
        pytest.skip("needs symbolic links")


def git(folder, *args, check=True):
    """Run plain git as a person would, and return its output."""
    done = subprocess.run(
        ["git", *PERSON, "-C", str(folder), *map(str, args)],
        capture_output=True,
        encoding="utf-8",
        stdin=subprocess.DEVNULL,
        timeout=60,
    )
    assert not check or done.returncode == 0, done.stderr
    return done.stdout.strip()


def bare_remote(path):
    path.mkdir(parents=True)
    git(path, "init", "--bare", "--initial-branch=main")
    return path


def code_repository(path, remote=None):
    """A checkout with one commit, such as an agent works in."""
    path.mkdir(parents=True)
    git(path, "init", "--initial-branch=main")
    (path / "README.md").write_bytes(f"# {path.name}\n".encode())
    git(path, "add", ".")
    git(path, "commit", "-m", "Start")
    if remote:
        git(path, "remote", "add", "origin", remote)
    return path


def assert_whole(vault):
    """Nothing about the vault needs a person's hand."""
    assert git(vault, "status", "--porcelain") == ""
    git(vault, "fsck", "--strict", "--no-dangling")
    assert git(vault, "symbolic-ref", "HEAD").startswith("refs/heads/")
    assert git(vault, "rev-list", "--merges", "HEAD") == ""
    assert git(vault, "grep", "-E", "^(<<<<<<<|>>>>>>>)", "HEAD", check=False) == ""
    assert list((vault / ".git").rglob("*.lock")) == []
    assert not (vault / ".git/herdbook/intent").exists()


def run_cli(*args, cwd=None, input="", env=None):
    """Run the command in a process of its own."""
    return subprocess.run(
        [*HERDBOOK, *map(str, args)],
        cwd=cwd,
        input=input,
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )


def as_user(uid, *command, umask=0o022, cwd=None):
    """Run a command as another member of group 4242, who may read all but write only its own."""
    caps = ("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")
    who = (f"--reuid={uid}", "--regid=4242", "--clear-groups", *caps)
    return subprocess.run(
        ["setpriv", *who, *map(str, command)],
        capture_output=True,
        encoding="utf-8",
        umask=umask,
        cwd=cwd,
        timeout=120,
    )


def without_privilege(*args):
    """Run the command so that a folder's mode binds it, even if the tests run as root."""
    drop = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * IS_ROOT
    command = [*drop, *HERDBOOK, *map(str, args)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)


def follow(message, start, folder):
    """Run, in `folder`, the command that a message quotes and that begins with `start`."""
    command = re.search(rf"`({re.escape(start)}[^`]*)`", message)[1]
    join = subprocess.list2cmdline if WINDOWS else shlex.join
    command = command.replace("herdbook ", f"{join(HERDBOOK)} ", command[:9] == "herdbook ")
    done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr


def cli_json(*args, **options):
    done = run_cli(*args, "--json", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@asynccontextmanager
async def mcp_client(vault, *flags, name="tester", cwd=None, mode="auto"):
    """The official client, talking to a server process of its own."""
    from mcp import Client, StdioServerParameters
    from mcp_types import Implementation

    server = StdioServerParameters(
        command=HERDBOOK[0],
        args=[*HERDBOOK[1:], "mcp", "--vault", str(vault), *flags],
        env=dict(os.environ),
        cwd=cwd,
    )
    info = Implementation(name=name, version="1.0")
    async with Client(server, client_info=info, mode=mode) as client:
        yield client


async def call(client, tool, **arguments):
    """A tool's structured result, which must be no error."""
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.structured_content
    return result.structured_content


async def names(vault, query, **filters):
    return [hit.name for hit in (await vault.search(query, **filters)).results]


async def note(vault, body="The port is 80.", name="Port", type="project", **fields):
    """Write a memory through the Python API, and return it."""
    return (await vault.write(name=name, type=type, body=body, **fields)).memory


async def body_of(vault, id):
    return (await vault.read(id)).memory.body


def file_of(vault, memory):
    return vault.path / "memories" / memory.type / f"{memory.id}.md"


async def converge(*vaults):
    """Sync until every clone has the same commit."""
    for vault in (*vaults, *vaults[:-1]):
        await vault.sync()
    assert len({git(vault.path, "rev-parse", "HEAD") for vault in vaults}) == 1
    for vault in vaults:
        assert_whole(vault.path)


async def until(condition):
    """Wait for something that a background task does."""
    with anyio.fail_after(60):
        while not condition():
            await anyio.sleep(0.02)


def hook(repository, name, script):
    """Install a shell hook in a bare repository."""
    path = repository / "hooks" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n", newline="")
    path.chmod(0o755)
    return path


@contextmanager
def locked(root):
    from herdbook.system.bare import try_lock, unlock

    with (root / ".git/herdbook/lock").open("rb") as file:
        while not try_lock(file.fileno()):
            time.sleep(0.01)
        try:
            yield
        finally:
            unlock(file.fileno())


def someone_waits(root):
    """Whoever is next holds the turnstile."""
    from herdbook.system.bare import try_lock, unlock

    turnstile = root / ".git/herdbook/lock-next"
    if sys.platform != "linux":
        with turnstile.open("rb") as file:
            is_free = try_lock(file.fileno())
            unlock(file.fileno())
            return not is_free
    inode = turnstile.stat().st_ino
    return f":{inode} " in Path("/proc/locks").read_text()

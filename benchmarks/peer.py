"""basic-memory, installed apart and kept off the network, with checks that its calls did work.

It runs in its keyword-only mode, which is what herdbook offers and needs no model. It has no
switch for that mode, and enters it when sqlite-vec is absent.
"""

import json
import os
import subprocess
import time

import anyio
from common import connect

REQUIREMENT = "basic-memory==0.24.1"
_SWITCHES = {
    "BASIC_MEMORY_AUTO_UPDATE": "false",
    "BASIC_MEMORY_NO_PROMOS": "1",  # Also its usage events.
    "BASIC_MEMORY_CLOUD_PROMO_OPT_OUT": "true",
    "BASIC_MEMORY_LOGFIRE_ENABLED": "false",
    "BASIC_MEMORY_LOGFIRE_SEND_TO_LOGFIRE": "false",
    "BASIC_MEMORY_FORCE_LOCAL": "true",
    "BASIC_MEMORY_DEFAULT_SEARCH_TYPE": "text",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "FASTMCP_SHOW_SERVER_BANNER": "false",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


def install(python, venv):
    """Make the environment, unless an earlier run has."""
    stamp = venv / ".installed"
    if stamp.exists() and stamp.read_text() == REQUIREMENT:
        return
    pip = [venv / "bin/python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([python, "-m", "venv", venv], check=True)
    subprocess.run([*pip, "install", REQUIREMENT], check=True)
    subprocess.run([*pip, "uninstall", "--yes", "sqlite-vec"], check=True)
    stamp.write_text(REQUIREMENT)


def _content(memory):
    return f"{memory['description']}\n\n{memory['body']}\n"


class BasicMemory:
    def __init__(self, venv, home):
        self._program = venv / "bin/basic-memory"
        self._notes = home / "basic-memory"
        self._env = {"PATH": os.environ["PATH"], "HOME": str(home), **_SWITCHES}
        self._written = []

    def _run(self, *args):
        command = [self._program, *args]
        done = subprocess.run(command, env=self._env, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"basic-memory {args[0]} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def seed(self, memories):
        self._notes.mkdir(parents=True)
        # Its database is made first, as is herdbook's vault.
        self._run("reindex", "--search")
        for number, memory in enumerate(memories):
            # Without a permalink, it would rewrite each file while it indexes.
            link = f"main/{memory['type']}/{number}"
            fields = {"title": memory["name"], "permalink": link, "tags": memory["tags"]}
            head = "".join(f"{key}: {json.dumps(value)}\n" for key, value in fields.items())
            path = self._notes / memory["type"] / f"{number}.md"
            path.parent.mkdir(exist_ok=True)
            path.write_text(f"---\n{head}type: note\n---\n{_content(memory)}")

    def reindex(self, size):
        start = time.perf_counter()
        said = " ".join(self._run("reindex", "--search").split())
        seconds = time.perf_counter() - start
        if f" {size} indexed, 0 failed" not in said:
            raise RuntimeError(f"basic-memory did not take in all {size} notes: {said}")
        return seconds

    def search_command(self, query):
        return json.loads(self._run("tool", "search-notes", query, "--json"))["results"]

    def serve(self, errlog):
        return connect([self._program, "mcp"], self._env, errlog)

    async def write(self, server, memory):
        note = {"title": memory["name"], "content": _content(memory), "tags": memory["tags"]}
        arguments = {**note, "directory": memory["type"], "output_format": "json"}
        reply = (await server.call("write_note", arguments))["result"]
        self._written.append((self._notes / reply["file_path"], memory["body"]))

    async def search(self, server, query):
        reply = await server.call("search_notes", {"query": query, "output_format": "json"})
        return reply["result"]["results"]

    async def settle(self):
        """It replies before it has written the file. Wait for that, and check the text."""
        path, body = self._written.pop()
        with anyio.fail_after(60):
            while not path.exists() or body not in path.read_text():
                await anyio.sleep(0.02)

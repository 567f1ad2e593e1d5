"""Start the server as a client would, and see that it answers from the vault."""

import json
import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from herdbook.setup.clients import Launch
from herdbook.system import dialect, process

_TIMEOUT_S = 30
_HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "herdbook-setup", "version": "1"},
}
_MESSAGES: list[dict[str, Any]] = [
    {"id": 1, "method": "initialize", "params": _HELLO},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/call", "params": {"name": "memory_list", "arguments": {"limit": 1}}},
]


def problem(launch: Launch) -> str | None:
    """What went wrong, or None."""
    argv = [*launch.server(), "--no-sync"]
    lines = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in _MESSAGES)
    # As little as the strictest client passes on.
    env = {name: os.environ[name] for name in dialect.basic_variables() if name in os.environ}
    try:
        done = process.run(argv, cwd=Path.home(), env=env, timeout=_TIMEOUT_S, input=lines.encode())
    except OSError as error:
        cause = str(error)
    else:
        said = done.stderr.decode(errors="replace").strip().splitlines()
        cause = said[-1] if said else f"it exited with {done.returncode}"
        for line in done.stdout.splitlines():
            with suppress(ValueError, LookupError, TypeError):
                if (reply := json.loads(line))["id"] == 2:
                    content = reply["result"]["structuredContent"]
                    return str(content["error"]["message"]) if "error" in content else None
    return f"The server did not answer ({cause}). Run `{shlex.join(argv)}` to see why."

"""One client's event in, one answer in its form out. Whatever goes wrong, the agent goes on."""

from __future__ import annotations

import json
import os
import sys

from herdbook.hooks import clients, core
from herdbook.hooks.events import Reply
from herdbook.hooks.guard import Guard, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


def run(words: Sequence[str] = ()) -> None:
    """Answer the event on standard input. This never raises."""
    try:
        with Guard():
            if sys.stdin.isatty():
                raise ValueError("expected an event as JSON on standard input")
            # PowerShell puts a byte order mark before what it pipes, and at times two.
            text = sys.stdin.buffer.read().decode("utf-8", "replace").lstrip("\ufeff\xef\xbb\xbf")
            if list(words[-2:-1]) == ["--vault"]:  # No one way sets a variable in Windows' shells.
                words, os.environ["HERDBOOK_VAULT"] = words[:-2], words[-1]
            write(1, answer(json.loads(text), words))
    except (KeyboardInterrupt, SystemExit):
        return


def answer(payload: dict[str, Any], words: Sequence[str] = ()) -> str:
    """Act on the event, and return what the client is to read. `words` are the hook's arguments."""
    if not isinstance(payload, dict):
        raise ValueError("expected an event as a JSON object")
    client, named = clients.choose(payload, words)
    translator = clients.translator(client)
    name, reply = "", Reply()
    with Guard():
        if event := translator.read(payload, named):
            name = event.name
            reply = core.handle(event, None if translator.RUNS_ONE_ENTRY else " ".join(words))
    output = translator.write(name, reply)
    if isinstance(output, str):
        return output
    return json.dumps(output, ensure_ascii=False) if output else ""

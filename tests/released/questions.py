"""What is asked of the stored home folder, of the release once and of today's code in each run."""

import json
import subprocess
import sys
from pathlib import Path

import msgspec

import herdbook

# These follow the clock or the ranking, and say nothing about what was stored.
UNSTEADY = {"freshness", "score"}


def command(*args):
    argv = [sys.executable, "-m", "herdbook", *args, "--json"]
    return json.loads(subprocess.check_output(argv, cwd=Path.home() / "api", timeout=120))


async def ask():
    async with herdbook.open_vault(project=Path.home() / "api", sync=False) as vault:
        answers = {
            # First, as the questions below count as reads.
            "never read": [row["memory"]["name"] for row in command("tidy")["never_read"]],
            "status": await vault.status(),
            "stats": await vault.stats(),
            "list": await vault.list(profile="all", limit=100),
            "list here": await vault.list(sort="importance"),
            "list by tag": await vault.list(tags=["Größe"]),
            "search": await vault.search("postgres"),
            "conflicts": await vault.conflicts(),
            "history": await vault.history(limit=100),
            "feed": [change async for change in vault.changes(since="start", follow=False)],
            "compile": await vault.compile(check=True),
            "export": command("export"),
            "sessions": command("sessions"),
            "session": command("sessions", "show", "5e6f7a8b"),
        }
        briefing = await vault.briefing()
        answers["briefed"] = [m.name for m in answers["list"].memories if m.name in briefing]
        for memory in answers["list"].memories:
            answers[f"read {memory.name}"] = await vault.read(memory.id)
            answers[f"source {memory.name}"] = await vault.source(memory.id)
        for change in answers["history"].changes:
            answers[f"read {change.name} at {change.revision}"] = await vault.read(
                change.id, revision=change.revision
            )
            if change.action == "update":
                answers[f"diff {change.name} to {change.revision}"] = await vault.diff(
                    change.id, change.previous_revision, change.revision
                )
    text = msgspec.json.encode(answers).decode().replace(str(Path.home()), "~")
    return json.loads(text, object_hook=lambda d: {k: d[k] for k in d if k not in UNSTEADY})

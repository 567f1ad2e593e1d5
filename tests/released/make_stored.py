"""Write stored.tar.xz, a home folder that herdbook has worked in, and answers.json.

Run it with the release's interpreter: `python make_stored.py`. Ids and times differ in each run.
"""

import asyncio
import getpass
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from archive import ARCHIVE, pack, portable
from questions import ask, command

import herdbook

BY_HAND = """\
---
# Typed by a person.
name: Editor
type: user
tags: [tools] # one so far
reviewed_by: {team: platform, round: 2}
---
Ada uses Helix.
"""
SETTINGS = {
    "vault": "~/notes",
    "briefing_size": 3000,
    "vaults": {"team/*": "~/team"},
    "gate": False,
}


def git(folder, *args):
    return subprocess.check_output(["git", "-C", folder, *args])


def hook(code, event, **fields):
    given = {"hook_event_name": event, "session_id": "5e6f7a8b", "cwd": str(code), **fields}
    argv = [sys.executable, "-m", "herdbook", "hook"]
    subprocess.check_output(argv, input=json.dumps(given), cwd=code, text=True)


async def write(vault, name, type, body, **fields):
    return (await vault.write(name=name, type=type, body=body, **fields)).memory


def set_up(home):
    (home / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.invalid\n")
    (home / ".herdbook").mkdir()
    (home / ".herdbook/config.json").write_text(json.dumps(SETTINGS))
    git(home, "init", "-q", "--template=", "--initial-branch=main", "--bare", "remote.git")
    git(home, "init", "-q", "--template=", "--initial-branch=main", "api")
    code = home / "api"
    (code / "sign.py").write_text("import hmac\n\nDIGEST = 'sha256'\n")
    git(code, "remote", "add", "origin", "https://example.invalid/acme/api.git")
    git(code, "add", ".")
    git(code, "commit", "-m", "Start")
    return code


async def work(home):
    code = set_up(home)
    async with (
        herdbook.open_vault(author="ada", project=code, sync=False) as ada,
        herdbook.open_vault(home / "other", author="bo", project="acme/api", sync=False) as bo,
    ):
        await ada.init(str(home / "remote.git"))
        old = await write(ada, "Old database", "project", "MySQL 5.", expires_at="2020-01-01")
        await write(
            ada,
            "Database: staging",
            "project",
            "Staging runs Postgres 16.\n\n- naïve café, 日本語 🐘\n\n```sh\nmake db\n```",
            description="Deploy rule: migrate first",
            tags=["staging", "Größe"],
            importance=7.5,
            kind="fact",
            confidence=0.9,
            evidence=["path:sign.py", "grep:hmac@.", "lines:sign.py:1-3", "command:true"],
            supersedes=[old.id],
            expires_at="2999-01-01",
        )
        await write(ada, "Reviews", "feedback", "Keep them short.", profile="global")
        await write(ada, "Runbook", "reference", "See the wiki.", profile="acme/web")
        await write(ada, "Stand-up", "project", "At ten.", profile="team/ops")
        queue = await write(ada, "Queue", "project", "Jobs wait in Redis.")
        await ada.delete(queue.id, reason="Moved to an outbox")
        port = await write(ada, "Port", "project", "The port is 80.")
        editor = ada.path / "memories/user/editor.md"
        editor.parent.mkdir(exist_ok=True)
        editor.write_text(BY_HAND)
        await ada.sync()
        await ada.update("editor", append="With vim keys.")

        await ada.init_project()
        await write(ada, "Signing", "project", "Use HMAC.", evidence=["path:sign.py"], share=True)
        await ada.compile()
        git(code, "add", ".")
        git(code, "commit", "-m", "Remember how tokens are signed")
        await ada.doctor()

        hook(code, "SessionStart", source="startup")
        hook(code, "UserPromptSubmit", prompt="Make delivery survive restarts.")
        await ada.session_note(
            session_id="5e6f7a8b",
            intent="Make delivery survive restarts.",
            decisions=["Retry webhooks from a list"],
            files=["sign.py"],
            errors=[{"error": "Timeout", "fix": "Wait longer"}],
            friction=["Slow tests"],
            open_items=["Alert on depth", "Backfill jobs"],
            tags=["webhooks"],
            summary="Moved webhooks to an outbox",
        )
        await ada.session_note(session_id="5e6f7a8b", reversals=["from a list: Use an outbox"])
        hook(code, "SessionEnd", reason="exit")

        await bo.init(str(home / "remote.git"))
        await bo.update(port.id, body="The port is 81.")
        await bo.sync()
        await ada.update(port.id, body="The port is 82.")
        assert (await ada.sync()).conflicts
        await write(bo, "Unpulled", "project", "Only the remote has this.")
        await bo.sync()
        await write(ada, "Unpushed", "project", "Only this clone has this.")
        editor.write_text(editor.read_text().replace("Helix", "Zed"))
        await ada.read("editor")
    shutil.rmtree(home / "other")
    (home / "export.json").write_text(json.dumps(command("export")))


def assert_anonymous(home, words):
    contents = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    for objects in home.rglob("objects"):
        contents[objects] = git(objects.parent, "cat-file", "--batch-all-objects", "--batch")
    for path, data in contents.items():
        # Compressed bytes may spell a short name by chance; their content is checked above.
        if "objects" not in path.parent.parts:
            kept = data if path.name == "objects" else portable(data, home)
            for word in words:
                found = re.search(rb"(?<![\w-])%b(?![\w-])" % re.escape(word.encode()), kept)
                assert not found, f"{path} holds {word}"


def main():
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        words = [getpass.getuser(), socket.gethostname(), home.name, sys.prefix, str(Path.home())]
        kept = {key: os.environ[key] for key in ("PATH", "PYTHONPATH") if key in os.environ}
        os.environ.clear()
        os.environ.update(kept, HOME=str(home), USER="ada", TZ="UTC", GIT_CONFIG_NOSYSTEM="1")
        os.chdir(home)
        asyncio.run(work(home))
        assert_anonymous(home, words)
        pack(home)
        answers = asyncio.run(ask())
    text = json.dumps(answers, indent=1, ensure_ascii=False)
    ARCHIVE.with_name("answers.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()

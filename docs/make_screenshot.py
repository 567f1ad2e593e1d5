"""Take the README's picture of the dashboard, on sample memories. It needs `chromium`."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import anyio
from playwright.sync_api import sync_playwright

from herdbook import open_vault

DEPLOYS = "Announce it in the release channel.\n\nMigrations run at {} UTC.\n\nRoll back with make."
NOTES = {
    "Run the whole suite before a commit": "`make test` catches schema drift that one file misses.",
    "Tokens are signed with RS256": "Keys rotate each quarter, and old ones verify for a week.",
    "Refunds go through the ledger": "Never change a paid invoice. Add a credit line.",
}


def git(*args):
    subprocess.run(["git", *args], check=True, capture_output=True)


def commit_code(attempts):
    Path("shop/outbox.py").write_text(f"MAX_ATTEMPTS = {attempts}\n")
    git("-C", "shop", "add", ".")
    git("-C", "shop", "commit", "-m", "Code")


async def fill(remote):
    async with (
        open_vault("there", author="codex", project="./shop", sync=False) as there,
        open_vault("here", author="claude-code", project="./shop", sync=False) as here,
    ):

        async def note(name, body, **more):
            return (await here.write(name=name, type="project", body=body, **more)).memory

        await there.init(remote), await here.init(remote)
        notes = [await note(name, body) for name, body in NOTES.items()]
        body = "A webhook is given up after `MAX_ATTEMPTS`, which is 8."
        await note("Webhooks retry eight times", body, evidence=["path:outbox.py"])
        commit_code(12)
        deploys = await note("Staging deploys need a migration window", DEPLOYS.format("06:00"))
        await here.sync(), await there.sync()
        for vault, time in ((there, "07:30"), (here, "05:00")):
            await vault.update(deploys.id, body=DEPLOYS.format(time))
            await vault.sync()
        Path("here/.herdbook/config.yaml").write_text("review: agents\n")
        tools = {tool.__name__: tool for tool in here.view(author="cursor").tools()}
        await tools["memory_update"](notes[0].id, append="It needs Postgres: `make db` starts one.")
        await here.session_note(session_id="s1", handoff="Refunds.", open_items=["Add tests"])
        await here.sync()


def shoot(path):
    command = [sys.executable, "-m", "herdbook", "dashboard", "--no-open", "--json"]
    command += ["--vault", "here", "--project", "./shop"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server, sync_playwright() as driver:
        try:
            chromium = shutil.which("chromium")
            browser = driver.chromium.launch(
                executable_path=chromium, chromium_sandbox=os.getuid() != 0
            )
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            page.goto(json.loads(server.stdout.readline())["url"] + "#needs")
            page.locator("article pre").nth(3).wait_for()
            page.keyboard.press("j")
            page.screenshot(path=path)
        finally:
            server.terminate()


def main():
    path = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as home:
        os.chdir(home)
        os.environ.update(HOME=home, XDG_CONFIG_HOME=home)
        git("config", "--global", "user.name", "Sample")
        git("config", "--global", "user.email", "sample@example.invalid")
        git("init", "--bare", "--initial-branch=main", "remote.git")
        git("init", "shop")
        git("-C", "shop", "remote", "add", "origin", "git@example.invalid:acme/shop.git")
        commit_code(8)
        anyio.run(fill, f"{home}/remote.git")
        shoot(path)


if __name__ == "__main__":
    main()

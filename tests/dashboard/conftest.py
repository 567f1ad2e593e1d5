import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from playwright.async_api import async_playwright, expect

PATIENCE_MS = 30_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture
async def vault(clones):
    """With a real remote, and a second clone of that."""
    return clones[0]


class Servers:
    """Calling it starts `herdbook dashboard` on a vault, and returns its address."""

    def __init__(self):
        self.running = []

    def __call__(self, vault, *flags, project="acme/api", sync=False):
        command = [sys.executable, "-m", "herdbook", "dashboard", "--no-open", "--json"]
        command += ["--vault", vault.path] if vault else []
        command += ["--project", project, *flags, *["--no-sync"] * (not sync)]
        self.running.append(process := subprocess.Popen(command, stdout=subprocess.PIPE))
        return json.loads(process.stdout.readline())["url"]

    def stop(self):
        while self.running:
            with self.running.pop() as process:
                process.send_signal(signal.SIGCONT)
                process.send_signal(signal.SIGINT)
                assert process.wait(60) == 0


@pytest.fixture
def dashboard():
    yield (servers := Servers())
    servers.stop()


async def launch(playwright):
    """`DASHBOARD_BROWSER=firefox` takes the system's Firefox, over WebDriver BiDi."""
    if os.environ.get("DASHBOARD_BROWSER") == "firefox":
        firefox = shutil.which("firefox") or shutil.which("firefox-esr")
        assert firefox, "There is no `firefox` on the PATH."
        return await playwright.firefox.launch(channel="moz-firefox", executable_path=firefox)
    # The shell is the same engine, and opens a page in a fifth of the time.
    if not (chromium := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        pytest.skip("The browser tests need `chromium` on the PATH.")
    return await playwright.chromium.launch(
        executable_path=chromium,
        chromium_sandbox=os.getuid() != 0,
        args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    )


@pytest.fixture
async def page():
    """A test fails if its page throws, breaks its policy, or asks anyone but its own server."""
    faults = []

    def on_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "file:", "data:")):
            faults.append(request.url)

    def on_console(message):
        # A refused call, such as a conflict, is logged as a resource that failed.
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    async with async_playwright() as playwright:
        browser = await launch(playwright)
        page = await browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", on_request)
        page.on("console", on_console)
        yield page
        await browser.close()
    assert faults == []

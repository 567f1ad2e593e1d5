import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest
from playwright.async_api import async_playwright, expect

PATIENCE_MS = 30_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture
def dashboard():
    """Starts `herdbook dashboard` on a vault, and returns its address."""

    def stop(process):
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0

    with ExitStack() as stack:

        def start(vault, *flags, project="acme/api"):
            command = [sys.executable, "-m", "herdbook", "dashboard", "--no-open", "--json"]
            command += ["--no-sync", "--vault", vault.path, "--project", project, *flags]
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
            stack.callback(stop, process)
            return json.loads(process.stdout.readline())["url"]

        yield start


@pytest.fixture
async def page():
    """A test fails if its page throws, breaks its policy, or asks anyone but its own server."""
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("The browser tests need `chromium` on the PATH.")
    faults = []

    def on_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "file:", "data:")):
            faults.append(request.url)

    def on_console(message):
        # A refused call, such as a conflict, is logged as a resource that failed.
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=chromium,
            chromium_sandbox=os.getuid() != 0,
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        page = await browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("request", on_request)
        page.on("console", on_console)
        yield page
        await browser.close()
    assert faults == []

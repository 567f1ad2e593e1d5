"""The two ways to run the dashboard."""

import os
import secrets
import signal
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path

import anyio
import anyio.to_thread

from herdbook import web
from herdbook.api.vault import Vault
from herdbook.dashboard import document
from herdbook.dashboard.calls import Calls
from herdbook.dashboard.site import HOST, Site
from herdbook.model.errors import StorageError


async def save(vault: Vault, path: Path) -> int:
    """Write the page with all its data, and return how many memories it holds."""
    data = await Calls(vault).everything()

    def write() -> None:
        html = document.build(data).html
        path.parent.mkdir(parents=True, exist_ok=True)
        # It holds every memory, so a new file is private.
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(html)

    try:
        await anyio.to_thread.run_sync(write)
    except OSError as error:
        problem = f"{path} was not written: {error.strerror}. Choose another --output."
        raise StorageError(problem) from None
    return len(data["overview"]["memories"])


async def serve(
    opening: AbstractAsyncContextManager[Vault], port: int, announce: Callable[[str], None]
) -> None:
    """Until a signal. The vault is then closed normally, so that the last edits are pushed."""
    token = secrets.token_urlsafe(32)
    with (
        web.bind(HOST, port, "--port") as bound,
        anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals,
    ):
        async with opening as vault:
            await vault.list(limit=1)  # A vault that cannot be read is told here, not in a browser.
            site = Site(Calls(vault), token)
            announce(f"http://{HOST}:{bound.getsockname()[1]}/?token={token}")
            await web.serve(site, bound, signals)

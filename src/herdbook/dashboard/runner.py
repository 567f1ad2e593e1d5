"""The dashboard as a file or as a live site: who gets through, and how calls and errors travel."""

import os
import secrets
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path
from typing import Any

import aiofiles
import aiofiles.os
import anyio
import anyio.to_thread
import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from herdbook import web
from herdbook.api.vault import Vault
from herdbook.dashboard import document
from herdbook.dashboard.calls import Calls
from herdbook.model.errors import HerdbookError, InvalidError, StorageError, TooLargeError
from herdbook.system.tasks import stop_signals

_HOST = "127.0.0.1"

_API = "/api/"
_MOST_BYTES = 2 << 20
_STATUS = {"conflict": 409, "not_found": 404, "too_large": 413, "busy": 503, "storage": 500}
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


async def save(vault: Vault, path: Path) -> int:
    """Write the page with all its data, and return how many memories it holds."""
    data = await Calls(vault).everything()
    # It holds every memory, so a new file is private.
    private = partial(os.open, mode=0o600)
    try:
        page = await anyio.to_thread.run_sync(document.build, data)
        await aiofiles.os.makedirs(path.parent, exist_ok=True)
        async with aiofiles.open(path, "wb", opener=private) as file:
            await file.write(page.html)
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
        web.bind(_HOST, port, "--port") as bound,
        stop_signals() as signals,
    ):
        async with opening as vault:
            await vault.list(limit=1)  # A vault that cannot be read is told here, not in a browser.
            site = await anyio.to_thread.run_sync(_Site, Calls(vault), token)
            announce(f"http://{_HOST}:{bound.getsockname()[1]}/?token={token}")
            await web.serve(site, bound, signals)


class _Site:
    def __init__(self, calls: Calls, token: str) -> None:
        self._calls, self._token = calls, token
        self._page = document.build(None)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = await self._answer(Request(scope, receive))
        except ClientDisconnect:
            return
        response.headers.update(_HEADERS)
        await response(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        headers, path = request.headers, request.scope["path"]
        # Another name is a site that has pointed itself at this machine. A tunnel may change ports.
        host = headers.get("host", "")
        if host.partition(":")[0] not in (_HOST, "localhost"):
            return PlainTextResponse(f"Open the dashboard at {_HOST}.", 421)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("Only the dashboard's own page may call it.", 403)
        is_call = path.startswith(_API)
        if not (
            web.bears(headers.get("authorization", ""), self._token)
            if is_call
            else web.is_token(request.query_params.get("token", ""), self._token)
        ):
            why = "Open the whole address that `herdbook dashboard` printed, with its token."
            return PlainTextResponse(why, 401)
        if is_call and request.method == "POST":
            return await self._call(path.removeprefix(_API), request)
        if path == "/" and request.method == "GET":
            policy = {"Content-Security-Policy": f"{self._page.policy}; frame-ancestors 'none'"}
            return Response(self._page.html, media_type="text/html", headers=policy)
        return PlainTextResponse("There is nothing here.", 404)

    async def _call(self, name: str, request: Request) -> Response:
        try:
            status, result = 200, await self._calls.answer(name, await _arguments(request))
        except HerdbookError as error:
            status, result = _STATUS.get(error.code, 400), {"error": error.as_dict()}
        return Response(document.as_json(result), status, media_type="application/json")


async def _arguments(request: Request) -> dict[str, Any]:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MOST_BYTES:
            raise TooLargeError("This is over 2 MiB, and a body holds 256 KiB. Split it.")
    try:
        return msgspec.json.decode(body, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InvalidError(f"Send the arguments as a JSON object ({error}).") from None

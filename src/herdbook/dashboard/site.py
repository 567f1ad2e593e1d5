"""The live page's HTTP side: who gets through, and how calls and errors travel."""

from typing import Any

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from herdbook import web
from herdbook.dashboard import document
from herdbook.dashboard.calls import Calls
from herdbook.model.errors import HerdbookError, InvalidError, TooLargeError

HOST = "127.0.0.1"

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


class Site:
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
        if host.partition(":")[0] not in (HOST, "localhost"):
            return PlainTextResponse(f"Open the dashboard at {HOST}.", 421)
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

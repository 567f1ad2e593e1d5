"""An HTTP server from start to end, and who gets through to it."""

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from herdbook import web
from herdbook.server.app import build_server
from herdbook.server.frames import MAX_LINE_BYTES
from herdbook.server.lifetime import holding_vault
from herdbook.server.options import PATH, Listener, Options
from herdbook.system.tasks import stop_signals

# An agent may be left alone overnight, and not every client starts a new session by itself.
_IDLE_S = 24 * 60 * 60


async def serve_http(options: Options, listener: Listener) -> None:
    with stop_signals() as signals:
        async with holding_vault(options) as holder:
            sessions = StreamableHTTPSessionManager(
                build_server(holder, options, shared=True),
                json_response=True,
                security_settings=trusted(listener.host, listener.address.is_unspecified),
                session_idle_timeout=_IDLE_S,
                max_request_body_size=MAX_LINE_BYTES,
            )

            async def app(scope: Scope, receive: Receive, send: Send) -> None:
                answer = _refusal(Request(scope), listener.token) or sessions.handle_request
                await answer(scope, receive, send)

            async with sessions.run():
                print(listener.announcement(), flush=True)
                await web.serve(app, listener.socket, signals)


def trusted(host: str, every_interface: bool) -> TransportSecuritySettings:
    """The Host and Origin headers to accept. On every interface, the server's names are unknown."""
    names = ["127.0.0.1", "localhost", "[::1]", *([] if every_interface else [host])]
    hosts = [name + port for name in names for port in ("", ":*")]
    return TransportSecuritySettings(
        validate_host=not every_interface,
        allowed_hosts=hosts,
        allowed_origins=[f"{scheme}://{one}" for scheme in ("http", "https") for one in hosts],
    )


def _refusal(request: Request, token: str) -> Response | None:
    if request.scope["path"].rstrip("/") != PATH:
        return PlainTextResponse(f"The MCP endpoint is {PATH}.", 404)
    if not web.bears(request.headers.get("authorization", ""), token):
        why = "Send the server's token in the header `Authorization: Bearer TOKEN`."
        return PlainTextResponse(why, 401, {"WWW-Authenticate": "Bearer"})
    # The server sends nothing unasked, and an open stream would only delay its exit.
    if request.method not in ("POST", "DELETE"):
        return PlainTextResponse("Send MCP requests by POST.", 405, {"Allow": "POST, DELETE"})
    return None

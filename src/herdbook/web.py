"""What the HTTP front ends share: a socket, a token check, and a server that ends on a signal."""

import hmac
import socket
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from herdbook.model.errors import InvalidError
from herdbook.system.tasks import beside

_DRAIN_S = 5


def bind(host: str, port: int, flags: str) -> socket.socket:
    """`flags` are what the user can change if this fails."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        bound = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise InvalidError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another {flags}."
        ) from None
    # Connections inherit this. Without it each reply waits for a delayed acknowledgement.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return bound


def is_token(offered: str, token: str) -> bool:
    return hmac.compare_digest(offered.strip().encode(errors="replace"), token.encode())


def bears(authorization: str, token: str) -> bool:
    scheme, _, offered = authorization.partition(" ")
    return is_token(offered, token) and scheme.lower() == "bearer"


async def serve(app: Any, bound: socket.socket, signals: AsyncIterator[int]) -> None:
    """Until a signal comes, and the requests under way have had a moment to end."""
    import uvicorn  # Slow to import, and a port that is taken should be told at once.

    class Server(uvicorn.Server):
        def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
            """uvicorn would raise the signal again, before the last writes are pushed."""
            return nullcontext()

    server = Server(
        uvicorn.Config(
            app,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_DRAIN_S,
        )
    )

    async def stop_on_signal() -> None:
        await anext(signals)
        server.should_exit = True

    async with beside(stop_on_signal):
        await server.serve([bound])

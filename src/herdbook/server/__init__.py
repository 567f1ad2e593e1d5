"""The MCP server. Importing this package does not load the SDK."""

import gc

from herdbook.server.options import Listener, Options


def serve(options: Options, listener: Listener | None = None) -> None:
    """Serve HTTP on `listener`, or else standard input until it ends. A signal stops either."""
    # Loading the SDK makes many objects and no garbage: collecting would only slow start and exit.
    gc.disable()
    try:
        import anyio

        from herdbook.server.lifetime import serve_stdio

        if listener:
            from herdbook.server.web import serve_http
    finally:
        gc.freeze()
        gc.set_threshold(20_000)  # A server lives long, so it keeps less garbage than a command.
        gc.enable()
    if listener:
        anyio.run(serve_http, options, listener)
    else:
        anyio.run(serve_stdio, options)

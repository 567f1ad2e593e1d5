"""Serve the vault to an agent."""

import click

from herdbook.cli.invocation import (
    Invocation,
    author_option,
    common_options,
    no_sync_option,
    project_option,
)

_HOST = "127.0.0.1"
_PORT = 4373


@click.command()
@click.option("--read-only", is_flag=True, help="Offer only the reading tools, and never sync.")
@click.option("--http", is_flag=True, help="Serve streamable HTTP at /mcp instead of stdio.")
@click.option("--host", metavar="ADDRESS", help=f"Where --http listens. Default: {_HOST}.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help=f"The port for --http; 0 picks a free one. Default: {_PORT}.",
)
@project_option
@author_option
@no_sync_option
@common_options
@click.pass_context
def mcp(
    ctx: click.Context, read_only: bool, http: bool, host: str | None, port: int | None
) -> None:
    """Serve the vault to an agent over MCP.

    The agent's client starts this itself. Give it the command `herdbook mcp`.

    With --http you start it, and clients send a bearer token: $HERDBOOK_HTTP_TOKEN, or else a
    random one that is printed once.
    """
    from herdbook.server import serve
    from herdbook.server.options import Options, listen

    call = Invocation.of(ctx)
    # Standard output is the protocol's, even for an error.
    call.json = False
    if not http and (host, port) != (None, None):
        raise click.UsageError("--host and --port need --http.")
    options = Options(
        vault=call.vault,
        project=call.project,
        author=call.author,
        sync=not call.no_sync,
        read_only=read_only,
    )
    if http:
        serve(options, listen(_HOST if host is None else host, _PORT if port is None else port))
    else:
        serve(options)

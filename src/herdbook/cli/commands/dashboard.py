"""See and edit the memories in a browser."""

import threading
from pathlib import Path

import anyio
import click

import herdbook
from herdbook.cli import views
from herdbook.cli.invocation import (
    Invocation,
    author_option,
    common_options,
    no_sync_option,
    project_option,
)


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    metavar="FILE",
    help="Write one HTML file that works offline, instead of serving.",
)
@click.option("-p", "--port", type=click.IntRange(0, 65535), help="[default: a free one]")
@click.option("--no-open", is_flag=True, help="Do not open a browser.")
@click.option(
    "--project-dir",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    metavar="DIR",
    help="As --project, for a folder.",
)
@project_option
@author_option
@no_sync_option
@common_options
@click.pass_context
def dashboard(
    ctx: click.Context,
    output: Path | None,
    port: int | None,
    no_open: bool,
    project_dir: str | None,
) -> None:
    """Show the memories, their history and health, and the analytics in a browser.

    It serves this machine alone, with a random token, until you press Ctrl-C.
    """
    import webbrowser

    from herdbook.dashboard import runner

    call = Invocation.of(ctx)
    if output and port is not None:
        raise click.UsageError("--output writes a file, so it takes no --port.")
    opening = herdbook.open_vault(
        call.vault,
        author=call.author,
        project=project_dir or call.project,
        sync=not (output or call.no_sync),
    )

    async def save(path: Path) -> int:
        async with opening as vault:
            return await runner.save(vault, path)

    def announce(url: str) -> None:
        call.show({"url": url}, [url])
        call.hint("Whoever has this address can edit your memories. Ctrl-C stops the dashboard.")
        if not no_open:
            # A browser in the terminal would block until it had its page.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    if output is None:
        anyio.run(runner.serve, opening, port or 0, announce)
        return
    path = output.expanduser().absolute()
    count = anyio.run(save, path)
    call.show({"path": str(path), "memories": count}, [f"Wrote {views.memories(count)} to {path}"])
    if not no_open:
        webbrowser.open(path.as_uri())

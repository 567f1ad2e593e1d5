"""Show analytics. The work is loaded late: help can do without it."""

import click

from herdbook.cli.invocation import Invocation, common_options


@click.command()
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "markdown", "json"], case_sensitive=False),
    default="text",
    show_default=True,
    help="How to print the report.",
)
@click.option(
    "--project-dir",
    "--project",
    "folder",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    metavar="DIR",
    help="The project. [default: the working directory]",
)
@common_options
@click.pass_context
def analytics(ctx: click.Context, form: str, folder: str | None) -> None:
    """Show how sessions go, what they cost, and how the vault is used."""
    from herdbook.api import internal_blocking
    from herdbook.cli import analytics_views

    call = Invocation.of(ctx)
    call.json |= form == "json"
    report = internal_blocking.analytics(call.vault, folder)
    draw = analytics_views.markdown if form == "markdown" else analytics_views.terminal
    call.show(report, draw(report))

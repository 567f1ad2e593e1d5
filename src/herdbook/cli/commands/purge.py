"""Erase a memory or a text for good."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from herdbook.cli import output
from herdbook.cli.body import read_text
from herdbook.cli.invocation import Invocation, common_options, project_option
from herdbook.cli.output import Line
from herdbook.cli.runner import with_vault
from herdbook.model.errors import NeedsHumanError
from herdbook.model.text import counted
from herdbook.system.terminal import DEVICE

if TYPE_CHECKING:
    from herdbook.api.purge import Plan, Purged
    from herdbook.api.vault import Vault

_MOST_SHOWN = 10


@click.command()
@click.argument("id", required=False)
@click.option("--text", is_flag=True, help="Erase the text on standard input, wherever it is.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@project_option
@common_options
def purge(id: str | None, text: bool, yes: bool) -> None:
    """Erase a memory, or a text, from the files, the history and the remote.

    This rewrites history and cannot be undone. It shows what will go, and asks. Other clones
    follow at their next sync. To put a memory away and keep its history, use forget.
    """
    if text == (id is not None):
        raise click.UsageError(
            "Give a memory's ID, or --text with the text on standard input. "
            "As an argument, the text would stay in your shell's history."
        )
    if text and sys.stdin and sys.stdin.isatty():
        output.err(["Type or paste the text, then press Enter and Ctrl-D."])
    typed = read_text("-") if text else None
    plans: list[Plan] = []

    async def look(call: Invocation, vault: "Vault", /) -> None:
        from herdbook.api.purge import plan

        plans.append(await plan(vault, id=id, text=typed))

    async def erase(call: Invocation, vault: "Vault", /) -> None:
        from herdbook.api import purge as api

        result = await api.purge(vault, plans[0])
        call.show(result, _report(result))

    # The question stands between two runs, since Ctrl-C could not interrupt it inside one.
    with_vault(look)()
    if not yes:
        _ask(plans[0].result, piped=text)
    with_vault(erase)()


def _ask(planned: "Purged", *, piped: bool) -> None:
    if not Invocation.of(click.get_current_context()).json:
        output.err(_report(planned))
        output.warn(planned.warnings)
        planned.warnings.clear()
    try:
        if not (sys.stderr.isatty() if piped else sys.stdin and sys.stdin.isatty()):
            raise OSError
        # Standard input may have been spent on the text.
        with open(DEVICE if piped else sys.stdin.fileno(), closefd=piped) as terminal:
            click.echo("Erase it for good? This cannot be undone. [y/N] ", nl=False, err=True)
            answer = terminal.readline()
    except OSError:
        raise NeedsHumanError(
            "Nothing was purged, as there is no terminal to ask at. Add --yes to go ahead.",
            places=output.plain_data(planned)["places"],
        ) from None
    if answer.strip().lower() not in ("y", "yes"):
        raise NeedsHumanError("Nothing was purged. Answer `y` to go ahead.")


def _report(result: "Purged") -> Iterator[Line]:
    what = f"The memory {result.id}" if result.id else "The text"
    if not result.places:
        rest = "were dropped" if result.done else "can still be dropped"
        yield f"{what} is in no file and no commit. Caches and unreachable objects {rest}."
        return
    yield f"{what} {'was' if result.done else 'will be'} erased from:"
    for place in result.places:
        commits = f", {counted(place.commits, 'commit')}" * bool(place.commits)
        yield f"  {place.path}: {counted(len(place.files), 'file')}{commits}"
        yield from (f"    {path}" for path in place.files[:_MOST_SHOWN])
        if len(place.files) > _MOST_SHOWN:
            yield f"    and {len(place.files) - _MOST_SHOWN:,} more; --json lists them all."
        if place.pushed:
            yield f"  {place.remote}: its history was replaced. Other clones follow as they sync."
        elif place.remote and place.commits and not result.done:
            yield f"  {place.remote}: by a forced push, if it has any of those commits"
    if not result.id:
        yield f"In its place {'stands' if result.done else 'will stand'} {result.marker}."

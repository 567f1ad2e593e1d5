"""Read, list, search and the briefing."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from herdbook.cli import views
from herdbook.cli.completions import memory_ids
from herdbook.cli.invocation import Invocation, project_option
from herdbook.cli.options import fetch_option, filter_options, given, offering
from herdbook.cli.output import ID, Column, Line, Styled, Table
from herdbook.cli.runner import with_vault
from herdbook.model.memory import Summary
from herdbook.model.results import Hit
from herdbook.model.text import counted, one_line

if TYPE_CHECKING:
    from herdbook.api.vault import Vault

_COLUMNS = (
    Column("ID", ID),
    Column("TYPE"),
    Column("UPDATED", "dim"),
    Column("PROFILE", "dim", wraps=True),
    Column("NAME", wraps=True),
    Column("TAGS", "dim", wraps=True),
)


@click.command()
@click.argument("id", shell_complete=memory_ids)
@click.option("--revision", metavar="REVISION", help="An earlier version, or a forgotten one.")
@fetch_option
@click.option("--wait", type=float, metavar="SECONDS", help="Wait for it to exist or change.")
@click.option("--after", metavar="REVISION", help="With --wait: until it is not this revision.")
@project_option
@with_vault
async def read(call: Invocation, vault: "Vault", /, id: str, **options: Any) -> None:
    """Show one memory in full."""
    result = await vault.read(id, **given(options))
    call.show(result, views.whole(result.memory))
    if result.conflicts:
        open_ = counted(len(result.conflicts), "open conflict")
        call.hint("", f"It has {open_}: {call.command('conflicts', result.memory.id)}")


@click.command("list")
@click.option(
    "-s",
    "--sort",
    help="Newest or highest first. [default: updated]",
    **offering(("updated", "created", "importance")),
)
@click.option("--offset", default=0, help="Skip this many.")
@fetch_option
@filter_options(limit=20)
@with_vault
async def list_(call: Invocation, vault: "Vault", /, **options: Any) -> None:
    """List this project's memories and the global ones."""
    result = await vault.list(**given(options))
    rows = [_row(memory) for memory in result.memories]
    call.show(result, [Table(_COLUMNS, rows)] if rows else [])
    start = options["offset"]
    end = start + len(rows)
    if rows and end < result.total:
        call.hint(f"{start + 1}-{end} of {result.total:,}. For more, add --offset {end}.")
    elif result.total and not rows:
        call.hint(f"--offset {start} is past the end: the list has {views.memories(result.total)}.")
    elif not rows:
        await _explain_nothing(call, vault, options["profile"])


def _marks(memory: Summary) -> str:
    return "".join(f" [{mark}]" for mark in memory.marks)


def _row(memory: Summary) -> list[str]:
    return [
        memory.id,
        memory.type,
        views.local_time(memory.updated_at, "%Y-%m-%d"),
        views.scope(memory),
        " ".join(filter(None, (memory.name + _marks(memory), memory.why_marked))),
        ", ".join(memory.tags),
    ]


@click.command()
@click.argument("words", nargs=-1, metavar="QUERY...")
@filter_options(limit=10)
@with_vault
async def search(
    call: Invocation, vault: "Vault", /, words: tuple[str, ...], **options: Any
) -> None:
    """Find memories, best first.

    Any text is a query. Put -- before one that starts with a dash. With --files it may be left out.
    """
    if not words and not options["files"]:
        raise click.UsageError(
            "Missing argument 'QUERY...'. Give words, or --files; `list` needs neither."
        )
    result = await vault.search(" ".join(words) if words else None, **given(options))
    call.show(result, (line for hit in result.results for line in _hit(hit)))
    if not result.results and not result.partial:
        await _explain_nothing(call, vault, options["profile"])
    if not call.json and sys.stderr and sys.stderr.isatty():
        from herdbook.api.internal import search_advice

        if advice := search_advice():
            call.hint(advice)


def _hit(hit: Hit) -> Iterator[Line]:
    yield [
        Styled(hit.id, ID),
        Styled(f"  {one_line(hit.name)}", "bold"),
        Styled(_marks(hit), "yellow"),
        Styled(f"  ({hit.type}, {one_line(views.scope(hit))})", "dim"),
    ]
    yield f"    {one_line(hit.snippet)}"
    if hit.why_marked:
        yield [Styled(f"    {one_line(hit.why_marked)}", "yellow")]


async def _explain_nothing(call: Invocation, vault: "Vault", profile: str | None) -> None:
    if call.json:
        return
    everywhere = (await vault.list(profile="all", limit=1)).total
    if not everywhere and (problems := (await vault.status()).problems):
        call.hint(f"No memory in {vault.path} can be read. {one_line(problems[0].message)}")
        return
    if not everywhere:
        call.hint(f"There are no memories yet in {vault.path}.", *views.first_steps(call))
        return
    elsewhere = everywhere - (await vault.list(profile=profile, limit=1)).total
    wider = f" Other profiles hold {views.memories(elsewhere)}: add -p all." if elsewhere else ""
    call.hint(f"No memory matches.{wider}")


@click.command()
@click.option("--budget", type=int, help="The most characters (UTF-16 units) to use.")
@project_option
@with_vault
async def briefing(call: Invocation, vault: "Vault", /, **options: Any) -> None:
    """Print what an agent is told when it starts here."""
    text = await vault.briefing(**given(options))
    call.show({"briefing": text}, [text] if text else [])
    if not text:
        call.hint("Nothing fits in that budget. Give a larger --budget, or raise `briefing_size`.")

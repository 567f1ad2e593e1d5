"""Bring memories in from other tools, and write them all out."""

import sys
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from herdbook.cli import output
from herdbook.cli.invocation import Invocation, project_option
from herdbook.cli.output import ID, Block, Column, Table
from herdbook.cli.runner import Change, with_vault, writes
from herdbook.model.text import counted

if TYPE_CHECKING:
    from herdbook.api.internal import ImportResult
    from herdbook.api.vault import Vault

_SOURCES = ("elefante", "oliphant", "sessions", "claude", "markdown", "json")
_MOST_ATTACHMENTS = 20


@click.command("import")
@click.argument("path", required=False, type=click.Path(exists=True))
@click.option(
    "--from",
    "source",
    required=True,
    type=click.Choice(_SOURCES, case_sensitive=False),
    help="The tool or format that has the memories.",
)
@click.option("--dry-run", is_flag=True, help="List what would be imported, and change nothing.")
@project_option
@writes
async def import_(
    call: Invocation, vault: "Vault", /, path: str | None, source: str, dry_run: bool
) -> Change:
    """Bring in memories from another tool, Markdown or an export.

    PATH defaults to where the source usually is. Each memory goes where `add` would put it, in one
    commit for each vault. What does not come in is named, with the reason. A second run adds
    nothing.

    \b
      herdbook import --from claude --dry-run
      herdbook import --from markdown ~/notes --project global
    """
    from herdbook.api import internal

    result, in_place = await internal.import_(
        vault,
        source,
        path,
        pinned=call.project is not None,
        dry_run=dry_run,
        request_id=call.request_id,
        before_saving=lambda: call.hint("Saving…") if _is_watched() else None,
    )
    # A project vault travels with the code.
    call.no_sync |= dry_run or not result.imported or in_place
    return Change(result, _summary(result))


def _is_watched() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def _summary(result: "ImportResult") -> Iterator[Block]:
    new = result.imported
    if result.dry_run and new:
        columns = (Column("Id", ID), Column("Profile"), Column("Name", wraps=True))
        yield Table(columns, [(one.id, one.profile or "global", one.name) for one in new])
    verb = "Would import" if result.dry_run else "Imported"
    forgotten = sum(one.forgotten for one in new)
    among = f", {forgotten:,} of them forgotten," if forgotten else ""
    places = " and ".join(result.paths or [result.path])
    yield f"{verb} {counted(len(new), 'memory', 'memories')}{among} into {places}."
    for profile, count in Counter(one.profile or "global" for one in new).most_common():
        yield f"  {profile}: {count:,}"
    for reason, count in Counter(one.reason for one in result.skipped).items():
        yield f"Skipped {count:,}: {reason.replace('_', ' ')}."
        if reason != "already_there":
            lines = [f"  {s.source}: {s.message}" for s in result.skipped if s.reason == reason]
            # A folder of notes may have thousands of pictures.
            most = _MOST_ATTACHMENTS if reason == "not_markdown" else count
            yield from lines[:most]
            if count > most:
                yield f"  And {count - most:,} more, which --json lists."


@click.command()
@with_vault
async def export(call: Invocation, vault: "Vault", /) -> None:
    """Print every memory as JSON, forgotten ones too.

    \b
      herdbook export > memories.json
      herdbook import --from json memories.json
    """
    from herdbook.api import internal

    data, faults = await internal.export(vault)
    for text in output.json_in_parts(data, indent=2):
        await output.write_document(text)
    output.warn(faults)

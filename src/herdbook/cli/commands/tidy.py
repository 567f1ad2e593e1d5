"""List what could be forgotten."""

import sys
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import click

from herdbook.cli import output, views
from herdbook.cli.invocation import Invocation, project_option
from herdbook.cli.options import profile_option
from herdbook.cli.output import Line, Styled
from herdbook.cli.runner import with_vault

if TYPE_CHECKING:
    from herdbook.api.internal import Finding, Found
    from herdbook.api.vault import Vault

_MOST_SHOWN = 20
_TITLES = {
    "duplicates": "Near-duplicates; compare them first, since opposites also look alike",
    "expired": "Expired",
    "never_read": "Never read or found on this machine, oldest first; a briefing does not count",
}


@click.command()
@profile_option
@project_option
@with_vault
async def tidy(call: Invocation, vault: "Vault", /, profile: str | None) -> None:
    """List near-duplicate, expired and never-read memories. This changes nothing."""
    from herdbook.api import internal

    result = await internal.findings(vault, profile)
    lists: dict[str, Found] = {key: getattr(result, key) for key in _TITLES}
    if call.json:
        data = {key: (_data(call, one) for one in found) for key, found in lists.items()}
        for text in output.json_in_parts({**data, "warnings": result.warnings}):
            output.write(sys.stdout, text)
    else:
        output.out(_report(call, lists))
    output.warn(result.warnings)


def _data(call: Invocation, finding: "Finding") -> dict[str, Any]:
    return {**output.plain_data(finding), "command": _command(call, finding)}


def _command(call: Invocation, finding: "Finding") -> str:
    memory = finding.memory
    reason = "expired" if "expired" in memory.marks else "never read"
    reason = f"repeats {finding.like.id}" if finding.like else reason
    where = ("--project", call.project) if call.project else ()
    return call.command("forget", memory.id, reason, *where)


def _report(call: Invocation, lists: dict[str, "Found"]) -> Iterator[Line]:
    if not any(lists.values()):
        yield "There is nothing to tidy."
    for place, key in enumerate(key for key in lists if lists[key]):
        found = lists[key]
        yield from [""] * bool(place)
        yield Styled(f"{_TITLES[key]} ({len(found):,}):", "yellow")
        for finding in islice(found, _MOST_SHOWN):
            yield views.headline(" ", finding.memory.id, finding.memory.name)
            if like := finding.like:
                yield views.headline(f"    {finding.likeness:.0%} like", like.id, like.name)
            yield Styled(f"    {_command(call, finding)}", "dim")
        if len(found) > _MOST_SHOWN:
            yield f"  and {len(found) - _MOST_SHOWN:,} more; --json lists them all."

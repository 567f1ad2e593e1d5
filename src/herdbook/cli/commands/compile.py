"""Write the project's memories into the files that agents load."""

from typing import TYPE_CHECKING

import click

from herdbook.cli.invocation import Invocation
from herdbook.cli.runner import with_vault
from herdbook.model.text import counted

if TYPE_CHECKING:
    from herdbook.api.vault import Vault


@click.command("compile")
@click.option("--check", is_flag=True, help="Write nothing, and exit 1 if a file is out of date.")
@click.option("--budget", type=int, metavar="TOKENS", help="In place of the config's, this once.")
@with_vault
async def compile_(call: Invocation, vault: "Vault", /, check: bool, budget: int | None) -> None:
    """Write the project's memories into AGENTS.md and its kin."""
    result = await vault.compile(check=check, budget=budget)
    lines = [f"{'Out of date:' if check else 'Wrote'} {name}" for name in result.changed]
    size = f"{counted(result.included, 'memory', 'memories')} in about {result.tokens:,} tokens"
    if result.left_out:
        size += f"; {result.left_out:,} did not fit"
    call.show(result, [*lines, f"{size}." if lines else f"Up to date: {size}."])
    if check and result.changed:
        call.hint("Run `herdbook compile`, and commit what it changes.")
        raise click.exceptions.Exit(1)

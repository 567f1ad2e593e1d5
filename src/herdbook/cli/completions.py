"""Offer the vault's ids to the shell."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import anyio
import click
from click.shell_completion import CompletionItem

import herdbook
from herdbook.cli.invocation import Invocation
from herdbook.model.errors import HerdbookError
from herdbook.model.text import one_line

if TYPE_CHECKING:
    from herdbook.api.vault import Vault


def memory_ids(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    from herdbook.api import internal

    # No id has other characters, and SQLite takes only Unicode.
    return _offer(ctx, typed, lambda vault: internal.names(vault, typed)) if typed.isascii() else []


def disputed_ids(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    return _offer(ctx, typed, _disputes)


async def _disputes(vault: "Vault") -> dict[str, str]:
    return {conflict.id: ", ".join(conflict.fields) for conflict in await vault.conflicts()}


def _offer(
    ctx: click.Context, typed: str, find: Callable[["Vault"], Awaitable[dict[str, str]]]
) -> list[CompletionItem]:
    async def ask() -> dict[str, str]:
        async with herdbook.open_vault(Invocation.of(ctx).vault, sync=False) as vault:
            return await find(vault)

    try:
        found = anyio.run(ask)
    except HerdbookError:
        return []  # The command itself will say what is wrong.
    return [
        CompletionItem(id, help=one_line(about, 60))
        for id, about in found.items()
        if id.startswith((typed, f"mem_{typed}")) and id.isprintable()
    ]

"""Create a vault, and exchange commits with its remote."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from herdbook.cli import output, views
from herdbook.cli.invocation import Invocation, allow_secrets_option
from herdbook.cli.output import Line, Styled
from herdbook.cli.runner import with_vault
from herdbook.model.brevity import brief
from herdbook.model.errors import InvalidError
from herdbook.model.results import SyncResult
from herdbook.model.text import counted
from herdbook.system.tasks import plain_signals

if TYPE_CHECKING:
    from herdbook.api.vault import Vault


@click.command()
@click.argument("url", required=False)
@click.option("--project", is_flag=True, help="Create .memory/ in this checkout, for the team.")
@with_vault
async def init(call: Invocation, vault: "Vault", /, url: str | None, project: bool) -> None:
    """Create the vault, or share it through the git remote at URL.

    The remote may be empty or hold a vault already; memories on both sides are kept. A vault for
    this machine alone needs no init: the first write creates it.

    Before `user` memories or other projects' are first shared, it says so. At a terminal it offers
    to share only this project.
    """
    if project and url:
        raise click.UsageError("A project vault travels with its repository, and takes no URL.")
    if project:
        path = await vault.init_project()
        call.show({"path": str(path)}, [f"The project's vault is {path}. Commit it with the code."])
        call.hint("If a formatter runs over Markdown here, add .memory/ to its ignore file.")
        call.hint('Add a fact: herdbook remember "TEXT" --evidence path:FILE')
        return
    from herdbook.api import sharing  # Late: help can do without it.

    said = None
    if url and (found := await sharing.exposure(vault, url)):
        output.warn([said := found.notice])
        if not call.json and all(one and one.isatty() for one in (sys.stdin, sys.stderr)):
            if found.project and _ask(f"Share only this project, {found.project}?", default=True):
                await _share_project(call, vault, url)
                return
            call.hint(*filter(None, [found.obstacle]))
            if not _ask("Share the whole vault?", default=False):
                raise InvalidError("Nothing was shared, and the vault is as it was.")
    result = brief(await vault.init(url), call.command)

    def show(path: str, memories: int, remote: str | None) -> None:
        lines: list[Line] = [f"The vault at {path} has {views.memories(memories)}."]
        if remote:
            lines += [f"It syncs with {remote}.", *_exchange(call, result)]
        call.show({"path": path, "remote": remote, **output.plain_data(result)}, lines)
        if remote:
            output.warn([text for text in result.warnings if text != said])

    if url and (large := await sharing.too_many_to_index(vault)):
        show(*large)
        return
    status = await vault.status()
    show(status.path, status.memories, status.remote)
    if not status.remote:
        # Having no remote is what was asked for, so to be told of it is only advice.
        call.hint(*result.warnings)
    if not url and status.profile and not status.project_vault:
        call.hint("For memories that ride in this repository: herdbook init --project")
    if not status.memories:
        call.hint(*views.first_steps(call))


def _ask(question: str, *, default: bool) -> bool:
    with plain_signals():
        return click.confirm(question, default=default, err=True)


async def _share_project(call: Invocation, vault: "Vault", url: str) -> None:
    from herdbook.api import sharing
    from herdbook.api.vault import open_vault

    path, moved, warnings = await sharing.split_off(vault, url)
    output.out([f"Moved {views.memories(moved)} to {path}, where this project's new ones go too."])
    output.warn(warnings)
    call.hint(
        "The rest, and the earlier versions of these, stay in your own vault.",
        "Restart agents that are running, so that they see the new one.",
    )
    async with open_vault(path, author=call.author, project=call.project, sync=False) as shared:
        result = brief(await shared.sync(), call.command)
        remote = (await shared.status()).remote
    call.show(result, [f"It syncs with {remote}.", *_exchange(call, result)])


@click.command()
@click.option("--allow-deletes", is_flag=True, help="Commit many files deleted by hand.")
@click.option(
    "--take-upstream",
    is_flag=True,
    help="Accept upstream's rewritten history, and keep only your unpushed changes.",
)
@click.option("--keep-local", is_flag=True, help="Put back what upstream's rewrite dropped.")
@click.option("--timeout", type=float, metavar="SECONDS", help="Give up after this long.")
@allow_secrets_option
@with_vault
async def sync(
    call: Invocation,
    vault: "Vault",
    /,
    allow_deletes: bool,
    take_upstream: bool,
    keep_local: bool,
    timeout: float | None,
) -> None:
    """Commit hand edits, take in others' changes and push yours."""
    if take_upstream and keep_local:
        raise click.UsageError("Give --take-upstream or --keep-local, not both.")
    result = await vault.sync(
        allow_deletes=allow_deletes,
        if_diverged="take-upstream" if take_upstream else "keep-local" if keep_local else None,
        timeout=timeout,
    )
    result = brief(result, call.command)
    call.show(result, _exchange(call, result))


def _exchange(call: Invocation, result: SyncResult) -> Iterator[Line]:
    if result.pulled or result.pushed:
        yield f"Pulled {counted(result.pulled, 'commit')}, pushed {result.pushed:,}."
    else:
        yield "Nothing to pull or push."
    if result.unpushed:
        yield f"{counted(result.unpushed, 'commit')} made meanwhile will go with the next sync."
    if result.conflicts:
        open_ = counted(result.totals.get("conflicts", len(result.conflicts)), "open conflict")
        yield Styled(f"{open_}. See both sides: {call.command('conflicts')}", "yellow")

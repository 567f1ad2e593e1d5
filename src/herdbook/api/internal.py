"""What the command line, the server and the dashboard need of a vault, and `Vault` lacks.

None of it is public. Every write command and the server load this module, so a job imports late
whatever `Vault` has not loaded already.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio.to_thread
from msgspec.structs import replace

from herdbook.api import claims
from herdbook.api.logged import logged
from herdbook.api.vault import Vault
from herdbook.local import checkout
from herdbook.model import receipt
from herdbook.model.errors import HerdbookError, InvalidError
from herdbook.model.results import ClaimResult, Source, UpdateResult
from herdbook.model.text import counted
from herdbook.operations import requests, undo
from herdbook.operations.claims import Release, Take
from herdbook.operations.collection import AskedFilter
from herdbook.operations.confirmation import Confirm
from herdbook.operations.senders import Attempt as Attempt
from herdbook.operations.senders import Implied as Implied
from herdbook.operations.senders import Sender as Sender
from herdbook.operations.write_path import Step
from herdbook.receipts import approvals
from herdbook.search.semantic import loader
from herdbook.system.files import storage_errors
from herdbook.system.tasks import stoppable

if TYPE_CHECKING:
    from herdbook.analytics.report import Report
    from herdbook.interop.importer import ImportResult as ImportResult
    from herdbook.model.proposals import ReviewList, Verdict
    from herdbook.operations.forget import Forgotten
    from herdbook.operations.glance import Glance, Served
    from herdbook.operations.tidy import Finding as Finding
    from herdbook.operations.tidy import Findings
    from herdbook.operations.tidy import Found as Found


async def may_sync(vault: Vault) -> bool:
    """Whether there is a remote or a mapped vault. `Vault.status` would look at every file."""
    return await vault._runtime.run(vault._runtime.may_sync)


def search_advice() -> str | None:
    """Whoever has installed the extra expects it to work."""
    if loader.is_unused():
        return "This search used keywords only: `herdbook semantic on` fetches a model."
    return None


@logged
async def findings(vault: Vault, profile: str | None) -> "Findings":
    """The memories that could be forgotten."""
    from herdbook.operations.tidy import tidy

    return await vault._runtime.run(tidy, vault._caller, profile)


async def names(vault: Vault, start: str) -> dict[str, str]:
    """By id, of the live memories whose ids start so, with or without their `mem_`."""
    from herdbook.operations import named

    return await vault._runtime.run(lambda: named.by_start(vault._caller.stores(), start))


@logged
async def forget(
    vault: Vault,
    *,
    type: str | None = None,
    profile: str | None = None,
    tags: Sequence[str] = (),
    by: str | None = None,
    before: str | None = None,
    expired: bool = False,
    reason: str | None,
    dry_run: bool,
    request_id: str | None,
) -> "Forgotten":
    """One commit for each vault. A memory that changed since it was listed stops its vault's."""
    from herdbook.operations.forget import AllListed, Forgotten, Selection

    runtime, caller = vault._runtime, vault._caller
    selection = Selection(AskedFilter(type, profile, tags), by, before, expired)
    listed = await runtime.run(selection.among, caller)
    result = Forgotten(memories=[], dry_run=dry_run, warnings=listed.warnings)
    steps = [AllListed(indexed, memories, selection, reason) for indexed, memories in listed.each]
    if steps and not dry_run and (call := requests.request(request_id, steps[0].asked)):
        await runtime.run(lambda: requests.earlier(caller.stores(), call))  # It may refuse.
    for step, (indexed, memories) in zip(steps, listed.each, strict=True):
        if (memories or request_id) and not dry_run:
            try:
                last = await runtime.change(caller, step, request_id)
            except HerdbookError as error:
                if not result.memories:
                    raise
                done = counted(len(result.memories), "memory", "memories")
                message = f"Forgot {done}, but none in {indexed.store.root}: {error.message}"
                forgotten = [memory.id for memory in result.memories]
                raise error.__class__(message, **error.details, forgotten=forgotten) from error
            memories = last.memories
            result = replace(
                result,
                warnings=[*result.warnings, *last.warnings],
                unpushed=last.unpushed or result.unpushed,
                sync_error=last.sync_error or result.sync_error,
            )
        result.memories.extend(memories)
    return result


@logged
async def claim(
    vault: Vault, name: str, *, wait: float = 0, request_id: str | None = None, **terms: object
) -> ClaimResult:
    """Take or renew a claim that outlives the call. `terms` are those of `Vault.claim`."""
    step = Take(name, **terms, request_id=request_id, author=vault._caller.author)
    return await claims.take(vault._runtime, vault._caller, step, wait, request_id)


@logged
async def release(
    vault: Vault,
    name: str,
    *,
    token: str | None = None,
    force: bool = False,
    fence: int | None = None,
    request_id: str | None = None,
) -> ClaimResult:
    """`force` is a person's decision, and `fence` limits it to the claim that they saw."""
    step = Release(name, token, force=force, fence=fence)
    return await vault._runtime.change(vault._caller, step, request_id, Confirm())


@logged
async def release_held(vault: Vault, tokens: Mapping[str, str]) -> None:
    """By name, in one push. Those that have passed on are left alone."""
    steps: list[Step[ClaimResult]] = [
        Release(name, token, if_held=True) for name, token in tokens.items()
    ]
    await vault._runtime.change_all(vault._caller, steps, None, Confirm())


@logged
async def proposals(vault: Vault) -> "ReviewList":
    """What waits for review. This is for a person: no model may be shown it."""
    from herdbook.operations import review

    return await vault._runtime.run(review.waiting, vault._caller)


@logged
async def settle(
    vault: Vault, id: str, *, accept: bool, request_id: str | None = None
) -> "Verdict":
    from herdbook.operations import review

    return await vault._runtime.change(vault._caller, review.Settle(id, accept=accept), request_id)


async def was_edited(vault: Vault, source: Source, request_id: str | None) -> bool:
    """Whether `save_edit` has had this request already, so that no editor need open."""
    if (call := requests.request(request_id, _edit_of(source))) is None:
        return False
    return bool(await vault._runtime.run(lambda: requests.earlier(vault._caller.stores(), call)))


@logged
async def save_edit(
    vault: Vault, source: Source, text: str, request_id: str | None
) -> UpdateResult:
    """As `Vault.edit`, for a text that was typed in an editor and is no part of the request."""
    step = undo.Rewrite(source.id, text, source.revision)
    step.asked = _edit_of(source)
    return await vault._runtime.change(vault._caller, step, request_id)


def _edit_of(source: Source) -> tuple[str, str]:
    return "edit", source.id


@logged
async def import_(
    vault: Vault,
    source: str,
    path: str | None,
    *,
    pinned: bool,
    dry_run: bool,
    request_id: str | None,
    before_saving: Callable[[], None],
) -> tuple["ImportResult", bool]:
    """The result, and whether a project vault was converted in place.

    `pinned` says that the user named the project.
    """
    from herdbook.interop import importer, items

    request = items.Request(vault._caller, Path(path) if path else None, pinned)
    plan = await stoppable(partial(importer.prepare, source, request))
    if dry_run:
        result = plan.result(dry_run=True)
    else:
        if plan.new:
            before_saving()
        call = requests.request(request_id, "import", source, path)
        work = partial(importer.commit, plan)
        result = await vault._runtime.write(
            partial(requests.once, vault._caller, call, importer.ImportResult, work)
        )
    return result, plan.in_place is not None


@logged
async def export(vault: Vault) -> tuple[dict[str, Any], list[str]]:
    """Every memory, live or forgotten; and the faults of the files left out."""
    from herdbook.interop import dump

    return await vault._runtime.run(dump.export, vault._caller)


def approver() -> Callable[[str], None]:
    """A function that lets a command receipt run in the working directory's checkout."""
    if (place := checkout.find(Path())) is None:
        raise InvalidError("Commands are approved for a checkout. Run this in one.")
    return partial(_approve, place)


def approve_typed(project: str | None, evidence: Iterable[str]) -> None:
    """A person who types a command receipt at a terminal has approved it."""
    folder = Path(project or ".")
    place = checkout.find(folder) if folder.is_dir() else None
    for typed in [receipt.parse(text.strip()) for text in evidence if text.strip()]:
        if place and typed.kind == "command":
            _approve(place, typed.command)


def _approve(place: checkout.Checkout, command: str) -> None:
    with storage_errors():
        approvals.approve(place, command)


def sent_by(vault: Vault, sender: Sender, author: str | None) -> Vault:
    """A view for a front that knows more of its caller than a name."""
    view = vault.view(author=author)
    view._caller.sender = sender
    return view


async def is_small(served: "Served") -> bool:
    """Whether a handshake can wait for the whole briefing, however slow the machine."""
    from herdbook.operations import glance

    return await anyio.to_thread.run_sync(glance.is_small, served)


async def rough_briefing(served: "Served", budget: int) -> "Glance | None":
    """For a large vault, a briefing made without a scan for hand edits."""
    from herdbook.operations import glance

    return await anyio.to_thread.run_sync(glance.briefing, served, budget)


async def is_unsynced(vault: Vault, since: float) -> bool:
    from herdbook.operations import glance

    return await vault._runtime.run(glance.is_unsynced, vault._caller, since)


@logged
async def analytics(vault: Vault) -> "Report":
    from herdbook.analytics.collector import collect

    return await vault._runtime.run(collect, vault._caller, vault._folder)

"""Turn an async function into a command: open the vault, run it, and sync after a write."""

import sys
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeAlias

import anyio
import anyio.to_thread
import click
from msgspec.structs import replace

from herdbook.cli import output
from herdbook.cli.invocation import (
    Invocation,
    allow_secrets_option,
    author_option,
    common_options,
    no_sync_option,
    request_id_option,
)
from herdbook.cli.output import Block
from herdbook.model import times
from herdbook.model.errors import HerdbookError
from herdbook.model.results import ChangeResult, SyncFailure
from herdbook.model.text import counted
from herdbook.system import progress
from herdbook.system.tasks import stop_signals

if TYPE_CHECKING:
    from herdbook.api.vault import Vault

SYNC_TIMEOUT_S = 10
_TERMINAL_EVERY_S = 0.1
_LOG_EVERY_S = 2.0


class Waiting:
    """A terminal gets one line that is rewritten and then cleared; a pipe, a line now and then."""

    def __init__(self) -> None:
        self._terminal = bool(sys.stderr and sys.stderr.isatty())
        self._shown_at = time.monotonic()
        self._stands = False

    def __call__(self, job: str, done: int, total: int) -> None:
        now = time.monotonic()
        if done == total:
            self.clear()
        elif now - self._shown_at >= (_TERMINAL_EVERY_S if self._terminal else _LOG_EVERY_S):
            text = f"{job}: {done:,}" + (f" of {total:,} ({done / total:.0%})" if total else "")
            self._shown_at, self._stands = now, self._terminal
            output.write(sys.stderr, f"\r\x1b[K{text}\r" if self._terminal else f"{text}\n")

    def clear(self) -> None:
        if self._stands:
            self._stands = False
            output.write(sys.stderr, "\r\x1b[K")


@dataclass(frozen=True, slots=True)
class Change:
    """What a write returns. `view` starts with the memory's id."""

    result: ChangeResult
    view: Iterable[Block]


# Both take the invocation, the open vault, and then the command's own options by name.
Handler: TypeAlias = Callable[..., Awaitable[None]]
WriteHandler: TypeAlias = Callable[..., Awaitable[Change]]


def with_vault(handler: Handler) -> Callable[..., None]:
    """For a command that prints its own result, with `Invocation.show`."""

    @wraps(handler)
    def command(**options: Any) -> None:
        call = Invocation.of(click.get_current_context())
        if not anyio.run(_run, call, lambda vault: handler(call, vault, **options)):
            raise KeyboardInterrupt

    return common_options(command)


def writes(handler: WriteHandler) -> Callable[..., None]:
    """For a command that commits. Once it has, it succeeds whatever becomes of the sync."""
    return author_option(writes_as_person(handler))


def writes_as_person(handler: WriteHandler) -> Callable[..., None]:
    """As `writes`, for a command in which `--author` means something else."""

    @wraps(handler)
    async def write_then_sync(call: Invocation, vault: "Vault", /, **options: Any) -> None:
        if options.get("evidence") and sys.stdin and sys.stdin.isatty():
            from herdbook.api.internal import approve_typed

            await anyio.to_thread.run_sync(approve_typed, call.project, options["evidence"])
        is_confirmed = options.get("confirmed") or options.get("claim") is not None
        if is_confirmed and call.no_sync:
            raise click.UsageError("A confirmed change needs the remote. Leave out --no-sync.")
        change = await handler(call, vault, **options)
        result = change.result
        _announce(call, change)
        try:
            if not (call.no_sync or is_confirmed):
                result = await synced(call, vault, result)
        except anyio.get_cancelled_exc_class():
            # Not raised again: the scope stays cancelled, and nothing below waits.
            notice = f"Saved here; the sync was interrupted. Run `{call.command('sync')}`."
            result = replace(result, warnings=[*result.warnings, notice])
        finally:
            _conclude(call, result)

    return no_sync_option(allow_secrets_option(request_id_option(with_vault(write_then_sync))))


async def _run(call: Invocation, work: Callable[["Vault"], Awaitable[None]]) -> bool:
    """False if a signal cut the work short."""
    from herdbook.api.vault import open_vault  # Late: help can do without it.

    finished, failure, waiting = False, None, Waiting()
    # asyncio's own answer to Ctrl-C would abandon a publish, or leave git running, in its thread.
    with stop_signals(hangup=False) as signals:
        async with anyio.create_task_group() as group:

            async def watch() -> None:
                await anext(signals)
                group.cancel_scope.cancel()

            group.start_soon(watch)
            try:
                async with open_vault(
                    call.vault, author=call.author, project=call.project, sync=False
                ) as vault:
                    with progress.sent_to(None if call.json else waiting):
                        await work(vault.view(allow_secrets=call.allow_secrets))
                    finished = True
            except Exception as error:
                failure = error  # Raised below, where the task group cannot wrap it.
            finally:
                waiting.clear()
            group.cancel_scope.cancel()
    if failure:
        raise failure
    return finished


async def synced(call: Invocation, vault: "Vault", result: ChangeResult) -> ChangeResult:
    """The result as it stands after one try at syncing."""
    from herdbook.api.internal import may_sync

    # What it says of an earlier sync's failure is about to be out of date.
    earlier = result.sync_error
    warnings = [text for text in result.warnings if not (earlier and earlier.message in text)]
    try:
        if not await may_sync(vault):
            return result
        # The flag was for this write, not for whatever hand edits are waiting.
        done = await vault.view(allow_secrets=False).sync(timeout=SYNC_TIMEOUT_S)
    except HerdbookError as error:
        unpushed = await _unpushed(vault)
        waiting = "not synced" if unpushed is None else f"{counted(unpushed, 'commit')} not pushed"
        return replace(
            result,
            warnings=[*warnings, f"Saved here; {waiting}. {error.message}"],
            unpushed=unpushed,
            sync_error=SyncFailure(code=error.code, message=error.message, at=times.now()),
        )
    warnings += [text for text in done.warnings if text not in warnings]
    memory = getattr(result, "memory", None)
    if memory and any(conflict.revision == memory.revision for conflict in done.conflicts):
        see = call.command("conflicts", memory.id)
        warnings.append(f"This contradicts a change made elsewhere. Both are kept: `{see}`.")
    elif done.conflicts:
        open_ = counted(len(done.conflicts), "open conflict")
        warnings.append(f"The vault has {open_}. `{call.command('conflicts')}` shows both sides.")
    return replace(result, warnings=warnings, unpushed=None, sync_error=None)


async def _unpushed(vault: "Vault") -> int | None:
    try:
        return (await vault.status()).unpushed
    except HerdbookError:
        return None


# One JSON object is printed in two parts, so that a caller who gives up on a slow sync has the id.
_AFTER_SYNC = ChangeResult.__struct_fields__


def _announce(call: Invocation, change: Change) -> None:
    if call.json:
        data = output.plain_data(change.result)
        known = {key: value for key, value in data.items() if key not in _AFTER_SYNC}
        output.write(sys.stdout, output.as_json(known).removesuffix("}"))
    else:
        output.out(change.view)


def _conclude(call: Invocation, result: ChangeResult) -> None:
    if call.json:
        rest = {key: v for key, v in output.plain_data(result).items() if key in _AFTER_SYNC}
        output.write(sys.stdout, ("," + output.as_json(rest)[1:] if rest else "}") + "\n")
    output.warn(result.warnings)

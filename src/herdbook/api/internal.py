"""Finding what could go, and forgetting many memories at once. These serve the command line."""

from msgspec.structs import replace

from herdbook.api.vault import Vault
from herdbook.model.errors import HerdbookError
from herdbook.model.text import counted
from herdbook.operations import requests, tidy
from herdbook.operations.forget import AllListed, Forgotten, Selection


async def findings(vault: Vault, profile: str | None) -> tidy.Findings:
    return await vault._runtime.run(tidy.tidy, vault._caller, profile)


async def forget(
    vault: Vault,
    selection: Selection,
    reason: str | None,
    *,
    dry_run: bool,
    request_id: str | None = None,
) -> Forgotten:
    """One commit for each vault. A memory that changed since it was listed stops its vault's."""
    runtime, caller = vault._runtime, vault._caller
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
                raise type(error)(message, **error.details, forgotten=forgotten) from error
            memories = last.memories
            result = replace(
                result,
                warnings=[*result.warnings, *last.warnings],
                unpushed=last.unpushed or result.unpushed,
                sync_error=last.sync_error or result.sync_error,
            )
        result.memories.extend(memories)
    return result

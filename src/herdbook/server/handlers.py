"""The tools that show revisions or need one."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from herdbook.model import arguments
from herdbook.model.errors import ConflictError, NotFoundError
from herdbook.model.memory import Memory
from herdbook.model.results import (
    DeleteResult,
    ListResult,
    ReadResult,
    SearchResult,
    UpdateResult,
    WriteResult,
)
from herdbook.operations.writes import refusal
from herdbook.server.tool import Call


async def write(call: Call) -> WriteResult:
    result = await call.vault.write(**call.arguments)
    call.once_shown.append(partial(call.revisions.shown, result.memory))
    return result


async def read(call: Call) -> ReadResult:
    result = await call.vault.read(**call.arguments)
    is_current = "revision" not in call.arguments or await _is_current(call, result.memory)
    note = call.revisions.shown if is_current else call.revisions.shown_old
    call.once_shown.append(partial(note, result.memory))
    return result


async def search(call: Call) -> SearchResult:
    result = await call.vault.search(**call.arguments)
    call.once_shown.append(partial(call.revisions.listed, result.results))
    return result


async def page(call: Call) -> ListResult:
    result = await call.vault.list(**call.arguments)
    call.once_shown.append(partial(call.revisions.listed, result.memories))
    return result


async def update(call: Call) -> UpdateResult:
    given = call.arguments
    replaced = {name: value for name, value in given.items() if name in Memory.__struct_fields__}
    del replaced["id"]
    if "base_revision" not in given and (replaced or given.get("strict") is True):
        given = _with_base(given, await _base_for_update(call, replaced))
    result = await call.resends.update(call.vault, given)
    own = (result.memory.id, given.get("body"), given.get("append"), call.arrived)
    call.once_shown.append(partial(call.revisions.submitted, *own))
    call.once_shown.append(partial(call.revisions.shown, result.memory))
    return result


async def delete(call: Call) -> DeleteResult:
    given = call.arguments
    if "base_revision" not in given:
        given = _with_base(given, call.revisions.base(await _full_id(call), call.arrived))
    result = await call.vault.delete(**given)
    call.once_shown.append(partial(call.revisions.forget, result.id))
    return result


def _with_base(given: dict[str, Any], base: str | None) -> dict[str, Any]:
    return {**given, "base_revision": base} if base else given


async def _base_for_update(call: Call, replaced: dict[str, Any]) -> str | None:
    # A bad value is named as such, not as a conflict.
    values = arguments.memory_fields(replaced)
    id = await _full_id(call)
    base = call.revisions.base(id, call.arrived)
    if base is None and (blind := [name for name in ("body", "tags") if name in values]):
        why = f"This would replace the {' and '.join(blind)} of a memory that you have not read."
        if call.shared:
            why = f"Over HTTP, replacing the {' and '.join(blind)} needs `base_revision`."
        raise await _refusal(call, why, blind)
    if call.shared and call.arguments.get("strict") is True:
        raise await _refusal(call, "Over HTTP, `strict` needs `base_revision`.", list(values))
    if "body" in values and call.revisions.looks_stale(id, values["body"], call.arrived):
        why = "This body seems to start from an earlier version, and would drop newer text."
        raise await _refusal(call, why, ["body"])
    return base


async def _refusal(call: Call, why: str, fields: Sequence[str]) -> ConflictError:
    return refusal(why, (await call.vault.read(call.arguments["id"])).memory, fields)


async def _full_id(call: Call) -> str:
    """Only the vault can say which memory a prefix means: it may be one that was never shown."""
    id = arguments.memory_id("id", call.arguments["id"])
    if not call.revisions.may_shorten(id):
        return id
    try:
        return (await call.vault.read(id)).memory.id
    except NotFoundError as error:
        return str(error.details.get("id", id))


async def _is_current(call: Call, memory: Memory) -> bool:
    try:
        return (await call.vault.read(memory.id)).memory.revision == memory.revision
    except NotFoundError:
        return False

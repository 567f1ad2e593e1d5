"""A LangGraph store that keeps each item as a keyed memory."""

import hashlib
import json
import operator
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

from herdbook import blocking
from herdbook.api.public import InvalidError, Memory, NotFoundError, Vault
from herdbook.integrations.bridge import Bridge
from herdbook.integrations.extras import missing
from herdbook.integrations.shelf import PAGE, Shelf, Shelves, text_of
from herdbook.integrations.spelling import Address

try:
    from langgraph.store.base import (
        BaseStore,
        GetOp,
        Item,
        ListNamespacesOp,
        MatchCondition,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
        validate_op_namespace,
    )
except ImportError as error:
    raise missing("langgraph", error) from error

__all__ = ["HerdbookStore"]

_LONGEST_QUERY = 1000
_ORDERS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


class HerdbookStore(BaseStore):
    """A `BaseStore` over an async or a blocking vault. Values are JSON objects.

    An item is the memory `langgraph/NAMESPACE/KEY` of the vault's project.
    """

    def __init__(self, vault: Vault | blocking.Vault) -> None:
        self._bridge = Bridge(vault)
        self._shelves = Shelves("langgraph")

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return self._bridge.call(partial(self._run, _checked(ops)))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self._bridge.acall(partial(self._run, _checked(ops)))

    async def _run(self, ops: list[tuple[Op, str | None]], vault: Vault) -> list[Result]:
        shelf = await self._shelves.of(vault)
        results: list[Result] = []
        for op, text in ops:
            if isinstance(op, PutOp):
                await _put(shelf, (*op.namespace, op.key), text)
                results.append(None)
            elif isinstance(op, GetOp):
                address = (*op.namespace, op.key)
                memory = await shelf.get(address)
                results.append(Item(**await _item(vault, address, memory)) if memory else None)
            elif isinstance(op, SearchOp):
                results.append(await _search(shelf, op))
            else:
                results.append(await _namespaces(shelf, op))
        return results


def _checked(ops: Iterable[Op]) -> list[tuple[Op, str | None]]:
    """Each with the text that it puts, so that a bad one is found before anything is written."""
    found = []
    for op in ops:
        if not isinstance(op, GetOp | PutOp | SearchOp | ListNamespacesOp):
            raise ValueError(f"{type(op).__name__} is no operation of a store.")
        validate_op_namespace(op)
        text = None
        if isinstance(op, PutOp) and op.value is not None:
            if op.ttl is not None:
                raise NotImplementedError("HerdbookStore has no TTL. Leave `ttl` out.")
            if not isinstance(op.value, Mapping):
                raise TypeError(f"A value must be a dict, not {type(op.value).__name__}.")
            text = json.dumps(dict(op.value), indent=2, ensure_ascii=False) + "\n"
        found.append((op, text))
    return found


def _seal(text: str) -> str:
    """The memory's description. Two different puts on two clones always conflict over it."""
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
    return f"JSON value {digest[:12]}"


async def _put(shelf: Shelf, address: Address, text: str | None) -> None:
    memory = await shelf.get(address)
    if text is None:
        if memory:
            await shelf.vault.delete(memory.id)
        return
    fields, seal = shelf.fields(address, text), _seal(text)
    while True:
        if memory is None:
            written = await shelf.vault.write(**fields, description=seal)
            if written.created:
                return
            memory = written.memory
        try:
            await shelf.vault.update(memory.id, body=fields["body"], description=seal)
            return
        except NotFoundError:  # It was deleted meanwhile.
            memory = None


async def _value(vault: Vault, memory: Memory) -> dict[str, Any]:
    """A sync merges text, which may give a value that nobody put, or no JSON at all."""
    text = text_of(memory)
    if memory.description == _seal(text) or "conflict" not in memory.marks:
        with suppress(ValueError):
            if isinstance(value := json.loads(text), dict):
                return value
    problem = f"{memory.id} ({memory.key}) holds no JSON object. Mend it, or put it again."
    for limit in (10, PAGE):
        for change in (await vault.history(memory.id, limit=limit)).changes:
            if change.revision:
                earlier = (await vault.read(memory.id, revision=change.revision)).memory
                if earlier.description == _seal(text := text_of(earlier)):
                    if "conflict" not in memory.marks:
                        warnings.warn(f"{problem} Its last put is used.", stacklevel=1)
                    return dict(json.loads(text))
    raise InvalidError(problem)


def _time(stamp: str | None) -> datetime:
    return datetime.fromisoformat(stamp) if stamp else datetime.fromtimestamp(0, UTC)


async def _item(vault: Vault, address: Address, memory: Memory) -> dict[str, Any]:
    return {
        "namespace": address[:-1],
        "key": address[-1],
        "value": await _value(vault, memory),
        "created_at": _time(memory.created_at),
        "updated_at": _time(memory.updated_at),
    }


async def _search(shelf: Shelf, op: SearchOp) -> list[SearchItem]:
    above, scores = tuple(op.namespace_prefix), {}
    if op.query:
        query = op.query[:_LONGEST_QUERY].encode(errors="replace").decode().replace("\0", " ")
        ask = partial(shelf.vault.search, query, key_prefix=shelf.prefix(above), limit=PAGE)
        if (hits := await ask()).partial:
            await shelf.vault.list(limit=1)  # A store cannot say so, and this waits for the index.
            hits = await ask()
        scores = {hit.id: hit.score for hit in hits.results}
    listed = sorted(
        (await shelf.under(above)).items(),
        key=lambda pair: (pair[1].id in scores, scores.get(pair[1].id), pair[1].updated_at or ""),
        reverse=True,
    )
    # With no filter, what comes before the page need not be read.
    skipped = 0 if op.filter else op.offset
    found: list[SearchItem] = []
    for address, summary in listed[skipped:]:
        if skipped + len(found) >= op.offset + op.limit:
            break
        if memory := await shelf.read(summary.id):
            item = await _item(shelf.vault, address, memory)
            if all(_fits(item["value"].get(k), v) for k, v in (op.filter or {}).items()):
                found.append(SearchItem(**item, score=scores.get(summary.id)))
    return found[op.offset - skipped :]


def _fits(value: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        if any(name.startswith("$") for name in wanted):
            return all(_compares(value, name, other) for name, other in wanted.items())
        return isinstance(value, dict) and all(_fits(value.get(k), v) for k, v in wanted.items())
    if isinstance(wanted, list | tuple):
        alike = isinstance(value, list) and len(value) == len(wanted)
        return alike and all(map(_fits, value, wanted))
    return bool(value == wanted)


def _compares(value: Any, name: str, other: Any) -> bool:
    if name in ("$eq", "$ne"):
        return bool(value == other) == (name == "$eq")
    if name not in _ORDERS:
        raise ValueError(f"Unsupported operator: {name}. Use $eq, $ne, {', '.join(_ORDERS)}.")
    try:
        return bool(_ORDERS[name](float(value), float(other)))
    except (TypeError, ValueError, OverflowError):
        return isinstance(value, str) and isinstance(other, str) and _ORDERS[name](value, other)


async def _namespaces(shelf: Shelf, op: ListNamespacesOp) -> list[Address]:
    every = {address[:-1] for address in await shelf.under(())}
    conditions = op.match_conditions or ()
    found = {one[: op.max_depth] for one in every if all(_meets(one, c) for c in conditions)}
    return sorted(found)[op.offset : op.offset + op.limit]


def _meets(namespace: Address, condition: MatchCondition) -> bool:
    if condition.match_type not in ("prefix", "suffix"):
        raise ValueError(f"Unsupported match type: {condition.match_type}. Use prefix or suffix.")
    way = 1 if condition.match_type == "prefix" else -1
    pairs = zip(condition.path[::way], namespace[::way], strict=False)
    return len(namespace) >= len(condition.path) and all(a in ("*", b) for a, b in pairs)

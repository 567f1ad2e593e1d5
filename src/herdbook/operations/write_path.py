"""The one way by which a vault changes, whoever asks.

A step checks its arguments and names its vault. Under that vault's lock it is applied to a draft,
which is checked for what belongs elsewhere, screened and published. All that is slow follows,
without the lock.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Generic, TypeVar

import msgspec
from msgspec.structs import replace

from herdbook.model import fields
from herdbook.model.errors import ConflictError, HerdbookError, InvalidError, NotFoundError
from herdbook.model.memory import Memory
from herdbook.model.results import ChangeResult, UpdateResult
from herdbook.model.text import counted
from herdbook.operations import compiler, evidence, requests, routing
from herdbook.operations.caller import Caller
from herdbook.operations.open_vaults import IndexedStore
from herdbook.operations.requests import Past
from herdbook.store import activity
from herdbook.store.base import Store
from herdbook.store.draft import Draft
from herdbook.store.project import ProjectStore
from herdbook.store.requests import Record
from herdbook.store.standalone import StandaloneStore
from herdbook.sync import state as sync_state
from herdbook.system import deadline, log

R = TypeVar("R", bound=ChangeResult)

_MOST_TOLD = 10


class Step(ABC, Generic[R]):
    """One change. Making it checks its arguments, and touches nothing."""

    # Whether the receipts are checked even if they stay the same.
    rechecks = False
    # For a call with a request id: its name and arguments, and the type of its answer.
    asked: tuple[object, ...]
    answer: type[R]

    def stores(self, caller: Caller) -> list[IndexedStore[Store]]:
        """The vaults in which an earlier copy of the call may have been applied."""
        return caller.stores()

    def recall(self, past: Past) -> R:
        """The answer of the earlier copy that made this commit."""
        raise past.untold()

    @abstractmethod
    def prepare(self, caller: Caller) -> IndexedStore[Store]:
        """Do what needs no lock, and name the vault."""

    @abstractmethod
    def apply(self, indexed: IndexedStore[Store], draft: Draft) -> R:
        """Put the change in the draft. This may run again, on a fresh one."""

    def finish(self, caller: Caller, indexed: IndexedStore[Store], result: R) -> R:
        """Add to the reply what others need not wait for."""
        return result


class _Repeated(Exception):
    """Under the lock, another copy of the call turned out to have been quicker."""


def run(caller: Caller, steps: Sequence[Step[R]], request_id: str | None = None) -> list[R]:
    """Publish the steps as one commit, or raise and change nothing."""
    call = None if request_id is None else requests.request(request_id, *(s.asked for s in steps))
    with deadline.within(deadline.CALL_S):
        indexed, results = _once(caller, steps, call) if call else _apply(caller, steps, None)
    # The draft does not name the memory of a call that was repeated, or that changed nothing.
    log.note(filter(None, map(_id_in, results)), vault=indexed.store.root)
    notice, stuck = _stuck(indexed.store)
    return [replace(r, warnings=[*r.warnings, *notice], **stuck) if notice else r for r in results]


def _id_in(result: ChangeResult) -> str | None:
    return getattr(getattr(result, "memory", None), "id", None)


def _once(
    caller: Caller, steps: Sequence[Step[R]], call: Record
) -> tuple[IndexedStore[Store], list[R]]:
    if not (found := requests.earlier(steps[0].stores(caller), call)):
        try:
            return _apply(caller, steps, call)
        except (_Repeated, InvalidError, NotFoundError):
            # What a quicker copy did may also have left this one nothing to prepare.
            if not (found := requests.earlier(steps[0].stores(caller), call)):
                raise
    indexed, record = found
    caller.sender.answered_again()
    if record.answer is None:
        past = Past.of(indexed.store, record)
        results = [step.recall(past) for step in steps]
    else:
        answers = zip(steps, msgspec.json.decode(record.answer), strict=True)
        results = [msgspec.convert(answer, step.answer) for step, answer in answers]
    return indexed, results if record.final else _finished(caller, indexed, steps, results)


def _apply(
    caller: Caller, steps: Sequence[Step[R]], call: Record | None
) -> tuple[IndexedStore[Store], list[R]]:
    indexed, *others = {step.prepare(caller) for step in steps}
    if others:
        raise InvalidError(
            "A batch changes one vault, and this one would change the project's and the "
            "standalone one. Make it two batches."
        )
    results, draft = _publish(caller, indexed, steps, call)
    # The change is made, so nothing from here on may turn the reply into a failure.
    results = _finished(caller, indexed, steps, results)
    notices = _notices(caller, indexed.store, draft)
    results = _with_receipts(caller, indexed, draft, steps, results)
    if notices:
        results = [replace(one, warnings=[*one.warnings, *notices]) for one in results]
    if call:
        with suppress(OSError):
            indexed.store.requests.save(requests.answered(call, results, final=True))
            indexed.store.requests.prune()
    return indexed, results


def _finished(
    caller: Caller, indexed: IndexedStore[Store], steps: Sequence[Step[R]], results: list[R]
) -> list[R]:
    with suppress(HerdbookError, OSError):
        return [step.finish(caller, indexed, one) for step, one in zip(steps, results, strict=True)]
    return results


def _publish(
    caller: Caller, indexed: IndexedStore[Store], steps: Sequence[Step[R]], call: Record | None
) -> tuple[list[R], Draft]:
    store = indexed.store
    if store.label == "project":
        _ = caller.project  # Finding it runs git, which must not happen under the lock.

    def build(draft: Draft) -> tuple[list[R], Draft]:
        if call and requests.earlier([indexed], call):
            raise _Repeated
        draft.request = call or caller.part_of
        results = [step.apply(indexed, draft) for step in steps]
        if call:
            draft.request = requests.answered(call, results, final=False)
        for old, new in draft.changed.values():
            if old and new and not new.archived:
                routing.check_stays(caller, indexed, fields.memory_in(old), fields.memory_in(new))
        return results, draft

    try:
        results, draft = store.change(caller.author, build, allow_secrets=caller.allow_secrets)
    except ConflictError:
        activity.note(store.state, "refused")
        raise
    merged = (1 for one in results if isinstance(one, UpdateResult) and one.merged and one.changed)
    activity.note(store.state, "merged", merged)
    return results, draft


def _with_receipts(
    caller: Caller,
    indexed: IndexedStore[Store],
    draft: Draft,
    steps: Sequence[Step[R]],
    results: list[R],
) -> list[R]:
    """Check the receipts that are new to this vault. Each warning goes to its memory's result."""
    ids = list(map(_id_in, results))
    again = {id for id, step in zip(ids, steps, strict=True) if step.rechecks}
    due: list[Memory] = []
    for id, (old, new) in draft.changed.items():
        now = fields.memory_in(new, indexed.store.label) if new and not new.archived else None
        if now and now.evidence:
            was = fields.memory_in(old) if old and not old.archived else None
            if id in again or not was or (was.evidence, was.profile) != (now.evidence, now.profile):
                due.append(now)
    if not (found := evidence.warnings(caller, indexed, due)):
        return results
    told = [found.get(id or "", []) for id in ids]
    rest = [f"{id}: {text}" for id, texts in found.items() if id not in ids for text in texts]
    more = [f"`herdbook doctor` tells of all {len(rest):,} receipts."] * (len(rest) > _MOST_TOLD)
    told[-1] = [*told[-1], *rest[:_MOST_TOLD], *more]
    return [replace(r, warnings=[*r.warnings, *t]) for r, t in zip(results, told, strict=True)]


def _notices(caller: Caller, store: Store, draft: Draft) -> list[str]:
    notices = store.take_notices()
    with suppress(HerdbookError, OSError):
        notices += [problem.message for problem in store.config_faults()]
    if isinstance(store, ProjectStore) and any(d != draft.seen[p] for p, d in draft.files.items()):
        if operation := store.operation():
            notices += [
                f"A git {operation} is under way in this checkout, and aborting it may drop this "
                f"change. If it does, `herdbook restore {id} {new.revision}` brings it back."
                for id, (old, new) in draft.changed.items()
                if new and new != old
            ][:_MOST_TOLD]
        notices += compiler.refresh(caller)
    return notices


def _stuck(store: Store) -> tuple[list[str], dict[str, Any]]:
    with suppress(HerdbookError, OSError):
        if isinstance(store, StandaloneStore) and (failure := sync_state.load(store.state).failure):
            unpushed = store.unpushed()
            notice = f"Saved here; {counted(unpushed, 'commit')} not pushed. {failure.message}"
            return [notice], {"unpushed": unpushed, "sync_error": failure}
    return [], {}

"""The one way by which a vault changes, whoever asks.

A step checks its arguments and names its vault. Under that vault's lock it is applied to a draft,
which is checked for what belongs elsewhere, screened and published. Under review, an agent's
change is published as a proposal. All that is slow follows, without the lock.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace as amend
from functools import partial
from typing import Any, Generic, TypeVar

import msgspec
from msgspec.structs import replace

from herdbook.local.project import Project
from herdbook.model import fields, layout
from herdbook.model.errors import ConflictError, HerdbookError, InvalidError, NotFoundError
from herdbook.model.memory import Memory
from herdbook.model.results import ChangeResult, UpdateResult, WriteResult
from herdbook.model.text import counted
from herdbook.operations import (
    compiler,
    confirmation,
    evidence,
    proposing,
    requests,
    routing,
    scopes,
)
from herdbook.operations.caller import Caller
from herdbook.operations.confirmation import Confirm
from herdbook.operations.open_vaults import IndexedStore
from herdbook.operations.requests import Past
from herdbook.store import activity
from herdbook.store.base import Store
from herdbook.store.draft import Draft
from herdbook.store.project import ProjectStore
from herdbook.store.standalone import StandaloneStore
from herdbook.sync import confirm
from herdbook.sync import state as sync_state
from herdbook.system import deadline, log

R = TypeVar("R", bound=ChangeResult)

_MOST_TOLD = 10


class Step(ABC, Generic[R]):
    """One change. Making it checks its arguments, and touches nothing."""

    # Whether the receipts are checked even if they stay the same.
    rechecks = False
    # Whether it is quick, and learns of the memories that it changes only from the draft.
    goes_with_others = False
    # Whether it goes ahead of the calls that wait for a remote, as others' time depends on it.
    is_urgent = False
    # Without it, a copy of the call is answered by `recall`.
    keeps_answer = True
    # For a call with a request id: its name and arguments, and the type of its answer.
    asked: tuple[object, ...]
    answer: type[R]

    def stores(self, caller: Caller) -> list[IndexedStore[Store]]:
        """The vaults in which an earlier copy of the call may have been applied."""
        return caller.stores()

    def reviewed(self) -> tuple[str | None, str | None] | None:
        """For a change to one memory that is subject to review: its id, unless new, and base."""
        return None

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
    return Change(caller, steps, request_id).run()


class Change(Generic[R]):
    """One call on its way. `run` does whatever stages are left."""

    def __init__(
        self,
        caller: Caller,
        steps: Sequence[Step[R]],
        request_id: str | None = None,
        confirm: Confirm | None = None,
    ) -> None:
        self.caller = caller
        self.goes_with_others = confirm is None and all(step.goes_with_others for step in steps)
        self.answer: list[R] | None = None
        self._steps, self._confirm = steps, confirm
        self.request = None
        if request_id is not None:
            terms = [("confirmed", confirm.token)] if confirm else []
            self.request = requests.request(request_id, *(s.asked for s in steps), *terms)
        self._indexed: IndexedStore[Store] | None = None
        self._project: Project | None = None
        self._results: list[R] = []
        self._draft: Draft | None = None  # Once it is published.

    def run(self) -> list[R]:
        with deadline.within(deadline.CALL_S):
            self.publish()
            return self.finish()

    def prepare(self) -> IndexedStore[Store] | None:
        """The vault to change; None if an earlier copy of the call has given the answer."""
        if self._indexed is None and not self._recalled():
            try:
                self._indexed = self._vault()
            except (InvalidError, NotFoundError):
                # What a quicker copy did may have left this one nothing to prepare.
                if not self._recalled():
                    raise
        return None if self.answer else self._indexed

    def _vault(self, *, may_fetch: bool = True) -> IndexedStore[Store]:
        try:
            indexed, *others = {step.prepare(self.caller) for step in self._steps}
        except NotFoundError:
            if not (self._confirm and may_fetch):
                raise
            confirmation.fetch(self.caller)
            self._confirm = amend(self._confirm, fetched=True)
            return self._vault(may_fetch=False)
        if others:
            raise InvalidError(
                "A batch changes one vault, and this one would change the project's and the "
                "standalone one. Make it two batches."
            )
        if indexed.store.label == "project":
            _ = self.caller.project  # Finding it runs git, which must not happen under the lock.
        else:
            self._project = self.caller.project_if_found
        return indexed

    def publish(self) -> None:
        if self._draft or (indexed := self.prepare()) is None:
            return
        caller, store = self.caller, indexed.store
        change = store.change
        if self._confirm:
            change = partial(
                confirm.change, confirmation.able(store), fetched=self._confirm.fetched
            )
        try:
            self.published(change(caller.author, self.build, allow_secrets=caller.allow_secrets))
        except ConflictError:
            activity.note(store.state, "refused")
            raise
        except (_Repeated, InvalidError, NotFoundError):
            if not self._recalled():
                raise

    def build(self, draft: Draft) -> Draft:
        """Under the lock. It may run again, on a fresh draft."""
        caller, indexed, call = self.caller, self._indexed, self.request
        assert indexed
        if call and requests.earlier([indexed], call):
            raise _Repeated
        if self._confirm:
            self._confirm.check_claim(caller, indexed.store)
        caller.sender.begins(indexed.store, draft)
        draft.request = call or caller.part_of
        self._results = [self._applied(step, indexed, draft) for step in self._steps]
        if call and self._steps[0].keeps_answer:
            draft.request = requests.answered(call, self._results, final=False)
        self._check_stays(indexed, draft)
        if self._project and indexed.store.tree.is_reachable(f"{layout.PROFILES}/_"):
            scopes.keep_in_sight(self._project, draft)
        return draft

    def _applied(self, step: Step[R], indexed: IndexedStore[Store], draft: Draft) -> R:
        if not (self.caller.sender.is_model and (about := step.reviewed())):
            return step.apply(indexed, draft)

        def apply(trial: Draft) -> R:
            result = step.apply(indexed, trial)
            if trial is not draft:
                self._check_stays(indexed, trial)
            return result

        return proposing.held(self.caller, indexed.store, draft, about, apply)

    def _check_stays(self, indexed: IndexedStore[Store], draft: Draft) -> None:
        for old, new in draft.changed.values():
            if old and new and not new.archived:
                routing.check_stays(self.caller, indexed, *map(fields.memory_in, (old, new)))

    def published(self, draft: Draft) -> None:
        assert self._indexed
        self._draft = draft
        self.caller.sender.published(self._indexed.store, draft)

    @property
    def ends_quickly(self) -> bool:
        """Whether no receipt is left to check, which may take long."""
        return not (self._draft and self._indexed and self._due(self._indexed, self._draft))

    def finish(self) -> list[R]:
        """The change is made, so nothing here may turn the reply into a failure."""
        if self.answer:
            return self.answer
        indexed, draft = self._indexed, self._draft
        assert indexed
        assert draft
        results, store = self._results, indexed.store
        merged = (1 for r in results if isinstance(r, UpdateResult) and r.merged and r.changed)
        activity.note(store.state, "merged", merged)
        results = self._finished(indexed, results)
        notices = _notices(self.caller, store, draft)
        results = _with_receipts(self.caller, indexed, self._due(indexed, draft), results)
        if notices:
            results = [replace(one, warnings=[*one.warnings, *notices]) for one in results]
        if self.request and self._steps[0].keeps_answer:
            with suppress(OSError):
                store.requests.save(requests.answered(self.request, results, final=True))
                store.requests.prune()
        return self._answer(store, results)

    def _recalled(self) -> bool:
        steps, call = self._steps, self.request
        if not (found := call and requests.earlier(steps[0].stores(self.caller), call)):
            return False
        indexed, record = found
        self.caller.sender.answered_again()
        if record.answer is None:
            past = Past.of(indexed.store, record)
            if not past.touches and steps[0].reviewed():
                raise NotFoundError(
                    "This call was made before, and became a proposal for a person to review. "
                    "Nothing was changed now. Do not send it again."
                )
            results = [step.recall(past) for step in steps]
        else:
            answers = zip(steps, msgspec.json.decode(record.answer), strict=True)
            results = [msgspec.convert(answer, step.answer) for step, answer in answers]
        self._answer(indexed.store, results if record.final else self._finished(indexed, results))
        return True

    def _finished(self, indexed: IndexedStore[Store], results: list[R]) -> list[R]:
        with suppress(HerdbookError, OSError):
            pairs = zip(self._steps, results, strict=True)
            return [step.finish(self.caller, indexed, one) for step, one in pairs]
        return results

    def _answer(self, store: Store, results: list[R]) -> list[R]:
        # The draft does not name the memory of a call that was repeated, or that changed nothing.
        log.note(filter(None, map(_id_in, results)), vault=store.root)
        notice, stuck = _stuck(store)
        if notice:
            results = [replace(r, warnings=[*r.warnings, *notice], **stuck) for r in results]
        self.answer = results
        return results

    def _due(self, indexed: IndexedStore[Store], draft: Draft) -> list[Memory]:
        """The memories whose receipts are new to this vault."""
        pairs = zip(self._steps, self._results, strict=True)
        again = {_id_in(result) for step, result in pairs if step.rechecks}
        proposed = (r for r in self._results if isinstance(r, WriteResult) and r.proposal)
        due = [result.memory for result in proposed if result.memory.evidence]
        for id, (old, new) in draft.changed.items():
            now = fields.memory_in(new, indexed.store.label) if new and not new.archived else None
            if now and now.evidence:
                was = fields.memory_in(old) if old and not old.archived else None
                is_same = was and (was.evidence, was.profile) == (now.evidence, now.profile)
                due += [now] * (id in again or not is_same)
        return due


def _id_in(result: ChangeResult) -> str | None:
    return getattr(getattr(result, "memory", None), "id", None)


def _with_receipts(
    caller: Caller, indexed: IndexedStore[Store], due: list[Memory], results: list[R]
) -> list[R]:
    """Each warning goes to its memory's result."""
    ids = list(map(_id_in, results))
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

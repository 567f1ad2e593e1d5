"""A person's side of review: list the proposals, and accept or reject one."""

from msgspec.structs import replace

from herdbook.model import arguments, fields, layout, records, table
from herdbook.model.errors import InvalidError, NotFoundError
from herdbook.model.proposals import PREFIX, Place, Proposal, ReviewList, Verdict, Waiting
from herdbook.model.text import one_line
from herdbook.operations import history
from herdbook.operations.caller import Caller
from herdbook.operations.open_vaults import IndexedStore
from herdbook.operations.write_path import Step
from herdbook.store import proposals
from herdbook.store.base import Store
from herdbook.store.draft import Draft
from herdbook.system import progress

_MEND = "Mend that file, or reject the proposal."


def waiting(caller: Caller) -> ReviewList:
    found, warnings = [], [error.message for error in caller.home.errors().values()]
    for store in (indexed.store for indexed in caller.stores()):
        warnings += [problem.message for problem in store.config_faults()]
        places = progress.over("Reading proposals", proposals.places(store))
        shown = (_shown(store, place) for place in places)
        # One may have been settled while the others were read.
        found += [w for w, place in shown if not w.problem or any(map(store.tree.has, place.paths))]
    return ReviewList(
        proposals=sorted(found, key=lambda one: (one.at or "", one.id)), warnings=warnings
    )


def _shown(store: Store, place: Place) -> tuple[Waiting, Place]:
    bare = Waiting(id=place.id, memory_id=place.memory_id, vault=store.label)
    try:
        proposal = proposals.load(store.tree.read, place)
        disputed = proposal.onto(store.find(place.memory_id)).disputed
    except InvalidError as error:
        return replace(bare, problem=f"{error.message} {_MEND}"), place
    memory = fields.memory_in(proposal.new)
    shown = replace(
        bare,
        action=proposal.action,
        name=memory.name if memory else place.memory_id,
        author=proposal.note.author,
        at=proposal.note.at,
        reason=memory.retired_reason if memory else None,
        diff=history.unified(proposal.base, None if proposal.new.archived else proposal.new),
        resolves=proposal.note.resolves,
        contradicts=list(disputed),
    )
    return shown, place


def _gone(id: str) -> NotFoundError:
    return NotFoundError(
        f"No proposal {one_line(id, 80)} waits. It may have been settled, or replaced by its "
        "agent. `herdbook review` lists what waits.",
        id=id,
    )


class Settle(Step[Verdict]):
    """`id` is a proposal's, the start of one, or that of a memory with one proposal."""

    answer = Verdict

    def __init__(self, id: str, *, accept: bool) -> None:
        self._id = arguments.filled("id", id, 200)
        self._accept = arguments.flag("accept", accept)
        self.asked = ("review", self._id, self._accept)

    def prepare(self, caller: Caller) -> IndexedStore[Store]:
        id, start = self._id, PREFIX + self._id.removeprefix(PREFIX)
        found = [
            (indexed, place)
            for indexed in caller.stores()
            for place in proposals.places(indexed.store)
            if place.memory_id == id or (start != PREFIX and place.id.startswith(start))
        ]
        if not found:
            raise _gone(id)
        if len(found) > 1:
            ids = [place.id for _, place in found]
            raise InvalidError(f"{id} could be any of {', '.join(ids[:20])}. Give one.", ids=ids)
        indexed, self._place = found[0]
        if self._accept and indexed.index.scan_is_due:
            indexed.index.look_ahead()  # Now, so that no scan happens under the lock.
        return indexed

    def apply(self, indexed: IndexedStore[Store], draft: Draft) -> Verdict:
        place = self._place
        if all(draft.read(path) is None for path in place.paths):
            raise _gone(self._id)
        verdict = Verdict(id=place.id, memory_id=place.memory_id, accepted=self._accept)
        if self._accept:
            try:
                proposal = proposals.load(draft.read, place)
            except InvalidError as error:
                raise InvalidError(f"{error.message} {_MEND}", **error.details) from None
            verdict = _accept(indexed, draft, proposal, verdict)
        else:
            draft.describe(f"reject: {place.id}", None)
        proposals.remove(draft, place)
        return verdict


def _accept(
    indexed: IndexedStore[Store], draft: Draft, proposal: Proposal, verdict: Verdict
) -> Verdict:
    id, note = proposal.place.memory_id, proposal.note
    current, memory = draft.find(id), fields.memory_in(proposal.new)
    draft.author = one_line(note.author, 100) or draft.author  # The person is the committer.
    draft.describe(f"{history.ACCEPT}{memory.name if memory else id}", id)
    if memory and proposal.action == "write" and not (current or memory.key):
        said = table.fingerprint(memory)
        for twin in filter(None, map(draft.find, indexed.index.twins(said))):
            known = None if twin.archived else fields.memory_in(twin)
            if known and table.fingerprint(known) == said:
                warning = f"{known.id} says the same already, so no second memory was made."
                return replace(verdict, memory_id=known.id, warnings=[warning])

    merged = proposal.onto(current)
    draft.replace(current, merged.version)
    for path in (path for one in note.resolves for path in layout.record_paths(id, one)):
        if draft.read(path) is not None:
            draft.put(path, None)
    if merged.set_aside is None:
        return verdict
    for path, data in records.record_files(merged, proposal.base, note.author).items():
        draft.put(path, data)
    if proposal.base:
        indexed.store.keep(proposal.base)
    warning = (
        f"This contradicts a change made to {id} since it was proposed "
        f"({', '.join(merged.disputed)}). Both are kept: `herdbook conflicts {id}` shows them, and "
        "`herdbook resolve` chooses."
    )
    return replace(verdict, conflict=merged.set_aside.revision, warnings=[warning])

"""A person's actions in the dashboard: each rests on what they saw, and can be taken back.

A commit could not serve for that. A project vault makes none, a rejection's changes no memory, and
a sync may replay one under another hash.
"""

from typing import NamedTuple

from herdbook.model import arguments, fields, layout, records
from herdbook.model.errors import ConflictError, NotFoundError
from herdbook.model.fields import Version
from herdbook.model.results import ChangeResult
from herdbook.operations import reversal
from herdbook.operations.caller import Caller
from herdbook.operations.open_vaults import IndexedStore
from herdbook.operations.senders import Sender
from herdbook.operations.write_path import Step
from herdbook.store import erasing
from herdbook.store.base import Store
from herdbook.store.draft import Draft


class _Made(NamedTuple):
    id: str
    before: Version | None
    after: Version | None


class Done(NamedTuple):
    """What one publish changed. `files` are those of no memory, each before and after."""

    store: Store
    memories: list[_Made]
    files: dict[str, tuple[bytes | None, bytes | None]]
    subjects: list[str]
    erasure: bytes | None


class Overseer(Sender):
    """For one action. With `seen`, it is refused unless the memory `id` is at that revision."""

    def __init__(self, id: object = None, seen: object = None) -> None:
        self._seen = seen and (arguments.memory_id("id", id), arguments.revision("seen", seen))
        self._erasure: bytes | None = None
        self.done: list[Done] = []

    def begins(self, store: Store, draft: Draft) -> None:
        self._erasure = erasing.last_erasure(store)
        if isinstance(self._seen, tuple):
            id, revision = self._seen
            if (current := draft.find(id)) is None or current.revision != revision:
                raise ConflictError(
                    "Someone changed this memory just now, so nothing was done. Look at it again.",
                    memory=fields.memory_in(current),
                    fields=[],
                )

    def published(self, store: Store, draft: Draft) -> None:
        memories = [_Made(id, *pair) for id, pair in draft.changed.items() if pair[0] != pair[1]]
        files = {
            path: (draft.seen[path], data)
            for path, data in draft.files.items()
            # A project's names are noted in passing, and are no part of the action.
            if data != draft.seen[path] and not layout.id_at(path)
            if not path.startswith(f"{layout.PROFILES}/")
        }
        if memories or files:
            self.done.append(Done(store, memories, files, draft.subjects, self._erasure))


class TakeBack(Step[ChangeResult]):
    """All of it or none. What it settled, a conflict or a proposal, is open again."""

    answer = ChangeResult

    def __init__(self, done: Done) -> None:
        self._done = done

    def prepare(self, caller: Caller) -> IndexedStore[Store]:
        for indexed in caller.stores():
            if indexed.store.root == self._done.store.root:
                return indexed
        raise NotFoundError(f"The vault {self._done.store.root} is gone, and the change with it.")

    def apply(self, indexed: IndexedStore[Store], draft: Draft) -> ChangeResult:
        store, done = indexed.store, self._done
        if erasing.last_erasure(store) != done.erasure:
            raise NotFoundError(
                "A purge came after that, and taking it back might bring back what was erased. "
                "Undo it in Activity, if it is still there."
            )
        for made in done.memories:
            current = draft.find(made.id)
            if not (
                reversal.reverse(store, draft, made, None) or reversal.is_reversed(made, current)
            ):
                raise reversal.contested(store, made, None, current, ())
        for path, (before, after) in done.files.items():
            if draft.read(path) not in (before, after):
                raise ConflictError(
                    f"That cannot be taken back, because {path} was changed since. Edit that file.",
                    fields=[],
                )
            draft.put(path, before)
        names = (subject.partition(": ")[2] for subject in done.subjects)
        disputed = (path.split("/")[1] for path in done.files if records.is_part(path))
        draft.subjects += [f"undo: {name}" for name in names]
        draft.ids += [*draft.changed, *disputed]
        return ChangeResult()

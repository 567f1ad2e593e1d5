"""Start a project vault, and move memories into it."""

from msgspec.structs import replace

from herdbook.model import arguments, fields
from herdbook.model.errors import ConflictError, InvalidError
from herdbook.model.fields import Version
from herdbook.model.results import WriteResult
from herdbook.model.table import fingerprint
from herdbook.operations import edits, reads, write_path
from herdbook.operations.caller import Caller
from herdbook.operations.forget import Listed
from herdbook.operations.open_vaults import IndexedStore, not_found
from herdbook.operations.write_path import Step
from herdbook.store.base import Store
from herdbook.store.conflicts import record_paths
from herdbook.store.draft import Draft
from herdbook.store.project import ProjectStore

_TRIES = 5


def init_project(caller: Caller) -> str:
    if caller.checkout is None:
        raise InvalidError(
            "A project vault needs a git checkout, and this is none. Go to one, or run `git init`."
        )
    return str(ProjectStore.create(caller.checkout).root)


def share(caller: Caller, id: str) -> WriteResult:
    """The copy is on disk before the original is forgotten, so a crash can only leave both."""
    shared = caller.require_shared()
    id = caller.locate(arguments.memory_id("id", id))[1]
    earlier = None
    for tries_left in reversed(range(_TRIES)):
        found = ((home, home.store.find(id)) for home in caller.home.stores())
        home, original = next(((h, v) for h, v in found if v and not v.archived), (shared, None))
        if original is None:
            return _already_there(shared, id)
        memory = fields.load(original)[1]
        if record_paths(home.store, id):
            raise ConflictError(
                f"{id} has an open conflict. Settle it first.", memory=memory, fields=[]
            )
        copy = edits.changed(original, {"profile": caller.profile_to_write(None)})
        [copied] = write_path.run(caller, [_Copy(copy, earlier)])
        try:
            [gone] = write_path.run(caller, [Listed(home, memory, "moved to the project's vault")])
        except ConflictError:
            if not tries_left:
                raise
            earlier = copy  # Someone changed the original meanwhile, and that has to go along.
        else:
            warnings = list(dict.fromkeys([*copied.warnings, *gone.warnings]))
            stuck = {"unpushed": gone.unpushed, "sync_error": gone.sync_error}
            return replace(copied, warnings=warnings, **stuck)
    raise AssertionError


def _already_there(shared: IndexedStore[Store], id: str) -> WriteResult:
    present = shared.store.find(id)
    if present is None:
        raise not_found(id)
    memory = fields.load(present, shared.store.label)[1]
    if present.archived:
        raise reads.forgotten(memory)
    return WriteResult(memory=memory, created=False, similar=[])


class _Copy(Step[WriteResult]):
    rechecks = True

    def __init__(self, copy: Version, earlier: Version | None) -> None:
        self._copy = copy
        self._earlier = earlier

    def prepare(self, caller: Caller) -> IndexedStore[Store]:
        return caller.require_shared()

    def apply(self, indexed: IndexedStore[Store], draft: Draft) -> WriteResult:
        memory = fields.load(self._copy, indexed.store.label)[1]
        present = draft.find(memory.id)
        if present and not present.archived and present != self._earlier:
            other = fields.load(present, indexed.store.label)[1]
            if fingerprint(other) != fingerprint(memory):
                raise ConflictError(
                    f"The project's vault has another version of {memory.id}. Update that one, or "
                    "forget it and share again.",
                    memory=other,
                    fields=[],
                )
        draft.replace(present, self._copy)
        return WriteResult(memory=memory, created=True, similar=[])

"""The conflict records in a vault's files."""

from collections.abc import Collection
from contextlib import suppress
from itertools import chain

from herdbook.git import commits, trees
from herdbook.git.filters import Converter
from herdbook.git.objects import Objects
from herdbook.git.repository import Repository
from herdbook.model import fields, layout, records
from herdbook.model.errors import InvalidError
from herdbook.model.fields import Version
from herdbook.model.merge import WHOLE_FILE, Merged, merge
from herdbook.model.results import Conflict
from herdbook.model.settlement import Dispute
from herdbook.store import log, skim
from herdbook.store.base import Store

_MOST_LOOKED_UP = 100
# How the subject begins where a sync found one record settled in two ways.
REOPENED = "reopen: "


def skip_back(repository: Repository, tip: str | None, id: str, path: str) -> str | None:
    """An earlier commit from which `dispute_at` finds the same, without the way from `tip`."""
    objects = repository.objects
    for line in skim.lines(repository, tip):
        if id in line.ids or not line.ids:
            commit = commits.read(objects, line.oid)
            if trees.lookup(objects, commit.tree, path) is None:
                break
            tip = line.oid
            parent = commits.tree_of(objects, next(iter(commit.parents), None))
            if len(commit.parents) > 1 or trees.lookup(objects, parent, path) is None:
                break
    return tip


def dispute_at(
    converter: Converter, tip: str | None, path: str, other: bytes, note: records.Note
) -> Dispute | None:
    """The record at `path`, in the history of `tip`. None if the memory is not in it."""
    objects, id = converter.objects, (records.identify(path) or ("", ""))[0]
    is_memory = records.note_path(path) is not None

    def version(commit: str | None) -> Version | None:
        tree = commits.tree_of(objects, commit)
        if is_memory:
            return log.version_in(converter, tree, id)
        entry = trees.lookup(objects, tree, id)
        return Version(id, converter.to_file(tree, id, entry.oid)) if entry else None

    made, before = _arrival(objects, tip, path)
    while made and is_memory and (earlier := _before_settling(converter, made, before, path, note)):
        made, before = _arrival(objects, earlier, path)
    theirs = records.other_side(id, other, note) if is_memory else Version(id, other)
    base, was, stood = _base(converter, before, id, note.base), version(before), version(made)
    message = commits.read(objects, made).message if made else None

    def again() -> Merged:
        can_merge = was and not was.archived and is_memory and fields.memory_in(theirs)
        return merge(base, was, theirs) if can_merge else Merged(was, tuple(note.disputed))

    # A replay names the author of what it sets aside, also of a hand edit that was committed.
    if message is None or (not note.author and message.startswith(b"edit: ")):
        # A pull met a hand edit, which may have gone on before it was committed.
        stood = again().version
    elif was and stood and not message.startswith(REOPENED.encode()):
        # Commits that became one, by a person's squash or a replay of their merge, may hold later
        # edits beside the record. What the record contradicts is then found in the commit before.
        known = (_parts(side, note) for side in (base, was, theirs) if side)
        has_more = bool(_parts(stood, note).difference(*known))
        if has_more and set(note.disputed) <= set((merged := again()).disputed):
            stood = merged.version
    return Dispute(note.disputed, theirs, base, stood) if stood else None


def _parts(version: Version, note: records.Note) -> set[tuple[str, str | bytes]]:
    """The lines and values that a version has in the disputed fields."""
    if WHOLE_FILE in note.disputed or not fields.memory_in(version):
        return {(WHOLE_FILE, version.data)}
    document = fields.load(version)[0]
    keys = (name.removesuffix(":") for name in note.disputed if name != "body")
    lines = document.body.splitlines() if "body" in note.disputed else []
    values = {(f"{key}:", repr(fields.value_of(document, key))) for key in keys}
    return {*values, *(("body", line) for line in lines)}


def _arrival(objects: Objects, tip: str | None, path: str) -> tuple[str | None, str | None]:
    """The commit since which `tip` has had the file, and the one before that."""

    def has_it(commit: str) -> bool:
        return trees.lookup(objects, commits.tree_of(objects, commit), path) is not None

    made, before = None, tip
    while before and has_it(before):
        # Through a person's merge commit, the record may have come with the second parent.
        parents = commits.read(objects, before).parents
        bringers = filter(has_it, parents) if len(parents) > 1 else ()
        made, before = before, next(chain(bringers, parents), None)
    return made, before


def _before_settling(
    converter: Converter, made: str, before: str | None, path: str, note: records.Note
) -> str | None:
    """An earlier commit with the record that `made` adds, if an undo or a revert brings it back.

    Edits since it was first made are no part of the dispute. No record is older than its base.
    """
    objects, id = converter.objects, (records.identify(path) or ("", ""))[0]
    own = (path, records.note_path(path) or path)
    wanted = trees.entries(objects, commits.tree_of(objects, made), own)
    waiting, seen = [before] if before else [], set[str]()
    while waiting:
        commit = commits.read(objects, oid := waiting.pop())
        named = log.named_in(commit)
        if id in named or not named:
            if trees.entries(objects, commit.tree, own) == wanted:
                return oid
            found = log.version_in(converter, commit.tree, id)
            if found is None or found.revision == note.base:
                continue
        waiting += [parent for parent in commit.parents if parent not in seen]
        seen.update(commit.parents)
    return None


def _base(converter: Converter, tip: str | None, id: str, revision: str | None) -> Version | None:
    if revision is None or not layout.ID.fullmatch(id):
        return None
    objects, path = converter.objects, layout.live_path("project", id)
    if (data := objects.find(revision, "blob")) is not None:
        return Version(path, data)
    # Behind a filter, a version's revision is not its blob's name.
    while tip:
        commit = commits.read(objects, tip)
        found = log.version_in(converter, commit.tree, id)
        if found is None or found.revision == revision:
            return found
        tip = next(iter(commit.parents), None)
    return None


def record_paths(store: Store, id: str | None = None) -> list[str]:
    """The records of one memory, of one other file (by its path), or all."""
    narrow = id is not None and layout.ID.fullmatch(id)
    folders = [f"{layout.CONFLICTS}/{id}", layout.FILE_CONFLICTS] if narrow else [layout.CONFLICTS]
    found = ((path, records.identify(path)) for path, _ in store.tree.scan(*folders))
    return sorted(path for path, record in found if record and id in (None, record[0]))


def disputed_ids(store: Store) -> list[str]:
    found = filter(None, map(records.identify, record_paths(store)))
    return list(dict.fromkeys(id for id, _ in found))


def disputed_among(store: Store, ids: Collection[str]) -> set[str]:
    """For a few memories, the records of the others are not looked at."""
    if not (ids and store.tree.has(layout.CONFLICTS)):
        return set()
    folders = [f"{layout.CONFLICTS}/{id}" for id in ids] if len(ids) <= _MOST_LOOKED_UP else []
    paths = store.tree.scan(*filter(store.tree.has, folders or [layout.CONFLICTS]))
    found = (records.identify(path) for path, _ in paths if records.note_path(path))
    return {record[0] for record in found if record}.intersection(ids)


def open_conflicts(store: Store, id: str | None = None) -> list[Conflict]:
    found = []
    for path in record_paths(store, id):
        with suppress(InvalidError):
            data, beside = store.tree.read(path), records.note_path(path)
            note = records.read_note(store.tree.read(beside) if beside else None)
            if data is not None and (conflict := records.describe(path, data, note, store.label)):
                found.append(conflict)
    return found

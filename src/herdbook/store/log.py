"""Read what each commit did to memories."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from herdbook.git import commits, trees
from herdbook.git.commits import ID_TRAILER, Commit
from herdbook.git.filters import Converter
from herdbook.git.objects import Objects
from herdbook.git.repository import Repository
from herdbook.model import layout, times
from herdbook.model.fields import Version
from herdbook.model.proposals import Place

_TRAILER = re.compile(rf"^{ID_TRAILER}: (\S+)$".encode(), re.M)
_IN_RECORD = re.compile(rf"{layout.CONFLICTS}/({layout.ID.pattern})/[^/]+")


@dataclass(frozen=True, slots=True)
class Touch:
    """One memory before and after one commit.

    `closed` has the files that it removed: of conflict records, and of a proposal that it accepted.
    """

    oid: str
    commit: Commit
    id: str
    before: Version | None
    after: Version | None
    closed: dict[str, bytes]


def time_of(commit: Commit) -> str:
    try:
        seconds = int(commit.author.rpartition(b"> ")[2].split()[0])
        return times.stamp(datetime.fromtimestamp(seconds, UTC))
    except (ValueError, IndexError, OverflowError, OSError):
        return times.stamp(datetime.fromtimestamp(0, UTC))


def walk(repository: Repository, tip: str | None) -> Iterator[tuple[str, Commit]]:
    """Newest first by ancestry, as clocks cannot be trusted. A straight line is read lazily."""
    while tip:
        commit = commits.read(repository.objects, tip)
        if len(commit.parents) > 1:
            rest = repository.graph.only_in(tip)
            yield from ((oid, commits.read(repository.objects, oid)) for oid in rest)
            return
        yield tip, commit
        tip = next(iter(commit.parents), None)


def version_in(converter: Converter, tree: str | None, id: str) -> Version | None:
    for path, entry in trees.entries(converter.objects, tree, layout.paths_of(id)).items():
        if entry.is_file:
            return Version(path, converter.to_file(tree, path, entry.oid))
    return None


def changed_paths(objects: Objects, commit: Commit, only: str | None = None) -> trees.Changes:
    """Against the first parent. A merge is credited only with what no parent had.

    With `only`, just that memory's files, records and proposals.
    """
    first, *others = [commits.tree_of(objects, parent) for parent in commit.parents] or [None]
    changes = (
        _changes_to(objects, first, commit.tree, only)
        if only
        else trees.diff(objects, first, commit.tree)
    )
    return {
        path: change
        for path, change in changes.items()
        if all(trees.lookup(objects, other, path) != change[1] for other in others)
    }


def _changes_to(objects: Objects, old: str | None, new: str, id: str) -> trees.Changes:
    def versions(folder: str) -> tuple[str | None, str | None]:
        """None for both if they are the same, so that a wide folder is not read in vain."""
        one: str | None = old
        other: str | None = new
        for name in folder.split("/"):
            one, other = (trees.subtree(objects, tree, name) for tree in (one, other))
            if one == other:
                return None, None
        return one, other

    found: trees.Changes = {}
    for path in layout.paths_of(id):
        folder, _, name = path.rpartition("/")
        was, now = (trees.lookup(objects, tree, name) for tree in versions(folder))
        if was != now:
            found[path] = was, now
    for folder in (f"{layout.CONFLICTS}/{id}", f"{layout.PROPOSALS}/{id}"):
        below = trees.diff(objects, *versions(folder))
        found |= {f"{folder}/{path}": change for path, change in below.items()}
    return found


def named_in(commit: Commit) -> list[str]:
    """The memories in its trailers. A commit that names none may have changed any."""
    return [id.decode(errors="replace") for id in _TRAILER.findall(commit.message)]


def touches(converter: Converter, oid: str, commit: Commit, only: str | None = None) -> list[Touch]:
    return list(each_touch(converter, oid, commit, only))


def each_touch(
    converter: Converter, oid: str, commit: Commit, only: str | None = None
) -> Iterator[Touch]:
    """In the order of their ids. A memory's versions are read when its turn comes."""
    # Trailers spare one memory's log from reading every commit's trees.
    if only and (named := named_in(commit)) and only not in named:
        return
    objects = converter.objects
    parent = commits.tree_of(objects, next(iter(commit.parents), None))
    ids: set[str | None] = set()
    closed: dict[str, dict[str, bytes]] = {}
    changes = changed_paths(objects, commit, only)
    for path, (was, now) in changes.items():
        ids.add(layout.id_at(path))
        if was and not now and (record := _IN_RECORD.fullmatch(path)):
            closed.setdefault(record[1], {})[path] = converter.to_file(parent, path, was.oid)
    for path, (was, now) in changes.items():
        if was and not now and (place := Place.of(path)) and place.memory_id in ids:
            closed.setdefault(place.memory_id, {})[path] = converter.to_file(parent, path, was.oid)
    for id in sorted(filter(None, ids | closed.keys())):
        before, after = (version_in(converter, tree, id) for tree in (parent, commit.tree))
        if before != after or id in closed:
            yield Touch(oid, commit, id, before, after, closed.get(id, {}))

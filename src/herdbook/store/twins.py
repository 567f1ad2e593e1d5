"""Committed files that are one file on this disk. One of them has the place, and the rest wait.

Those that wait are recorded as left behind, so their absence is never taken for a deletion, and
each appears once its name is free.
"""

from collections.abc import Iterable
from contextlib import suppress

from herdbook.git import trees, twins
from herdbook.git.filters import Converter, FilterError
from herdbook.git.objects import Objects
from herdbook.model.errors import InvalidError
from herdbook.store.behind import Bases
from herdbook.store.file_updater import Moves
from herdbook.store.worktree import WorkTree


def waiting(
    files: WorkTree, objects: Objects, tree: str | None, moves: Moves, behind: Bases
) -> set[str]:
    """The new files among `moves` whose place is another's, where the disk alone would not tell."""

    def is_ahead(twin: str, path: str) -> bool:
        if twin in moves:
            return moves[twin][0] is not None or twin < path
        return behind.get(twin, "") is not None

    return {
        path
        for path, (old, new) in moves.items()
        if new and not old and (path in behind or not path.isascii())
        for twin in twins.of(objects, tree, path)
        if is_ahead(twin, path) and not files.misfit(twin)
    }


def unrecorded(
    files: WorkTree, converter: Converter, tree: str | None, paths: Iterable[str], behind: Bases
) -> Bases:
    """What plain git left of `paths` and their twins: it writes one over the other."""
    found: Bases = {}
    for path in paths:
        group = sorted({path, *twins.of(converter.objects, tree, path)}.difference(behind))
        blobs = {p: e.oid for p, e in trees.entries(converter.objects, tree, group).items()}
        if len(blobs) < 2:
            continue
        with suppress(InvalidError, FilterError):
            there = {p: data for p in blobs if (data := files.read(p, any_size=True)) is not None}
            data = next(iter(there.values()), None)
            sources = [p for p, oid in blobs.items() if converter.stands_for(tree, p, oid, data)]
            owner = next((p for p in (*sources, *there) if p in there), None)
            found |= {p: None for p in blobs if p != owner}
            if owner and sources and owner not in sources:
                found[owner] = blobs[sources[0]]  # It has its twin's text, which is no edit.
    return found

"""Put local commits on top of upstream's, in memory.

Each replayed commit holds merge(fork point, upstream, that commit's version). Merging against
the previous replayed commit instead would let a local undo take an equal upstream change with it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from herdbook.model import layout
from herdbook.model.memory import revision_of
from herdbook.model.merge_files import merge_unit, unit_of
from herdbook.store import commits, trees
from herdbook.store.commits import Commit
from herdbook.store.files import Stage
from herdbook.store.repository import Repository
from herdbook.store.trees import FILE, Entry
from herdbook.sync.purged import Purged

Unit = tuple[str, ...]
_MOST_PENDING_BYTES = 16 * 1024 * 1024


@dataclass(slots=True)
class Replayed:
    """`set_aside` has the records that were not committed, because upstream purged their base."""

    tip: str | None
    set_aside: dict[str, bytes] = field(default_factory=dict)
    # What both sides had changed, and came together without a conflict.
    merged: set[Unit] = field(default_factory=set)


class Replay:
    """Running it again gives the same commits, so a second run writes only what is new.

    With `purged`, the commits up to that one are left behind, and no text of theirs comes back.
    """

    def __init__(self, repository: Repository, upstream: str | None, purged: str | None) -> None:
        self.objects = repository.objects.draft()
        self._repository = repository
        self._upstream = upstream
        self._purged = purged
        self._gone = Purged(self.objects, purged, upstream) if purged else None

    def run(self, head: str | None) -> Replayed:
        graph, objects = self._repository.graph, self.objects
        local = set(graph.only_in(head, self._upstream, self._purged))
        chain: list[Commit] = []
        fork = head
        while fork in local and fork is not None:
            chain.append(commits.read(objects, fork))
            fork = next(iter(chain[-1].parents), None)
        chain.reverse()
        merges = [index for index, commit in enumerate(chain) if len(commit.parents) > 1]
        if merges and self._upstream is not None:
            del chain[: merges[-1]]
            fork = self._purged or graph.fork_point(head, self._upstream)
        elif not self._purged and (fork == self._upstream or self._upstream is None):
            return Replayed(head)
        return self._replay(fork, chain)

    def _replay(self, fork: str | None, chain: list[Commit]) -> Replayed:
        objects = self.objects
        base, upstream = commits.tree_of(objects, fork), commits.tree_of(objects, self._upstream)
        touched = list(self._touched(base, chain))
        last = {unit: index for index, units in enumerate(touched) for unit in units}
        result, tree = Replayed(self._upstream), upstream
        for index, commit in enumerate(chain):
            changes: dict[str, Entry | None] = {}
            for unit in touched[index]:
                entries, records = self._merge(unit, base, upstream, commit, result.merged)
                if self._repeats_purged_text(entries):
                    entries = trees.entries(objects, upstream, unit)
                    records = self._read(trees.entries(objects, commit.tree, unit))
                changes |= {path: entries.get(path) for path in unit}
                # An earlier local version was replaced knowingly, and needs no record.
                if last[unit] == index and self._purged:
                    result.set_aside |= records
                elif last[unit] == index:
                    changes |= {path: self._entry(data) for path, data in records.items()}
            edited = trees.edit(objects, tree, changes)
            if edited != tree:
                parents = (result.tip,) if result.tip else ()
                message = self._gone.scrub(commit.message) if self._gone else commit.message
                replayed = replace(commit, tree=edited, parents=parents, message=message)
                result.tip = replayed.add_to(objects)
                tree = edited
            if objects.pending_bytes > _MOST_PENDING_BYTES:
                self.write()
        return result

    def write(self) -> None:
        with Stage(self._repository.scratch) as stage:
            self.objects.write(stage)
            stage.flush_names()

    def _repeats_purged_text(self, entries: dict[str, Entry]) -> bool:
        return self._gone is not None and any(map(self._gone.is_in, self._read(entries).values()))

    def _touched(self, before: str | None, chain: list[Commit]) -> Iterator[list[Unit]]:
        for commit in chain:
            yield sorted(set(map(unit_of, trees.diff(self.objects, before, commit.tree))))
            before = commit.tree

    def _merge(
        self, unit: Unit, base: str | None, upstream: str | None, commit: Commit, clean: set[Unit]
    ) -> tuple[dict[str, Entry], dict[str, bytes]]:
        objects = self.objects
        clean.discard(unit)  # The last local version decides.
        was, theirs, ours = (
            trees.entries(objects, tree, unit) for tree in (base, upstream, commit.tree)
        )
        if ours in (was, theirs):
            return theirs, {}
        # A file where upstream has a folder, or the reverse.
        if any(trees.is_blocked(objects, upstream, path) for path in ours) and not any(
            trees.is_blocked(objects, base, path) for path in ours
        ):
            kept = self._read(ours).items()
            return theirs, {layout.file_record_path(p, revision_of(d)): d for p, d in kept}
        if theirs == was:
            return ours, {}
        sides = (self._read(side) for side in (was, theirs, ours))
        outcome = merge_unit(unit, next(sides), next(sides), next(sides), commit.author_name)
        if self._purged and was and not theirs:
            # Upstream removed it altogether, and an edit to it must not bring it back.
            return {}, self._read(ours)
        merged = {path: entry for path, entry in theirs.items() if not entry.is_file}
        for path, data in outcome.files.items():
            entry = self._entry(data)
            merged[path] = (
                theirs[path] if path in theirs and theirs[path].oid == entry.oid else entry
            )
        if not outcome.records:
            clean.add(unit)
        return merged, outcome.records

    def _read(self, entries: dict[str, Entry]) -> dict[str, bytes]:
        return {p: self.objects.read(e.oid, "blob") for p, e in entries.items() if e.is_file}

    def _entry(self, data: bytes) -> Entry:
        return Entry(FILE, self.objects.add("blob", data))

"""Put local commits on top of upstream's, in memory.

Each replayed commit holds merge(fork point, upstream, that commit's version). Merging against
the previous replayed commit instead would let a local undo take an equal upstream change with it.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from herdbook.git import commits, trees
from herdbook.git.commits import Commit
from herdbook.git.filters import Converter, is_attributes
from herdbook.git.repository import Repository
from herdbook.git.trees import Entry
from herdbook.model import layout, records, settlement
from herdbook.model.config import DEFAULT_CONFIG
from herdbook.model.fields import Version
from herdbook.model.memory import revision_of
from herdbook.model.merge_files import merge_unit, unit_of
from herdbook.store import conflicts, encryption, log, sealing
from herdbook.store.lapses import Lapse
from herdbook.system import deadline, progress, staging
from herdbook.system.staging import Stage

Unit = tuple[str, ...]
_MOST_PENDING_BYTES = 64 * 1024 * 1024


# Ids are left out: mentioning a memory that was dropped gives nothing away.
_WORD = re.compile(rb"(?<![A-Za-z0-9])(?<!mem_)[A-Za-z0-9]{8,}")


class Purged:
    """The key-like words that the files of commit `before` had, and those of `after` lack."""

    def __init__(self, converter: Converter, before: str, after: str | None) -> None:
        self._words = _keys_in(converter, before) - _keys_in(converter, after)

    def is_in(self, data: bytes) -> bool:
        return not self._words.isdisjoint(_WORD.findall(data))

    def scrub(self, data: bytes) -> bytes:
        return _WORD.sub(lambda word: b"REMOVED" if word[0] in self._words else word[0], data)


def _keys_in(converter: Converter, commit: str | None) -> set[bytes]:
    words: set[bytes] = set()
    tree = commits.tree_of(converter.objects, commit)
    for path, entry in trees.files(converter.objects, tree).items():
        if entry.is_file:
            words.update(_WORD.findall(converter.to_file(tree, path, entry.oid)))
    return {word for word in words if len(word) >= 16 or not (word.isalpha() or word.isdigit())}


@dataclass(slots=True)
class Replayed:
    """`set_aside` has the records that were not committed, because upstream purged their base."""

    tip: str | None
    set_aside: dict[str, bytes] = field(default_factory=dict)
    # What both sides had changed, and came together without a conflict.
    merged: set[Unit] = field(default_factory=set)


@dataclass(slots=True)
class _Course:
    """How far a replay has come. `steps` has each commit, after the tree that it was made from."""

    result: Replayed
    upstream: str | None
    tree: str | None
    steps: list[tuple[str | None, Commit]] = field(default_factory=list)
    bases: dict[Unit, str | None] = field(default_factory=dict)
    disputed: set[Unit] = field(default_factory=set)


class Replay:
    """Running it again gives the same commits, and costs only those that are new, as a rule.

    With `purged`, the commits up to that one are left behind, and no text of theirs comes back.
    Whoever says `may_pack` is sure to call `objects.release`.
    """

    def __init__(
        self,
        repository: Repository,
        upstream: str | None,
        purged: str | None,
        *,
        may_pack: bool = False,
    ) -> None:
        self.objects = repository.objects.draft()
        self.converter = repository.filters.over(self.objects)
        self._repository = repository
        self._upstream = upstream
        self._purged = purged
        self._gone = Purged(self.converter, purged, upstream) if purged else None
        self._past: _Past | None = None
        self._may_pack = may_pack
        self._course: _Course | None = None
        self._found: dict[tuple[str | None, Unit], dict[str, Entry]] = {}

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

    def for_push(self, head: str | None) -> Replayed:
        """As `run`, and what was saved before its filter was there passes that too."""
        result = self.run(head)
        if result.tip and self.converter.has_sign_of_filter(
            commits.tree_of(self.objects, result.tip)
        ):
            self.write()
            shared = self._upstream, self._repository.synced(head)
            unpushed = self._repository.graph.only_in(result.tip, *shared)
            result.tip = sealing.seal(self.converter, result.tip, unpushed)
        return result

    def pick(self, chain: list[Commit]) -> Replayed:
        """Put on top these commits, which need not follow one another."""
        parents = (next(iter(commit.parents), None) for commit in chain)
        return self._apply([commits.tree_of(self.objects, parent) for parent in parents], chain)

    def _replay(self, fork: str | None, chain: list[Commit]) -> Replayed:
        base = commits.tree_of(self.objects, fork)
        befores = [base, *(commit.tree for commit in chain)][: len(chain)]
        result = self._apply(befores, chain, joining=fork is None)
        if fork and chain and not self._purged:
            self.reopen(result, fork, chain[-1])
        return result

    def _apply(
        self, befores: list[str | None], chain: list[Commit], *, joining: bool = False
    ) -> Replayed:
        """`befores` has the tree from which each commit was made."""
        objects = self.objects
        steps = list(zip(befores, chain, strict=True))
        course = self._resumed(steps) or self._begun(chain)
        done = len(course.steps)
        touched = [self._touched(*step) for step in progress.over("Reading commits", steps[done:])]
        last = {unit: index for index, units in enumerate(touched) for unit in units}
        result, bases, upstream, tree = course.result, course.bases, course.upstream, course.tree
        for index, (before, commit) in enumerate(progress.over("Replaying commits", steps[done:])):
            deadline.check()
            start, changes = tree, dict[str, Entry | None]()
            for unit in touched[index]:
                self._check_filter(unit, commit.tree, chain[-1].tree, tree)
                bases.setdefault(unit, before)
                if joining:
                    bases[unit] = self._base_in_past(unit, commit.tree, upstream) or bases[unit]
                entries, aside = self._merge(unit, bases[unit], upstream, commit, tree, result)
                if self._repeats_purged_text(tree, entries):
                    entries = trees.entries(objects, upstream, unit)
                    aside = self._read(commit.tree, trees.entries(objects, commit.tree, unit))
                changes |= {path: entries.get(path) for path in unit}
                stored: dict[str, Entry] = {}
                if aside:
                    course.disputed.add(unit)
                # An earlier local version was replaced knowingly, and needs no record.
                if last[unit] == index and self._purged:
                    result.set_aside |= aside
                elif last[unit] == index:
                    stored = self._stored(tree, aside, [*entries])
                    changes |= stored
                # The units that follow have to obey new attributes.
                if is_attributes(unit[0]) or any(map(is_attributes, stored)):
                    tree = trees.edit(objects, tree, changes)
            tree = trees.edit(objects, tree, changes)
            if tree != start:
                self._add(result, commit, tree, changes)
            if objects.pending_bytes > _MOST_PENDING_BYTES:
                self.write()
        self._course = replace(course, tree=tree, steps=steps)
        return Replayed(result.tip, dict(result.set_aside), set(result.merged))

    def _begun(self, chain: list[Commit]) -> _Course:
        result, upstream = Replayed(self._upstream), commits.tree_of(self.objects, self._upstream)
        if chain and (extension := encryption.extension(self.converter, upstream)):
            message = commits.message([encryption.SUBJECT], ())
            upstream = self.converter.edit(upstream, extension)
            self._add(result, replace(chain[0], message=message), upstream, ())
        return _Course(result, upstream, upstream)

    def _resumed(self, steps: list[tuple[str | None, Commit]]) -> _Course | None:
        """The last run, unless the commits that came since would change what it made."""
        course, self._course = self._course, None
        if not course or not course.steps or steps[: len(course.steps)] != course.steps:
            return None
        late = (unit for step in steps[len(course.steps) :] for unit in self._touched(*step))
        is_apart = course.disputed.isdisjoint(late)
        return course if is_apart and self.converter.is_plain(steps[-1][1].tree) else None

    def _touched(self, before: str | None, commit: Commit) -> list[Unit]:
        """It also looks up all that the replay will ask of these trees, which are slow to read."""
        units = set(map(unit_of, trees.diff(self.objects, before, commit.tree)))
        self.converter.is_plain(commit.tree)
        for unit in units:
            self._entries(before, unit)
            self._entries(commit.tree, unit)
        return sorted(units, key=_attributes_first)

    def _entries(self, tree: str | None, unit: Unit) -> dict[str, Entry]:
        if (tree, unit) not in self._found:
            self._found[tree, unit] = trees.entries(self.objects, tree, unit)
        return self._found[tree, unit]

    def _check_filter(self, unit: Unit, own: str, last: str, target: str | None) -> None:
        """What this clone stored filtered is not made plain because upstream lacks the line."""
        converter = self.converter
        if converter.is_plain(own):
            return
        for path in trees.entries(self.objects, own, unit):
            if converter.same_rules(own, target, path) or converter.filter_of(target, path):
                continue
            if name := converter.filter_of(own, path) and converter.filter_of(last, path):
                raise Lapse(name).upstream()

    def _add(self, result: Replayed, like: Commit, tree: str, paths: Iterable[str]) -> None:
        message = self._gone.scrub(like.message) if self._gone else like.message
        message = encryption.fit_to_share(self.converter, tree, paths, message)
        parents = (result.tip,) if result.tip else ()
        result.tip = replace(like, tree=tree, parents=parents, message=message).add_to(self.objects)

    def write(self) -> None:
        with Stage(self._repository.scratch) as stage:
            self.objects.write(stage, may_pack=self._may_pack)
            stage.flush_names()

    def _repeats_purged_text(self, tree: str | None, entries: dict[str, Entry]) -> bool:
        gone = self._gone
        return gone is not None and any(map(gone.is_in, self._read(tree, entries).values()))

    def _base_in_past(self, unit: Unit, own: str, upstream: str | None) -> str | None:
        """With no common commit, a file that upstream once had is an old copy and no new work."""
        ours, theirs = (trees.entries(self.objects, tree, unit) for tree in (own, upstream))
        if ours == theirs or not ours or self._is_default_config(own, ours):
            return None
        past = self._past = self._past or _Past(self._repository, self._upstream)
        if all((path, entry.oid) in past.files for path, entry in ours.items()):
            return own
        # It was edited here and removed there, which takes a base to see.
        return None if theirs else past.last_with.get(unit[0])

    def _is_default_config(self, tree: str, entries: dict[str, Entry]) -> bool:
        """Every new clone has one, and should not have to read upstream's history for it."""
        return layout.CONFIG in entries and [*self._read(tree, entries).values()] == [
            DEFAULT_CONFIG
        ]

    def _merge(
        self,
        unit: Unit,
        base: str | None,
        upstream: str | None,
        commit: Commit,
        target: str | None,
        result: Replayed,
    ) -> tuple[dict[str, Entry], dict[str, bytes]]:
        """The unit's entries for the tree `target`, and the files that record a dispute."""
        objects = self.objects
        result.merged.discard(unit)  # The last local version decides.
        sides = (base, upstream, commit.tree)
        was, theirs, ours = (self._entries(tree, unit) for tree in sides)
        if ours in (was, theirs):
            return theirs, {}
        # A file where upstream has a folder, or the reverse.
        if any(trees.is_blocked(objects, upstream, path) for path in ours) and not any(
            trees.is_blocked(objects, base, path) for path in ours
        ):
            kept = self._read(commit.tree, ours).items()
            return theirs, {layout.file_record_path(p, revision_of(d)): d for p, d in kept}
        if theirs == was:
            alike = all(self.converter.same_rules(commit.tree, target, path) for path in ours)
            return ours if alike else ours | self._stored(target, self._read(commit.tree, ours)), {}
        old, current, incoming = map(self._read, sides, (was, theirs, ours))
        if self._purged and was and not theirs:
            # Upstream removed it altogether, and an edit to it must not bring it back.
            return {}, incoming
        outcome = merge_unit(unit, old, current, incoming, commit.author_name)
        changed = {p: data for p, data in outcome.files.items() if data != current.get(p)}
        merged = {p: e for p, e in theirs.items() if not e.is_file or p in outcome.files}
        if not outcome.records:
            result.merged.add(unit)
        return merged | self._stored(target, changed, [*theirs]), outcome.records

    def reopen(self, result: Replayed, fork: str, last: Commit) -> None:
        """Where both sides settled one conflict, and not alike, it is a conflict again."""
        objects, converter = self.objects, self.converter
        base, upstream = (commits.tree_of(objects, commit) for commit in (fork, self._upstream))
        for path, (was, now) in trees.diff(objects, base, last.tree).items():
            record = records.identify(path)
            if not record or not was or now or trees.lookup(objects, upstream, path):
                continue
            id, beside = record[0], records.note_path(path)
            found = self._read(base, trees.entries(objects, base, filter(None, (path, beside))))
            note = records.read_note(found.get(beside or ""))
            dispute = conflicts.dispute_at(converter, fork, path, found.get(path, b""), note)
            tree = commits.tree_of(objects, result.tip)
            unit = unit_of(layout.archive_path(id)) if beside else (id,)
            sides = [self._version(one, unit) for one in (base, upstream, last.tree, tree)]
            again = dispute and settlement.reopened(dispute, *sides)
            if again:
                made = records.record_files(again, None, last.author_name)
                made |= {again.version.path: again.version.data} if again.version else {}
                changes = dict.fromkeys(unit) | self._stored(tree, made, unit)
                message = commits.message([conflicts.REOPENED + id], [id] * bool(beside))
                edited = trees.edit(objects, tree, changes)
                self._add(result, replace(last, message=message), edited, changes)

    def _version(self, tree: str | None, unit: Unit) -> Version | None:
        found = self._read(tree, trees.entries(self.objects, tree, unit))
        return next((Version(path, data) for path, data in found.items()), None)

    def _read(self, tree: str | None, entries: Mapping[str, Entry]) -> dict[str, bytes]:
        return {p: self.converter.to_file(tree, p, e.oid) for p, e in entries.items() if e.is_file}

    def _stored(
        self, tree: str | None, texts: Mapping[str, bytes], sources: Iterable[str] = ()
    ) -> dict[str, Entry]:
        """`sources` are where the text was, whose filter it must pass here too."""
        present, stored = trees.entries(self.objects, tree, sources), dict[str, Entry]()
        for path in texts:
            if not path.endswith(".json") and (
                needed := encryption.check(self.converter, tree, present, path)
            ):
                tree = self.converter.edit(tree, needed)
                stored |= trees.entries(self.objects, tree, needed)
        return stored | {path: self.converter.entry(tree, path, d) for path, d in texts.items()}


def set_aside(repository: Repository, versions: Mapping[str, bytes]) -> list[str]:
    """Keep outside git what builds on purged text. Returns a warning for each file."""
    warnings = []
    for path, data in versions.items():
        if layout.is_safe(path) and not path.endswith(".json"):
            target = repository.state / "set-aside" / path
            staging.replace(target, data, repository.scratch)
            warnings.append(
                "Your unpushed version builds on text that upstream removed. It is kept, "
                f"outside git, at {target}."
            )
    return warnings


def _attributes_first(unit: Unit) -> tuple[bool, Unit]:
    return not is_attributes(unit[0]), unit


class _Past:
    """Every file that a history has had, and for each unit the newest tree before its removal."""

    def __init__(self, repository: Repository, tip: str | None) -> None:
        self.files: set[tuple[str, str]] = set()
        self.last_with: dict[str, str | None] = {}
        objects = repository.objects
        for _, commit in log.walk(repository, tip):
            deadline.check()
            before = commits.tree_of(objects, next(iter(commit.parents), None))
            for path, (_, now) in trees.diff(objects, before, commit.tree).items():
                if now:
                    self.files.add((path, now.oid))
                else:
                    self.last_with.setdefault(unit_of(path)[0], before)

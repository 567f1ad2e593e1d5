"""The record of a purge, and how a clone checks a rewritten history against it.

The record names no old commit: with the new history, that hash would let a short text be guessed.
A clone finds the twins of its own commits by their shape, and learns what went by comparing them.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from herdbook.git import commits, rewrite, trees
from herdbook.git.commits import Commit
from herdbook.git.objects import DamagedError
from herdbook.git.refs import SYNCED
from herdbook.git.repository import Repository
from herdbook.git.rewrite import HASH, RECORD_SUBJECT, Changed, Rewriter
from herdbook.git.trees import Entry
from herdbook.model import layout
from herdbook.model.erasure import ELLIPSIS, MARKER, MOST_TEXT, Eraser
from herdbook.model.memory import revision_of
from herdbook.system import deadline
from herdbook.system.bare import native
from herdbook.system.staging import Stage

_RECORD = re.compile(
    rb"%b\nPurge-Marker: (%b)\n(?:Purge-Memory: (%b)\n)?"
    % (RECORD_SUBJECT, MARKER.pattern, layout.ID.pattern.encode())
)
_MOST_GUESSES = 200


class Record(NamedTuple):
    """With an `id` that memory went whole. Otherwise one text gave way to the marker."""

    marker: bytes
    id: str | None = None

    def add_on(self, repository: Repository, parent: str) -> str:
        message = b"%b\nPurge-Marker: %b\n" % (RECORD_SUBJECT, self.marker)
        message += b"Purge-Memory: %b\n" % self.id.encode() if self.id else b""
        objects, who = repository.objects.draft(), repository.person.signature()
        tree = commits.read(objects, parent).tree
        oid = Commit(tree, (parent,), who, who, message).add_to(objects)
        with Stage(repository.scratch) as stage:
            objects.write(stage)
            stage.flush_names()
        return oid


class Recognised(NamedTuple):
    """`rewriter` knows the twins of the shared commits, and can make those of the others."""

    records: list[Record]
    rewriter: Rewriter


def _records(repository: Repository, tip: str, but: str) -> Iterator[Record]:
    for oid in reversed(repository.graph.only_in(tip, but)):
        if found := _RECORD.fullmatch(commits.read(repository.objects, oid).message):
            yield Record(found[1], found[2].decode() if found[2] else None)


def recognise(
    repository: Repository, head: str | None, tip: str, known: str | None, taken: set[bytes]
) -> Recognised | None:
    """The purges under `tip` that are new here, if they explain all that upstream rewrote."""
    refs, objects = repository.refs, repository.objects
    # Plain git may have pulled the rewrite already, and then only its log tells of the old tip.
    forced = [m.old for m in refs.logged(repository.tracking) if m.why.endswith("forced-update")]
    synced = refs.read(SYNCED)
    olds = [synced or known or head, *forced]
    with suppress(DamagedError):  # With a part of its history gone, a clone cannot compare.
        records: dict[Record, None] = {}
        present = [old for old in olds if old and old != tip and objects.find(old, "commit")]
        for old in present:
            if new := [one for one in _records(repository, tip, old) if one.marker not in taken]:
                had = set(_records(repository, old, tip))
                records |= dict.fromkeys(one for one in new if one not in had)
        if records:
            rewriter = _match(repository, [*records], [*filter(None, [head]), *present], tip)
            explained = known in rewriter.twins or repository.graph.contains(tip, known)
            if explained and (synced or rewriter.twins):
                return Recognised([*records], rewriter)
    return None


def _match(repository: Repository, records: list[Record], own: list[str], tip: str) -> Rewriter:
    graph = repository.graph
    olds: dict[str, Commit] = {}
    for one in own:
        olds |= rewrite.read_all(repository, reversed(graph.only_in(one, tip)))
    news = rewrite.read_all(repository, reversed(graph.only_in(tip)) if olds else ())
    shapes = _shapes(news | olds)
    alike = defaultdict(list)
    for oid in news:
        alike[shapes[oid]].append(oid)
    wanted = {oid: olds[oid] for oid in olds if shapes[oid] in alike}
    wanted |= {new: news[new] for oid in list(wanted) for new in alike[shapes[oid]]}
    comparison = _Comparison(repository, records, rewrite.changes_of(repository, wanted))

    # Oldest first, and past what is known to be shared: a push may have got no answer.
    twins = comparison.rewriter.twins
    for oid, old in olds.items():
        deadline.check()
        parents = tuple(twins.get(parent, parent) for parent in old.parents)
        for new in alike.get(shapes[oid], ()):
            if news[new].parents == parents and comparison.agree(oid, old, new, news[new]):
                twins[oid] = new
                comparison.rewriter.note_hash(oid, new)
                break
    below = {parent for oid in twins for parent in olds[oid].parents}
    comparison.rewriter.done += [tip, *(twins.keys() - below)]
    return comparison.rewriter


def _shapes(chain: dict[str, Commit]) -> dict[str, bytes]:
    """What no purge changes of a commit: its times, and those of all before it."""
    shapes: dict[str, bytes] = {}
    for oid, commit in chain.items():
        times = [rewrite.split_time(who)[1] for who in (commit.author, commit.committer)]
        below = [shapes[parent] for parent in commit.parents]
        shapes[oid] = hashlib.sha256(b"\0".join([*times, *below])).digest()
    return shapes


class _Pair(NamedTuple):
    old: bytes
    new: bytes
    has_hashes: bool = True


class _Comparison:
    """Whether commits differ by no more than the records admit. It learns each marker's text."""

    def __init__(
        self, repository: Repository, records: list[Record], changes: dict[str, Changed]
    ) -> None:
        self.rewriter = Rewriter(repository, Eraser())
        self._converter = repository.filters.over(repository.objects.draft())
        self._changes = changes
        self._whole = Eraser(ids={one.id: one.marker for one in records if one.id})
        self._markers = [one.marker for one in records if not one.id]
        self._texts: dict[bytes, str] = {}
        self._seen: list[_Pair] = []

    def agree(self, oid: str, old: Commit, twin: str, new: Commit) -> bool:
        ours, theirs = self._changes[oid], self._changes[twin]
        others = {path for path in theirs if path not in ours or ours[path] != theirs[path]}
        pairs, owners, moved, hashes = list[_Pair](), set[str](), dict[str, str](), []
        for path, entry in ours.items():
            if path in theirs and theirs[path] == entry:
                continue
            target = self.rewriter.paths.get(path, path)
            now = trees.lookup(self._converter.objects, new.tree, target)
            if (owner := self._whole.owner(path)) and not now:
                owners.add(owner)
            elif entry is None:
                if now:
                    return False
            else:
                if now is None:
                    target = moved[path] = _renamed(path, sorted(others - ours.keys())) or ""
                    now = theirs.get(target)
                    pairs.append(_Pair(native.fsencode(path), native.fsencode(target)))
                if now is None or now.mode != entry.mode:
                    return False
                data, made = self._read(old.tree, path, entry), self._read(new.tree, target, now)
                pairs.append(_Pair(data, made, rewrite.names_revisions(path)))
                hashes.append((revision_of(data), revision_of(made)))
            others.discard(target)
        if not owners:
            pairs.append(_Pair(old.message, new.message))
        pairs += [_Pair(old.author, new.author, False), _Pair(old.committer, new.committer, False)]
        if others or not self._explain([pair for pair in pairs if pair.old != pair.new]):
            return False
        # Only what this clone had from upstream goes: a key may have been used anew here.
        ids = self.rewriter.eraser.ids | {id: self._whole.ids[id] for id in owners}
        self.rewriter.eraser = Eraser(self._eraser(self._texts).texts, ids)
        self.rewriter.paths |= moved
        for before, after in hashes:
            self.rewriter.note_hash(before, after)
        return True

    def _read(self, tree: str, path: str, entry: Entry) -> bytes:
        return rewrite.content(self._converter, tree, path, entry)

    def _eraser(self, texts: dict[bytes, str]) -> Eraser:
        return Eraser((marker, texts[marker]) for marker in self._markers if marker in texts)

    def _explain(self, pairs: list[_Pair]) -> bool:
        pairs.sort(key=lambda pair: bool(ELLIPSIS.search(pair.new)))
        texts = next(self._readings(self._texts, pairs), None)
        if texts is None and self._texts:
            # What was learned may have been a line that was cut short, or an escaped one.
            texts = next(self._readings({}, [*pairs, *self._seen]), None)
        if texts is None:
            return False
        self._texts = texts
        self._seen += [pair for pair in pairs if MARKER.search(pair.new)]
        return True

    def _readings(self, texts: dict[bytes, str], pairs: list[_Pair]) -> Iterator[dict[bytes, str]]:
        """Each choice of one text for each marker that turns every old side into the new."""
        eraser = self._eraser(texts)
        for old, new, has_hashes in pairs:
            old = eraser.erase(old)
            if old == new or (has_hashes and _masked(old) == _masked(new)):
                continue
            unknown = [(new.find(m), m) for m in self._markers if m in new and m not in texts]
            if unknown:
                start, marker = min(unknown)
                for text in _guesses(old[start:], new[start + len(marker) :], len(unknown)):
                    for other, inside in texts.items():
                        text = text.replace(other.decode(), inside)
                    yield from self._readings(texts | {marker: text}, pairs)
            return
        yield texts


def _masked(data: bytes) -> bytes:
    return HASH.sub(lambda word: b"0" * len(word[0]), data)


def _guesses(old: bytes, after: bytes, unknown: int) -> Iterator[str]:
    """What `old` may start with, given that the new side goes on with `after`."""
    ends: Iterable[int] = [len(old) - len(after)]
    if unknown > 1 or MARKER.search(after):
        follows = re.split(MARKER.pattern + b"|" + HASH.pattern, after, maxsplit=1)[0][:40]
        places = re.finditer(b"(?=%b)" % re.escape(follows), old[: 6 * MOST_TEXT])
        ends = [place.start() for place in places][:_MOST_GUESSES]
    for end in ends:
        with suppress(UnicodeDecodeError):
            forms = [old[: max(end, 0)].decode()]
            with suppress(ValueError):
                forms.append(json.loads(f'"{forms[0]}"').encode().decode())
            forms += [forms[0].replace("''", "'"), re.sub(r"\n[ \t]*>", "\n", forms[0])]
            # The plainest first, since it finds the other spellings too.
            yield from (form for form in sorted(set(forms), key=len) if form.strip())


def _renamed(path: str, candidates: list[str]) -> str | None:
    for candidate in candidates:
        pattern = re.escape(_masked(MARKER.sub(b"\0", native.fsencode(candidate))))
        same_kind = candidate.rpartition(".")[2] == path.rpartition(".")[2] or "." not in candidate
        if same_kind and re.fullmatch(
            pattern.replace(b"\0", b".+"), _masked(native.fsencode(path))
        ):
            return candidate
    return None

"""What one connection has been shown, which gives a base to the call that forgot to name one.

Every question is asked as of the time when its request arrived. A client cannot have worked from
a reply that was sent later, and taking that reply as the base would undo the change in it.
"""

import time
from array import array
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from herdbook.model.body import sentences
from herdbook.model.memory import Memory, Summary

_MOST_VERSIONS = 64
# Eight bytes each. Past this the oldest bodies are forgotten, though not their revisions.
_MOST_PIECES = 1_000_000
_MOST_BODIES = 10_000


def pieces(*texts: str | None) -> "array[int]":
    """A hash for each sentence. Whole lines would hide every edit within a paragraph."""
    lines = (line for text in texts if text for line in text.splitlines())
    parts = (part for line in lines for part in sentences.split(line))
    return array("q", map(hash, filter(None, parts)))


def written_from_earlier(
    submitted: Sequence[int],
    latest: Sequence[int],
    earlier: Sequence[Sequence[int]],
    free: Sequence[int],
) -> bool:
    """Whether `submitted` is strictly nearer to an earlier version, and drops text added since.

    Dropping what is `free` does not count.
    """
    new, last = Counter(submitted), Counter(latest)
    dropped = last - new - Counter(free)
    if not dropped:
        return False
    distance = _distance(new, last)
    return any(
        _distance(new, old) < distance and dropped & (last - old) for old in map(Counter, earlier)
    )


def edits_stand(base: Sequence[int], submitted: Sequence[int], current: Sequence[int]) -> bool:
    """Whether `current` has all that `submitted` added to `base`, and none of what it removed."""
    old, new, now = Counter(base), Counter(submitted), Counter(current)
    added = all(now[piece] >= new[piece] for piece in new - old)
    return added and all(now[piece] <= new[piece] for piece in old - new)


def _distance(one: Counter[int], other: Counter[int]) -> int:
    return (one - other).total() + (other - one).total()


@dataclass(frozen=True, slots=True)
class Arrival:
    """When a transport received a request, by `time.monotonic_ns`."""

    at: int


@dataclass(frozen=True, slots=True)
class Seen:
    """The base for a body and that for the other fields, which a list shows too.

    `cut` says that the body last came in a reply too long to trust. `made_by` is the update
    whose reply gave the base, if no read has since.
    """

    body: str | None
    fields: str | None
    cut: bool
    made_by: bytes | None


@dataclass(slots=True)
class _Version:
    """`own` are the pieces of `body` that this connection added, and `read` those read back."""

    at: int
    revision: str | None = None
    body: Sequence[int] | None = None
    own: Sequence[int] = ()
    read: Sequence[int] = ()
    made_by: bytes | None = None


@dataclass(slots=True)
class _History:
    """`bases` were shown in full. `others` were submitted, or read as old revisions."""

    first: _Version | None = None
    listings: list[_Version] = field(default_factory=list)
    cuts: list[_Version] = field(default_factory=list)
    bases: list[_Version] = field(default_factory=list)
    others: list[_Version] = field(default_factory=list)


def _last(at: int, *versions: _Version | None) -> _Version | None:
    known = [version for version in versions if version and version.at <= at]
    return max(reversed(known), key=lambda version: version.at, default=None)


def _push(versions: list[_Version], version: _Version) -> None:
    versions.append(version)
    del versions[:-_MOST_VERSIONS]


class Revisions:
    """It is told on the event loop, and may be asked from any thread."""

    def __init__(self, clock: Callable[[], int] = time.monotonic_ns) -> None:
        self._clock = clock
        self._histories: dict[str, _History] = {}
        self._bodies: deque[_Version] = deque()
        self._pieces = 0

    def shown(self, memory: Memory, *, read: bool = False) -> None:
        """The current version went to the client in full."""
        self._show(memory, Counter(), read, None)

    def updated(
        self, memory: Memory, body: str | None, append: str | None, at: int, call: bytes
    ) -> None:
        """An update changed it. Its author may go on from its own text, not the merged one."""
        history = self._history(memory.id)
        base = _last(at, *history.bases)
        added = Counter(pieces(append))
        if body is not None:
            self._add(history.others, _Version(self._clock(), None, pieces(body, append)))
            if base and base.body is not None:
                added += Counter(pieces(body)) - Counter(base.body)
        elif append is not None and base and base.body is not None:
            own = pieces(append)
            own.extend(base.body)
            self._add(history.others, _Version(self._clock(), None, own))
        self._show(memory, added, False, call)

    def shown_old(self, memory: Memory) -> None:
        version = _Version(self._clock(), None, pieces(memory.body))
        self._add(self._history(memory.id).others, version)

    def shown_cut(self, memory: Memory) -> None:
        """The current version went out in a reply of which the client may pass on only a part."""
        self.listed([memory])
        _push(self._history(memory.id).cuts, _Version(self._clock()))

    def listed(self, summaries: Iterable[Summary]) -> None:
        for summary in summaries:
            history, version = self._history(summary.id), _Version(self._clock(), summary.revision)
            history.first = history.first or version
            last = _last(version.at, *history.listings[-1:], *history.bases[-1:])
            if last is None or last.revision != summary.revision:
                _push(history.listings, version)

    def forget(self, id: str) -> None:
        self._histories.pop(id, None)

    def seen(self, id: str, at: int) -> Seen:
        history = self._histories.get(id, _History())
        full = _last(at, *history.bases)
        # No list shows a body, so a later one must not hide what was changed since the first.
        body = full or _last(at, history.first)
        fields = _last(at, *history.listings, body)
        return Seen(
            body=body.revision if body else None,
            fields=fields.revision if fields else None,
            cut=_last(at, *history.cuts, full) is not full,
            made_by=fields.made_by if fields else None,
        )

    def looks_stale(self, id: str, body: str, at: int) -> bool:
        """Whether `body` seems to come from an agent that has not seen the base."""
        history = self._histories.get(id, _History())
        base = _last(at, *history.bases)
        if base is None or (latest := base.body) is None:
            return False
        known = (version.body for version in (*history.bases, *history.others) if version.at <= at)
        earlier = [one for one in known if one is not None]
        return written_from_earlier(pieces(body), latest, earlier, base.read)

    def _show(self, memory: Memory, added: Counter[int], read: bool, call: bytes | None) -> None:
        history, now = self._history(memory.id), self._clock()
        last = history.bases[-1] if history.bases else _Version(0)
        same = last.revision == memory.revision and last.body is not None
        newest = _last(now, *history.listings, *history.cuts, last) is last
        if same and newest and last.made_by is None and last.own == last.read:
            return
        body = pieces(memory.body)
        own = (Counter(last.own) + added) & Counter(body)
        back = own if read else Counter(last.read) & own
        version = _Version(now, memory.revision, body, [*own.elements()], [*back.elements()], call)
        self._add(history.bases, version)

    def _history(self, id: str) -> _History:
        return self._histories.setdefault(id, _History())

    def _add(self, versions: list[_Version], version: _Version) -> None:
        _push(versions, version)
        self._bodies.append(version)
        self._pieces += len(version.body or ())
        while self._pieces > _MOST_PIECES or len(self._bodies) > _MOST_BODIES:
            oldest = self._bodies.popleft()
            self._pieces -= len(oldest.body or ())
            oldest.body, oldest.own, oldest.read = None, (), ()

"""Whether a program that keeps the protocol could have given this history.

Each memory is judged alone and stays short, so the time grows with the number of operations.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from math import inf

from herdbook_conformance.model.claims import check_claims
from herdbook_conformance.model.history import UPSTREAM, Broken, Ending, Operation, lines_in
from herdbook_conformance.model.plan import BY_HAND, REMOTE_FAULTS

_WITH_A_BASE = ("swap", "extend", "correct", "describe", "retype", "delete", "settle")
_MAY_CONFLICT = (*_WITH_A_BASE, "confirmed-swap", "fenced", "release")
_AT_THE_END = ("append", "swap", "confirmed-append", "confirmed-swap", "fenced")
_ALWAYS_MERGING = ("read", "list", "append", "tag")
_REMOTE_CODES = ("offline", "auth", "rejected")
_FEWEST_TO_JUDGE_PROGRESS = 8


def check(history: Sequence[Operation], endings: Mapping[str, Ending]) -> None:
    """Raise `Broken` for the first promise that was not kept."""
    by_memory: dict[str, list[Operation]] = {name: [] for name in endings}
    syncs: dict[str, list[Operation]] = defaultdict(list)
    hostile = any(op.fault in REMOTE_FAULTS for op in history)
    for op in sorted(history, key=lambda op: op.began):
        by_memory.setdefault(op.memory, []).append(op)
        if op.move == "sync" and op.outcome == "ok":
            syncs[op.place].append(op)
    for name, own in by_memory.items():
        memory = _Memory(name, own, endings.get(name, Ending()))
        memory.check_refusals(hostile)
        memory.check_versions()
        memory.check_ending()
        memory.check_winners()
        for place in dict.fromkeys(op.place for op in own):
            memory.check_order(place)
            memory.check_views(place, syncs)
    check_claims(history, endings)
    for move in ("append", "sync"):
        calls = [op for op in history if op.move == move]
        failed = [op for op in calls if op.code in ("busy", "storage")]
        if len(calls) >= _FEWEST_TO_JUDGE_PROGRESS and 2 * len(failed) > len(calls):
            raise Broken("no progress", f"most {move}s have to succeed", failed[:5])


class _Memory:
    def __init__(self, name: str, history: list[Operation], ending: Ending) -> None:
        self.name, self.history, self.ending = name, history, ending
        self.done = [op for op in history if op.outcome == "ok"]
        self.writers = {op.adds: op for op in history if op.adds}
        possible = [op for op in history if op.outcome != "refused"]
        self.deletes = [op for op in possible if op.move == "delete"]
        self.disputed = bool(ending.ever_recorded)
        # Where a person has been, lists may lag, and a stale file may hide what was pulled.
        self.by_hand = {op.place for op in possible if op.move in BY_HAND}
        self.broken = {op.place for op in possible if op.move == "break"}
        # From when on a word may be missing: someone took it out, or a record may stand for it.
        self.excused: dict[str, float] = {}
        for op in possible:
            for word in (op.removes, *op.waives):
                self.excused.setdefault(word, op.began)

    def _may_lack(self, word: str, when: float) -> bool:
        return word in self.ending.ever_recorded or self.excused.get(word, inf) < when

    def _may_be_forgotten(self, when: float) -> bool:
        return bool(self.deletes) and self.deletes[0].began < when

    def _finally(self) -> str:
        return f"{self.name} ends as [{' '.join(self.ending.words)}]"

    def check_refusals(self, hostile: bool) -> None:
        for op in self.history:
            gone = self._may_be_forgotten(op.ended)
            by_hand = op.place in self.by_hand
            reasons = {
                "conflict": (op.move in _MAY_CONFLICT and not op.base_was_current)
                or gone
                or by_hand,
                # Another agent may have settled the record first.
                "not_found": gone or op.move == "settle" or (op.move == "list" and by_hand),
                "invalid": op.place in self.broken,
                **dict.fromkeys(_REMOTE_CODES, hostile and (op.place == UPSTREAM or not op.memory)),
                **dict.fromkeys(("", "busy", "storage", "taken"), True),
            }
            if not reasons.get(op.code):
                raise Broken("refusal without a reason", shown=[op])

    def check_versions(self) -> None:
        """Every version that anyone saw is made of changes that could have happened by then."""
        ending = self.ending
        versions = [(op.seen, op.ended, [op]) for op in self.done if op.seen is not None]
        versions += [(words, inf, []) for words in (*ending.files, tuple(ending.ever_recorded))]
        for words, when, shown in versions:
            for word in words:
                writer = self.writers.get(word)
                if not writer and word not in ending.planted:
                    raise Broken("invented change", f"nobody gave {word} to {self.name}", shown)
                if writer and writer.outcome == "refused":
                    raise Broken("refused change took effect", word, [writer, *shown])
                if writer and when < writer.began:
                    raise Broken("read of a later change", word, [writer, *shown])
            if len(set(words)) < len(words):
                word = next(word for word in words if words.count(word) > 1)
                raise Broken("doubled change", f"{word} in {self.name}", self._by(word) + shown)
        for op in self.done:
            if op.seen is None:
                continue
            if (op.adds and op.adds not in op.seen) or op.removes in op.seen:
                raise Broken("result lacks its own change", shown=[op])
            if op.move.endswith("swap") and set(op.seen) != {*op.base, op.adds}:
                raise Broken("strict update won from a stale base", shown=[op])

    def _by(self, word: str) -> list[Operation]:
        return [self.writers[word]] if word in self.writers else []

    def check_ending(self) -> None:
        ending = self.ending
        if len(ending.files) > 1:
            raise Broken("doubled memory", f"{self.name} has several files", self.done[:3])
        if ending.forgotten and not self.deletes:
            raise Broken("lost memory", f"nobody deleted {self.name}")
        kept = {*ending.words, *ending.in_open_records, *self.excused}
        for op in self.done:
            if op.adds and op.adds not in kept:
                raise Broken("lost change", f"{self._finally()}; no record has {op.adds}", [op])
            undone = op.removes in ending.words or (op.move == "delete" and not ending.forgotten)
            # Of two sides that are both forgotten, one stands whole.
            if undone and not self.disputed and not ending.forgotten:
                raise Broken("lost removal", f"{self._finally()}, and never had a record", [op])
        shown = {word: [op] for op in self.done for word in op.seen or ()}
        for word in (*ending.planted, *shown):
            if word not in kept:
                detail = f"{self._finally()}; no record has {word}"
                raise Broken("lost change", detail, self._by(word) + shown.get(word, []))

    def check_winners(self) -> None:
        first: dict[tuple[str, str], Operation] = {}
        for op in self.done:
            created = op.move.endswith("key") and op.adds
            if created and (rival := first.setdefault(("key", op.place), op)) is not op:
                raise Broken("two winners", f"both created {self.name}", [rival, op])
            quiet = op.move == "describe" and not self.disputed and not self.deletes
            if quiet and (rival := first.setdefault(("describe", op.removes), op)) is not op:
                raise Broken("contradiction without a record", self._finally(), [rival, op])
        if self.disputed and all(op.move in _ALWAYS_MERGING for op in self.history):
            appends = {op.place: op for op in self.done if op.adds}
            raise Broken("record without a contradiction", self._finally(), [*appends.values()])

    def check_order(self, place: str) -> None:
        """What was added at the end after another line was acknowledged stands below that line."""
        if self.disputed:
            return
        latest: Operation | None = None
        for line in lines_in(self.ending.words):
            op = self.writers.get(line)
            if op and op.place == place and op.move in _AT_THE_END:
                if latest and op.outcome == "ok" and op.ended < latest.began:
                    raise Broken("changes out of order", self._finally(), [op, latest])
                latest = op if not latest or op.began > latest.began else latest

    def check_views(self, place: str, syncs: Mapping[str, list[Operation]]) -> None:
        """In one place, calls take effect one at a time, each between its start and its end."""
        own = [op for op in self.done if op.place == place]
        views = [op for op in own if op.seen is not None]
        if place in self.by_hand:
            views = [op for op in views if op.move != "list"]
        news = [(op.ended, op.seen or (), [op]) for op in views]
        news += [(op.ended, (op.adds,), [op]) for op in own if op.adds]
        news += [(when, (shown[0].adds,), shown) for when, shown in self._pulled(place, syncs)]
        news.sort(key=lambda item: item[0], reverse=True)
        known: dict[str, list[Operation]] = {word: [] for word in self.ending.planted}
        removals = [op for op in own if op.removes or op.move == "delete"]
        for view in views:
            while news and news[-1][0] < view.began:
                _, words, shown = news.pop()
                known = dict.fromkeys(words, shown) | known
            seen = set(view.seen or ())
            for word in known.keys() - seen:
                in_sight = view.move != "list" or not word.startswith("line")
                if in_sight and not self._may_lack(word, view.ended):
                    raise Broken("stale read", f"{word} is missing", [*known[word], view])
            for op in () if self.disputed else removals:
                if op.ended < view.began and (op.move == "delete" or op.removes in seen):
                    raise Broken("stale read", "what was removed is back", [op, view])
        lasting = [
            ({word for word in op.seen or () if not self._may_lack(word, inf)}, op)
            for op in views
            if op.move != "list"
        ]
        for (less, one), (more, other) in pairwise(sorted(lasting, key=lambda pair: len(pair[0]))):
            if not less <= more:
                raise Broken(
                    "no single order", "each has a change that the other lacks", [one, other]
                )

    def _pulled(
        self, place: str, syncs: Mapping[str, list[Operation]]
    ) -> Iterator[tuple[float, list[Operation]]]:
        """A change is here once its own clone has synced, and after that this one."""

        def next_sync(where: str, after: Operation) -> Operation | None:
            later = syncs.get(where, [])
            at = bisect_right(later, after.ended, key=lambda op: op.began)
            return later[at] if at < len(later) else None

        for op in self.done:
            if op.adds and op.place != place and not {place, op.place} & self.broken:
                push = next_sync(op.place, op)
                if push and (pull := next_sync(place, push)):
                    yield pull.ended, [op, push, pull]

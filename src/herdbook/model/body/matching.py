"""Find what each side made of each node of the base: kept, moved, edited, replaced or removed.

Certain matches go first: the same text under the same parent, then the same text anywhere. What is
left is matched by its children, by its words, and at last by its place alone.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from herdbook.model.body.tree import BASE, CURRENT, INCOMING, SIDES, Kind, Node, Part
from herdbook.model.diffs import matching_blocks

_ALIKE = 0.4
_MOST_COPIES = 8
_MOST_COMPARED = 60_000
_MOST_WEIGHED = 400
# Outer kinds first, so that a node moves with its parent and not alone.
_MOVABLE: tuple[Kind, ...] = (
    *("section", "item", "quote", "table", "fence", "raw", "paragraph", "row", "sentence"),
)
_HOLDERS: dict[Kind, Kind] = {"item": "list", "sentence": "paragraph", "row": "table"}


def other_than(side: int) -> int:
    return CURRENT + INCOMING - side


def likeness(one: frozenset[str], other: frozenset[str]) -> float:
    return 2 * len(one & other) / (len(one) + len(other)) if one and other else 0


def home_of(node: Node) -> Node:
    """The heading or item that a node stands under; for a line or a row, its block."""
    home = node.parent
    while home and home.parent and home.kind in ("list", "paragraph", "quote"):
        home = home.parent
    return home or node


def rising(numbers: Sequence[int]) -> list[int]:
    """The places of a longest rising subsequence."""
    if all(map(int.__lt__, numbers, numbers[1:])):
        return list(range(len(numbers)))
    ends: list[int] = []
    before = []
    for place, number in enumerate(numbers):
        at = bisect_left(ends, number, key=numbers.__getitem__)
        before.append(ends[at - 1] if at else -1)
        ends[at : at + 1] = [place]
    found = [ends[-1]]
    while before[found[-1]] >= 0:
        found.append(before[found[-1]])
    return found[::-1]


def match(base: Node, current: Node, incoming: Node) -> list[Part]:
    """Give every node its part. Returns the base's parts, parents before their children."""
    parts = [Part(BASE, node) for node in base.walk()]
    old = {part.any.key for part in parts}
    new = [{node.key for node in tree.walk()} - old for tree in (current, incoming)]
    for side, tree in zip(SIDES, (current, incoming), strict=True):
        _Matcher(side, new[0] & new[1]).run(base, tree)
    for part in parts:
        for side in SIDES:
            _prefer_shared_edit(part, side)
        for side in SIDES:
            _unpair_shared_addition(part, side)
    for side, tree in zip(SIDES, (current, incoming), strict=True):
        for node in tree.walk():
            if node.part is None:
                Part(side, node)
    return parts


def _unpair_shared_addition(part: Part, side: int) -> None:
    """What the other side plainly added is an addition here too, beside a removal."""
    node, other = part.nodes[side], part.nodes[other_than(side)]
    if node is None or other is None or not node.guessed or other.key == node.key:
        return
    siblings = other.parent.children if other.parent and len(other.parent.children) < 500 else ()
    if any(one.part is None and one.key == node.key for one in siblings):
        for inner in node.walk():
            if inner.part and inner.guessed:
                inner.part.nodes[side] = None
                inner.forget_part()


def _prefer_shared_edit(part: Part, side: int) -> None:
    """Of several lines in an old one's place, the one that the other side has there is the edit."""
    node, other = part.nodes[side], part.nodes[other_than(side)]
    if node and other and other.guessed and other.key != node.key and not node.children:
        for one in node.beside[:100]:
            if not one.part and one.key == other.key and len(other.beside) <= 1:
                if likeness(part.old.words, node.words) > 0:
                    return
                node.forget_part()
                part.take(side, one)
                one.guessed = True
                return


class _Matcher:
    def __init__(self, side: int, shared: set[int]) -> None:
        """`shared` has the keys of what both sides have and the base lacks."""
        self._side = side
        self._shared = shared
        self._budget = _MOST_COMPARED

    def run(self, base: Node, tree: Node) -> None:
        self._link(base, tree)
        self._across(base, tree)
        waiting = [tree]
        while waiting:
            node = waiting.pop()
            was = node.part and node.part.nodes[BASE]
            if was and was.key == node.key:
                continue
            if was and (was.children or node.children):
                self._by_children(was, node)
                self._copies(was, node)
                self._in_gaps(was, node)
                self._by_neighbour(was, node)
            waiting += [child for child in node.children if child.children or child.kind == "item"]

    def _free(self, olds: Iterable[Node], news: Iterable[Node]) -> tuple[list[Node], list[Node]]:
        side = self._side
        return [n for n in olds if not n.part.nodes[side]], [n for n in news if not n.part]

    def _link(self, was: Node, now: Node, *, guessed: bool = False) -> None:
        was.part.take(self._side, now)
        now.guessed = guessed
        if not (was.children and now.children):
            return
        olds, news = was.children, now.children
        start, end, most = 0, 0, min(len(olds), len(news))
        while start < most and olds[start].key == news[start].key:
            start += 1
        while start + end < most and olds[-1 - end].key == news[-1 - end].key:
            end += 1
        for at in range(-end, start):
            if not (olds[at].part.nodes[self._side] or news[at].part):
                self._link(olds[at], news[at])
        if start + end < most:
            for name in (_key, _title):
                for old, new in _unique(*self._free(olds, news), name):
                    # A blank line or a brace looks alike wherever it stands.
                    if old.kind != "line" or old.words:
                        self._link(old, new)

    def _across(self, base: Node, tree: Node) -> None:
        """What has moved to another parent, or stands under one that is not matched yet."""
        by_kind: dict[Kind, tuple[list[Node], list[Node]]] = defaultdict(lambda: ([], []))
        for index, nodes in enumerate(self._free(base.walk(), tree.walk())):
            for node in nodes:
                by_kind[node.kind][index].append(node)
        for kind in _MOVABLE:
            for name in (_key, _title) if kind in ("section", "item") else (_key,):
                for old, new in _unique(*self._free(*by_kind[kind]), name):
                    if not (old.part.nodes[self._side] or new.part) and _may_have_moved(old, new):
                        self._link(old, new)
            if kind in _HOLDERS:
                self._by_majority(by_kind[_HOLDERS[kind]][1])
            if kind in ("fence", "raw"):
                # Their lines are not followed from block to block, as those of a list are.
                for old, new in self._closest(*self._free(*by_kind[kind])):
                    self._link(old, new)

    def _by_majority(self, news: list[Node]) -> None:
        """A list, paragraph or table, wherever it stands now, is known by most of what it holds."""
        for new in news:
            sources = Counter(child.part.old.parent for child in new.children if child.part)
            for old, count in sources.most_common(1):
                if old and not (new.part or old.part.nodes[self._side]):
                    most = max(len(old.children), len(new.children) * (len(sources) > 1))
                    if count > 1 and 2 * count > most:
                        self._link(old, new)

    def _closest(self, olds: list[Node], news: list[Node]) -> Iterator[tuple[Node, Node]]:
        """The blocks of which each shares most of its lines with the other, and with no third."""
        if len(olds) * len(news) > _MOST_COMPARED // 10:
            return
        lines = {n: frozenset(line.own for line in n.children if line.words) for n in olds + news}
        pairs = [(a, b) for a in olds for b in news if likeness(lines[a], lines[b]) >= 0.5]
        counts = Counter(node for pair in pairs for node in pair)
        yield from ((old, new) for old, new in pairs if counts[old] == counts[new] == 1)

    def _by_children(self, was: Node, now: Node) -> None:
        """A renamed heading, an edited paragraph or a list is known by what it still holds."""
        olds, news = self._free(was.children, now.children)
        candidates = set(news)
        votes: Counter[tuple[Node, Node]] = Counter()
        for old in olds:
            for inner in old.walk() if old.children else ():
                holder = None if inner.children else inner.part.nodes[self._side]
                while holder and holder.parent is not now:
                    holder = holder.parent
                if holder and holder in candidates and holder.kind == old.kind:
                    votes[old, holder] += 1
        ranked = sorted(votes, key=lambda two: -votes[two] - likeness(two[0].words, two[1].words))
        for old, new in ranked:
            count = votes[old, new]
            named = old.kind in ("section", "item")
            if old.part.nodes[self._side] or new.part:
                continue
            if not named or 2 * count >= max(_size(old), _size(new) - 2):
                self._link(old, new)

    def _copies(self, was: Node, now: Node) -> None:
        """Repeated texts, of which there are as many as before, are the same ones in turn."""
        copies: dict[int, tuple[list[Node], list[Node]]] = defaultdict(lambda: ([], []))
        for index, nodes in enumerate(self._free(was.children, now.children)):
            for node in nodes:
                copies[node.key][index].append(node)
        for olds, news in copies.values():
            if len(olds) == len(news) <= _MOST_COPIES and olds[0].words:
                for old, new in zip(olds, news, strict=True):
                    self._link(old, new)

    def _in_gaps(self, was: Node, now: Node) -> None:
        for olds, news in self._gaps(was.children, now.children):
            if len(olds) * len(news) > _MOST_WEIGHED and not {*map(_key, olds)}.isdisjoint(
                map(_key, news)
            ):
                # Repeated texts, which only their order can match.
                for block in matching_blocks([*map(_key, olds)], [*map(_key, news)]):
                    for step in range(block.size):
                        self._link(olds[block.a + step], news[block.b + step])
                for inner in list(self._gaps(olds, news)):
                    self._pair(*inner)
            else:
                self._pair(olds, news)

    def _by_neighbour(self, was: Node, now: Node) -> None:
        """What was edited and moved together with its neighbour."""
        for old in self._free(was.children, ())[0]:
            above, below = (n and n.part.nodes[self._side] for n in (old.previous, old.following))
            for new in (above and above.following, below and below.previous):
                if new and not new.part and new.parent is now and self._weight(old, new) >= 0.5:
                    self._link(old, new, guessed=old.key != new.key)
                    break

    def _gaps(self, olds: list[Node], news: list[Node]) -> list[tuple[list[Node], list[Node]]]:
        """The unmatched nodes between each two that kept their order, where both sides have any."""
        place = {node.part: index for index, node in enumerate(olds)}
        kept = [(place[node.part], at) for at, node in enumerate(news) if node.part in place]
        anchors = [kept[at] for at in rising([old for old, _ in kept])]
        found, i, j = [], 0, 0
        for next_i, next_j in (*anchors, (len(olds), len(news))):
            if next_i > i and next_j > j and all(gap := self._free(olds[i:next_i], news[j:next_j])):
                found.append(gap)
            i, j = next_i + 1, next_j + 1
        return found

    def _pair(self, olds: list[Node], news: list[Node]) -> None:
        if len(olds) == len(news) == 1:
            if olds[0].kind == news[0].kind:
                self._link(olds[0], news[0], guessed=olds[0].key != news[0].key)
            else:
                olds[0].beside += (news[0],)
            return
        for old, new in self._alike(olds, news):
            self._link(old, new, guessed=old.key != new.key)
        for rest_old, rest_new in self._gaps(olds, news):
            # Something stands where something else stood, and nothing tells more than that.
            spare = len(rest_new) - len(rest_old)
            shared = [node for node in reversed(rest_new) if node.key in self._shared]
            others = set(shared[: max(spare, 0)])
            waiting: dict[Kind, list[Node]] = defaultdict(list)
            for new in reversed(rest_new):
                waiting[new.kind] += [new] * (new not in others)
            together = tuple(rest_new)
            for old in rest_old:
                old.beside += together
                if waiting[old.kind]:
                    new = waiting[old.kind].pop()
                    self._link(old, new, guessed=True)
                    new.beside = together

    def _alike(self, olds: list[Node], news: list[Node]) -> list[tuple[Node, Node]]:
        """The pairs, in order, that share the most words."""
        self._budget -= len(olds) * len(news)
        if self._budget < 0:
            self._budget += len(olds) * len(news)
            return []
        weights = [[self._weight(old, new) for new in news] for old in olds]
        best = [[0.0] * (len(news) + 1) for _ in range(len(olds) + 1)]
        for i in reversed(range(len(olds))):
            for j in reversed(range(len(news))):
                best[i][j] = max(weights[i][j] + best[i + 1][j + 1], best[i + 1][j], best[i][j + 1])
        pairs, i, j = [], 0, 0
        while i < len(olds) and j < len(news):
            if weights[i][j] and best[i][j] == weights[i][j] + best[i + 1][j + 1]:
                pairs.append((olds[i], news[j]))
                i, j = i + 1, j + 1
            elif best[i + 1][j] >= best[i][j + 1]:
                i += 1
            else:
                j += 1
        return pairs

    def _weight(self, old: Node, new: Node) -> float:
        if old.key == new.key:
            return 1.5
        score = likeness(old.words, new.words) if old.kind == new.kind else 0
        # On a tie, what both sides have is more likely an addition than an edit.
        return score - 0.001 * (new.key in self._shared) if score >= _ALIKE else 0


def _key(node: Node) -> int:
    return node.key


def _title(node: Node) -> Hashable:
    return node.title and (node.kind, node.title)


def _size(node: Node) -> int:
    return sum(not inner.children for inner in node.walk())


def _unique(
    olds: list[Node], news: list[Node], name: Callable[[Node], Hashable]
) -> Iterator[tuple[Node, Node]]:
    """The pairs that share a name which no other node has."""
    tables: list[dict[Hashable, Node | None]] = [{}, {}]
    for table, nodes in zip(tables, (olds, news), strict=True):
        for node in nodes:
            if found := name(node):
                table[found] = None if found in table else node
    for found, old in tables[0].items():
        if old and (new := tables[1].get(found)):
            yield old, new


def _may_have_moved(old: Node, new: Node) -> bool:
    """A common heading or a short phrase may be removed here and written anew there by chance."""
    if old.kind == "section" and old.key != new.key:
        inside = {node.key for node in old.walk() if not node.children}
        return not old.children or any(node.key in inside for node in new.walk())
    if old.kind in ("sentence", "paragraph") and len(old.words) < 3:
        return home_of(new).part in (None, home_of(old).part)
    return True

"""Matching has to guess at times. A guess may stand only where it makes no difference."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from herdbook.model.body.matching import home_of, likeness, other_than
from herdbook.model.body.tree import BASE, SIDES, Node, Part, has_stop, words_of

LOOKS_EDITED = 0.5
_LOOKS_REPLACED = 0.4
_LOOKS_MOVED = 0.75
_MOST_COMPARED = 60_000

# For each side, the nodes that it added, or that are an old node's only by a guess.
Fresh = Mapping[int, Sequence[Node]]


def rivals_matter(parts: list[Part], fresh: Fresh, merged: Mapping[Part, list[Part]]) -> bool:
    """Whether the result would differ if another new node were what became of an old one."""
    budget = _MOST_COMPARED
    for side in SIDES:
        other = other_than(side)
        gone = [part.old for part in parts if not (part.nodes[side] or part.old.children)]
        for part in parts:
            was, now, parent = part.old, part.nodes[side], part.parent_in(other)
            if (now and not now.guessed) or not (parent and parent.is_changed(other)):
                continue
            budget -= len(fresh[side]) + len(parent.children_in(other))
            if budget < 0:
                # In so large an edit, only a move by the other side is still looked for.
                if parent is not part.parent_in(BASE):
                    return True
                continue
            own = likeness(was.words, now.words) if now else 0
            if now and own >= LOOKS_EDITED and _has_new_neighbour(part, side):
                budget -= len(gone)
                elsewhere = (old for old in gone if old.parent is not was.parent)
                if any(likeness(old.words, now.words) >= own for old in elsewhere):
                    return True
            rivals = {
                node.part: score
                for node in fresh[side]
                if node.kind == was.kind and node is not now
                if (score := likeness(was.words, node.words)) >= max(LOOKS_EDITED, own - 0.05)
            }
            replaced = now and now.guessed and own < _LOOKS_REPLACED
            if (rivals or replaced) and _has_moved(part, parent, other):
                return True
            if now and rivals and max(rivals.values()) > own + 0.05:
                return True
            if now and rivals and _splits(part, parent, side, list(rivals), merged):
                return True
            close = [rival for rival, score in rivals.items() if score >= _LOOKS_MOVED]
            if close and not now and _has_new_neighbour(part, side):
                apart = any(rival.parent_in(side) is not parent for rival in close)
                if apart or _splits(part, parent, side, close, merged):
                    return True
    return False


def _has_new_neighbour(part: Part, side: int) -> bool:
    """Whether the other side put something next to it."""
    node = part.nodes[other_than(side)]
    beside = filter(None, (node.previous, node.following) if node else ())
    return any(not (one.part.nodes[BASE] or one.part.nodes[side]) for one in beside)


def _has_moved(part: Part, parent: Part, side: int) -> bool:
    before = {node.part: at for at, node in enumerate(parent.children_in(BASE))}
    order = [before[node.part] for node in parent.children_in(side) if node.part in before]
    if part not in before:
        return True
    own = order.index(before[part])
    return any((place < before[part]) != (at < own) for at, place in enumerate(order))


def _splits(
    part: Part, parent: Part, side: int, rivals: list[Part], merged: Mapping[Part, list[Part]]
) -> bool:
    """Whether what the other side added before or after the part stands otherwise to a rival."""
    other = other_than(side)
    theirs = [node.part for node in parent.children_in(other)]
    place = {one: at for at, one in enumerate(merged.get(parent, ()))}
    own = theirs.index(part)
    return any(
        (place[rival] < place[one]) != (own < at)
        for at, one in enumerate(theirs)
        if one in place and not one.nodes[side]
        for rival in rivals
        if rival in place and (rival.nodes[BASE] or not rival.nodes[other])
    )


def copies_matter(parent: Part) -> bool:
    """One side took away one of several equal neighbours, and the other changed one too."""
    for _, group in groupby(parent.old.children, lambda node: node.key):
        if len(run := [node.part for node in group]) < 2 or not run[0].old.words:
            continue
        fates = [[_fate(part, parent, side) for part in run] for side in SIDES]
        touched = all(set(fate) != {run[0].old.key} for fate in fates)
        if touched and fates[0] != fates[1] and None in fates[0] + fates[1]:
            return True
    return False


def moved_copies_matter(parts: list[Part], fresh: Fresh) -> bool:
    """One side moved one of several equal texts, and the other changed one or wrote beside it."""
    copies = defaultdict(list)
    for part in parts:
        if part.old.kind in ("sentence", "item", "row", "line") and part.old.words:
            copies[part.old.key].append(part)
    budget = _MOST_COMPARED
    new = {side: {node.key for node in fresh[side]} for side in SIDES}
    for side in SIDES:
        # Or it made a copy, and which of the two is the old one cannot be told.
        titles = {(n.title, n.parent.part) for n in fresh[side] if n.title and n.parent}
        for part in parts:
            own, theirs = part.nodes[side], part.nodes[other_than(side)]
            copied = own and not own.guessed and (part.old.title, part.parent_in(BASE)) in titles
            if copied and not (theirs and theirs.key == part.old.key):
                return True
    for group in (group for group in copies.values() if len(group) > 1):
        for side in SIDES:
            other, key = other_than(side), group[0].old.key
            kept = all(_fate(part, part.parent_in(BASE), other) == key for part in group)
            if kept and not any(_has_new_neighbour(part, side) for part in group):
                continue
            if key in new[side] and not all(part.nodes[side] for part in group):
                return True
            for part in group:
                for one in (part, part.parent_in(BASE)):
                    parent = one.parent_in(side) if one else None
                    if one and parent and parent.is_changed(side) and budget > 0:
                        budget -= len(parent.children_in(side))
                        if _has_moved(one, parent, side):
                            return True
    return False


def regrouping_matters(paragraph: Part) -> bool:
    """One side dealt its sentences out anew, and the other put something in it or next to it."""
    old = [node.part for node in paragraph.old.children]
    for side in SIDES:
        new = [node.part for node in paragraph.children_in(side)]
        homes = [one.parent_in(side) for one in old] + [one.parent_in(BASE) for one in new]
        moved = sum(home not in (None, paragraph) for home in homes)
        if moved and 2 * moved >= homes.count(paragraph):
            theirs = (node.part for node in paragraph.children_in(other_than(side)))
            added = any(not (one.nodes[BASE] or one.nodes[side]) for one in theirs)
            if added or _has_new_neighbour(paragraph, side):
                return True
    return False


def strays(parent: Part, order: list[Part]) -> bool:
    """Whether an addition no longer stands between the two old neighbours that it was given."""
    place = {part: at for at, part in enumerate(order)}
    for side in SIDES:
        nodes = [node for node in parent.children_in(side) if node.part in place]
        for sign, run in ((1, nodes), (-1, reversed(nodes))):
            last = None
            for node in run:
                is_old = node.part.parent_in(BASE) is parent
                if last and not is_old and sign * (place[node.part] - place[last]) < 0:
                    return True
                if is_old or node.part.parent_in(other_than(side)) is parent:
                    last = node.part
    return False


def _fate(part: Part, parent: Part | None, side: int) -> int | None:
    node = part.nodes[side]
    return node.key if node and part.parent_in(side) is parent else None


def goes_on_from_replaced(*neighbours: Part) -> bool:
    """One is new, and in the other's place the other side has written something of another kind."""
    for old, new in (neighbours, neighbours[::-1]):
        for side in SIDES:
            was, now = old.nodes[BASE], old.nodes[side]
            if was and now and now.guessed and not (new.nodes[BASE] or new.nodes[side]):
                several = len(now.beside) > 1 and likeness(was.words, now.words) < LOOKS_EDITED
                return several or (has_stop(was.head) and not has_stop(now.head))
    return False


def doubled(fresh: Fresh) -> Iterator[Part]:
    """Incoming's additions that current has made too, elsewhere under one heading."""
    names = []
    for side in SIDES:
        nodes = [n for n in fresh[side] if n.kind in ("sentence", "item", "fence", "table")]
        others = (node.part.nodes[other_than(side)] for node in nodes)
        alone = (n for n, twin in zip(nodes, others, strict=True) if not twin or twin.key != n.key)
        names.append({(node.key, home_of(node).part): node for node in alone})
    for name in names[0].keys() & names[1].keys():
        ours, theirs = (found[name] for found in names)
        # A word or two may well head both sides' additions.
        amid_rewrite = any(n and n.guessed for n in (ours, theirs, ours.previous, theirs.previous))
        if len(theirs.words) >= 3 or (theirs.words and amid_rewrite):
            yield theirs.part


def is_still_itself(home: Part, side: int) -> bool:
    """Whether a side at most renamed a heading or item, and did not put another in its place."""
    was, now = home.nodes[BASE], home.nodes[side]
    if was is None or now is None or was.key == now.key or was.kind == "root":
        return True
    below = was.children[was.kind == "item" :]
    rest = [node for child in below for node in child.walk() if not node.children]
    heirs = [heir for node in rest if (heir := node.part.nodes[side])]
    inside = set(now.walk())
    kept = sum(node in inside and not node.guessed for node in heirs)
    if was.title and was.title == now.title:
        # Its old content may stand under a new name, and a newcomer have taken this one.
        return bool(kept) or not any(
            home_of(node).part.nodes[BASE] is None
            for node in heirs
            if node.kind != "sentence" or home_of(node).kind == "section"
        )
    if was.kind in ("fence", "raw", "table") or (rest and 2 * kept >= len(rest)):
        return bool(kept) or likeness(was.words, now.words) >= LOOKS_EDITED
    if was.kind == "section" and was.children:
        old, new = (frozenset().union(*(n.words for n in node.children)) for node in (was, now))
        return likeness(old, new) >= 0.7
    old, new = (words_of(n.title or " ".join(c.own for c in n.children)) for n in (was, now))
    # With nothing under it to go by, only its numbers may differ: `Fix login` is not `Fix search`.
    return bool(old & new) and not any(word.isalpha() for word in old - new)

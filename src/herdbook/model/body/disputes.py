"""Find the changes of the two sides that contradict each other.

A dispute pins the smallest part that holds it: that part stays as current has it, or stays away.
"""

import re

from herdbook.model.body import doubts, ordering
from herdbook.model.body.doubts import LOOKS_EDITED
from herdbook.model.body.matching import home_of, likeness, other_than
from herdbook.model.body.tree import BASE, CURRENT, INCOMING, SIDES, Node, Part, cells, words_of

_MOST_COMPARED = 60_000
# Linked pieces so far apart may still be one sentence.
_REACH = 2


class Disputes:
    """`own_tick` has the items whose tick stays current's, while the rest of them merges."""

    def __init__(self, parts: list[Part], fresh: doubts.Fresh) -> None:
        self.found = False
        self.pinned: set[Part] = set()
        self.own_tick: set[Part] = set()
        self._fresh = fresh
        self._budget = _MOST_COMPARED
        for part in parts:
            self._check(part)
        for node in fresh[INCOMING]:
            if not node.part.nodes[BASE]:
                self._check_addition(node)
        for part in doubts.doubled(fresh):
            self.pin(part)

    def pin(self, part: Part) -> None:
        self.found = True
        ours, theirs = part.nodes[CURRENT], part.nodes[INCOMING]
        self.pinned.update([node.part for node in ours.walk()] if ours else [part])
        # The rest of what incoming wrote in that place makes no sense alone.
        self.pinned.update(node.part for node in (_companions(theirs) if theirs else ()))

    def pin_removed(self, part: Part, remover: int) -> None:
        whole = _removed_whole(part, remover)
        self.pin(part)
        if remover == INCOMING and whole.nodes[CURRENT]:
            self.pin(whole)

    def _check(self, part: Part) -> None:
        was, ours, theirs = part.old, part.nodes[CURRENT], part.nodes[INCOMING]
        alike = ours and theirs and ours.key == theirs.key
        if was.kind == "paragraph" and not alike and doubts.regrouping_matters(part):
            self.pin(part)
        if not ours or not theirs:
            if kept := ours or theirs:
                self._check_removed(part, kept, INCOMING if theirs else CURRENT)
            else:
                self._check_both_removed(was)
            return
        if was.kind == "item":
            self._check_item(part, was, ours, theirs)
        elif was.kind == "table":
            self._check_table(part, was, ours, theirs)
        if len({was.key, ours.key, theirs.key}) == 3:
            self._check_links(was)
            if ordering.is_label(ours) != ordering.is_label(theirs) and not ordering.is_label(was):
                self._check_label(part)
            self.found |= doubts.copies_matter(part)
        if len({was.own, ours.own, theirs.own}) == 3 or _rival_rewrites(ours, theirs):
            # A heading that both renamed stays current's, and what is under it merges.
            self.found = True
            if was.kind != "section":
                self.pin(part)
        old, first, second = (part.parent_in(version) for version in (BASE, *SIDES))
        homes = {home_of(node).part for node in (was, ours, theirs)}
        self.found |= len({old, first, second}) == 3 or (first is not second and len(homes) == 3)
        for side, node in zip(SIDES, (ours, theirs), strict=True):
            if not node.guessed or part.parent_in(other_than(side)) is old:
                continue
            # Only its place says that this replaced the old text, or more was written with it.
            unlike = likeness(was.words, node.words) < LOOKS_EDITED
            misfit = was.kind == "row" and len(cells(was.own)) != len(cells(node.own))
            if _companions(node) or unlike or misfit:
                self.pin(part)

    def _check_removed(self, part: Part, kept: Node, keeper: int) -> None:
        was, remover = part.old, other_than(keeper)
        moved = part.parent_in(keeper) is not part.parent_in(BASE)
        # It was moved out of something that the other side removed as a whole.
        rescued = moved and _removed_whole(part, remover) is not part
        reordered = was.kind in ("fence", "raw") and was.key != kept.key
        edited = was.own != kept.own or _state(was) != _state(kept)
        if was.kind != "list" and (edited or rescued or reordered):
            self.pin_removed(part, remover)

    def _check_both_removed(self, was: Node) -> None:
        """One of them may only have rewritten it, in a way that matching could not follow."""
        if was.children and was.kind not in ("item", "fence", "section"):
            return
        self._budget -= sum(map(len, self._fresh.values()))
        if self._budget < 0:
            self.found |= any(self._fresh.values())
            return
        for side in SIDES:
            for node in self._fresh[side]:
                other = node.part.nodes[other_than(side)]
                if not (other and other.key == node.key) and _may_come_from(node, was):
                    self.found = True
                    if side == INCOMING:
                        self.pin(node.part)

    def _check_item(self, part: Part, was: Node, ours: Node, theirs: Node) -> None:
        markers = {re.sub(r"\d+", "", node.head.strip()) for node in (was, ours, theirs)}
        states = {_state(was), _state(ours), _state(theirs)}
        self.found |= len(markers) == 3 or len(states) == 3
        if len(states) == 1 or not was.title or ours.title == theirs.title:
            return
        title = [sentence.part for sentence in was.children[0].children]
        for side, (node, other) in zip(SIDES, ((ours, theirs), (theirs, ours)), strict=True):
            reworded = any(one.is_edited(side) or not one.nodes[side] for one in title)
            # Whoever ticks a task too may say more of it.
            agrees = _state(node) == _state(other) and words_of(was.title) <= words_of(node.title)
            if reworded and _state(other) != _state(was) and not agrees:
                self.own_tick.add(part)
                for paragraph in (was.children[0], *ours.children[:1]):
                    self.pin(paragraph.part)

    def _check_table(self, part: Part, was: Node, ours: Node, theirs: Node) -> None:
        """Rows that one side wrote do not fit the columns that the other side changed."""
        old = cells(was.own)
        for side, (node, other) in zip(SIDES, ((ours, theirs), (theirs, ours)), strict=True):
            new = cells(node.own)
            renamed = len(new) == len(old) and sum(map(str.__ne__, old, new)) <= 1
            rows = (row.part for row in other.children)
            written = any(not row.nodes[side] or row.is_edited(other_than(side)) for row in rows)
            if not renamed and node.own != other.own and written:
                self.pin(part)

    def _check_links(self, paragraph: Node) -> None:
        """Each side changed another of the pieces that may be one sentence."""
        pieces = paragraph.children
        if not any(piece.linked for piece in pieces):
            return
        changers = [_changers(piece) for piece in pieces]
        for at in range(1, len(pieces)):
            start = at
            while start > max(at - _REACH, 0) and pieces[start].linked:
                start -= 1
                if len(set().union(*changers[start : at + 1])) == len(SIDES):
                    for piece in pieces[start : at + 1]:
                        self.pin(piece.part)

    def _check_label(self, paragraph: Part) -> None:
        """One side put a lead-in in the paragraph's place, which the other's text would join."""
        last = paragraph.old.children[-1].part
        for side in SIDES:
            node = last.nodes[side]
            if node and node.guessed and not node.following and node.own.endswith(":"):
                self.pin(paragraph)

    def _check_addition(self, theirs: Node) -> None:
        if ours := theirs.part.nodes[CURRENT]:
            self.found |= _state(ours) != _state(theirs) or ours.own != theirs.own
        elif theirs.kind == "row" and theirs.parent:
            # The same first cell with other values is a contradiction, unless it is a date.
            name = cells(theirs.own)[:1]
            rows = theirs.parent.part.children_in(CURRENT)[-200:]
            new = (row for row in rows if not (row.part.nodes[BASE] or row.part.nodes[INCOMING]))
            if re.search(r"[^\W\d]", "".join(name)) and name in (cells(n.own)[:1] for n in new):
                self.pin(theirs.part)


def _state(node: Node) -> str:
    return node.tick[:3].lower()


def _changers(piece: Node) -> set[int]:
    """The sides that changed or moved a sentence, unless both did so alike."""
    part = piece.part
    was, *fates = ((n.own, part.parent_in(at)) if n else None for at, n in enumerate(part.nodes))
    if fates[0] == fates[1]:
        return set()
    return {side for side, fate in zip(SIDES, fates, strict=True) if fate != was}


def _may_come_from(node: Node, was: Node) -> bool:
    if node in was.beside and node.part.nodes[BASE]:
        return True
    if node.kind != was.kind:
        return False
    if was.kind == "section":
        return node.title == was.title
    if was.kind == "fence" and node.own == was.own:
        return True
    swallowed = len(was.words) > 1 and was.words <= node.words
    return swallowed or likeness(was.words, node.words) >= LOOKS_EDITED


def _removed_whole(part: Part, remover: int) -> Part:
    """The outermost part around this one that a side removed. A list is only its items."""
    found: Part | None = part
    while found and found.nodes[remover] is None:
        part = part if found.any.kind == "list" else found
        found = found.parent_in(BASE)
    return part


def _companions(node: Node) -> list[Node]:
    """The new nodes that came with an edited one: in its place, or as more of its sentence."""
    found = [one for one in node.beside[:100] if not one.part.nodes[BASE]]
    if node.guessed and node.kind == "sentence" and ordering.is_fragment(node):
        first = last = node
        while first.linked and first.previous and not first.previous.part.nodes[BASE]:
            found.append(first := first.previous)
        while last.following and last.following.linked and not last.following.part.nodes[BASE]:
            found.append(last := last.following)
    return [one for one in found if None in one.part.nodes[1:]]


def _rival_rewrites(ours: Node, theirs: Node) -> bool:
    """Both put several nodes in its place, which only begin alike."""
    return all(one.beside and _companions(one) for one in (ours, theirs))

"""Place every part, so that all stand where their writers put them, or are disputed."""

from collections import defaultdict
from itertools import dropwhile, pairwise

from herdbook.model.body import doubts, ordering
from herdbook.model.body.disputes import Disputes
from herdbook.model.body.matching import home_of, other_than
from herdbook.model.body.tree import BASE, CURRENT, INCOMING, SIDES, Node, Part, TooComplexError

_MOST_ROUNDS = 8
_LABELLED = ("list", "fence", "table")


class Plan:
    """`children` has the merged tree."""

    def __init__(self, parts: list[Part], related: bool) -> None:
        for part in parts:
            ordering.unite(part, related)
        self.root = parts[0]
        self.children: dict[Part, list[Part]] = {}
        self._parents: dict[Part, Part] = {}
        self._unmoved: set[Part] = set()
        nodes = {
            side: [node for child in self.root.children_in(side) for node in child.walk()]
            for side in SIDES
        }
        self._all = list(dict.fromkeys(node.part for side in SIDES for node in nodes[side]))
        self._fresh = {
            side: [node for node in nodes[side] if node.guessed or not node.part.nodes[BASE]]
            for side in SIDES
        }
        self.disputes = Disputes(parts, self._fresh)
        self.pinned = self.disputes.pinned
        self.settle()
        both = (part for part in self.children if all(map(part.is_changed, SIDES)))
        self.disputes.found = (
            self.disputes.found
            or doubts.rivals_matter(parts, self._fresh, self.children)
            or doubts.moved_copies_matter(parts, self._fresh)
            or any(doubts.strays(part, self.children[part]) for part in both)
        )

    def settle(self) -> None:
        """Pinning one part may unseat another, so this goes on until nothing more is pinned."""
        for _ in range(_MOST_ROUNDS):
            before = len(self.pinned) + len(self._unmoved)
            self._place()
            if before == len(self.pinned) + len(self._unmoved):
                self._check_homes()
                self._check_neighbours()
            if before == len(self.pinned) + len(self._unmoved):
                return
        raise TooComplexError

    def _parent(self, part: Part) -> Part | None:
        was, ours, theirs = part.nodes
        first = part.parent_in(CURRENT)
        if part in self.pinned or part in self._unmoved:
            return first
        if was and not (ours and theirs) and was.kind != "list":
            return None
        if theirs and (not ours or (was and first is part.parent_in(BASE))):
            # Nothing of incoming's gets into a pinned part.
            return first if (parent := part.parent_in(INCOMING)) in self.pinned else parent
        return first

    def _place(self) -> None:
        members: dict[Part, set[Part]] = defaultdict(set)
        self._parents = {part: parent for part in self._all if (parent := self._parent(part))}
        for part, parent in self._parents.items():
            members[parent].add(part)
        self.children, waiting = {}, [self.root]
        while waiting:
            part = waiting.pop()
            self.children[part] = self._ordered(part, members[part]) if part in members else []
            waiting += self.children[part]
        for part, parent in self._parents.items():
            if part not in self.children:
                self._orphaned(part, parent)

    def _ordered(self, part: Part, members: set[Part]) -> list[Part]:
        if part in self.pinned and part.nodes[CURRENT]:
            return [node.part for node in part.children_in(CURRENT)]
        found, contrary = ordering.ordered(part, members)
        self.disputes.found |= contrary
        # What a dispute or an addition brought back stands where a side has it.
        for side in SIDES if len(found) < len(members) else ():
            missing, last = members.difference(found), None
            after: dict[Part | None, list[Part]] = defaultdict(list)
            for node in part.children_in(side):
                if node.part in missing:
                    after[last].append(node.part)
                elif node.part in members:
                    last = node.part
            found = after[None] + [one for kept in found for one in (kept, *after.get(kept, ()))]
        return found

    def _orphaned(self, part: Part, parent: Part) -> None:
        """Its parent is not in the result."""
        if part.any.kind == "list" and part.nodes[BASE]:
            return
        while parent.any.kind == "list" and parent in self._parents:
            parent = self._parents[parent]
        if parent in self._parents:
            if self._is_circular(parent):
                raise TooComplexError
            return  # The fault is further up.
        self.disputes.found = True
        if part.parent_in(CURRENT) and parent.nodes[CURRENT] and not parent.nodes[INCOMING]:
            self.disputes.pin_removed(parent, INCOMING)
        elif part.nodes[CURRENT]:
            self._unmoved.add(part)
        else:
            self.pinned.add(part)

    def _is_circular(self, part: Part) -> bool:
        seen = set()
        while part in self._parents and part not in seen:
            seen.add(part)
            part = self._parents[part]
        return part in seen

    def _check_homes(self) -> None:
        """What a side added or moved stays under the heading, item and label that it chose."""
        checked = set()
        for part, parent in self._parents.items():
            if part not in self.children or part in self.pinned:
                continue
            for side in SIDES:
                node = part.nodes[side]
                if not node or part.parent_in(side) is not parent:
                    continue
                if parent in (part.parent_in(BASE), part.parent_in(other_than(side))):
                    continue
                key = parent, side, node.kind in _LABELLED and part
                if key in checked or self._is_at_home(node, parent, side):
                    checked.add(key)
                elif side == INCOMING:
                    self.disputes.pin(part)
                else:
                    self._pin_around(node)
            if part.any.kind == "item" and part.any.title and not self._has_words(part):
                self.disputes.pin(part)

    def _check_neighbours(self) -> None:
        """A new sentence stays with its neighbours, and so do the pieces of what may be one."""
        for side in SIDES:
            paragraphs = [node.parent for node in self._fresh[side] if node.kind == "sentence"]
            for paragraph in dict.fromkeys(filter(None, paragraphs)):
                together = set(pairwise(self.children.get(paragraph.part, [])))
                pairs = pairwise(paragraph.children)
                if any(self._are_parted(one, other, together) for one, other in pairs):
                    self.disputes.pin(paragraph.part)

    def _are_parted(self, one: Node, other: Node, together: set[tuple[Part, Part]]) -> bool:
        parts = one.part, other.part
        if not self.pinned.isdisjoint(parts):
            return False
        if "\n" not in (other.lead or "") and doubts.goes_on_from_replaced(*parts):
            return True
        if parts in together:
            return False
        was, next_was = (part.nodes[BASE] for part in parts)
        if was and next_was:
            known = was.following is next_was and not next_was.linked
            return other.linked and (one.guessed or other.guessed) and not known
        first, second = map(self._parents.get, parts)
        return other.linked or bool(first and second and first is not second)

    def _has_words(self, item: Part) -> bool:
        return any(self.children.get(child) for child in self.children[item][:1])

    def _pin_around(self, node: Node) -> None:
        """Current wrote there, so what gives way is incoming's change to the place."""
        home = home_of(node).part
        self.disputes.pin(self.root if home in self.pinned else home)
        inner = (one.part for child in home.children_in(INCOMING) for one in child.walk())
        self.pinned.update(part for part in inner if not part.nodes[CURRENT])

    def _is_at_home(self, node: Node, parent: Part, side: int) -> bool:
        home, found = home_of(node).part, parent
        while found is not self.root and found.any.kind in ("list", "paragraph", "quote"):
            found = self._parents[found]
        if found is not home or not doubts.is_still_itself(home, other_than(side)):
            return False
        block = node if node.kind in _LABELLED else node.parent
        if block is None or block.parent is None or block.kind not in _LABELLED:
            return True
        wanted = _label_of([one.part for one in block.parent.children], block.part, side)
        siblings = list(filter(self._stands, self.children[self._parents[block.part]]))
        label = _label_of(siblings, block.part, side)
        return label is wanted and (not label or doubts.is_still_itself(label, other_than(side)))

    def _stands(self, part: Part) -> bool:
        return bool(self.children[part]) or part.any.kind not in ("list", "paragraph")


def _label_of(siblings: list[Part], block: Part, side: int) -> Part | None:
    above = reversed(siblings[: siblings.index(block)] if block in siblings else ())
    # Lists that touch are read as one.
    for part in dropwhile(lambda one: one.any.kind == block.any.kind == "list", above):
        node = part.nodes[side] or part.any
        if node.kind == block.any.kind:
            break
        if ordering.is_label(node):
            return part
    return None

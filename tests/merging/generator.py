"""Make a note and two edits of it from a seed."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from random import Random

from merging.document import Node, Style, lists_touch, render
from merging.edits import Editor, apply
from merging.meaning import flatten, under
from merging.writer import Writer

MOST_COPIES = 4
DEEPEST_HEADING = 4


@dataclass(repr=False)
class Pair:
    seed: int
    plain: bool  # A note of paragraphs and nothing else.
    style: Style
    root: Node
    shared: Editor  # What both sides did alike.
    sides: tuple[Editor, Editor]

    def __post_init__(self):
        self.roots = self.root, *(side.root for side in self.sides)
        self.moves = [self.shared.moves + side.moves for side in self.sides]
        self.base, self.current, self.incoming = (render(r, self.style) for r in self.roots)

    def __repr__(self):
        one, other = (", ".join(self.shared.names + side.names) for side in self.sides)
        return (
            f"--- base of pair({self.seed})\n{self.base.rstrip()}\n"
            f"--- current: {one}\n{self.current.rstrip()}\n"
            f"--- incoming: {other}\n{self.incoming.rstrip()}"
        )

    @cached_property
    def facts(self):
        return [flatten(root) for root in self.roots]

    def replayed(self, first=0):
        """One side's edits and then the other's: a right merge of most pairs that have one."""
        root = self.sides[first].root.copy()
        for step in self.sides[1 - first].steps:
            apply(root, step)
        return root


def pair(seed):
    random = Random(seed)
    plain = random.random() < 0.3
    while not (case := attempt(seed, random, plain)):
        pass
    return case


def attempt(seed, random, plain):
    writer = Writer(random, plain)
    author = Editor(writer, writer.note())
    if random.random() < 0.15:
        author.edit([], {"repeat": 1})
    root = author.root
    if lists_touch(root):
        return None
    focus = region(root, random)
    shared = Editor(writer, root)
    if random.random() < 0.12:
        shared.edit(focus)
    sides = shared.fork(), shared.fork()
    for side in sides:
        for _ in range(random.choice([1, 1, 2, 3]) - len(shared.names)):
            side.edit(focus)
    if len(sides[1].names + shared.names) < 3 and random.random() < 0.25:
        sides[1].rival(sides[0])
    case = Pair(seed, plain, writer.style(), root, shared, sides)
    differ = len({case.base, case.current, case.incoming}) == 3
    return case if differ and all(map(writable, case.roots)) and legible(case) else None


def region(root, random):
    """Where both sides mostly work: a node, its neighbours and what it stands under."""
    parents = root.parents()
    node = random.choice([node for node in root.walk() if not node.kids])
    focus = [node.id] + [kid.id for kid in parents[node.id].kids] * 2
    while (node := parents[node.id]) is not root:
        focus.append(node.id)
    return focus


def depth(node):
    return max((1 + depth(kid) for kid in node.kids if kid.kind == "section"), default=0)


def writable(root):
    return root.shown() and not lists_touch(root) and depth(root) <= DEEPEST_HEADING


def legible(case):
    """Whether the texts show enough of what was done for `meaning` to list every reading."""
    base, one, other = case.facts
    copies = Counter(fact.subject for fact in (one | other | base).values())
    return max(copies.values()) <= MOST_COPIES and not any(
        renamed_past_knowing(base, side) or met_by_chance(base, side, rest, moves)
        for side, rest, moves in ((one, other, case.moves[1]), (other, one, case.moves[0]))
    )


def renamed_past_knowing(base, side):
    """A renamed thing is known only by what it holds, so most of that must be as it was."""
    for id in base.keys() & side.keys():
        if base[id].subject != side[id].subject:
            old, new = set(under(base, id)), set(under(side, id))
            if 2 * len(old & new) <= len(old | new):
                return True
    return False


def met_by_chance(base, side, rest, moves):
    """Whether two things look like one addition by both sides, or one such addition like two."""
    moved = set().union(*moves)
    for id in side.keys() - base.keys():
        new = side[id]
        if id in rest:
            if rest[id].home != new.home:
                return True
            continue
        for other, fact in rest.items():
            arrived = other not in base or fact.words != base[other].words
            arrived |= other in moved and fact.home == new.home
            if arrived and fact.words == new.words:
                return True
    return False

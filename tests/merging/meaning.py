"""What a merge must mean, worked out from identities and never from text.

A version is flattened to facts, each with a home: the heading, lead-in, item, table, fence or key
that it stands under. Paragraphs and lists are only groups of facts. Where the texts allow several
accounts of what a side did, each is a reading, and a merge may follow any of them.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import combinations, permutations, product
from operator import attrgetter
from typing import NamedTuple

from merging.document import DATA, NAMELESS, PROSE


class Fact(NamedTuple):
    kind: str
    words: str
    tick: bool | None = None
    cells: frozenset = frozenset()  # A row's (header, cell) pairs; a table's (header, "").
    home: int = 0
    group: int | None = None
    subject: str = ""

    @property
    def content(self):
        return self[:4]


class Contradiction(Exception):
    pass


@dataclass
class Meaning:
    versions: tuple  # The base and both sides, in one reading.
    moves: list  # For each side, the ids that each of its moves took along.
    facts: dict = field(default_factory=dict)
    homes: dict = field(default_factory=dict)  # Where each fact may stand.
    optional: set = field(default_factory=set)
    loose: set = field(default_factory=set)  # Groups whose bounds cannot be told.
    doubt: str = ""  # Why a conflict is right too, if it is.


def flatten(root):
    """Facts by id, in the order of the text."""
    facts = {}

    def visit(parent, home, group):
        for node in parent.kids:
            if node.kind in NAMELESS:
                visit(node, home, node.id)
                continue
            words, cells = node.text, {(column, "") for column in node.columns}
            if node.kind == "row":
                words = node.subject
                cells = {(column, node.cell(column)) for column in parent.columns}
                cells = {cell for cell in cells if cell[1]}
            facts[node.id] = Fact(
                node.kind, words, node.tick, frozenset(cells), home, group, node.subject
            )
            visit(node, node.id, None)

    visit(root, 0, None)
    return facts


def under(facts, home):
    return [id for id, fact in facts.items() if fact.home == home]


def inversions(one, other):
    """The pairs that two orders both have, and have the other way round."""
    rank = {id: at for at, id in enumerate(other)}
    return [(a, b) for a, b in combinations([i for i in one if i in rank], 2) if rank[a] > rank[b]]


def fewest_moves(one, other):
    rank, runs = {id: at for at, id in enumerate(other)}, {}
    for at in (rank[id] for id in one if id in rank):
        runs[at] = 1 + max((run for last, run in runs.items() if last < at), default=0)
    return len(runs) - max(runs.values(), default=0)


def effort(base, side):
    """How many edits it takes to get from the base to a side."""
    kept = base.keys() & side.keys()
    homes = {side[id].home for id in kept}
    return (
        len(base.keys() ^ side.keys())
        + sum(base[id].content != side[id].content for id in kept)
        + sum(base[id].home != side[id].home for id in kept)
        + sum(fewest_moves(under(base, home), under(side, home)) for home in homes)
    )


def renamed(side, ids):
    return {ids.get(id, id): f._replace(home=ids.get(f.home, f.home)) for id, f in side.items()}


def among_copies(base, side):
    """Which copy of a repeated line is which? Any answer of no more edits than the truth."""
    both = side | base
    found = [side]
    for subject, count in Counter(fact.subject for fact in both.values()).items():
        if count == 1:
            continue
        copies = [id for id, fact in both.items() if fact.subject == subject]
        here = [id for id in copies if id in side]
        names = copies + [-id for id in here if id in base][:1]
        found = [
            renamed(version, dict(zip(here, ids, strict=True)))
            for version in found
            for ids in permutations(names, len(here))
        ]
        most = effort(base, side)
        found = [version for version in found if effort(base, version) <= most]
    return found


def neighbours(order, id, among):
    order = [None, *(other for other in order if other in among or other == id), None]
    at = order.index(id)
    return order[at - 1], order[at + 1]


def replacements(base, side, other):
    """New words where old ones went are a removal and an addition, or else an edit."""
    links = []
    for old, new in product(base.keys() - side.keys(), side.keys() - base.keys() - other.keys()):
        home = base[old].home
        if (base[old].kind, home) == (side[new].kind, side[new].home):
            before, after = under(base, home), under(side, home)
            was, now = neighbours(before, old, after), neighbours(after, new, before)
            if was[0] == now[0] or was[1] == now[1]:
                links.append((new, old))
    for count in range(4):
        for chosen in combinations(links, count):
            if len({id for link in chosen for id in link}) == 2 * count:
                yield renamed(side, dict(chosen))


def readings(base, one, other):
    """The true reading, and then the others."""
    yield base, one, other
    accounts = (
        [told for copy in among_copies(base, side) for told in replacements(base, copy, rest)]
        for side, rest in ((one, other), (other, one))
    )
    for sides in product(*accounts):
        yield base, *sides


def meaning(versions, moves):
    """What one reading requires of a merge. Raises Contradiction if there can be none."""
    base, one, other = versions
    result = Meaning(versions, moves)
    for id in one | other:
        if id in one and id in other:
            keep(result, id)
        elif id in base:
            drop(result, id, 0 if id in one else 1)
        else:
            result.facts[id] = (one.get(id)) or other[id]
            result.homes[id] = {result.facts[id].home}
    for side, rest in ((one, other), (other, one)):
        check_groups(result, side, rest)
        check_renames(result, side, rest)
    check_homes(result)
    check_rivals(result)
    check_orders(result)
    return result


def keep(result, id):
    base, one, other = result.versions
    a, b, old = one[id], other[id], base.get(id)
    if old is None:
        result.facts[id] = a._replace(cells=a.cells | b.cells)
        result.homes[id] = {a.home}
        if a.cells != b.cells:
            result.doubt = "both added one thing, but not alike"
        if a.content[:3] != b.content[:3]:
            raise Contradiction(f"both added {a.words!r}, with other words")
        return
    homes = {b.home if a.home == old.home else a.home}
    if len({old.home, a.home, b.home}) == 3:
        # It may leave a paragraph or list, though, while the other side moves that.
        whole = old.group and sum(fact.group == old.group for fact in base.values()) > 1
        if not whole or (a.group == old.group) == (b.group == old.group):
            raise Contradiction(f"both moved {old.words!r}, to different places")
        homes = {b.home if a.group == old.group else a.home}
        result.doubt = f"both moved {old.words!r}"
    fact = b if a.content == old.content else a
    if len({old.content, a.content, b.content}) == 3:
        fact = combine(old, a, b)
        result.doubt = f"both changed {old.words!r}"
    result.facts[id] = fact._replace(group=b.group if a.group == old.group else a.group)
    result.homes[id] = homes
    if a.home != b.home and shifted(result, id, 0 if a.home == old.home else 1):
        result.doubt = f"both moved {old.words!r}"
    if len({old.group, a.group, b.group}) == 3:
        result.doubt = f"both moved {old.words!r}"


def without_new_columns(fact, old):
    return fact._replace(cells=frozenset(c for c in fact.cells if c[0] in dict(old.cells)))


def combine(old, a, b):
    """Two changes of one fact agree only if one includes the other, or is just a new column."""
    if a.subject == b.subject:
        added = {cell for cell in a.cells | b.cells if cell[0] not in dict(old.cells)}
        a, b = without_new_columns(a, old), without_new_columns(b, old)
        for less, more in ((a, b), (b, a)):
            parts = zip(old.content, less.content, more.content, strict=True)
            if all(mine in (was, theirs) for was, mine, theirs in parts):
                return more._replace(cells=more.cells | added)
    what = "a tick against new words" if a.tick != b.tick else "two changes"
    raise Contradiction(f"{what} of {old.words!r}")


def shifted(result, id, which):
    """Whether a side can be said to have moved a fact within its home."""
    base, side = result.versions[0], result.versions[1 + which]
    before, after = under(base, base[id].home), under(side, base[id].home)
    rest = [other for other in before if other != id]
    moved = any(id in move for move in result.moves[which])
    return moved or fewest_moves(rest, after) < fewest_moves(before, after)


def drop(result, id, which):
    """One side has a fact that the other removed."""
    base, side, remover = result.versions[0], result.versions[1 + which], result.versions[2 - which]
    old, fact = base[id], side[id]
    if fact.content != old.content:
        if old.kind != "row" or without_new_columns(fact, old).content != old.content:
            raise Contradiction(f"{old.words!r} was changed and removed")
        result.doubt = "a removed row got a new cell"
    if fact.home != old.home or shifted(result, id, which):
        result.doubt = f"{old.words!r} was moved and removed"
    # Taken out of something that was removed as a whole, it may have been saved.
    whole = old.home and old.home not in remover
    whole |= old.group is not None and all(f.group != old.group for f in remover.values())
    if (whole and (fact.home, fact.group) != (old.home, old.group)) or fact.home in result.optional:
        result.optional.add(id)
        result.facts[id], result.homes[id] = fact, {fact.home}


def check_groups(result, side, rest):
    base = result.versions[0]
    for id, fact in side.items():
        if fact.group is None or (id in base and base[id].group == fact.group):
            continue
        if id in base:
            result.loose |= {fact.group, base[id].group}
        mates = [k for k, old in base.items() if old.group == fact.group]
        homes = {rest[k].home for k in mates if k in rest}
        stays = any(
            rest[k].group == fact.group and rest[k].home == base[k].home for k in mates if k in rest
        )
        if mates and id in result.facts and not stays:
            result.doubt = f"{fact.words!r} was put in a paragraph or list that went away"
            result.loose.add(fact.group)
            if fact.kind in PROSE:
                result.homes[id] |= homes
    for id, old in base.items():
        if id in side and side[id].group != old.group:
            result.loose |= {old.group, side[id].group}
    kept = {base[id].group for id in base.keys() & side.keys()}
    result.loose |= {old.group for old in base.values()} - kept


def check_renames(result, side, rest):
    base = result.versions[0]
    for id in base.keys() & side.keys() & rest.keys():
        # One word can turn a lead-in into its opposite.
        name = attrgetter("words" if base[id].kind == "lead" else "subject")
        if name(side[id]) in (name(base[id]), name(rest[id])):
            continue
        before = set(under(base, id))
        if set(under(rest, id)) - before:
            if side[id].subject != base[id].subject and before.isdisjoint(under(side, id)):
                raise Contradiction(f"text was added under {base[id].words!r}, which was replaced")
            result.doubt = f"text was added under {base[id].words!r}, which has other words now"


def check_homes(result):
    base, facts = result.versions[0], result.facts
    for id, fact in facts.items():
        homes = {home for home in result.homes[id] if not home or home in facts}
        if not homes and id not in result.optional:
            raise Contradiction(f"{fact.words!r} was put under something removed")
        result.homes[id] = homes
    for id, fact in facts.items():
        above, seen = id, set()
        while above and result.homes[above]:
            if above in seen:
                raise Contradiction(f"{fact.words!r} was moved under itself")
            seen.add(above)
            above = min(result.homes[above])
        if fact.kind == "row" and result.homes[id]:
            table = facts[min(result.homes[id])]
            if dict(fact.cells).keys() - dict(table.cells).keys():
                raise Contradiction(f"{fact.words!r} has a cell that its new table lacks")
            if len(fact.cells) < len(table.cells) and any(
                id not in side or side[id].home != fact.home for side in result.versions[1:]
            ):
                result.doubt = f"{fact.words!r} has no cell for a new column"
    lived_in = {home for id in facts.keys() - result.optional for home in result.homes[id]}
    for id in {old.home for old in base.values()} & facts.keys() - lived_in:
        if facts[id].kind not in ("section", "item"):
            result.doubt = f"nothing is left under {facts[id].words!r}"


def check_rivals(result):
    base, one, other = result.versions
    places = defaultdict(list)
    for id, fact in result.facts.items():
        if id not in base and not (id in one and id in other):
            places[fact.subject].append(id)
    for ids in places.values():
        if any(id in one for id in ids) and any(id in other for id in ids):
            a, b = (result.facts[id] for id in ids[:2])
            if a.kind in DATA and a.home == b.home:
                raise Contradiction(f"both added the key {a.subject!r}, with other values")
            result.doubt = f"both added something about {a.subject!r}"


def tangled(base, one, other):
    """Whether both sides changed an order, and their changes meet."""
    disputed = inversions(one, other)
    if any(a not in base or b not in base for a, b in disputed):
        return True
    first, second = ({id for ids in inversions(base, side) for id in ids} for side in (one, other))
    return bool(disputed and first & second)


def check_orders(result):
    for home in {0, *(fact.home for fact in result.facts.values())}:
        if tangled(*(under(version, home) for version in result.versions)):
            result.doubt = "both changed one order"

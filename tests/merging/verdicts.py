"""Judge a merge of a pair."""

import re
from collections import Counter, defaultdict
from itertools import combinations, permutations, product
from typing import NamedTuple

from merging.document import ONE_A_LINE, PROSE, blocks, lists_touch
from merging.meaning import (
    Contradiction,
    inversions,
    meaning,
    neighbours,
    readings,
    tangled,
    under,
)
from merging.reader import Garbled, read

RIGHT, WRONG, NEEDLESS, RIGHTFUL = "right", "wrong", "needless conflict", "rightful conflict"


class Verdict(NamedTuple):
    kind: str
    reason: str = ""  # For a wrong merge: the kind of fault, a colon, and the details.


def judge(pair, text, disputed):
    if disputed:
        reason = excuse(pair)
        return Verdict(RIGHTFUL, reason) if reason else Verdict(NEEDLESS, "the edits fit together")
    reason = fault(pair, text) or lost_bytes(pair, text)
    return Verdict(WRONG, reason) if reason else Verdict(RIGHT)


def meanings(pair):
    for versions in readings(*pair.facts):
        try:
            yield meaning(versions, pair.moves)
        except Contradiction as contradiction:
            yield contradiction


def excuse(pair):
    """Why a conflict is right, if it is."""
    for meant in meanings(pair):
        if reason := str(meant) if isinstance(meant, Contradiction) else meant.doubt:
            return reason
    if any(lists_touch(pair.replayed(first), ["lead"]) for first in (0, 1)):
        return "a list would come to stand under a lead-in"
    return None


def fault(pair, text):
    """What is wrong by the true reading, unless some reading finds nothing wrong."""
    try:
        found = read(text, [fact for version in pair.facts for fact in version.values()])
    except Garbled as error:
        return f"garbled: {error}"
    first = None
    for meant in meanings(pair):
        if isinstance(meant, Contradiction):
            reason = f"contradiction merged: {meant}"
        elif not (reason := mismatch(meant, found)):
            return None
        first = first or reason
    return first


def mismatch(meant, found):
    wanted, got = defaultdict(list), defaultdict(list)
    for facts, ids in ((meant.facts, wanted), (found, got)):
        for id, fact in facts.items():
            ids[fact.content].append(id)
    for content, places in got.items():
        if len(places) > len(wanted.get(content, ())):
            return surplus(meant, found[places[0]])
    for content, ids in wanted.items():
        if len(got.get(content, ())) < len(set(ids) - meant.optional):
            return f"lost: {content[1]!r}"
    first = None
    # Each way to say which copy of a repeated line is which.
    for choice in product(*(permutations(wanted[key], len(got[key])) for key in got)):
        ids = {0: 0}
        for places, chosen in zip(got.values(), choice, strict=True):
            ids.update(zip(places, chosen, strict=True))
        facts = {ids[at]: fact._replace(home=ids[fact.home]) for at, fact in found.items()}
        reason = misplaced(meant, facts) or regrouped(meant, facts) or disordered(meant, facts)
        if not reason:
            return None
        first = first or reason
    return first


def surplus(meant, fact):
    for right in meant.facts.values():
        if right.content == fact.content:
            return f"doubled: {fact.words!r}"
    for right in meant.facts.values():
        if right.content[:2] == fact.content[:2]:
            return f"{'tick' if right.tick != fact.tick else 'cells'} wrong: {fact.words!r}"
    if any(old.content == fact.content for old in meant.versions[0].values()):
        return f"resurrected: {fact.words!r}"
    return f"garbled: nobody wrote the {fact.kind} {fact.words!r}"


def misplaced(meant, facts):
    for id in meant.facts.keys() - meant.optional - facts.keys():
        return f"lost: {meant.facts[id].words!r}"
    for id, fact in facts.items():
        if fact.home not in meant.homes[id]:
            home = repr(facts[fact.home].words) if fact.home else "no heading"
            return f"misplaced: {fact.words!r} stands under {home}"
    return None


def regrouped(meant, facts):
    groups = {id: meant.facts[id].group for id, fact in facts.items() if fact.kind in PROSE}
    for a, b in combinations([id for id in groups if groups[id] not in meant.loose], 2):
        together = facts[a].group == facts[b].group
        if together != (groups[a] == groups[b]):
            what = "joined" if together else "split"
            return f"paragraphs {what}: {facts[a].words!r} and {facts[b].words!r}"
    return None


def disordered(meant, facts):
    for home in {fact.home for fact in facts.values()}:
        for a, b in inverted(meant, home, under(facts, home)):
            return f"out of order: {facts[b].words!r} stands before {facts[a].words!r}"
    return None


def inverted(meant, home, order):
    """The pairs under one home that should be the other way round."""
    base, *sides = (under(version, home) for version in meant.versions)
    knotted, old = tangled(base, *sides), meant.versions[0]
    # What changed its paragraph or list goes wherever the other side takes that.
    carried = {
        id
        for version in meant.versions[1:]
        for id in base
        if id in version and version[id].group != old[id].group
    }
    for which in (0, 1):
        side, rest, facts = sides[which], sides[1 - which], meant.versions[1 + which]
        moves = meant.moves[1 - which]
        moved = set().union(*moves)
        reordered = inversions(base, rest) or knotted
        fixed = set(side) & set(rest) & set(order)
        for a, b in inversions(side, order):
            if moves and carried & {a, b}:
                continue
            if a in rest and b in rest:
                agreed = rest.index(a) < rest.index(b)
                if agreed or (not knotted and base.index(a) > base.index(b)):
                    yield a, b
                continue
            if moved & {a, b} and not reordered:
                continue
            if not reordered:
                yield a, b
            elif not knotted and len(moves) < 2 and not moved & {a, b}:
                # An addition may follow either neighbour, or its paragraph, past the rest.
                followed = any(
                    facts[id].group in moved or anchored(id, side, order, fixed)
                    for id in {a, b} - fixed
                )
                run = side[side.index(a) : side.index(b) + 1]
                if not followed or (fixed.isdisjoint(run) and facts[a].group == facts[b].group):
                    yield a, b


def anchored(id, side, order, among):
    was, now = neighbours(side, id, among), neighbours(order, id, among)
    return was[0] == now[0] or was[1] == now[1]


def bare(line):
    """A line without what depends on its neighbours: indent, number, comma and padding."""
    return " ".join(re.sub(r"^\s*\d+[.)] |,$|-{3,}", " ", line).split())


def lost_bytes(pair, text):
    base, one, other = (
        {node.id: (node, lines) for node, lines in blocks(root, pair.style)} for root in pair.roots
    )
    copies = Counter(
        fact.subject for fact in (pair.facts[1] | pair.facts[2] | pair.facts[0]).values()
    )
    # When both sides change the outline, a heading can get a level that it has on neither.
    relevelled = all(
        any(
            f.kind == "section" and side.get(id, f).home != f.home
            for id, f in pair.facts[0].items()
        )
        for side in pair.facts[1:]
    )
    for id in base.keys() & one.keys() & other.keys():
        (node, old), (_, a), (_, b) = base[id], one[id], other[id]
        parts = [p for version in (base, one, other) for p in version[id][0].walk()]
        parts = [node] if node.kind == "section" else parts
        if (node.kind == "section" and relevelled) or any(copies[p.subject] > 1 for p in parts):
            continue
        # What one side moves in here can bring the other side's edit along.
        settled = {p.id for p in parts} & pair.facts[0].keys() <= {p.id for p in node.walk()}
        if old == a == b:
            if "\n".join(["", *old, ""]) not in f"\n{text}\n":
                return f"bytes changed: the untouched block that starts with {old[0]!r}"
            continue
        lines = text.split("\n")
        if old not in (a, b) or not settled:
            widths = {version[id][0].width for version in (base, one, other)}
            if node.kind == "paragraph" and widths != {ONE_A_LINE}:
                continue
            old, a, b, lines = ([*map(bare, version)] for version in (old, a, b, lines))
        for line in old:
            kept = line.strip() and old.count(line) == 1 and line in a and line in b
            if kept and line not in lines:
                return f"bytes changed: {line!r}"
    return None

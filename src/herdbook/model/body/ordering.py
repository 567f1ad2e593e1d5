"""The order of one parent's children, and which additions of the two sides are one."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator

from herdbook.model.body.matching import rising
from herdbook.model.body.tree import BASE, CURRENT, INCOMING, SIDES, Node, Part, has_stop

_MOST_COMPARED = 100_000

# For each place in the base, by the index of the node before it, what a side put there.
Runs = dict[int, list[Node]]


def is_label(node: Node) -> bool:
    """A paragraph such as `Never:`, which serves as a heading for the list or code below it."""
    if node.kind != "paragraph" or not node.children:
        return False
    last = node.children[-1].own
    bold = len(node.children) == 1 and last[:2] == last[-2:] and last[:2] in ("**", "__")
    return bold or last.rstrip("*_").endswith((":", "："))


def runs_of(parent: Part, side: int, moves: bool = True) -> tuple[Runs, set[Part]]:
    """What a side added or moved, by place; and the children that it left in their order."""
    was, now = parent.nodes[BASE], parent.nodes[side]
    place = {node.part: index for index, node in enumerate(was.children if was else ())}
    children = now.children if now else []
    kept = [node.part for node in children if node.part in place]
    steady = {kept[at] for at in rising([place[part] for part in kept])}
    runs, last = defaultdict(list), -1
    for node in children:
        if node.part in steady:
            last = place[node.part]
        elif moves or node.part not in place:
            runs[last].append(node)
    return runs, steady if moves else set(kept)


def unite(parent: Part, related: bool) -> None:
    """Make one part of what both sides added here alike, and so on downwards."""
    was, current, incoming = parent.nodes
    if not (current and incoming and current.children and incoming.children):
        return
    if was and was.key in (current.key, incoming.key):
        return
    added = [_additions(parent, side) for side in SIDES]
    if not all(added):
        return
    for place in added[0].keys() & added[1].keys():
        for ours, theirs in _same_at_one_place(added[0][place], added[1][place]):
            _join(ours, theirs, related)
    # An item is the same one wherever in its list each side put it.
    waiting = defaultdict(list)
    for node in (node for run in added[0].values() for node in run):
        if not node.part.nodes[INCOMING] and (name := _name(node)):
            waiting[name].append(node)
    pairs = [
        (waiting[name].pop(0), node)
        for run in added[1].values()
        for node in run
        if not node.part.nodes[CURRENT] and waiting[name := _name(node)]
    ]
    if related or len(pairs) != 1 or not _heads_both(*pairs[0]):
        for ours, theirs in pairs:
            _join(ours, theirs, related)


def _heads_both(ours: Node, theirs: Node) -> bool:
    """A word or two above each side's lines, such as a date, stays above each."""
    if ours.kind != "sentence" or len(ours.words) >= 3 or has_stop(ours.head):
        return False
    above = [node.previous and node.previous.part for node in (ours, theirs)]
    first = above[0] is above[1] and (not above[0] or above[0].nodes[BASE] is not None)
    below = ours.following, theirs.following
    return first and all(node and not node.part.nodes[BASE] for node in below)


def _additions(parent: Part, side: int) -> Runs:
    """By place, where places with only removed nodes between them count as one."""
    was, places, last = parent.nodes[BASE], {-1: -1}, -1
    for index, node in enumerate(was.children if was else ()):
        stays = all(node.part.parent_in(one) is parent for one in SIDES)
        places[index] = last = index if stays else last
    found: Runs = defaultdict(list)
    for place, run in runs_of(parent, side)[0].items():
        if new := [node for node in run if node.part.nodes[BASE] is None]:
            found[places[place]] += new
    return found


def _name(node: Node) -> object:
    """What makes two additions under one parent the same, wherever they stand there."""
    if node.title:
        return node.kind, node.title
    if node.kind == "sentence":
        return None if is_fragment(node) else node.key
    if node.kind == "paragraph":
        return node.key if len(node.words) >= 3 and not is_label(node) else None
    return node.key if node.kind in ("row", "item", "table", "quote") else None


def is_fragment(node: Node) -> bool:
    return node.linked or bool(node.following and node.following.linked)


def _same_at_one_place(ours: list[Node], theirs: list[Node]) -> Iterator[tuple[Node, Node]]:
    short, long = sorted((ours, theirs), key=len)
    keys = [",".join(f"{node.key}" for node in run) for run in (short, long)]
    if (at := f",{keys[1]},".find(f",{keys[0]},")) >= 0:
        inside = long[keys[1][:at].count(",") :]
        yield from zip(*((short, inside) if short is ours else (inside, short)), strict=False)
        return
    if ours[0].kind in ("sentence", "line", "item", "row"):
        return
    for index, (one, other) in enumerate(zip(ours, theirs, strict=False)):
        followers = [run[index + 1 : index + 2] for run in (ours, theirs)]
        if one.kind != other.kind or not _is_one_block(one, other, followers):
            return
        yield one, other


def _is_one_block(one: Node, other: Node, followers: list[list[Node]]) -> bool:
    if one.kind == "list":
        return one.children[0].head[0].isdigit() == other.children[0].head[0].isdigit()
    if one.kind == "table":
        return one.own == other.own
    if one.kind == "paragraph" and (is_label(one) or is_label(other)):
        lists = all(nodes and nodes[0].kind == "list" for nodes in followers)
        return one.key == other.key and lists
    if one.kind == "paragraph":
        # Lines that each side put straight under a heading, or into an empty body.
        was = one.parent and one.parent.part.nodes[BASE]
        tight = all((node.lead or "").count("\n") < 2 for node in (one, other))
        tight &= not (was and was.children and was.children[0].kind != "section")
        keys = [{node.key for node in side.children} for side in (one, other)]
        return tight or keys[0] <= keys[1] or keys[1] <= keys[0]
    return one.key == other.key


def _join(ours: Node, theirs: Node, related: bool) -> None:
    ours.part.take(INCOMING, theirs)
    unite(ours.part, related)


def ordered(parent: Part, members: Container[Part]) -> tuple[list[Part], bool]:
    """The members in order, and whether the sides put some of them in contrary orders."""
    was = parent.nodes[BASE]
    sides = [[node.part for node in one.children] if one else None for one in parent.nodes]
    for own, other in ((CURRENT, INCOMING), (INCOMING, CURRENT)):
        only = sides[own]
        if only is not None and sides[other] in (None, only, sides[BASE]):
            return [part for part in only if part in members], False
    runs = [runs_of(parent, side) for side in SIDES]
    result = _woven(was, runs, members)
    moved = [
        {n.part for run in one.values() for n in run}.intersection(sides[0] or ())
        for one, _ in runs
    ]
    if not all(moved) or _keeps_orders(result, sides, moved[0] | moved[1]):
        return result, False
    result = _woven(was, [runs[0], runs_of(parent, INCOMING, moves=False)], members)
    return result, not _keeps_orders(result, sides, moved[0] | moved[1])


def _woven(
    was: Node | None, runs: list[tuple[Runs, set[Part]]], members: Container[Part]
) -> list[Part]:
    (ours, _), (theirs, _) = runs
    placed = [{node.part for run in one.values() for node in run} for one in (ours, theirs)]
    placed[0] = {part for part in placed[0] if part in members}
    result: list[Part] = []
    for index, node in enumerate([None, *(was.children if was else ())], -1):
        if node and node.part not in placed[0] and node.part not in placed[1]:
            result.append(node.part)
        if index in ours or index in theirs:
            first, second = ours.get(index, []), theirs.get(index, [])
            result += _together(first, second, placed[0].__contains__)
    result = [part for part in result if part in members]
    # What follows a heading belongs to it, so blocks come before any heading.
    return sorted(result, key=lambda part: part.any.kind == "section")


def _together(ours: list[Node], theirs: list[Node], is_ours: Callable[[Part], bool]) -> list[Part]:
    """Two runs at one place. Each stays whole, and current's goes first unless it belongs below."""
    own = {node.part for node in ours}
    before: dict[Part, list[Part]] = {}
    waiting: list[Part] = []
    for node in theirs:
        if node.part in own:
            before[node.part], waiting = waiting, []
        elif not is_ours(node.part):
            waiting.append(node.part)
    result = [part for node in ours for part in (*before.get(node.part, ()), node.part)]
    if ours and waiting and not before and _pull(theirs) > _pull(ours):
        return [*waiting, *result]
    return [*result, *waiting]


def _pull(run: list[Node]) -> int:
    """How much more a run belongs with what is above it than with what is below."""
    first, last = run[0], run[-1]
    if first.kind == "line":
        solid = next((node.own for node in run if node.own.strip()), "")
        opens = not first.own.strip() or solid.lstrip().startswith("[")
        return 2 * (len(solid) - len(solid.lstrip())) - opens
    above, below = first.previous, last.following
    goes_on = bool(above and above.guessed and first.linked)
    leads_in = bool(below and below.guessed and below.linked)
    labelled = bool(above and is_label(above) and first.kind != "paragraph")
    return (goes_on or labelled) - (leads_in or is_label(last))


def _keeps_orders(result: list[Part], sides: list[list[Part] | None], moved: set[Part]) -> bool:
    """Whether each two parts stand as in the side that changed their order, if one did."""
    merged, base, ours, theirs = (
        {part: at for at, part in enumerate(parts or ())} for parts in (result, *sides)
    )
    common = [part for part in result if part in base and part in ours and part in theirs]
    if len(common) * len(moved) > _MOST_COMPARED:
        return False
    for one in moved.intersection(common):
        for other in common:
            was = base[one] < base[other]
            turned = (ours[one] < ours[other]) != was or (theirs[one] < theirs[other]) != was
            if (merged[one] < merged[other]) != (was != turned):
                return False
    return True

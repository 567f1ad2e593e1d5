"""Write the merged tree with the bytes that the versions have, and check that it reads back."""

import re
from collections.abc import Sequence
from typing import TypeVar

from herdbook.model.body.placing import Plan
from herdbook.model.body.tree import BASE, CURRENT, Node, Part, flat, has_stop, indent_of

T = TypeVar("T")

# A block's depth, its kind, and its text.
Outline = list[tuple[int, str, str]]

_BY_LINE = ("item", "row", "line")
_SPACE = re.compile(r"(\s+)")


def _changed(base: T | None, ours: T | None, theirs: T | None) -> T | None:
    """Of the versions that have one, the value of a side that changed it; current's if both did."""
    if ours is None or (ours == base and theirs is not None):
        return base if theirs is None else theirs
    return ours


def _shifted(text: str, old: str, new: str) -> str:
    if old == new or "\n" not in text:
        return text
    return re.sub(r"(?<=\n)([ \t>]*?)[ \t]+(?=\n)", r"\1", text.replace(f"\n{old}", f"\n{new}"))


def outline_of(node: Node, depth: int = 0) -> Outline:
    """Of a tree whose paragraphs are not cut. A list is only its items, whatever their markers."""
    if node.kind == "paragraph":
        return [(depth, "paragraph", flat(node.head, node.indent))]
    own = [] if node.kind == "list" else [(depth, node.kind, node.own.strip() + node.tick[:3])]
    depth += len(own)
    return own + [entry for child in node.children for entry in outline_of(child, depth)]


class Writer:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.outline: Outline = []
        self.text = self._written(plan.root, "", 0)

    def _versions(self, part: Part) -> Sequence[Node | None]:
        return (None, part.nodes[CURRENT], None) if part in self._plan.pinned else part.nodes

    def _written(self, part: Part, indent: str, depth: int, marker: str = "") -> str:
        """`indent` is what stands before the part on a line that continues it."""
        nodes = self._versions(part)
        was, ours, theirs = nodes
        says = _changed(*(node.own if node else None for node in nodes))
        fitting = [node if node and (node.own == says or node is was) else None for node in nodes]
        source = next(node for node in (*fitting[1:], was) if node and node.own == says)
        kind = source.kind
        heads = [_shifted(n.head, _outer_indent(n), indent) if n else None for n in fitting]
        head = _changed(*heads) or ""
        if not source.children and kind in ("sentence", "line", "row"):
            if kind != "sentence":
                self.outline.append((depth, kind, source.own.strip()))
            elif was and ours and theirs and was.own != says and ours.own != theirs.own:
                other = ours if source is theirs else theirs
                return _rewrapped(heads[BASE] or "", head, other, indent)
            return head

        children = [child for child in self._plan.children[part] if self._is_written(child)]
        tick = ""
        if kind == "item" and marker and _style(head) != _style(marker):
            head = marker  # Another marker would start another list.
        if kind in ("item", "quote") and children:
            head += " " * (kind == "item" and not head[-1].isspace())
            indent = indent_of(head) if "\n" in head else indent + indent_of(head)
            ticks = [node.tick if node else None for node in nodes]
            own = part in self._plan.disputes.own_tick
            tick = (ticks[CURRENT] if own else _changed(*ticks)) or ""
        at = len(self.outline)
        if kind != "list":
            self.outline.append((depth, kind, source.own.strip() + tick[:3]))
        pieces = [head + tick]
        last, marker = None, _marker(nodes) if kind == "list" else ""
        for child in children:
            led = last or kind in ("section", "table", "fence")
            lead = self._lead(part, last, child, indent, pieces) if led else ""
            indents = "\n" in lead and child.any.kind not in ("sentence", "line", "row")
            inner = indent_of(lead) if indents else indent
            pieces += [lead, self._written(child, inner, depth + (kind != "list"), marker)]
            last = child
        tails = (_shifted(node.tail, node.indent, indent) if node else None for node in nodes)
        text = "".join(pieces) + (_changed(*tails) or "")
        if kind == "paragraph":
            self.outline[at] = (depth, kind, flat(text, indent))
        return text

    def _is_written(self, part: Part) -> bool:
        """A paragraph or a list that has lost all of its children is gone."""
        if part.any.kind not in ("paragraph", "list", "raw", "quote") or not part.any.children:
            return True
        return any(map(self._is_written, self._plan.children[part]))

    def _lead(
        self, parent: Part, last: Part | None, part: Part, indent: str, pieces: list[str]
    ) -> str:
        """What goes between two neighbours, or between a heading and the first block under it."""

        def lead_of(node: Node | None) -> str | None:
            if node is None or node.lead is None or node.parent is None:
                return None
            return _shifted(node.lead, node.parent.indent, indent)

        kind = part.any.kind
        nodes = part.nodes if parent not in self._plan.pinned else self._versions(part)
        beside = [node if node and _stands_after(node, last, parent) else None for node in nodes]
        rewritten = [node for node in beside if node and node.guessed and not beside[BASE]]
        lead = lead_of(rewritten[0]) if rewritten else _changed(*map(lead_of, beside))
        if lead is None:
            own = _changed(*map(lead_of, nodes))
            others = (node.following for node in (*nodes, *(last.nodes if last else ())) if node)
            near = next(filter(None, map(lead_of, others)), None)
            lead = self._new_lead(parent, last, part, own, near, indent)
        if kind == "sentence" and last and "\n" not in lead and not has_stop(pieces[-1]):
            if pieces[-1][-1:] in ":;," or not _wants_stop(last):
                return f"\n{indent}"
            pieces[-1] += "."
            return lead or " "
        return lead

    def _new_lead(
        self,
        parent: Part,
        last: Part | None,
        part: Part,
        own: str | None,
        near: str | None,
        indent: str,
    ) -> str:
        """For neighbours that no version has. `near` is what stands after one of the two."""
        kind, before = part.any.kind, last.any.kind if last else None
        if kind == "sentence":
            return next(lead for lead in (own, near, f"\n{indent}") if lead is not None)
        if kind in _BY_LINE:
            return own or (near if kind == "item" else None) or f"\n{indent}"
        extra = (own or "").rpartition("\n")[2].removeprefix(indent) if own else ""
        if last is None:
            first = (node.children[0].lead for node in parent.nodes if node and node.children)
            tight = (next(first, own) or "").count("\n") < 2
        elif (kind == "list" and before in ("paragraph", "list")) or kind == before == "fence":
            tight = own is not None and own.count("\n") < 2
        else:
            tight = (
                kind == "section"
                and own is not None
                and own.count("\n") < 2
                and part.any.head.startswith("#")
            )
        return ("" if tight else f"\n{indent.rstrip()}") + f"\n{indent}{extra}"


def _stands_after(node: Node, last: Part | None, parent: Part) -> bool:
    previous = node.previous.part if node.previous else None
    return previous is last and node.parent is not None and node.parent.part is parent


def _wants_stop(sentence: Part) -> bool:
    """It shares its line with other sentences, or a side has given it its first full stop."""
    was, *sides = sentence.nodes
    if was and not has_stop(was.head) and any(node and has_stop(node.head) for node in sides):
        return True
    return any(n and n.lead and "\n" not in n.lead and not has_stop(n.head) for n in sides)


def _style(marker: str) -> str:
    return marker.strip()[-1]


def _marker(lists: Sequence[Node | None]) -> str:
    """A marker in the style that the merged list has."""
    markers = [node.children[0].head if node else None for node in lists]
    style = _changed(*(marker and _style(marker) for marker in markers))
    return next(marker for marker in markers if marker and _style(marker) == style)


def _outer_indent(node: Node) -> str:
    if node.kind == "sentence" and node.parent:
        return node.parent.indent
    return node.indent


def _rewrapped(base: str, edited: str, other: Node, indent: str) -> str:
    """An edited sentence, with the other side's line breaks around the edit."""
    layout = _shifted(other.head, _outer_indent(other), indent)
    if layout == base or ">" in indent:
        return edited
    old, new, wrapped = (_SPACE.split(text) for text in (base, edited, layout))
    if len(wrapped) != len(old):
        return edited
    most, start = min(len(old), len(new)), 0
    for step in (1, -1):
        for count in range(1, most - start, 2):
            word, gap = (count - 1, count) if step > 0 else (-count, -count - 1)
            if old[word] != new[word]:
                break
            new[gap] = wrapped[gap] if new[gap] == old[gap] else new[gap]
            start = count + 1 if step > 0 else start
    return "".join(new)

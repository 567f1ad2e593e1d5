"""A body as a tree in which every byte has an owner.

A node's text is its `head`, then each child's `lead` and text, then its `tail`.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, Literal

import pyromark

BASE, CURRENT, INCOMING = 0, 1, 2
SIDES = (CURRENT, INCOMING)

Kind = Literal[
    "root", "section", "list", "item", "quote", "paragraph", "table", "fence", "raw",
    "sentence", "row", "line", "rule",
]  # fmt: skip

# With these, the slowest merge stays under a second. The nodes are those of all three versions.
MOST_NODES = 21_000
MOST_EVENTS = 40_000
MOST_DEPTH = 40

_BLOCKS: dict[str, Kind] = {
    "Paragraph": "paragraph", "Heading": "section", "List": "list", "Item": "item",
    "BlockQuote": "quote", "Table": "table", "CodeBlock": "fence", "HtmlBlock": "raw",
}  # fmt: skip
# Links and entities do not bear on blocks. Without them a link's definition is a line like any.
_INERT = bytes.maketrans(b"[]&\f\v\0", b"xxxxxx")
_MARKER = re.compile(r"[\s>]*?([-*+]|\d{1,9}[.)])")
_TICK = re.compile(r"\[[ xX]\][ \t]+(?=\S)")
_FENCE = re.compile(r"`{3,}|~{3,}")
_NOT_INDENT = re.compile(r"[^ \t>]")
_QUOTED_BREAK = re.compile(r"\n[ \t>]*")
_WIDE_BREAK = re.compile(r"(?<=[\u3000-\u9fff]) (?=[\u3000-\u9fff])")
_CELL_EDGE = re.compile(r"\s*(?<!\\)\|\s*")


class TooComplexError(Exception):
    """Merging this would take too long."""


class Budget:
    def __init__(self) -> None:
        self._left = MOST_NODES

    def spend(self, nodes: int) -> None:
        self._left -= nodes
        if self._left < 0:
            raise TooComplexError


class Node:
    """`own` is what the node itself says, apart from layout, and `key` what all of it says.

    `lead` is None where the node starts on its parent's first line. `indent` is what comes before
    the content on a line that continues it. `linked` says that it may be one sentence with the
    node before it.
    """

    __slots__ = (
        *("kind", "head", "tail", "lead", "indent", "children", "parent", "own", "key", "title"),
        *(
            "tick",
            "level",
            "linked",
            "part",
            "beside",
            "guessed",
            "previous",
            "following",
            "_words",
        ),
    )

    def __init__(self, kind: Kind, head: str = "", own: str = "", indent: str = "") -> None:
        self.kind = kind
        self.head = head
        self.own = own
        self.indent = indent
        self.tail = self.tick = self.title = ""
        self.lead: str | None = None
        self.children: list[Node] = []
        self.parent: Node | None = None
        self.previous: Node | None = None
        self.following: Node | None = None
        self.key = self.level = 0
        self.linked = self.guessed = False
        self.part: Part = None  # type: ignore[assignment]
        # What came with this node in the place of an old one, or in the place of this old one.
        self.beside: tuple[Node, ...] = ()
        self._words: frozenset[str] | None = None

    def add(self, child: "Node", lead: str | None) -> None:
        child.parent, child.lead = self, lead
        if self.children:
            child.previous, self.children[-1].following = self.children[-1], child
        self.children.append(child)

    def forget_part(self) -> None:
        self.part, self.guessed = None, False  # type: ignore[assignment]

    def walk(self) -> Iterator["Node"]:
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed(node.children)

    @property
    def words(self) -> frozenset[str]:
        if self._words is None:
            self._words = words_of(" ".join(node.own for node in self.walk()))
        return self._words

    def seal(self) -> None:
        """Work out keys and titles, once the sentences are in."""
        for child in self.children:
            if child.children:
                child.seal()
            else:
                child.key = hash((child.kind, child.own))
        self.key = hash((self.kind, self.own, *[child.key for child in self.children]))
        if self.kind == "item" and self.children and self.children[0].kind == "paragraph":
            self.title = " ".join(sentence.own for sentence in self.children[0].children)


class Part:
    """One thing in the document, with its node in each version that has it."""

    __slots__ = ("nodes",)

    def __init__(self, version: int, node: Node) -> None:
        self.nodes: list[Node | None] = [None, None, None]
        self.take(version, node)

    def take(self, version: int, node: Node) -> None:
        self.nodes[version], node.part = node, self

    @property
    def any(self) -> Node:
        found = self.nodes[CURRENT] or self.nodes[INCOMING] or self.nodes[BASE]
        assert found is not None
        return found

    @property
    def old(self) -> Node:
        found = self.nodes[BASE]
        assert found is not None
        return found

    def parent_in(self, version: int) -> "Part | None":
        node = self.nodes[version]
        return node.parent.part if node and node.parent else None

    def children_in(self, version: int) -> list[Node]:
        node = self.nodes[version]
        return node.children if node else []

    def is_changed(self, side: int) -> bool:
        was, now = self.nodes[BASE], self.nodes[side]
        return now is not None and (was is None or was.key != now.key)

    def is_edited(self, side: int) -> bool:
        was, now = self.nodes[BASE], self.nodes[side]
        return was is not None and now is not None and was.own != now.own


def words_of(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[\u3000-\u9fff]|\d+(?:\.\d+)+|\w+", text.lower()))


def has_stop(sentence: str) -> bool:
    return sentence.rstrip("*_").endswith(tuple(".!?。！？"))


def flat(text: str, indent: str) -> str:
    """Prose without its line breaks."""
    if ">" in indent:
        text = _QUOTED_BREAK.sub(" ", text)
    text = " ".join(text.split())
    return text if text.isascii() else _WIDE_BREAK.sub("", text)


def indent_of(text: str) -> str:
    """What stands under the end of `text` on the next line: quote marks stay, markers go."""
    return _NOT_INDENT.sub(" ", text.rpartition("\n")[2])


def cells(row: str) -> list[str]:
    found = _CELL_EDGE.split(row.strip())
    return found[not found[0] : len(found) - (not found[-1])]


def parse(text: str, budget: Budget) -> Node:
    """The blocks of a body. A paragraph has its whole text as its head, for `sentences` to cut."""
    return _Parser(text, budget).root


class _Parser:
    def __init__(self, text: str, budget: Budget) -> None:
        self._budget = budget
        self._text = text
        # One byte for each character, so that the parser's positions are ours.
        masked = text.encode("ascii", "replace").translate(_INERT).decode()
        events = pyromark.events_with_range(masked, options=pyromark.Options.ENABLE_TABLES)
        self._events: Iterator[tuple[Any, Any]] = islice(events, MOST_EVENTS)
        self.root = Node("root")
        end = self._fill(self.root, 0, 0)
        if next(events, None):
            raise TooComplexError
        self.root.tail = text[end:]

    def _fill(self, parent: Node, at: int, depth: int) -> int:
        """Read blocks into a container whose own text ends at `at`. Returns where they end."""
        if depth > MOST_DEPTH:
            raise TooComplexError
        blocks: list[tuple[Node, int, int]] = []
        loose: list[int] = []  # A tight item's text comes without a paragraph around it.
        for event, span in self._events:
            start = None if isinstance(event, str) else event.get("Start")
            kind = "rule" if event == "Rule" else start and _BLOCKS.get(_name(start))
            closes = not kind and isinstance(event, dict) and _name(event.get("End")) in _BLOCKS
            if not kind and not closes:
                loose[1:] = [span["end"]] if loose else []
                loose = loose or [span["start"], span["end"]]
                continue
            if loose:
                blocks.append(self._leaf("paragraph", self._unescaped(loose[0]), loose[1]))
                loose = []
            if closes:
                break
            blocks.append(self._block(kind, start, span["start"], span["end"], depth))
        return self._nest(parent, blocks, at)

    def _unescaped(self, start: int) -> int:
        return start - (start > 0 and self._text[start - 1] == "\\")

    def _block(
        self, kind: Any, tag: Any, start: int, end: int, depth: int
    ) -> tuple[Node, int, int]:
        text = self._text
        self._budget.spend(1 + depth // 4)
        if kind in ("list", "item"):
            marker = _MARKER.match(text, start)
            if marker is None:
                raise TooComplexError
            start = marker.start(1)
            node = Node(kind, indent=self._indent(start))
            node.head = marker[1] * (kind == "item")
            return node, start, self._fill(node, start + len(node.head), depth + 1)
        if kind == "quote":
            start = text.index(">", start)
            node = Node(kind, ">", indent=self._indent(start))
            return node, start, self._fill(node, start + 1, depth + 1)
        if kind != "rule":
            name = _name(tag)
            for event, _ in self._events:
                if isinstance(event, dict) and "End" in event and _name(event["End"]) == name:
                    break
        if kind == "fence" and tag["CodeBlock"] == "Indented":
            kind = "raw"
        node, start, end = self._leaf(kind, start, end)
        if kind == "section":
            node.level = int(tag["Heading"]["level"][1])
            node.title = flat(re.sub(r"^#+|[ \t]#+$|\n[ \t>]*[-=]+$", "", node.head), node.indent)
            node.own = f"{node.level} {node.title}"
        elif kind in ("table", "fence", "raw"):
            self._budget.spend(node.head.count("\n"))
            _cut_into_lines(node)
        return node, start, end

    def _leaf(self, kind: Kind, start: int, end: int) -> tuple[Node, int, int]:
        whole = self._text[start:end]
        head = whole.rstrip(" \t\n")
        return Node(kind, head, indent=self._indent(start)), start, start + len(head)

    def _indent(self, start: int) -> str:
        line = self._text.rfind("\n", 0, start) + 1
        return indent_of(self._text[line:start]) if start > line else ""

    def _nest(self, parent: Node, blocks: list[tuple[Node, int, int]], at: int) -> int:
        """A heading owns what follows, up to the next one that is not below it."""
        open_ = [parent]
        for node, start, end in blocks:
            if start < at:
                raise TooComplexError
            while node.kind == "section" and len(open_) > 1 and open_[-1].level >= node.level:
                open_.pop()
            if parent.children:
                open_[-1].add(node, self._text[at:start])
            else:
                parent.head += self._text[at:start]
                parent.add(node, None)
                if parent.kind in ("item", "quote"):
                    parent.indent = self._indent(start)
                if parent.kind == "item" and node.kind == "paragraph":
                    parent.tick = tick[0] if (tick := _TICK.match(node.head)) else ""
                    node.head = node.head[len(parent.tick) :]
            open_ += [node] * (node.kind == "section")
            at = end
        return at


def _name(tag: Any) -> str:
    return next(iter(tag)) if isinstance(tag, dict) else tag or ""


def _cut_into_lines(node: Node) -> None:
    indent, (first, *rest) = node.indent, node.head.split("\n")
    # A blank line in a quote has no space after its mark.
    leads = [indent if line.startswith(indent) else line[: len(indent.rstrip())] for line in rest]
    leads = [lead if indent.startswith(lead) else "" for lead in leads]
    lines = [(f"\n{lead}", line[len(lead) :]) for lead, line in zip(leads, rest, strict=True)]
    node.head = node.own = first
    if node.kind == "raw":
        node.head = node.own = ""
        node.add(Node("line", first, first), None)
    elif node.kind == "table":
        node.head += "".join(lines.pop(0))
        node.own = "|".join(cells(first))
    elif lines and (opening := _FENCE.match(first)):
        last = lines[-1][1].strip()
        if last.startswith(opening[0]) and not last.strip(opening[0][0]):
            node.tail = "".join(lines.pop())
    for lead, line in lines:
        is_row = node.kind == "table"
        node.add(
            Node("row", line, "|".join(cells(line))) if is_row else Node("line", line, line), lead
        )

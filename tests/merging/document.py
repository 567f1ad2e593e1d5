"""A document whose parts have identities, and its text in a given style."""

import json
import textwrap
from dataclasses import dataclass, field, replace

DATA = ("json", "yaml", "toml")
LANGUAGES = ("sh", "python", *DATA)
# A "line" is a fact on a line of its own, with no full stop.
PROSE = ("sentence", "line", "quoted")
# These have no words of their own, so a reader knows them only by what they hold.
NAMELESS = ("paragraph", "list")
ONE_A_LINE, UNWRAPPED = 0, 10_000


@dataclass
class Node:
    id: int
    kind: str
    subject: str = ""  # No two facts share one, unless they repeat or rival each other.
    form: str = "{s}"
    values: dict = field(default_factory=dict)
    tick: bool | None = None
    holds: str | None = None  # The kind of its children.
    kids: list = field(default_factory=list)
    width: int = UNWRAPPED
    marker: str = "-"
    columns: tuple = ()  # A table's headers, after the first.
    cells: dict = field(default_factory=dict)  # A row's cells in added columns.

    @property
    def text(self):
        return self.form.format(s=self.subject, S=self.subject.capitalize(), **self.values)

    def copy(self):
        return replace(self, kids=[kid.copy() for kid in self.kids])

    def walk(self):
        yield self
        for kid in self.kids:
            yield from kid.walk()

    def parents(self):
        return {kid.id: node for node in self.walk() for kid in node.kids}

    def shown(self):
        return [kid for kid in self.kids if kid.kids or kid.kind not in NAMELESS]

    def cell(self, column):
        return str(self.values.get(column, self.cells.get(column, "")))


@dataclass(frozen=True)
class Style:
    level: int  # Of the outermost headings.
    tight: bool  # No blank line next to a heading.
    underlined: bool
    loose: bool  # Blank lines between items.
    gap_after_lead: bool
    counted: bool  # 1. 2. 3. rather than 1. 1. 1.
    indent: int
    aligned: bool
    fence: str
    ending: str


def wrap(text, width):
    if len(text) <= width:
        return [text]
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def prose(node):
    texts = [kid.text for kid in node.kids]
    lines = texts if node.width == ONE_A_LINE else wrap(" ".join(texts), node.width)
    return [f"> {line}" for line in lines] if node.holds == "quoted" else lines


def items(node, style, indent=0):
    lines = []
    for number, item in enumerate(node.kids, 1):
        marker = node.marker
        if marker[0] == "1" and style.counted:
            marker = f"{number}{marker[1]}"
        box = {None: "", False: "[ ] ", True: "[x] "}[item.tick]
        first, *rest = wrap(item.text, item.width)
        if style.loose and lines and not indent:
            lines.append("")
        lines.append(f"{' ' * indent}{marker} {box}{first}")
        lines += [" " * (indent + len(marker) + 1) + line for line in rest]
        lines += items(item, style, indent + max(style.indent, len(marker) + 1))
    return lines


def table(node, style):
    rows = [[node.text, *node.columns]]
    rows += [[row.subject, *map(row.cell, node.columns)] for row in node.kids]
    widths = [max(map(len, column)) * style.aligned for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * max(3, width) for width in widths])
    return [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]


def code(node, language):
    lines = []
    for kid in node.kids:
        inner = code(kid, language)
        if language not in DATA:
            lines += [kid.text, *(f"    {line}" for line in inner)]
            lines += [""] if inner and kid is not node.kids[-1] else []
        elif not kid.holds:
            form = {"json": '"{}": {}', "yaml": "{}: {}", "toml": "{} = {}"}[language]
            lines.append(form.format(kid.subject, json.dumps(*kid.values.values())))
        elif language == "json":
            lines += [f'"{kid.subject}": {{', *(f"  {line}" for line in inner), "}"]
        elif language == "yaml":
            lines += [f"{kid.subject}:", *(f"  {line}" for line in inner)]
        else:
            lines += [*[""] * bool(lines), f"[{kid.subject}]", *inner]
        if language == "json" and kid is not node.kids[-1]:
            lines[-1] += ","
    return lines


def block(node, style, level):
    match node.kind:
        case "section" if style.underlined and level <= 2:
            return [node.text, "=-"[level - 1] * max(3, len(node.text))]
        case "section":
            return [f"{'#' * level} {node.text}"]
        case "paragraph":
            return prose(node)
        case "list":
            return items(node, style)
        case "lead":
            gap = [""] if style.gap_after_lead and node.kids else []
            return [node.text, *gap, *items(node, style)]
        case "table":
            return table(node, style)
    lines = code(node, node.subject)
    if node.subject == "json":
        lines = ["{", *(f"  {line}" for line in lines), "}"]
    return [style.fence + node.subject, *lines, style.fence]


def blocks(node, style, depth=0):
    """Each heading and block with its lines, in the order of the text."""
    for kid in node.shown():
        yield kid, block(kid, style, style.level + depth)
        if kid.kind == "section":
            yield from blocks(kid, style, depth + 1)


def render(root, style):
    lines, last = [], None
    for node, more in blocks(root, style):
        if last and not (style.tight and "section" in (last.kind, node.kind)):
            lines.append("")
        lines += more
        last = node
    return "\n".join(lines) + style.ending


def lists_touch(root, kinds=("list", "lead")):
    """Whether a list follows one of `kinds`, so that Markdown would read the two as one."""
    return any(
        first.kind in kinds and second.kind == "list"
        for node in root.walk()
        if node.holds == "block"
        for first, second in zip(node.shown(), node.shown()[1:], strict=False)
    )

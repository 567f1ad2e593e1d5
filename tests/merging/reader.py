"""Read a merged text back into facts, as a CommonMark parser and each fence's own parser see it."""

import ast
import json
import re
import tomllib

import yaml
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from merging.document import DATA
from merging.meaning import Fact

PARSER = MarkdownIt("commonmark").enable("table").disable("inline")


class Garbled(Exception):
    pass


def read(text, known):
    """Facts by position. A paragraph must be made of the `known` facts, which settle its stops."""
    reader = Reader(text, known)
    reader.document(SyntaxTreeNode(PARSER.parse(text)).children)
    return reader.facts


def words(node):
    return " ".join(node.children[0].content.split())


def yaml_pairs(node):
    if isinstance(node, yaml.MappingNode):
        return [(key.value, yaml_pairs(value)) for key, value in node.value]
    return node.value or [] if node else []


def toml_pairs(table):
    return [(key, toml_pairs(v) if isinstance(v, dict) else v) for key, v in table.items()]


class Reader:
    def __init__(self, text, known):
        self.lines, self.facts = text.split("\n"), {}
        self.prose = {f.words: f.kind for f in known if f.kind in ("sentence", "quoted", "line")}

    def note(self, kind, words, home, **more):
        id = len(self.facts) + 1
        self.facts[id] = Fact(kind, words, home=home, **more)
        return id

    def document(self, nodes):
        headings, lead = [("h0", 0)], None
        for node in nodes:
            home, above, lead = headings[-1][1], lead, None
            match node.type:
                case "heading":
                    headings = [heading for heading in headings if heading[0] < node.tag]
                    headings.append((node.tag, self.note("section", words(node), headings[-1][1])))
                case "paragraph":
                    lead = self.paragraph(node, home)
                case "blockquote":
                    for inner in node.children:
                        if inner.type != "paragraph":
                            raise Garbled(f"a quote holds a {inner.type}")
                        self.paragraph(inner, home, quoted=True)
                case "bullet_list" | "ordered_list":
                    self.items(node, above or home)
                case "table":
                    self.table(node, home)
                case "fence":
                    self.fence(node, home)
                case _:
                    raise Garbled(f"a stray {node.type}: {self.lines[node.map[0]]!r}")

    def paragraph(self, node, home, quoted=False):
        """Returns the lead-in, if the paragraph is one."""
        if words(node).endswith(":"):
            return self.note("lead", words(node), home)
        rest = "\n".join(" ".join(line.split()) for line in node.children[0].content.split("\n"))
        starts_line = True
        while rest:
            flat = rest.replace("\n", " ") + " "
            text = max((t for t in self.prose if flat.startswith(t + " ")), key=len, default=None)
            if text is None:
                raise Garbled(f"nobody wrote {flat[:60].strip()!r}")
            kind = "quoted" if quoted else self.prose[text]
            if kind == "line" and not (starts_line and rest.split("\n")[0] == text):
                raise Garbled(f"{text!r} has no full stop, and lost its own line")
            if kind == "quoted" and not quoted:
                kind = "sentence"
            self.note(kind, text, home, group=node.map[0])
            starts_line, rest = rest[len(text) :].startswith("\n"), rest[len(text) + 1 :]
        return None

    def items(self, node, home):
        for item in node.children:
            kinds = [inner.type for inner in item.children]
            if kinds[:1] != ["paragraph"] or not all(k.endswith("_list") for k in kinds[1:]):
                raise Garbled(f"the item {self.lines[item.map[0]]!r} holds {kinds}")
            text = words(item.children[0])
            tick = {"[ ] ": False, "[x] ": True}.get(text[:4])
            id = self.note("item", text if tick is None else text[4:], home, tick=tick)
            for inner in item.children[1:]:
                self.items(inner, id)

    def table(self, node, home):
        head, *rows = (row for part in node.children for row in part.children)
        name, *columns = map(words, head.children)
        if len(set(columns)) < len(columns):
            raise Garbled(f"the table {name!r} has a column twice")
        id = self.note("table", name, home, cells=frozenset((column, "") for column in columns))
        for row in rows:
            key, *cells = map(words, row.children)
            if self.lines[row.map[0]].count("|") > len(columns) + 2:
                raise Garbled(f"the row {key!r} has more cells than its table")
            cells = frozenset(cell for cell in zip(columns, cells, strict=True) if cell[1])
            self.note("row", key, id, cells=cells)

    def fence(self, node, home):
        language, source = node.info, node.content
        if node.map[1] - node.map[0] < 2 or self.lines[node.map[1] - 1].strip() != node.markup:
            raise Garbled("a fence is not closed")
        id = self.note("fence", language, home)
        try:
            match language:
                case "json":
                    self.keys(json.loads(source, object_pairs_hook=list), language, id)
                case "yaml":
                    self.keys(yaml_pairs(yaml.compose(source)), language, id)
                case "toml":
                    self.keys(toml_pairs(tomllib.loads(source)), language, id)
                case "python":
                    ast.parse(source)
        except (ValueError, TypeError, SyntaxError, yaml.YAMLError) as error:
            raise Garbled(f"the {language} fence does not parse") from error
        if language not in DATA:
            scope = id
            for line in filter(str.strip, source.split("\n")):
                if re.match(r"\s", line):
                    self.note(language, line.strip(), scope)
                else:
                    scope = self.note(language, line, id)

    def keys(self, pairs, language, home):
        if len(dict(pairs)) < len(pairs):
            raise Garbled(f"the {language} fence has a key twice")
        for key, value in pairs:
            if isinstance(value, list):
                self.keys(value, language, self.note(language, key, home))
            else:
                self.note(language, f"{key}={value}", home)

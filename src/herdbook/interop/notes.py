"""Markdown: a folder of notes, or an instruction file with a memory in each section."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from herdbook.agent_files import markers
from herdbook.interop import items
from herdbook.interop.items import Item, Request
from herdbook.model import arguments, fields, frontmatter
from herdbook.model.errors import InvalidError
from herdbook.model.fields import Version
from herdbook.model.frontmatter import Document
from herdbook.model.memory import KINDS, MAX_NAME, TYPES
from herdbook.sessions.parser import marked_lines

_INSTRUCTIONS = ("agents.md", "claude.md", "claude.local.md", "gemini.md")
_HEADING = re.compile(r"(#{1,3})[ \t]+(\S.*)")
_OLIPHANT = re.compile(r"^<!-- *OLIPHANT:BEGIN.*?OLIPHANT:END[^\n]*", re.M | re.S)
# Lines that say nothing by themselves: an included file, a rule or a comment.
_NO_CONTENT = re.compile(r"\s*(@\S+|-{3,}|<!--.*-->)?\s*")
_OTHER_NAMES = {
    "name": ("title",),
    "created_at": ("created", "date"),
    "updated_at": ("modified", "updated"),
    "tags": ("tag",),
    "author": (),
}


def find(request: Request) -> list[Item]:
    if request.path is None:
        found = sorted(p for p in request.checkout.iterdir() if p.name.lower() in _INSTRUCTIONS)
    else:
        found = list(items.walk(request.path)) if request.path.is_dir() else [request.path]
    profile = request.caller.profile_to_write(None)
    return [Item(str(path), partial(_load, path, profile)) for path in found]


def _load(path: Path, profile: str | None) -> list[Version]:
    data = items.read(path)
    if path.name.lower() not in _INSTRUCTIONS:
        return [note(path, frontmatter.parse(data), profile, profile, path.stem)]
    # What was compiled from memories must not come back as new ones.
    if span := markers.span(path.name, data):
        data = data[: span[0]] + data[span[1] :]
    text = _OLIPHANT.sub("", frontmatter.parse(data).body)
    common = {"type": "project", "profile": profile}
    common |= dict.fromkeys(("created_at", "updated_at"), items.saved_at(path))
    return [
        items.version(items.stable_id(profile, name, body), {**common, "name": name, "body": body})
        for name, body in _sections(text, path.name)
    ]


def _sections(text: str, untitled: str) -> Iterator[tuple[str, str]]:
    lines = ["", *text.split("\n")]
    headings = {
        number: found
        for number, (line, is_code) in enumerate(marked_lines(lines))
        if not is_code and (found := _HEADING.match(line))
    }
    parent = ""
    for start, end in pairwise([0, *headings, len(lines)]):
        name, body = untitled, lines[start + 1 : end]
        if heading := headings.get(start):
            name = heading[2].strip()
            if len(heading[1]) < 3:
                parent = f"{name}: " if len(heading[1]) == 2 else ""
            else:
                name = parent + name
        if not all(map(_NO_CONTENT.fullmatch, body)):
            yield fields.derive_name(name), "\n".join(body)


def note(
    path: Path, document: Document, profile: str | None, scope: str | None, untitled: str = ""
) -> Version:
    """One file as one memory. `scope` keeps apart the equal notes of two projects."""
    blocks = document.blocks
    for key, others in _OTHER_NAMES.items():
        if key not in blocks and (other := next((o for o in others if o in blocks), None)):
            blocks[key] = blocks.pop(other)
    # Other tools have words of their own for these. Such a word becomes a tag.
    labels = []
    for key, allowed in (("type", TYPES), ("kind", KINDS)):
        word = blocks[key].as_typed().strip() if key in blocks else ""
        if word and word.lower() not in (*allowed, "null"):
            labels.append(word)
            del blocks[key]
    values: dict[str, Any] = {
        key: found
        for key in items.KEYS
        if key in blocks and key != "id" and (found := fields.value_of(document, key)) is not None
    }
    body = document.body or values.get("description")
    if not body:
        raise InvalidError("It has no text.")
    title = fields.derive_name(body if body.startswith("# ") or not untitled else untitled)
    name = arguments.filled("name", values.get("name") or title or path.stem, 10 * MAX_NAME)
    created = values.get("created_at") or values.get("updated_at") or items.saved_at(path)
    values = {"type": "project", "profile": profile, "updated_at": created, **values}
    values |= {"name": name, "body": arguments.body("body", body), "created_at": created}
    values["tags"] = arguments.unique([*values.get("tags", ()), *labels])
    id = blocks["id"].as_typed() if "id" in blocks else ""
    if not re.fullmatch(r"mem_[A-Za-z0-9_-]{12}", id):
        id = items.stable_id(scope, name, body)
    return items.version(id, values, blocks)

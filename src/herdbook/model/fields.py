"""What each frontmatter key means, and how a file becomes a memory."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import yaml
from msgspec.structs import replace

from herdbook.model import frontmatter, layout
from herdbook.model.blocks import NULLS, Block
from herdbook.model.errors import InvalidError
from herdbook.model.frontmatter import Document, Value
from herdbook.model.memory import KINDS, MAX_FILE_BYTES, MAX_NAME, TYPES, Memory, revision_of
from herdbook.model.times import parse_time

SETS = ("tags", "evidence", "supersedes")
# These keys leave the file when they are empty; the others are always written.
_OPTIONAL = frozenset(
    ("kind", "confidence", "evidence", "supersedes", "expires_at", "retired_at", "retired_reason")
)


@dataclass(frozen=True)
class Version:
    """A file's bytes and its place. It is parsed once, by `load`."""

    path: str
    data: bytes

    @cached_property
    def revision(self) -> str:
        return revision_of(self.data)

    @cached_property
    def _parsed(self) -> tuple[Document, Memory]:
        return _load(self)

    @property
    def archived(self) -> bool:
        return layout.is_archived(self.path)


def unique(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, (item.strip() for item in items))))


def derive_name(text: str) -> str:
    """A title from the first line of a text, cut at a word."""
    first = len(text) - len(text.lstrip(" \t\n#"))
    line = text[text.rfind("\n", 0, first) + 1 :].partition("\n")[0] if text[first:] else ""
    title = " ".join(re.sub(r"^\s*#+\s", "", line).split(maxsplit=MAX_NAME))
    if len(title) <= MAX_NAME:
        return title
    return title[: MAX_NAME - 1].rsplit(" ", 1)[0] + "…"


def _text(block: Block) -> str | None:
    value = block.load()
    if value is None or isinstance(value, str):
        return (value or "").strip() or None
    raise InvalidError("it must be one value, not a list or a map")


def _prose(block: Block) -> str | None:
    return block.as_typed().strip() or None


def _description(block: Block) -> str | None:
    return None if block.raw.strip() in NULLS else _prose(block)


def _choice(allowed: tuple[str, ...]) -> Callable[[Block], str | None]:
    def convert(block: Block) -> str | None:
        text = _text(block)
        if text is None or text.lower() in allowed:
            return text and text.lower()
        raise InvalidError(f"{text[:40]!r} is not one of {', '.join(allowed)}")

    return convert


def _number(block: Block) -> float | None:
    if (text := _text(block)) is None:
        return None
    try:
        number = float(text.replace(",", ".").removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InvalidError(f"{text[:40]!r} is not a number; write one such as 0.8")
    return number


def _time(block: Block) -> str | None:
    text = _text(block)
    return text and parse_time(text)


def _profile(block: Block) -> str | None:
    text = _text(block)
    return None if text is None or text.lower() == "global" else text


def _items(block: Block, *, commas: bool = True) -> list[str]:
    value = block.load()
    if isinstance(value, str):
        return unique(value.split(",") if commas else [value])
    items: list[str] = []
    for item in value if isinstance(value, list) else filter(None, [value]):
        # `- path: src/a.py` is a map to YAML, and one item to its typist.
        if isinstance(item, dict) and len(item) == 1:
            ((key, rest),) = item.items()
            item = f"{key}: {rest}" if isinstance(rest, str) else None
        if not isinstance(item, str):
            raise InvalidError("it must be a list of texts, such as [a, b]")
        items.append(item)
    return unique(items)


def _tags(block: Block) -> list[str]:
    return unique(block.hashtags()) or _items(block)


_CONVERTERS: dict[str, Callable[[Block], Value]] = {
    "type": _choice(TYPES),
    "name": _prose,
    "description": _description,
    "profile": _profile,
    "tags": _tags,
    "importance": _number,
    "author": _text,
    "created_at": _time,
    "updated_at": _time,
    "kind": _choice(KINDS),
    "confidence": _number,
    "evidence": lambda block: _items(block, commas=False),
    "supersedes": _items,
    "expires_at": _time,
    "retired_at": _time,
    "retired_reason": _text,
}


def value_of(document: Document, key: str) -> Any:
    """A known key's value, converted. For an unknown key, something fit to compare."""
    block = document.blocks.get(key)
    if block is None:
        return [] if key in SETS else None
    convert = _CONVERTERS.get(key)
    try:
        return convert(block) if convert else (block.load(),)
    except yaml.YAMLError as error:
        if convert is None:
            return block.raw  # Not ours to judge: it is kept as typed.
        problem = getattr(error, "problem", None) or "unprintable character"
        raise InvalidError(f"`{key}` is not valid YAML ({problem}); quote its value") from None
    except InvalidError as error:
        raise InvalidError(f"`{key}`: {error.message}") from None


def assign(document: Document, values: Mapping[str, Value]) -> None:
    """Write values into a document, leaving alone the keys that already say so."""
    for key, value in values.items():
        if key in _OPTIONAL and value in (None, []):
            if value_of(document, key) != value:
                document.remove(key)
        elif key not in document.blocks or value_of(document, key) != value:
            document.set(key, value)


def load(version: Version, vault: str = "standalone") -> tuple[Document, Memory]:
    """Read a memory's file. Raises `InvalidError` with the file's name and the cause."""
    try:
        document, memory = version._parsed
    except InvalidError as error:
        raise InvalidError(
            f"{version.path} cannot be read: {error.message}.", path=version.path
        ) from None
    lists = {key: list(getattr(memory, key)) for key in SETS}
    return document.copy(), replace(memory, vault=vault, **lists)


def memory_in(version: Version | None, vault: str = "standalone") -> Memory | None:
    """None where there is no file, or none that can be read."""
    try:
        return load(version, vault)[1] if version else None
    except InvalidError:
        return None


def _load(version: Version) -> tuple[Document, Memory]:
    id = layout.id_at(version.path)
    if id is None:
        raise InvalidError(
            "a memory is memories/<type>/<id>.md, where the type is one of "
            f"{', '.join(TYPES)} and the id has only letters, digits, _ and -; move or rename it"
        )
    if len(version.data) > MAX_FILE_BYTES:
        raise InvalidError("it is larger than 1 MiB; split it")
    document = frontmatter.parse(version.data)
    if not document.blocks and not document.body:
        raise InvalidError("it is empty; write in it or delete it")
    found = {key: value_of(document, key) for key in document.blocks}
    values: dict[str, Any] = {
        key: found.get(key, [] if key in SETS else None) for key in _CONVERTERS
    }
    values["type"] = values["type"] or (
        "project" if version.archived else version.path.split("/")[1]
    )
    values["name"] = values["name"] or derive_name(document.body) or id
    values["importance"] = values["importance"] or 0.0
    if not version.archived:
        values["retired_at"] = values["retired_reason"] = None
    values |= {"revision": version.revision, "vault": "standalone", "body": document.body}
    return document, Memory(id=id, **values)

"""How a file becomes a memory, and how values get into a file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import yaml
from msgspec.structs import replace

from herdbook.model import frontmatter, layout, usual
from herdbook.model.errors import InvalidError
from herdbook.model.frontmatter import Document, Value
from herdbook.model.memory import MAX_FILE_BYTES, MAX_NAME, TYPES, Memory, revision_of
from herdbook.model.table import EMPTY, KEYS, LISTS


@dataclass(frozen=True)
class Version:
    """A file's bytes and its place. `load` reads it."""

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


@dataclass(frozen=True)
class Foreign:
    """The value of a later field's key, in a file that means something else by it."""

    raw: str


def derive_name(text: str) -> str:
    """A title from the first line of a text, cut at a word."""
    first = len(text) - len(text.lstrip(" \t\n#"))
    line = text[text.rfind("\n", 0, first) + 1 :].partition("\n")[0] if text[first:] else ""
    title = " ".join(re.sub(r"^\s*#+\s", "", line).split(maxsplit=MAX_NAME))
    if len(title) <= MAX_NAME:
        return title
    return title[: MAX_NAME - 1].rsplit(" ", 1)[0] + "…"


def value_of(document: Document, key: str) -> Any:
    """A known key's value, converted. For an unknown key, something fit to compare."""
    block = document.blocks.get(key)
    if block is None:
        return [] if key in LISTS else None
    field = KEYS.get(key)
    try:
        return field.shape.read(block) if field else (block.load(),)
    except yaml.YAMLError as error:
        if field is None:
            return block.raw  # Not ours to judge: it is kept as typed.
        if field.later:
            return Foreign(block.raw)
        problem = getattr(error, "problem", None) or "unprintable character"
        raise InvalidError(f"`{key}` is not valid YAML ({problem}); quote its value") from None
    except InvalidError as error:
        if field and field.later:
            return Foreign(block.raw)
        raise InvalidError(f"`{key}`: {error.message}") from None


def is_unknown(document: Document, key: str) -> bool:
    """Whether no field shows what this key holds."""
    return key not in KEYS or isinstance(value_of(document, key), Foreign)


def assign(document: Document, values: Mapping[str, Value]) -> None:
    """Write values into a document, leaving alone the keys that already say so."""
    for key, value in values.items():
        if value in (None, []) and key in KEYS and not KEYS[key].always:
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
    lists = {key: list(getattr(memory, key)) for key in LISTS}
    return document.copy(), replace(memory, vault=vault, **lists)


def memory_of(version: Version, vault: str) -> Memory:
    """As `load`, and several times as fast for a live memory's file of the usual form."""
    id = None if version.archived else layout.id_at(version.path)
    if id and len(version.data) <= MAX_FILE_BYTES and (found := usual.read(version.data)):
        return _memory(version, id, *found, vault)
    return load(version, vault)[1]


def memory_in(version: Version | None, vault: str = "standalone") -> Memory | None:
    """None where there is no file, or none that can be read."""
    try:
        return load(version, vault)[1] if version else None
    except InvalidError:
        return None


# By the bytes: a call meets one version as a file, as a blob and at another path, and the index
# takes it in afterwards. What this returns is shared, so `load` hands out copies.
@lru_cache(maxsize=128)
def _read(data: bytes) -> tuple[Document, Mapping[str, Any]]:
    document = frontmatter.parse(data)
    if not document.blocks and not document.body:
        raise InvalidError("it is empty; write in it or delete it")
    every = ((key, value_of(document, key)) for key in document.blocks)
    found = {key: value for key, value in every if not isinstance(value, Foreign)}
    return document, {
        key: found[key] if key in found and found[key] not in (None, EMPTY[key]) else EMPTY[key]
        for key in KEYS
    }


def _load(version: Version) -> tuple[Document, Memory]:
    id = layout.id_at(version.path)
    if id is None:
        raise InvalidError(
            "a memory is memories/<type>/<id>.md, where the type is one of "
            f"{', '.join(TYPES)} and the id has only letters, digits, _ and -; move or rename it"
        )
    if len(version.data) > MAX_FILE_BYTES:
        raise InvalidError("it is larger than 1 MiB; split it")
    document, stored = _read(version.data)
    return document, _memory(version, id, dict(stored), document.body, "standalone")


def _memory(version: Version, id: str, values: dict[str, Any], body: str, vault: str) -> Memory:
    values["type"] = values["type"] or (
        "project" if version.archived else version.path.split("/")[1]
    )
    values["name"] = values["name"] or derive_name(body) or id
    if not version.archived:
        values["retired_at"] = values["retired_reason"] = None
    return Memory(id=id, revision=version.revision, vault=vault, body=body, **values)

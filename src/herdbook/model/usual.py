"""Read the values of a file as programs write it, without keeping its text for a rewrite.

It gives what `fields.load` would, or nothing: every doubt and every error is left to that.
"""

import re
from functools import lru_cache
from typing import Any

import yaml

from herdbook.model.blocks import NULLS, split_blocks
from herdbook.model.errors import InvalidError
from herdbook.model.frontmatter import tidy_body
from herdbook.model.table import EMPTY, KEYS, LISTS

# Too short to reach a limit on keys, lines or values.
_LONGEST_HEAD = 4000
_WORD = r"[A-Za-z0-9][A-Za-z0-9./@+_-]*+"
# A key with a text in double quotes, in single ones or in none, with words, or with anything else.
_ENTRY = re.compile(
    r"""([a-z_]++):(?: "([ !#-\[\]-~]++)"| '([^'\n]++)'| (\w[\w ./@+-]*+)"""
    rf"""|( \["{_WORD}"(?:, "{_WORD}")*+\]|(?:\n  - {_WORD})++)|(.*+(?:\n  - .*+)*+))\n(?!  - )"""
    r"|.*+\n"
)
_WORDS = re.compile(_WORD)
_NONE = {key: EMPTY[key] for key in KEYS}
_READ: dict[str, Any] = {key: field.shape.read for key, field in KEYS.items()}


class _Loaded:
    """Stands in for a `Block` whose value is plain to see."""

    __slots__ = ("value",)
    is_null = False
    value: object

    def load(self) -> object:
        return self.value

    as_typed = load

    def hashtags(self) -> list[str]:
        return []


def read(data: bytes) -> tuple[dict[str, Any], str] | None:
    """Each field's value, and the body."""
    end = data.find(b"\n---\n", 0, _LONGEST_HEAD)
    if end < 4 or not data.startswith(b"---\n") or b"\r" in data or b"\0" in data:
        return None
    values, block = _NONE.copy(), _Loaded()
    try:
        entries = _ENTRY.findall(data[4 : end + 1].decode())
        for key, double, single, bare, words, other in entries:
            if not key:
                return None
            block.value = double or single or (bare.rstrip() not in NULLS and bare)
            if words and key in LISTS:
                block.value = _WORDS.findall(words)
            if not block.value:
                value = _by_yaml(key, f" {bare}" if bare else words or other)
            else:
                value = _READ[key](block) if key in _READ else None
            if value is not None and value != values[key]:
                values[key] = value
        body = tidy_body(data[end + 4 :].decode())
    except (InvalidError, yaml.YAMLError, UnicodeDecodeError):
        return None
    if len({entry[0] for entry in entries}) < len(entries):
        return None
    for key in LISTS:
        values[key] = [*values[key]]
    return values, body


@lru_cache(256)
def _by_yaml(key: str, rest: str) -> object:
    block = split_blocks(f"{key}:{rest}".split("\n"))[0].get(key)
    if block is None:
        raise InvalidError("it has another key")
    return _READ[key](block) if key in _READ else None

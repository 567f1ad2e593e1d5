"""A Markdown file as top-level key blocks and a body.

Everything keeps its text, so that a rewrite touches only what changed.
"""

import codecs
import json
import re
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from herdbook.model.blocks import PROSE, Block, split_blocks
from herdbook.model.errors import InvalidError

Value: TypeAlias = str | float | list[str] | None

_FENCE = re.compile(r"^---[ \t]*$", re.M)
_PLAIN = re.compile(r"[^\W\d][\w ./@+()-]*+(?<! )")
_RESERVED = frozenset(("y", "n", "yes", "no", "on", "off", "true", "false", "null"))
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


@dataclass(frozen=True, slots=True)
class Frame:
    """What a file has around its keys and its body. None of it has a meaning."""

    bom: str = ""
    opening: str = "---\n"  # empty in a file with no frontmatter
    closing: str = "---"
    above_body: str = "\n"
    below_body: str = "\n"
    newline: str = "\n"


@dataclass(slots=True)
class Document:
    """`blocks` are keyed in lower case. `tail` holds the comments below the last key."""

    blocks: dict[str, Block] = field(default_factory=dict)
    tail: tuple[str, ...] = ()
    body: str = ""
    frame: Frame = field(default_factory=Frame)

    def copy(self) -> "Document":
        return replace(self, blocks=dict(self.blocks))

    def comments(self, key: str) -> list[str]:
        """The comments inside a key's block. In unquoted prose and in hashtags, `#` is text."""
        block = self.blocks.get(key)
        if block is None or (key == "tags" and block.hashtags()):
            return []
        return block.prose_comments() if key in PROSE else block.comments()

    def set(self, key: str, value: Value) -> None:
        """Rewrite one key. Comments inside its block move above it."""
        old = self.blocks.get(key)
        lead = (*old.lead, *self.comments(key)) if old else ()
        lines: tuple[str, ...]
        if isinstance(value, list) and value:
            lines = (f"{key}:", *(f"  - {_emit(item)}" for item in value))
        else:
            lines = (f"{key}: {'[]' if isinstance(value, list) else _emit(value)}",)
        self.blocks[key] = Block(lines, len(key) + 1, lead)

    def remove(self, key: str) -> None:
        if old := self.blocks.get(key):
            self.tail = (*old.lead, *self.comments(key), *self.tail)
            del self.blocks[key]

    def render(self) -> bytes:
        frame, head = self.frame, self._head()
        above = frame.above_body
        if frame.opening or head or self.body.startswith("\ufeff") or _FENCE.match(self.body):
            keys = "".join(f"{line}\n" for line in head)
            above = above if frame.opening else f"\n{above}"
            text = (frame.opening or "---\n") + keys + frame.closing + (above if self.body else "")
        else:
            text = above
        text += self.body + frame.below_body
        return (frame.bom + text.replace("\n", frame.newline)).encode()

    def _head(self) -> list[str]:
        head: list[str] = []
        for index, block in enumerate(self.blocks.values()):
            head += (*(_flush_left(block.lead) if index else block.lead), *block.lines)
        return [*head, *(_flush_left(self.tail) if head else self.tail)]


def _flush_left(comments: tuple[str, ...]) -> list[str]:
    # Below a key, an indented comment would become part of its value.
    return [line.lstrip() or line for line in comments]


def _emit(value: str | float | None) -> str:
    if value is None:
        return "null"
    if not isinstance(value, str):
        # YAML 1.1 reads `1e-07` as text, and `1.0e-07` as a number.
        digits, e, power = repr(value).partition("e")
        return f"{digits}{'.0' * ('.' not in digits)}e{power}" if e else digits.removesuffix(".0")
    if _PLAIN.fullmatch(value) and value.lower() not in _RESERVED:
        return value
    if value.isprintable() and "'" not in value:
        return f"'{value}'"
    quoted = json.dumps(value, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda char: f"\\u{ord(char[0]):04x}", quoted)


def with_lf(text: str) -> str:
    # Not str.splitlines: a form feed or U+2028 inside a line is the user's text.
    return text.replace("\r\n", "\n").replace("\r", "\n")


def tidy_body(text: str) -> str:
    """A body has LF line ends, and no blank lines at either end."""
    return _margins(with_lf(text))[1]


def _margins(text: str) -> tuple[str, str, str]:
    """The blank lines above a text, the text, and everything below its last line."""
    last = len(text.rstrip(" \t\n"))
    if not last:
        return "", "", text
    start = text.rfind("\n", 0, len(text) - len(text.lstrip(" \t\n"))) + 1
    end = f"{text}\n".index("\n", last)
    return text[:start], text[start:end], text[end:]


def decode(data: bytes) -> str:
    if data.startswith(b"\0GITCRYPT\0"):
        raise InvalidError("it is encrypted; run `git-crypt unlock KEYFILE` in its repository")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidError(f"it is not UTF-8 (at byte {error.start}); save it as UTF-8") from None
    if "\0" in text:
        raise InvalidError("it holds NUL bytes, as UTF-16 does; save it as UTF-8")
    return text


def parse(data: bytes) -> Document:
    """Split a file. Raises `InvalidError`, whose message completes "cannot be read: "."""
    typed = decode(data)
    bom = "\ufeff" * data.startswith(codecs.BOM_UTF8)
    newline = "\r\n" if typed.partition("\n")[0].endswith("\r") else "\n"
    text = with_lf(typed)
    above, body, below = _margins(text)
    opening = _FENCE.match(text, len(above)) if body else None
    if opening is None:
        below = below if body else "\n"
        return Document(body=body, frame=Frame(bom, "", "---", above, below, newline))
    start = opening.end() + 1
    closing = _FENCE.search(text, start)
    if closing is None:
        raise InvalidError("its frontmatter never ends; add a line `---` below the last key")
    lines = text[start : closing.start()].split("\n")[:-1]
    blocks, tail = split_blocks(lines, above.count("\n") + 2)
    above, body, below = _margins(text[closing.end() :])
    frame = Frame(bom, text[:start], closing[0], above or "\n", below, newline)
    return Document(blocks, tail, body, frame)

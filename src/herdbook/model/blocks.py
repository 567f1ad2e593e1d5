"""Top-level YAML keys as blocks of text, each read on its own.

A YAML parser refuses a whole file for one line such as `description: Rule: tag first`.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import yaml

from herdbook.model.errors import InvalidError

Loaded: TypeAlias = "str | list[Loaded] | dict[str, Loaded] | None"

MAX_DEPTH = 8
MAX_KEYS = 1_000
MAX_LINES = 20_000
MAX_NODES = 20_000
PROSE = ("name", "description")
NULLS = frozenset(("", "~", "null", "Null", "NULL"))

_KEY = re.compile(r"""("[^"]*"|'[^']*'|\w[^:#]*+)[ \t]*:(?:[ \t]+|$)""")
_TIGHT_KEY = re.compile(r"([A-Za-z_][\w-]*+):(?!//)")
_BLOCK_SCALAR = re.compile(r"[>|][+\-0-9]{0,2}[ \t]*(#.*)?")
_SIMPLE = re.compile(r"\w[\w ./@+-]*+|'[^'\n]*+'")
# The usual shapes are read without YAML's parser, which would be half of the time to index.
_QUOTED = re.compile(r'"[ !#-\[\]-~]*+"')
_WORD = re.compile(r"\w[\w./@+-]*+", re.ASCII)
_ITEM = f'(?:{_WORD.pattern}|"{_WORD.pattern}")'
_WORDS = re.compile(rf"\[{_ITEM}(?:, {_ITEM}){{0,99}}\]|(?:\n  - {_ITEM}){{1,100}}", re.ASCII)
_HASHTAG = re.compile(r"#([^\s#,]+),?")
_TOO_DEEP = f"it nests more than {MAX_DEPTH} levels deep; flatten it"
_TOO_MANY = f"it holds more than {MAX_NODES:,} YAML values; move some into the body"


@dataclass(frozen=True)
class Block:
    """One key. `lead` holds the comments and blank lines above it."""

    lines: tuple[str, ...]
    start: int  # where the value begins in the first line
    lead: tuple[str, ...] = ()

    @cached_property
    def raw(self) -> str:
        return "\n".join((self.lines[0][self.start :], *self.lines[1:]))

    @property
    def is_null(self) -> bool:
        return self.raw.strip() in NULLS

    def load(self) -> Loaded:
        """The value, with every scalar as text. Raises `yaml.YAMLError` if it is not YAML."""
        reading = self._reading
        if reading.error:
            raise reading.error
        return reading.value

    def size(self) -> int:
        """How many values it holds. Raises `InvalidError` if it is past a limit."""
        return self._reading.size

    def comments(self) -> list[str]:
        """The comments inside the block, where it is read as YAML."""
        return self._reading.comments

    def as_typed(self) -> str:
        """The value as prose: YAML would refuse `Rule: tag first` and cut `Fix #12`."""
        if (quoted := self._quoted()) is not None:
            return quoted
        rest = (line.strip() for line in self.lines[1:] if not line.startswith("#"))
        return " ".join(filter(None, (self.lines[0][self.start :].strip(), *rest)))

    def prose_comments(self) -> list[str]:
        if self._quoted() is not None:
            return self.comments()
        return [line for line in self.lines[1:] if line.startswith("#")]

    def hashtags(self) -> list[str]:
        """The words of `#a #b`, which to YAML is no value and a comment."""
        return [] if _HASHTAG.sub("", self.raw).strip() else _HASHTAG.findall(self.raw)

    def _quoted(self) -> str | None:
        first = self.lines[0][self.start :].strip()
        if self.raw.lstrip().startswith(("'", '"')) or _BLOCK_SCALAR.fullmatch(first):
            with suppress(yaml.YAMLError):
                if isinstance(value := self.load(), str):
                    return value
        return None

    @cached_property
    def _reading(self) -> "_Reading":
        return _Reading(self.raw)


class _Reading:
    """One pass over a value's YAML events, which stops at the first limit that it meets."""

    def __init__(self, raw: str) -> None:
        self.value: Loaded = None
        self.error: yaml.YAMLError | None = None
        self.comments: list[str] = []
        self.size = 1
        if (text := raw.strip()) in NULLS:
            return
        if text == "[]" or _SIMPLE.fullmatch(text):
            self.value = [] if text == "[]" else text.strip("'")
            return
        if _QUOTED.fullmatch(raw):
            self.value = raw[1:-1]
            return
        if _WORDS.fullmatch(raw):
            self.value = [*_WORD.findall(raw)]
            self.size += len(self.value)
            return
        # YAML forbids tabs as indentation, and editors insert them.
        self._source = "k: " + re.sub(r"\n[ \t]+", lambda gap: gap[0].replace("\t", "  "), raw)
        self._source += "\n"
        self._read_until = self.size = 0
        try:
            self._read(yaml.parse(self._source, yaml.CBaseLoader))
        except (yaml.YAMLError, UnicodeDecodeError) as error:
            # libyaml looks ahead, and can meet its own limit before we meet ours.
            if getattr(error, "context", None) == "while increasing flow level":
                raise InvalidError(_TOO_DEEP) from None
            self.error = error if isinstance(error, yaml.YAMLError) else yaml.YAMLError()
            self.comments = []

    def _read(self, events: Iterator[yaml.Event]) -> None:
        _stream, _document, _mapping, _key, first = (next(events) for _ in range(5))
        value = self._node(first, events, 1)
        # YAML also ends a line at U+2028, so that more than one key may hide in a block.
        if [type(next(events, None)) for _ in range(3)][-1] is not yaml.StreamEndEvent:
            raise yaml.YAMLError
        self._pass(len(self._source), len(self._source))
        plain = isinstance(first, yaml.ScalarEvent) and not first.style
        self.value = None if plain and value in NULLS else value

    def _node(self, event: yaml.Event, events: Iterator[yaml.Event], depth: int) -> Loaded:
        self.size += 1
        if self.size > MAX_NODES:
            raise InvalidError(_TOO_MANY)
        if isinstance(event, yaml.AliasEvent):
            raise InvalidError("it uses a YAML alias (*); write the value out, or quote it")
        if isinstance(event, yaml.ScalarEvent):
            if event.start_mark and event.end_mark:
                start = event.start_mark.index
                # A block scalar's first line may end in a comment.
                start = self._source.index("\n", start) if event.style in ("|", ">") else start
                self._pass(start, event.end_mark.index)
            return event.value
        if depth > MAX_DEPTH:
            raise InvalidError(_TOO_DEEP)
        items = []
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            items.append(self._node(inner, events, depth + 1))
        if isinstance(event, yaml.SequenceStartEvent):
            return items
        return {str(key): value for key, value in zip(items[::2], items[1::2], strict=True)}

    def _pass(self, start: int, end: int) -> None:
        """Go past a scalar. Only between scalars can `#` begin a comment."""
        self.comments += re.findall(r"#.*", self._source[self._read_until : start])
        self._read_until = end


def split_blocks(lines: Sequence[str], first: int = 1) -> tuple[dict[str, Block], tuple[str, ...]]:
    """YAML lines by top-level key, and the comments after. `first` is the first line's number."""
    if len(lines) > MAX_LINES:
        raise InvalidError(f"it has more than {MAX_LINES:,} lines of YAML; move some into the body")
    found: dict[str, tuple[list[str], int, tuple[str, ...]]] = {}
    current: list[str] | None = None
    loose: list[str] = []
    for number, line in enumerate(lines, first):
        if not line.strip() or (line if current else line.lstrip()).startswith("#"):
            loose.append(line)
        elif match := _KEY.match(line) or _TIGHT_KEY.match(line):
            key = match[1].rstrip(" \t").strip("'\"").lower()
            if key in found:
                raise InvalidError(f"line {number} repeats the key `{key[:40]}`; keep one of them")
            current = [line]
            found[key] = (current, match.end(), tuple(loose))
            loose = []
        elif current and (line == "-" or line.startswith((" ", "\t", "- ", "]", "}"))):
            current += [*loose, line]
            loose = []
        elif line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
            raise InvalidError(f"line {number} is a git conflict marker; keep one side")
        else:
            raise InvalidError(f"line {number} is not `key: value`; mend it or indent it")
    blocks = {key: Block(tuple(own), start, lead) for key, (own, start, lead) in found.items()}
    _check_size(blocks)
    return blocks, tuple(loose)


def _check_size(blocks: dict[str, Block]) -> None:
    if len(blocks) > MAX_KEYS:
        raise InvalidError(f"it has more than {MAX_KEYS:,} keys; move some into the body")
    size = 0
    for key, block in blocks.items():
        try:
            size += 1 if key in PROSE else block.size()
        except InvalidError as error:
            raise InvalidError(f"`{key[:40]}`: {error.message}") from None
        if size > MAX_NODES:
            raise InvalidError(_TOO_MANY)

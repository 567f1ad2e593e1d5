"""Find Claude Code's transcripts, and read each a line at a time."""

import os
import re
from codecs import BOM_UTF8
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec

from herdbook.analytics.figures import seconds

# A model's reply is far shorter, so a longer line is a tool's result and has no usage.
LONGEST_LINE = 16 << 20
# JavaScript cuts text between the halves of an emoji, and msgspec refuses such a line.
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")

_Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 40)] | None


class _Line(msgspec.Struct, rename="camel"):
    """Loose, as unknown kinds of line use these keys in their own ways."""

    type: Any = None
    subtype: Any = None
    uuid: Any = None
    timestamp: Any = None
    request_id: Any = None
    is_sidechain: Any = False
    message: msgspec.Raw = msgspec.Raw(b"{}")


class _Writes(msgspec.Struct):
    ephemeral_1h_input_tokens: _Count = 0


class _Usage(msgspec.Struct):
    input_tokens: _Count = 0
    output_tokens: _Count = 0
    cache_read_input_tokens: _Count = 0
    cache_creation_input_tokens: _Count = 0
    cache_creation: _Writes | None = None
    speed: str | None = None


class _Block(msgspec.Struct):
    type: str = ""


class _Reply(msgspec.Struct):
    id: str | None = None
    model: str | None = None
    usage: _Usage | None = None
    content: list[_Block] | str | None = None


_LINE, _REPLY = msgspec.json.Decoder(_Line), msgspec.json.Decoder(_Reply)


@dataclass(frozen=True, slots=True)
class Request:
    """`write` includes `write_1h`."""

    model: str
    fast: bool
    subagent: bool
    input: int
    output: int
    read: int
    write: int
    write_1h: int

    @property
    def context(self) -> int:
        return self.input + self.read + self.write


@dataclass(slots=True)
class Transcript:
    """One session. All but `requests` is of the main conversation only."""

    requests: dict[int, Request] = field(default_factory=dict)
    moments: list[float] = field(default_factory=list)
    tool_delays: list[float] = field(default_factory=list)
    compactions: int = 0
    asked_at: float | None = None
    # The lines after the last request, which no message's id can show to be copies.
    tail: list[int] = field(default_factory=list)


def find() -> dict[str, list[str]]:
    """Each session's files, by its full id. One that moved between folders has several."""
    home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()
    found = defaultdict(list)
    for path in sorted(home.glob("projects/*/*.jsonl")):
        found[path.stem].append(str(path))
    return dict(found)


class Reader:
    """Give it the oldest session first: a message counts for the first one that has it."""

    def __init__(self) -> None:
        self.damaged: Counter[str] = Counter()
        self.oversized = 0
        self.warnings: list[str] = []
        # Hashes take half the room of the ids.
        self._counted: set[int] = set()

    def read(self, paths: list[str]) -> Transcript:
        found, seen = Transcript(), set[str]()
        for main in map(Path, paths):
            for path in (main, *sorted(main.with_suffix("").glob("subagents/**/*.jsonl"))):
                try:
                    self._read(path, found, seen, subagent=path is not main)
                except OSError as error:
                    self.warnings.append(f"{path} cannot be read: {error.strerror}.")
        self._counted.update(found.requests, found.tail)
        return found

    def _lines(self, path: Path) -> Iterator[bytes]:
        with path.open("rb", buffering=1 << 16) as file:
            while line := file.readline(LONGEST_LINE):
                if len(line) == LONGEST_LINE and not line.endswith(b"\n"):
                    self.oversized += 1
                    while line and not line.endswith(b"\n"):
                        line = file.readline(LONGEST_LINE)
                elif not line.isspace():
                    yield line.removeprefix(BOM_UTF8)

    def _read(self, path: Path, found: Transcript, seen: set[str], *, subagent: bool) -> None:
        for number, data in enumerate(self._lines(path)):
            try:
                line = _LINE.decode(_SURROGATE.sub(rb"\\u00", data))
                reply = _REPLY.decode(line.message) if line.type == "assistant" else None
            except (ValueError, RecursionError):
                self.damaged[path.name] += 1
                continue
            aside = subagent or line.is_sidechain is True
            id = (reply.id or line.request_id) if reply else None
            key = hash(str(id or line.uuid or (path, number)))
            if key in self._counted:
                if not aside:
                    # All up to here is a copy of the session that this one resumed.
                    found.moments, found.tool_delays = [], []
                    found.compactions, found.asked_at = 0, None
                continue
            if reply:
                _count(found, key, reply, aside)
            if isinstance(line.uuid, str):
                if line.uuid in seen:
                    continue
                seen.add(line.uuid)
            if not aside:
                _time(found, line, reply)
                found.tail.append(key)
                if key in found.requests:
                    found.tail.clear()


def _count(found: Transcript, key: int, reply: _Reply, subagent: bool) -> None:
    if not (usage := reply.usage):
        return
    write = usage.cache_creation_input_tokens or 0
    request = Request(
        reply.model or "unknown",
        usage.speed == "fast",
        subagent,
        usage.input_tokens or 0,
        usage.output_tokens or 0,
        usage.cache_read_input_tokens or 0,
        write,
        min(write, (usage.cache_creation or _Writes()).ephemeral_1h_input_tokens or 0),
    )
    # Each block of a message repeats its usage, and an early one may lack part of the output.
    known = found.requests.get(key)
    if request.context + request.output > (known.context + known.output if known else 0):
        found.requests[key] = request


def _time(found: Transcript, line: _Line, reply: _Reply | None) -> None:
    found.compactions += line.type == "system" and line.subtype == "compact_boundary"
    if (at := seconds(line.timestamp)) is None:
        return
    found.moments.append(at)
    blocks = reply.content if reply and isinstance(reply.content, list) else []
    if line.type == "user":
        found.asked_at = at
    elif found.asked_at is not None and any(block.type == "tool_use" for block in blocks):
        found.tool_delays.append(max(0, at - found.asked_at))
        found.asked_at = None

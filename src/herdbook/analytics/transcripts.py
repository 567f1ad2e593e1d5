"""Find Claude Code's transcripts, and read each a line at a time."""

import os
import re
from codecs import BOM_UTF8
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import msgspec

from herdbook.analytics.figures import seconds

# A model's reply is far shorter, so a longer line is a tool's result and has no usage.
LONGEST_LINE = 16 << 20
# JavaScript cuts text between the halves of an emoji, and msgspec refuses such a line.
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
# Before Claude Code 2.1.2, a subagent's file lay beside its session's, under such a name.
_AGENT = "agent-"
_OWNER_WITHIN = 20

_Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 40)] | None


class _Line(msgspec.Struct, rename="camel"):
    """Loose, as unknown kinds of line use these keys in their own ways."""

    type: Any = None
    subtype: Any = None
    uuid: Any = None
    timestamp: Any = None
    request_id: Any = None
    session_id: Any = None
    is_sidechain: Any = False
    message: msgspec.Raw = msgspec.Raw(b"{}")


class _Writes(msgspec.Struct):
    ephemeral_1h_input_tokens: _Count = 0


class _Pass(msgspec.Struct):
    type: str | None = None
    model: str | None = None
    input_tokens: _Count = 0
    output_tokens: _Count = 0
    cache_read_input_tokens: _Count = 0
    cache_creation_input_tokens: _Count = 0
    cache_creation: _Writes | None = None


class _Usage(_Pass):
    speed: str | None = None
    iterations: list[_Pass] | None = None


class _Block(msgspec.Struct):
    type: str = ""


class _Reply(msgspec.Struct):
    id: str | None = None
    model: str | None = None
    usage: _Usage | None = None
    stop_reason: Any = None
    content: list[_Block] | str | None = None


_LINE, _REPLY = msgspec.json.Decoder(_Line), msgspec.json.Decoder(_Reply)


@dataclass(frozen=True, slots=True)
class Request:
    """One pass of a model over a context. `write` includes `write_1h`."""

    model: str
    fast: bool
    subagent: bool
    input: int
    output: int
    read: int
    write: int
    write_1h: int
    # Whether `context` is the conversation's. An advisor has its own.
    in_window: bool = True
    compacts: bool = False

    @property
    def context(self) -> int:
        return self.input + self.read + self.write

    @property
    def tokens(self) -> int:
        return self.context + self.output


@dataclass(slots=True)
class Transcript:
    """One session. All but `requests` is of the main conversation only."""

    # By message, which may have taken several passes.
    requests: dict[int, list[Request]] = field(default_factory=dict)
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
    for path in sorted(home.glob("projects/*/[!.]*.jsonl")):
        if not path.name.startswith(_AGENT):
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
        self._beside: dict[Path, dict[str, list[Path]]] = {}

    def read(self, paths: list[str]) -> Transcript:
        found, seen = Transcript(), set[str]()
        for main in map(Path, paths):
            for path in (main, *self._subagents(main)):
                try:
                    self._read(path, found, seen, subagent=path is not main)
                except OSError as error:
                    self.warnings.append(f"{path} cannot be read: {error.strerror}.")
        self._counted.update(found.requests, found.tail)
        return found

    def _subagents(self, main: Path) -> list[Path]:
        if main.parent not in self._beside:
            owned = self._beside[main.parent] = defaultdict(list)
            for path in sorted(main.parent.glob(f"{_AGENT}*.jsonl")):
                try:
                    owned[_owner(path)].append(path)
                except OSError as error:
                    self.warnings.append(f"{path} cannot be read: {error.strerror}.")
        below = sorted(main.with_suffix("").glob("subagents/**/[!.]*.jsonl"))
        return [*below, *self._beside[main.parent][main.stem]]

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
                line = _decoded(data)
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


def _decoded(data: bytes) -> _Line:
    return _LINE.decode(_SURROGATE.sub(rb"\\u00", data))


def _owner(path: Path) -> str:
    """The id of the session that a subagent worked for."""
    with path.open("rb") as file:
        for data in islice(iter(lambda: file.readline(LONGEST_LINE), b""), _OWNER_WITHIN):
            with suppress(ValueError, RecursionError):
                if isinstance(id := _decoded(data.removeprefix(BOM_UTF8)).session_id, str):
                    return id
    return ""


def _request(used: _Pass, model: str, fast: bool, subagent: bool) -> Request:
    write = used.cache_creation_input_tokens or 0
    advises = used.type == "advisor_message"
    return Request(
        used.model or ("unknown" if advises else model),
        fast and not advises,
        subagent,
        used.input_tokens or 0,
        used.output_tokens or 0,
        used.cache_read_input_tokens or 0,
        write,
        min(write, (used.cache_creation or _Writes()).ephemeral_1h_input_tokens or 0),
        in_window=not advises,
        compacts=used.type == "compaction",
    )


def _passes(usage: _Usage, model: str, subagent: bool) -> list[Request]:
    """The top level sums the model's own passes, and leaves out advisors and compactions."""
    fast, listed = usage.speed == "fast", usage.iterations or []
    top = _request(usage, model, fast, subagent)
    if not listed:
        return [top]
    fell_back = any(one.type == "fallback_message" for one in listed)
    own, others, hour = list[Request](), [], top.write_1h
    for used in listed:
        one = _request(used, model, fast, subagent)
        if used.type not in (None, "message", "fallback_message"):
            others.append(one)
        elif one.output or not (fell_back and used.type == "message"):  # A bare refusal is free.
            if used.cache_creation is None:
                one = replace(one, write_1h=min(one.write, hour))
            hour = max(0, hour - one.write_1h)
            own.append(one)
    # What the list does not account for was billed all the same.
    write = max(0, top.write - sum(one.write for one in own))
    rest = replace(
        top,
        input=max(0, top.input - sum(one.input for one in own)),
        output=max(0, top.output - sum(one.output for one in own)),
        read=max(0, top.read - sum(one.read for one in own)),
        write=write,
        write_1h=min(write, hour),
        in_window=not any(one.context for one in own),
    )
    return [*others, *own, rest]


def _count(found: Transcript, key: int, reply: _Reply, subagent: bool) -> None:
    if not reply.usage:
        return
    known = found.requests.get(key, [])
    # A subagent's file may repeat a message of the conversation from which it was forked.
    subagent = subagent and all(one.subagent for one in known)
    passes = [one for one in _passes(reply.usage, reply.model or "unknown", subagent) if one.tokens]
    if reply.stop_reason == "refusal":
        passes = [one for one in passes if one.output]
    # Each block of a message repeats its usage, and an early one may lack part of the output,
    # or the list of passes.
    if passes and _extent(passes) > _extent(known):
        found.requests[key] = passes


def _extent(passes: list[Request]) -> tuple[int, int]:
    return sum(one.tokens for one in passes), len(passes)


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

"""decisions.md: what stands, and how an entry is added without losing a line."""

import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

from herdbook.model.frontmatter import with_lf
from herdbook.sessions.parser import marked_lines, read_text

_TITLE = "# Standing Decisions"
_GENERAL = "General"
_HEADING = re.compile(r"(#{1,6})\s+(.*)")
_BULLET = re.compile(r"\s*[-*+]\s+(.*)")
_START = re.compile(r"(?:\[(\d{4}-\d\d-\d\d)[^\]]*\]\s*|(?=Y:))(?:Previously:\s*)?(?:Y:\s*)?")
_STRUCK = re.compile(r"~~(.*)~~.*")
_TRAILERS = (
    re.compile(r"(?<!\w)Memory:\s*(mem_\w+)\.?$", re.I),
    re.compile(r"(?<!\w)Session:\s*([A-Za-z0-9_.+-]+?)\.?$"),
    re.compile(r"(?<!\w)Confidence:\s*(high|medium|low)\.?$", re.I),
)


class Decision(msgspec.Struct, frozen=True):
    """`text` is the statement alone, without `Y:`, the fields after it or a final full stop."""

    topic: str
    date: str
    text: str
    confidence: str = ""
    session_id: str = ""
    superseded: bool = False
    memory_id: str | None = None


@dataclass(frozen=True, slots=True)
class _Entry:
    decision: Decision
    start: int
    text_end: int  # past its wrapped lines
    end: int  # past all that is indented beneath it


def _read(topic: str, bullet: str) -> Decision | None:
    struck = _STRUCK.fullmatch(bullet)
    text = struck[1] if struck else bullet
    if not (start := _START.match(text)):
        return None
    text = text[start.end() :]
    superseded = bool(struck) or text.endswith("SUPERSEDED")
    text = text.removesuffix("SUPERSEDED").strip()
    if inner := _STRUCK.fullmatch(text) if superseded else None:
        text = inner[1]
    fields = []
    for trailer in _TRAILERS:
        found = trailer.search(text)
        fields.append(found[1] if found else "")
        text = text[: found.start()].rstrip() if found else text
    memory, session, confidence = fields
    text = text.removesuffix(".")
    return Decision(
        topic, start[1] or "", text, confidence.lower(), session, superseded, memory or None
    )


def _indent(line: str) -> int:
    wide = line.expandtabs(4)
    return len(wide) - len(wide.lstrip())


def _entries(lines: list[str]) -> list[_Entry]:
    entries, topic = [], _GENERAL
    for start, (line, is_code) in enumerate(marked_lines(lines)):
        if is_code:
            continue
        if (heading := _HEADING.match(line)) and len(heading[1]) == 2:
            topic = heading[2].strip()
        elif bullet := _BULLET.match(line):
            end = start + 1
            while end < len(lines) and lines[end].strip() and _indent(lines[end]) > _indent(line):
                end += 1
            text_end, text = start + 1, bullet[1].strip()
            # Once an entry has ended in its session or memory, a line beneath it is a remark.
            while text_end < end and not _BULLET.match(lines[text_end]) and not _is_whole(text):
                text += f" {lines[text_end].strip()}"
                text_end += 1
            if decision := _read(topic, text):
                entries.append(_Entry(decision, start, text_end, end))
    return entries


def _is_whole(text: str) -> bool:
    return text.endswith("SUPERSEDED") or any(last.search(text) for last in _TRAILERS[:2])


def _lines(markdown: str) -> list[str]:
    return with_lf(markdown.removeprefix("\ufeff")).rstrip("\n").split("\n")


def parse(markdown: str) -> list[Decision]:
    """Every entry in the file's order, superseded ones too."""
    return [entry.decision for entry in _entries(_lines(markdown))]


def standing(folder: str | Path) -> list[Decision]:
    """Raises `InvalidError` if decisions.md cannot be read."""
    return [one for one in parse(read_text(Path(folder, "decisions.md"))) if not one.superseded]


def _statement(decision: Decision) -> str:
    text = " ".join(decision.text.split()).removeprefix("Y:").strip()
    if decision.confidence and (repeated := _TRAILERS[2].search(text)):
        text = text[: repeated.start()].rstrip()
    return text.removesuffix(".")


def _written(decision: Decision, lead: str) -> str:
    fields = {
        "Confidence": decision.confidence,
        "Session": decision.session_id,
        "Memory": decision.memory_id,
    }
    parts = [_statement(decision), *(f"{key}: {value}" for key, value in fields.items() if value)]
    date = f"[{decision.date}] " if decision.date else ""
    return f"{date}{lead if date else 'Y'}: {'. '.join(parts)}"


def _find(lines: list[str], decision: Decision) -> _Entry | None:
    """The standing entry that says the same under the same topic."""

    def key(one: Decision) -> tuple[str, str]:
        return _topic(one.topic).casefold(), _statement(one).casefold()

    # Read back, as the file would give it.
    wanted = key(_read(decision.topic, _written(decision, "Y")) or decision)
    found = (e for e in _entries(lines) if not e.decision.superseded and key(e.decision) == wanted)
    return next(found, None)


def _topic(topic: str) -> str:
    return " ".join(topic.split()) or _GENERAL


def _add(lines: list[str], decision: Decision) -> int:
    """Put the entry last under its topic, and return its line's number."""
    topic, entry = _topic(decision.topic), f"- {_written(decision, 'Y')}"
    headings = [
        (number, found)
        for number, (line, is_code) in enumerate(marked_lines(lines))
        if not is_code and (found := _HEADING.match(line))
    ]
    ends = [*(number for number, _ in headings), len(lines)][1:]
    for (_, heading), end in zip(headings, ends, strict=True):
        if len(heading[1]) == 2 and _topic(heading[2]).casefold() == topic.casefold():
            while not lines[end - 1].strip():
                end -= 1
            lines.insert(end, entry)
            return end
    lines += ["", f"## {topic}", entry]
    return len(lines) - 1


def with_decision(markdown: str, decision: Decision, replaces: Decision | None = None) -> str:
    """The file with `decision` standing, and `replaces` struck through beneath it."""
    before = _lines(markdown) if markdown.strip("\ufeff \t\r\n") else [_TITLE]
    lines = list(before)
    beneath: list[str] = []
    old = _find(lines, replaces) if replaces else None
    if old and old != _find(lines, decision):
        struck = f"  - ~~{_written(old.decision, 'Previously')}~~ SUPERSEDED"
        beneath = [struck, *lines[old.text_end : old.end]]
        del lines[old.start : old.end]
    there = _find(lines, decision)
    end = there.end if there else _add(lines, decision) + 1
    lines[end:end] = beneath
    if lines == before:
        return markdown
    newline = "\r\n" if "\r\n" in markdown else "\n"
    return "\ufeff" * markdown.startswith("\ufeff") + newline.join(lines) + newline

"""Session files and raw logs, read as models and editors save them."""

import datetime
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec
import yaml

from herdbook.model.blocks import NULLS, Block
from herdbook.model.errors import InvalidError
from herdbook.model.frontmatter import decode, with_lf
from herdbook.model.text import tag_key

_HEAD = re.compile(r"\s*---[ \t]*\n(.*?)(?:^---[ \t]*$|^(?=## )|\Z)", re.S | re.M)
_KEY = re.compile(r"^(\w+)[ \t]*:[ \t]*(.*(?:\n(?:[ \t\]].*|- .*|(?=\n)))*)", re.M)
# The usual forms of a value, read without a YAML parser because each costs it so much more.
_QUOTED = re.compile(r'"([^"\\\n]*)"\s*')
_WORDS = re.compile(r"\[([\w ,./-]*)\]\s*")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TIME = re.compile(r"(\d\d?):(\d\d)(?::\d\d)?\s*([ap]m)?", re.I)
_HEADING = re.compile(r"(#{1,6})[ \t]+(.*)")
_BULLET = re.compile(r"([ \t]*)(?:[-*+]|\d{1,3}[.)])(?:[ \t]+|$)(.*)")
_BOX = re.compile(r"\[([ xX]?)\](?:\s+|$)")
_CODE_FENCE = re.compile(r"[ \t]*(`{3,}(?!.*`)|~{3,})")
_SECTIONS = {
    "intent": "intent",
    "decisions": "decisions",
    "decisions taken": "decisions",
    "reversals": "reversals",
    "files touched": "files",
    "changes made": "files",
    "errors and fixes": "errors",
    "errors": "errors",
    "friction events": "friction",
    "friction": "friction",
    "open items": "items",
    "next steps": "items",
}


class Session(msgspec.Struct, frozen=True):
    """`date` is `YYYY-MM-DD` and `start_time` is `HH:MM`. What a file lacks is empty."""

    stem: str
    session_id: str = ""
    date: str = ""
    start_time: str = ""
    tags: list[str] = []
    status: str = ""
    summary: str = ""
    intent: str = ""
    decisions: list[str] = []
    reversals: list[str] = []
    files: list[str] = []
    errors: list[str] = []
    friction: list[str] = []
    open_items: list[str] = []
    done_items: list[str] = []


def parse(stem: str, text: str, *, brief: bool = False) -> Session:
    """Never raises: one broken key must not hide a session's open items.

    With `brief`, the body is skipped if there is a summary. That is all that an index needs.
    """
    text = with_lf(text.removeprefix("\ufeff"))
    head = _HEAD.match(text)
    keys = {
        key.lower(): Block(tuple(value.split("\n")), 0)
        for key, value in _KEY.findall(head[1] if head else "")
    }
    summary = _prose(keys.get("summary"))
    sections = _sections("" if brief and summary else text[head.end() if head else 0 :])
    items = [(_BOX.match(item), item) for item in _bullets(sections["items"], nested=True)]
    boxed = [(bool(box and box[1].strip()), item[box.end() if box else 0 :]) for box, item in items]
    return Session(
        stem=stem,
        session_id=_word(keys.get("session_id")),
        # The name comes first, so that files can be ordered without being opened.
        date=_date(stem) or _date(_word(keys.get("date"))),
        start_time=_time(_word(keys.get("start_time"))),
        tags=_tags(keys.get("tags")),
        status=_word(keys.get("status")).lower(),
        summary=summary,
        intent="\n".join(line for line, _ in sections["intent"]).strip(),
        decisions=_bullets(sections["decisions"]),
        reversals=_bullets(sections["reversals"]),
        files=_bullets(sections["files"]),
        errors=_bullets(sections["errors"]),
        friction=_bullets(sections["friction"]),
        open_items=[item for done, item in boxed if item and not done],
        done_items=[item for done, item in boxed if item and done],
    )


def _prose(block: Block | None) -> str:
    if block is None or block.raw.strip() in NULLS:
        return ""
    if quoted := _QUOTED.fullmatch(block.raw):
        return quoted[1].strip()
    with suppress(InvalidError, UnicodeError):
        return block.as_typed().strip()
    return block.raw.strip()


def _word(block: Block | None) -> str:
    return _prose(block).partition(" #")[0].strip()


def _date(text: str) -> str:
    with suppress(ValueError):
        if found := _DATE.match(text):
            return datetime.date.fromisoformat(found[0]).isoformat()
    return ""


def _time(text: str) -> str:
    if not (found := _TIME.search(text)):
        return ""
    hour = int(found[1])
    if found[3]:
        hour = hour % 12 + 12 * (found[3].lower() == "pm")
    return f"{hour:02}:{found[2]}"


def _tags(block: Block | None) -> list[str]:
    if block is None:
        return []
    value: object = re.sub(r"(?<![^\s,])#", ",", block.raw.strip().strip("[]"))
    if not _WORDS.fullmatch(block.raw):
        with suppress(yaml.YAMLError, InvalidError, UnicodeError):
            value = block.hashtags() or block.load()
    words = value.split(",") if isinstance(value, str) else value if isinstance(value, list) else []
    tags = (" ".join(word.split()) for word in words if isinstance(word, str))
    return distinct_tags(filter(None, tags))


def distinct_tags(tags: Iterable[str]) -> list[str]:
    """Each in its first spelling."""
    found: dict[str, str] = {}
    for tag in tags:
        found.setdefault(tag_key(tag), tag)
    return list(found.values())


def marked_lines(lines: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is in fenced code. A fence that never closes is plain text."""
    likely = [(n, line) for n, line in enumerate(lines) if "```" in line or "~~~" in line]
    fences = [(n, found[1]) for n, line in likely if (found := _CODE_FENCE.match(line))]
    code: set[int] = set()
    start, opening = 0, ""
    for number, fence in fences:
        if not opening:
            start, opening = number, fence
        elif fence.startswith(opening):
            code.update(range(start, number + 1))
            opening = ""
    return ((line, number in code) for number, line in enumerate(lines))


def _sections(body: str) -> dict[str, list[tuple[str, bool]]]:
    found: dict[str, list[tuple[str, bool]]] = {name: [] for name in _SECTIONS.values()}
    current: list[tuple[str, bool]] = []
    for line, is_code in marked_lines(body.split("\n")):
        if is_code or not (heading := _HEADING.match(line)):
            current.append((line, is_code))
            continue
        title = " ".join(heading[2].lower().replace("&", " and ").strip(" \t#*:").split())
        if title in _SECTIONS:
            current = found[_SECTIONS[title]]
        elif len(heading[1]) <= 2:
            current = []
    return found


def _bullets(lines: list[tuple[str, bool]], *, nested: bool = False) -> list[str]:
    """Wrapped lines and sub-bullets join their bullet; with `nested`, a sub-task stands alone."""
    items: list[list[str]] = []
    depth, attached = 0, False
    for line, is_code in lines:
        bullet = None if is_code else _BULLET.match(line)
        indent = len(bullet[1].expandtabs(4)) if bullet else 0
        if bullet and (not items or indent < depth + 2):
            items.append([bullet[2]])
            depth, attached = indent, True
        elif bullet and nested and _BOX.match(bullet[2]):
            items.append([bullet[2]])
            attached = True
        elif not line.strip() or line.startswith(("---", "Resumed ")):
            attached = False
        elif items and (attached or line[0] in " \t"):
            items[-1].append(line)
    return [text for item in items if (text := " ".join(filter(None, map(str.strip, item))))]


def read_text(path: str | Path) -> str:
    """A file's text, or nothing if there is no such file. Raises `InvalidError` otherwise."""
    try:
        return decode(Path(path).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise InvalidError(f"{Path(path).name} cannot be read: {error.strerror}.") from None
    except InvalidError as error:
        raise InvalidError(f"{Path(path).name} cannot be read: {error.message}.") from None


def path_of(folder: str | Path, stem: str) -> Path:
    return Path(folder, "sessions", f"{stem}.md")


def load(path: str | Path, *, brief: bool = False) -> Session:
    """Raises `OSError`, or `InvalidError` for a file that is not UTF-8."""
    with open(path, "rb", buffering=0) as file:
        text = decode(file.readall())
    return parse(os.path.basename(path).removesuffix(".md"), text, brief=brief)


def stems(folder: str | Path) -> list[str]:
    """The names of the session files, without `.md`, in ascending order."""
    try:
        names = os.listdir(os.path.join(folder, "sessions"))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise InvalidError(f"{error.filename} cannot be read: {error.strerror}.") from None
    return sorted(name[:-3] for name in names if name.endswith(".md") and name[0] != ".")


def load_each(folder: str | Path, names: list[str]) -> tuple[list[Session], list[str]]:
    sessions, problems = [], []
    for stem in names:
        try:
            sessions.append(load(path_of(folder, stem)))
        except (OSError, InvalidError) as error:
            cause = error.strerror if isinstance(error, OSError) else error.message
            problems.append(f"sessions/{stem}.md cannot be read: {cause}.")
    return sessions, problems


def _newest_first(sessions: list[Session]) -> list[Session]:
    return sorted(sessions, key=lambda one: (one.date, one.start_time, one.stem), reverse=True)


def load_all(folder: str | Path) -> tuple[list[Session], list[str]]:
    """Every session, newest first, and a sentence for each file that cannot be read."""
    sessions, problems = load_each(folder, stems(folder))
    return _newest_first(sessions), problems


def recent(folder: str | Path, count: int) -> list[Session]:
    """The newest sessions. Only the days that they fall on, and undated names, are opened."""
    dated: list[Session] = []
    names = [(_date(stem), stem) for stem in reversed(stems(folder))]
    for _, day in groupby((name for name in names if name[0]), key=lambda name: name[0]):
        if len(dated) >= count:
            break
        dated += load_each(folder, [stem for _, stem in day])[0]
    undated = load_each(folder, [stem for date, stem in names if not date])[0]
    return _newest_first(dated + undated)[: max(count, 0)]


def read_log(path: str | Path) -> tuple[list[dict[str, Any]], int]:
    """The events of a raw JSONL log, and the number of lines that are torn."""
    events, torn = [], 0
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        for line in filter(str.strip, file):
            try:
                # Not msgspec, which refuses the half emoji that a JavaScript logger cuts off.
                event = json.loads(line)
            except (ValueError, RecursionError):
                event = None
            if isinstance(event, dict):
                events.append(event)
            else:
                torn += 1
    return events, torn

"""How much of a session is shown as it ages. These are views: no file is ever rewritten."""

import datetime
from typing import Literal, TypeAlias

from herdbook.model.text import one_line, utf16_length
from herdbook.sessions.folder import label
from herdbook.sessions.parser import Session

Tier: TypeAlias = Literal["hot", "warm", "cold"]

HOT = 4  # the current session and the last three
_WARM_DAYS = 30
_LONGEST_LINE = 400
_SHORT_LINE = 80
_OPEN = "Open items"


def tier(session: Session, rank: int, today: datetime.date) -> Tier:
    """`rank` is the session's place among all, from 0 for the newest."""
    if rank < HOT:
        return "hot"
    oldest = today - datetime.timedelta(days=_WARM_DAYS)
    return "warm" if session.date >= oldest.isoformat() else "cold"


def _sections(session: Session, tier: Tier) -> dict[str, list[str]]:
    """In the order of the view. Room is made from the end."""
    found = {_OPEN: session.open_items, "Summary": [session.summary]}
    if tier != "cold":
        found["Intent"] = [session.intent]
        found["Decisions"] = session.decisions
        found["Reversals"] = session.reversals
        found["Files"] = session.files
    if tier == "hot":
        found["Errors and fixes"] = session.errors
        found["Friction"] = session.friction
        found["Done"] = session.done_items
    found["Tags"] = [", ".join(session.tags)]
    return found


def _rows(session: Session, tier: Tier, width: int | None) -> list[tuple[str, str]]:
    """Each entry with its section. The first of a list carries the list's title."""
    rows = []
    for title, texts in _sections(session, tier).items():
        for number, text in enumerate(filter(None, texts)):
            if title in ("Summary", "Intent", "Tags"):
                lead = f"{title}: "
            else:
                lead = ("" if number else f"{title}:\n") + ("- [ ] " if title == _OPEN else "- ")
            rows.append((title, lead + one_line(text, width)))
    return rows


def _fit(title: str, rows: list[tuple[str, str]], most: int) -> tuple[list[str], int]:
    """The lines that fit with a count of the rest, and how many entries they hold."""
    lines = [title, *(text for _, text in rows)]
    size = sum(utf16_length(line) + 1 for line in lines) - 1
    note: list[str] = []
    while lines and size + sum(utf16_length(line) + 1 for line in note) > most:
        size -= utf16_length(lines.pop()) + 1
        note = [f"(+{len(rows) - len(lines) + 1} more)"]
    return ([*lines, *note], len(lines) - 1) if lines else ([], 0)


def render(session: Session, tier: Tier, most: int) -> str:
    """At most `most` characters, counted as UTF-16 units. Open items are the last to be cut."""
    facts = ", ".join(filter(None, (session.start_time, label(session.session_id), session.status)))
    title = one_line(f"### {session.stem}" + (f" ({facts})" if facts else ""))
    rows = _rows(session, tier, None)
    lines, kept = _fit(title, rows, most)
    if kept < len(rows):
        # One long entry must not push out all that follows it.
        opened = [row for row in rows if row[0] == _OPEN]
        rest = _rows(session, tier, _LONGEST_LINE)[len(opened) :]
        lines, kept = _fit(title, opened + rest, most)
        if kept < len(opened):
            lines, _ = _fit(title, _rows(session, tier, _SHORT_LINE)[: len(opened)] + rest, most)
    return "\n".join(lines)

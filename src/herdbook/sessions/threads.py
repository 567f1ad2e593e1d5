"""Decisions with those that they reversed, from the vault and from decisions.md."""

from collections.abc import Container, Sequence
from pathlib import Path

import msgspec

from herdbook.model.errors import HerdbookError
from herdbook.model.memory import Summary
from herdbook.sessions import decisions, parser


class Decided(msgspec.Struct):
    """`id` is None for an entry that no memory here holds. A live memory gives the `text`."""

    text: str
    date: str
    id: str | None = None
    topic: str = ""
    confidence: str = ""
    reversed: bool = False
    forgotten: bool = False


def path(sessions: str) -> Path:
    return Path(sessions, "decisions.md")


def threads(
    memories: Sequence[Summary], forgotten: Container[str], sessions: str
) -> tuple[list[list[Decided]], list[str]]:
    """Each thread starts with its latest decision; the newest thread is first. Also warnings."""
    by_id = {memory.id: memory for memory in memories}
    chosen = [memory for memory in memories if memory.kind == "decision"]
    replaced = {memory.id: list(memory.supersedes) for memory in chosen}
    chosen += [by_id[old] for olds in replaced.values() for old in olds if old in by_id]
    found = {
        m.id: Decided(m.name, (m.created_at or "")[:10], m.id, reversed="superseded" in m.marks)
        for m in chosen
    }
    try:
        entries, warnings = decisions.parse(parser.read_text(path(sessions))), []
    except HerdbookError as error:
        entries, warnings = [], [error.message]
    standing: dict[str, str] = {}
    for number, entry in enumerate(entries):
        memory, is_forgotten = by_id.get(entry.memory_id or ""), entry.memory_id in forgotten
        id = entry.memory_id if memory or is_forgotten else None
        key, text = id or f"/{number}", memory.name if memory else entry.text
        known = found.setdefault(key, Decided(text, entry.date, id, forgotten=is_forgotten))
        known.topic, known.confidence = entry.topic, entry.confidence
        known.reversed |= bool(memory and "superseded" in memory.marks)
        known.reversed |= entry.superseded
        # A reversed entry stands beneath the one that replaced it.
        if not entry.superseded:
            standing[entry.topic] = key
        elif entry.topic in standing:
            replaced.setdefault(standing[entry.topic], []).append(key)

    old = {key for keys in replaced.values() for key in keys}
    result = []
    # Those that nothing replaced go first, so only a circle starts with a reversed one.
    for start in sorted(found, key=old.__contains__):
        thread, waiting = [], [start]
        while waiting:
            if (key := waiting.pop(0)) in found:
                thread.append(found.pop(key))
                waiting += replaced.get(key, ())
        result += [thread] * bool(thread)
    return sorted(result, key=lambda thread: thread[0].date, reverse=True), warnings

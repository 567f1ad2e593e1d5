"""The standing decisions in a `.claude-sessions` folder."""

import re
from functools import partial
from pathlib import Path

from herdbook.interop import items
from herdbook.interop.items import Item, Request
from herdbook.model import frontmatter, times
from herdbook.model.errors import InvalidError
from herdbook.model.fields import Version
from herdbook.operations import decide
from herdbook.sessions import decisions, folder
from herdbook.sessions.decisions import Decision

_DATED = re.compile(r"^([ \t]*[-*+][ \t]+)\[([^\]\n]*\d[^\]\n]*)\](?!\()", re.M)


def find(request: Request) -> list[Item]:
    top = request.path or Path(folder.locate(str(request.checkout)))
    path = items.named(top, "decisions.md", f"{folder.NAME}/decisions.md")
    found: list[Item] = []

    def respell(match: re.Match[str]) -> str:
        """The reader of decisions knows one spelling, and passes over the others."""
        if re.match(r"\d{4}-\d\d-\d\d", match[2]):
            return match[0]
        try:
            return f"{match[1]}[{times.parse_time(match[2])[:10]}]"
        except InvalidError as error:
            found.append(Item(f"{path}, [{match[2][:40]}]", partial(_refuse, error)))
            return match[0]

    text = frontmatter.with_lf(items.whole_text(path)).replace("\N{NO-BREAK SPACE}", " ")
    entries = decisions.parse(_DATED.sub(respell, text))
    load = partial(_load, profile=request.profile_at(path.parent), saved=items.saved_at(path))
    return found + [
        Item(f"{path}, {one.topic} {one.date}".strip(), partial(load, one))
        for one in entries
        if not one.superseded
    ]


def _refuse(error: InvalidError) -> list[Version]:
    raise error


def _load(decision: Decision, profile: str | None, saved: str) -> list[Version]:
    day = times.parse_time(decision.date) if decision.date else saved
    session = f"\n\nSession {decision.session_id}, {day[:10]}." if decision.session_id else ""
    values = {
        "type": "project",
        "kind": "decision",
        "name": decide.name_of(decision),
        "body": decision.text + session,
        "profile": profile,
        "tags": [decision.topic.lower()],
        "confidence": decide.CONFIDENCE.get(decision.confidence),
        "created_at": day,
        "updated_at": day,
    }
    if not decision.text:
        raise InvalidError("It has no text.")
    return [items.version(decision.memory_id or items.stable_id(profile, decision.text), values)]

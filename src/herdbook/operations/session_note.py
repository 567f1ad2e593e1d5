"""Add a note to its session's file, and record the decisions in it."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from itertools import chain, count

from herdbook.model.errors import HerdbookError, InvalidError
from herdbook.model.notes import Handoff, NoteResult
from herdbook.model.text import one_line
from herdbook.model.under_way import MOST_HANDOFFS
from herdbook.operations import claims, decide, hand_over, handoffs, harvest, proposing
from herdbook.operations.caller import Caller
from herdbook.sessions import derived, listing, lock, overlap, parser
from herdbook.sessions import folder as folders
from herdbook.sessions.note_file import Page
from herdbook.sessions.note_input import Note

_MOST_SIMILAR = 5


def note(caller: Caller, start: str | None, own_id: str, given: Mapping[str, object]) -> NoteResult:
    """`start` is a folder in the project, and `own_id` serves a caller that has no session id."""
    note = Note(given, allow_secrets=caller.allow_secrets)
    named = note.session_id or caller.sender.session() or os.environ.get("CLAUDE_CODE_SESSION_ID")
    sid = folders.clean_id(named or own_id)
    if sid == "unknown":
        raise InvalidError(
            "`session_id` needs letters or digits. Give the session's id, or leave it out.",
            field="session_id",
        )
    _ = caller.project  # Raises for a project folder that does not exist.
    folder = folders.locate(start or os.environ.get("CLAUDE_PROJECT_DIR") or os.getcwd())
    folders.ensure(folder)
    sid = _unabridged(folder, sid)
    folders.note_whole(folder, sid)
    if harvest.is_opted_out(folder, sid):
        notice = "This session has opted out, so nothing was saved."
        return NoteResult(session_id=sid, path=None, decisions=[], warnings=[notice])

    now = datetime.now()
    choices = [*note.decisions, *(reversal.new for reversal in note.reversals)]
    topics = {choice.text: choice.topic for choice in choices if choice.topic}
    with lock.locked(folder):
        path = folders.session_file(folder, sid)
        before = decide.read_whole(path) if path else ""
        page = Page(before) if path else Page.new(sid, now)
        warnings = _claim(page, sid)
        for reversal in note.reversals:
            if reversal.line not in page.items("Reversals"):
                # An unknown id or doubtful words refuse the note before any of it is saved.
                decide.find_old(caller, folder, reversal.old, reversal.new.text)
        _fill(page, note, f"[{now:%H:%M}] ")
        strange = [item for item in note.done_items if not page.tick(item)]
        known = parser.load(path).tags if path and note.tags else ()
        if len(tags := parser.distinct_tags([*known, *note.tags])) > len(known):
            page.set("tags", tags)
        path = path or _new_path(folder, sid, note, now)
        handed = _hand_over(caller, sid, note, page, strange, warnings)
        if page.text() != before:
            lock.write(path, page.text())
        done = harvest.harvest_locked(caller, folder, path, topics, f"{now:%Y-%m-%d}")
    warnings += done.warnings + derived.refresh_each(folder)

    if note.intent:
        with suppress(HerdbookError, OSError):  # The note is saved, and needs no vault.
            waiting = [one for one in handoffs.find(caller).waiting if one.session_id != sid]
            handed |= {one.id: one for one in waiting[:MOST_HANDOFFS]}
    sessions = overlap.sessions(note.intent, folder, path) if note.intent else []
    claimed = overlap.claims(note.intent, claims.known(caller)) if note.intent else []
    lines = [*(one.text for one in note.decisions), *(one.line for one in note.reversals)]
    noted = {one.id: one for line in lines if (one := done.recorded.get(line))}
    warnings += [proposing.notice(one.proposal) for one in noted.values() if one.proposal]
    warnings += [
        f"`{one_line(line, 80)}` was rejected in review or withdrawn, and is not proposed again."
        for line in lines
        if line in done.rejected
    ]
    return NoteResult(
        session_id=sid,
        path=path,
        decisions=list(noted.values()),
        handoffs=list(handed.values()),
        similar_sessions=sessions[:_MOST_SIMILAR],
        similar_claims=claimed[:_MOST_SIMILAR],
        warnings=list(dict.fromkeys(warnings)),
    )


def _unabridged(folder: str, sid: str) -> str:
    """Lists show a UUID by its first 8 digits, so a caller may give just those."""
    if not re.fullmatch(r"[0-9a-f]{8}", sid) or folders.session_file(folder, sid):
        return sid
    known = {session.session_id for session in listing.current(folder)[0]}
    fitting = sorted(id for id in known if folders.label(id) == sid)
    if len(fitting) > 1:
        raise InvalidError(
            f"`{sid}` begins several ids: {', '.join(fitting[:5])}. Give the whole one.",
            field="session_id",
        )
    return fitting[0] if fitting else sid


def _claim(page: Page, sid: str) -> list[str]:
    """Put the whole id in a file that has a short form, so that no look-alike shares it."""
    if (short := folders.clean_id(page.get("session_id"))) == sid:
        return []
    with suppress(InvalidError):  # Its frontmatter is not closed.
        page.set("session_id", sid)
    notice = f"This continues the file of `{short}`, which was taken as short for `{sid}`."
    return [] if folders.is_uuid(sid) else [notice]


def _fill(page: Page, note: Note, time: str) -> None:
    if note.summary:
        page.set("summary", note.summary)
    if note.intent:
        page.add_intent(note.intent)
    page.add("Decisions", time, (choice.text for choice in note.decisions))
    page.add("Decisions", time, (reversal.new.text for reversal in note.reversals))
    page.add("Reversals", time, (reversal.line for reversal in note.reversals))
    page.add("Files Touched", "", note.files)
    page.add("Errors & Fixes", time, note.errors)
    page.add("Friction Events", time, note.friction)
    page.add("Open Items", "[ ] ", note.open_items)


def _hand_over(
    caller: Caller, sid: str, note: Note, page: Page, strange: list[str], warnings: list[str]
) -> dict[str, Handoff]:
    """Before the page is saved, so that a refused hand-off refuses the whole note."""
    changed = []
    if note.handoff:
        session = parser.parse("", page.text())
        changed.append(hand_over.save(caller, sid, note.handoff, session, warnings))
    if note.done_items:
        try:
            ticked, known = hand_over.tick(caller, note.done_items, warnings)
        except HerdbookError as error:
            warnings.append(f"A hand-off may not have been ticked. {error.message}")
        else:
            changed += ticked
            warnings += [
                f"`{one_line(item, 80)}` is no open item here, so it was only noted as done. To "
                "tick one, give its own words."
                for item in strange
                if item not in known
            ]
    return {one.id: one for one in changed}


def _new_path(folder: str, sid: str, note: Note, now: datetime) -> str:
    words = re.findall(r"[a-z0-9]+", (note.intent or note.summary or "").lower())
    tag = folders.label(sid).lower()[-40:]
    slug = "-".join(words[:5])[:40].rstrip("-") or f"session-{tag}"
    stem = os.path.join(folder, "sessions", f"{now:%Y-%m-%d}-{slug}")
    names = chain((stem, f"{stem}-{tag}"), (f"{stem}-{number}" for number in count(2)))
    return next(f"{name}.md" for name in names if not os.path.lexists(f"{name}.md"))

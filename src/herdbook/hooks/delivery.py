"""What the model is told at a tool call: claims in its way, and memories about its work."""

from __future__ import annotations

import os
import re

from herdbook.hooks import claimed, options
from herdbook.hooks.events import Call, Edit, Event, Read
from herdbook.hooks.guard import Guard
from herdbook.local import finder
from herdbook.sessions import folder as folders
from herdbook.sessions.shown import FEWEST_WORDS, Shown, digest
from herdbook.system import spelling
from herdbook.system.bare import head, relative

TYPE_CHECKING = False
if TYPE_CHECKING:
    from herdbook.operations.delivery import Sight

_MOST_FILES = 8
_MOST_BYTES = 4 << 20
# Of a longer file, only so much around the lines at hand is looked at.
_MOST_CHARS = 300_000
_AROUND_EDIT = 3
_NOT_CODE = frozenset((".git", ".memory", folders.NAME))
_SHOWING = ("memory_read", "memory_write", "memory_update")


def follow(event: Event, folder: str, sid: str) -> None:
    """Keep the record of what a context holds and is working on."""
    if event.name not in ("PreCompact", "UserPromptSubmit") or not os.path.isdir(folder):
        return
    shown = Shown(folder, sid, str(event.details.get("agent_id") or ""))
    with shown.lock:
        if event.name == "PreCompact":
            shown.clear()  # Some clients start no session after it.
        elif options.delivery(event.start) and not folders.is_opted_out(folder, sid):
            words = _digests(str(event.details.get("prompt") or ""))
            earlier = shown.task().get("words", []) if len(words) < FEWEST_WORDS else []
            shown.note(words=[*earlier, *words], files=(), told=())


def for_tool(folder: str, sid: str, call: Call, room: int) -> str:
    """At most `room`, as `call.cap.size` measures. Empty if there is nothing to say.

    With no room the client would drop the text, so nothing may be noted as told.
    """
    edited = [edit.path for edit in call.edits] if room else []
    seen = str((call.arguments, call.response, call.output))
    warning = memories = ""
    with Guard():
        warning = claimed.warning(folder, sid, call.cwd, edited, seen)
    with Guard():
        memories = _memories(folder, sid, call, room - call.cap.size(f"{warning}\n\n"))
    return "\n\n".join(filter(None, (warning, memories)))


def _memories(folder: str, sid: str, call: Call, room: int) -> str:
    shown = Shown(folder, sid, call.agent)
    if call.after and call.tool.endswith(_SHOWING):
        _note_shown(shown, call)
    is_search = call.kind == "search" and call.after
    failed = call.failed and call.kind == "shell" and not re.search(r"\bherdbook ", call.command)
    if not (call.reads or call.edits or failed or is_search) or call.kind == "passive":
        return ""
    try:
        if not options.delivery(call.cwd):
            return ""
    except options.SettingError:
        return ""  # The session's start has said so.
    if is_search and not folders.is_opted_out(folder, sid):
        _note_search(shown, call)
    if room <= 0 or not _any_saved(call):
        return ""
    # A call that was answered before it ran is not answered again after.
    key = digest(str((call.tool, call.arguments)))
    answered = shown.task().get("calls", [])
    start, sights = call.cwd, list["Sight"]()
    if call.after and key in answered:
        with shown.lock:
            shown.note(calls=[one for one in shown.task().get("calls", []) if one != key])
    elif call.kind == "shell" or not call.failed:
        start, sights = _sights(folder, call)
    if not sights and not failed:
        return ""
    from herdbook.operations import delivery

    errors = delivery.error_lines(call.output, call.failed == "yes") if failed else []
    if not sights and not errors:
        return ""
    text = delivery.Delivery(folder, start, shown).text(
        sights, errors, lambda text: call.cap.size(text) <= room
    )
    if text and not call.after:
        with shown.lock:
            shown.note(calls=[*shown.task().get("calls", []), key])
    return text


def _any_saved(call: Call) -> bool:
    """False if no vault can have a memory for this call, so that none need be opened to see."""
    places = [call.cwd, *(one.path for one in call.reads), *(one.path for one in call.edits)]
    vaults = set(claimed.vault_paths())
    for place in places[: _MOST_FILES + 1]:
        while place != os.path.dirname(place):
            vaults.add(os.path.join(place, ".memory"))
            place = os.path.dirname(place)
    for inside in filter(os.path.isdir, (os.path.join(vault, "memories") for vault in vaults)):
        for folder in filter(os.path.isdir, (f"{inside}/{name}" for name in os.listdir(inside))):
            with os.scandir(folder) as entries:
                if any(entry.name.endswith(".md") for entry in entries):
                    return True
    return False


def _digests(text: str) -> list[str]:
    from herdbook.model.roots import roots

    return sorted(map(digest, roots(text[:2000])))


def _note_search(shown: Shown, call: Call) -> None:
    """What an agent looks for tells what its task is about."""
    given = call.arguments if isinstance(call.arguments, dict) else {}
    if words := _digests(str(given.get("pattern") or given.get("query") or "")):
        with shown.lock:
            shown.note(words=[*shown.task().get("words", []), *words])


def _note_shown(shown: Shown, call: Call) -> None:
    """An agent need not be told what it has just read or written itself."""
    quote = r"""[\\"']+"""
    pattern = rf"\bid{quote}: ?{quote}([\w-]+){quote}, ?{quote}revision{quote}: ?{quote}(\w{{40}})"
    if found := re.search(pattern, str(call.response)[:2000]):
        with shown.lock:
            shown.replace(shown.revisions() | {found[1]: found[2]})


def _sights(folder: str, call: Call) -> tuple[str, list[Sight]]:
    """The call's files in one checkout of this project, and a folder of that checkout."""
    places: dict[str, list[Read | Edit]] = {}
    touched: list[Read | Edit] = [*call.reads, *call.edits]
    for one in touched:
        if one.path.isprintable():
            places.setdefault(spelling.real(one.path), []).append(one)
    cwd = spelling.real(call.cwd)
    here = (finder.checkout(cwd) or (os.path.dirname(folder), ""))[0]
    chosen, sights = "", []
    for path, parts in list(places.items())[:_MOST_FILES]:
        root = (finder.checkout(os.path.dirname(path)) or (here, ""))[0]
        # Another worktree is this project. Another repository is not, unless it lies inside.
        if root != here and finder.main_worktree(root) != finder.main_worktree(here):
            root = here
        names = relative(path, root).split("/")
        if names[0] == ".." or not _NOT_CODE.isdisjoint(names) or chosen not in ("", root):
            continue
        if call.edits or os.path.isfile(path):
            chosen = root
            sights.append(_sight("/".join(names), head(path, _MOST_BYTES), parts))
    return cwd if chosen in ("", here) else chosen, sights


def _sight(path: str, data: bytes, parts: list[Read | Edit]) -> Sight:
    from herdbook.operations.delivery import Sight

    text = "" if b"\0" in data[:8000] else data.decode(errors="replace").removeprefix("\ufeff")
    text = text.replace("\r\n", "\n")
    edits = [one for one in parts if isinstance(one, Edit)]
    text = text or "\n".join(new for edit in edits for new in edit.new)
    count, spans = text.count("\n") + 1, []
    for one in parts:
        if isinstance(one, Edit):
            spans += _edited(text, one) if one.old else [(1, count)]
        elif one.first and one.first <= count:
            spans.append((one.first, max(one.first, min(one.last or count, count))))
    if len(text) > _MOST_CHARS:
        skipped = max(min(spans, default=(1, 1))[0] - 500, 0)
        text = "\n" * skipped + text.split("\n", skipped)[-1][:_MOST_CHARS]
    return Sight(path, text, spans, bool(edits))


def _edited(text: str, edit: Edit) -> list[tuple[int, int]]:
    """Before the edit the file has the old text, and after it the new."""
    spans = []
    for piece in (*edit.old[:20], *edit.new[:20]):
        if (at := text.find(piece)) >= 0 and (piece in edit.old or text.count(piece) == 1):
            first = text.count("\n", 0, at) + 1
            spans.append((max(first - _AROUND_EDIT, 1), first + piece.count("\n") + _AROUND_EDIT))
    return spans

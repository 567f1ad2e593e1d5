"""Where a repository's `.claude-sessions` is, and which file in it is a session's own.

Hooks run this at every tool call, so it uses `os` and not `pathlib`, which is slow to import.
"""

import os
import time

from herdbook.local.finder import main_worktree
from herdbook.system.bare import changed_at, changed_files, head, make_folder, read_text, write_text
from herdbook.system.spelling import exists_as_spelled

NAME = ".claude-sessions"
# A file for each session, which names its session file. It is a hint, checked at every use.
POINTERS = ".pointers"
# A file for each session, with the claims that are its own or that it was warned of.
CLAIMS_SEEN = ".claims"
# A file for each session, with digests of its latest events, so that each is answered once.
EVENTS_SEEN = ".events"
# What each session has been shown, and where the indexes are that hooks read.
SHOWN = ".shown"

# An empty file for each id that was given whole, and so is the short form of no other.
_WHOLE = ".ids"

_FRONTMATTER_BYTES = 16384
_LONGEST_ID = 128
_SHORT_ID = 8
_IN_IDS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.+")
# A remainder serves as a digest, as hashlib is slow to import. Nobody gains by a collision.
_MODULUS = 0x9E3779B97F4A7C55
# A pointer that dates a search in vain. An empty one may be a damaged one.
_NOWHERE = "none/"
# Seconds: one for the search itself, and two for file systems with coarse times.
_CLOCK_SLACK = 3


def locate(start: str) -> str:
    """The folder in the main worktree; outside a repository, in `start`. It may not exist."""
    return os.path.join(main_worktree(start), NAME)


def ensure(path: str) -> None:
    """Create what is missing of the folder. It ignores itself, so no file of the user's changes."""
    ignore = os.path.join(path, ".gitignore")
    if not head(ignore, 64).strip(b"\0"):
        os.makedirs(path, exist_ok=True)
        write_text(ignore, "*\n")
    for name in ("sessions", "raw", ".active", ".opt-out", POINTERS):
        make_folder(os.path.join(path, name))


def clean_id(session_id: object) -> str:
    """The id's canonical form: itself if it is plain, or else its letters and a digest of it."""
    text = " ".join(str(session_id or "").split())
    if not any(map(str.isalnum, text)):
        return "unknown"
    if len(text) <= _LONGEST_ID and text[0] != "." and _IN_IDS.issuperset(text):
        return text
    if not text.isascii():
        from unicodedata import normalize

        text = normalize("NFC", text)
    digest = int.from_bytes(b"\1" + text.encode(errors="surrogatepass")) % _MODULUS
    return f"{_letters(text)[:100]}+{digest:016x}"


def _letters(text: str) -> str:
    return "".join(c for c in text if c.isascii() and (c.isalnum() or c == "-"))


def file_name(sid: str) -> str:
    """It says which letters are capitals, for disks that ignore case."""
    if sid == sid.lower():
        return sid
    return f"{sid}={sum(1 << at for at, c in enumerate(sid) if c.isupper()):x}"


def id_in(name: str) -> str:
    """The inverse of `file_name`."""
    return clean_id(name.partition("=")[0])


def is_uuid(sid: str) -> bool:
    return [len(part) for part in sid.split("-")] == [8, 4, 4, 4, 12]


def label(sid: str) -> str:
    """For the eye: the start of a random id is enough, but not that of a chosen one."""
    start = sid.partition("-")[0]
    is_hex = len(start) == _SHORT_ID and not start.strip("0123456789abcdef") and not start.isdigit()
    return start if is_hex or is_uuid(sid) else sid


def note_whole(folder: str, sid: str) -> None:
    """Keep a longer id from taking this one's files for its own."""
    if is_uuid(sid) or os.path.lexists(path := os.path.join(folder, _WHOLE, file_name(sid))):
        return
    try:
        make_folder(os.path.dirname(path))
        write_text(path, "")
    except OSError:
        return  # It only tells look-alikes apart.


def short_forms(folder: str, sid: str) -> list[str]:
    """What older files and other tools have for this id: its letters, or the first 8 of them."""
    if is_uuid(sid):
        return [label(sid)]
    letters = _letters(sid.rpartition("+")[0] if sid[-17:-16] == "+" else sid)
    return [
        form
        for form in dict.fromkeys((letters, letters[:_SHORT_ID]))
        if form and form != sid
        if not os.path.lexists(os.path.join(folder, _WHOLE, file_name(form)))
    ]


def opt_out_markers(folder: str, sid: str) -> list[str]:
    """The first is the one to advise."""
    sid = clean_id(sid)
    names = dict.fromkeys((file_name(sid), sid, *short_forms(folder, sid)))
    return [os.path.join(folder, ".opt-out", name) for name in names]


def is_opted_out(folder: str, sid: str) -> bool:
    return any(map(exists_as_spelled, opt_out_markers(folder, sid)))


class Look:
    """One look at the session files' times, for searches that follow each other at once."""

    def __init__(self) -> None:
        self.started = time.monotonic()
        self._times: dict[str, float] | None = None

    def changed(self, sessions: str, since: float) -> list[str]:
        if self._times is None:
            names = changed_files(sessions, ".md", 0)
            self._times = {name: changed_at(sessions + name) for name in names}
        return [name for name, at in self._times.items() if at >= since]


def session_file(folder: str, sid: str, look: Look | None = None) -> str | None:
    """The file whose `session_id` is `sid`, or else a short form that no other session uses."""
    sid = clean_id(sid)
    forms = short_forms(folder, sid)
    sessions = os.path.join(folder, "sessions", "")
    pointer = os.path.join(folder, POINTERS, file_name(sid))
    hint = read_text(pointer)
    if (name := os.path.basename(hint)) and _id_of(sessions + name) in (sid, *forms):
        return sessions + name
    started = look.started if look else time.monotonic()
    # After a search in vain, only the files that have changed since need reading.
    since = changed_at(pointer) - _CLOCK_SLACK if hint == _NOWHERE else 0
    names = (
        look.changed(sessions, since) if look and since else changed_files(sessions, ".md", since)
    )
    found = ""
    clue = label(sid) if is_uuid(sid) else ""
    for name in sorted(names, reverse=True):
        if (given := _id_of(sessions + name, clue)) == sid:
            found = name
            break
        if not found and given in forms and not _is_taken(folder, name, given, sid):
            found = name
    if found or (names and time.monotonic() - started < 1):
        try:  # noqa: SIM105 (contextlib is slow to import)
            write_text(pointer, found or _NOWHERE)
        except OSError:
            pass  # A folder that `ensure` never saw is only read.
    return sessions + found if found else None


def may_be_meant(folder: str, stems: list[str], name: str) -> list[str]:
    """Those of these files whose id may be `name`, a short form of it, or begin with it."""
    sid = clean_id(name)
    meant = (None, sid, *short_forms(folder, sid))
    ids = ((stem, _id_of(os.path.join(folder, "sessions", f"{stem}.md"))) for stem in stems)
    # An id that is not plain has another form here than in its file.
    return [stem for stem, id in ids if id in meant or (id and (id.startswith(name) or "+" in id))]


def _is_taken(folder: str, name: str, form: str, sid: str) -> bool:
    """Whether only other sessions have found this file by its short form."""
    pointers = os.path.join(folder, POINTERS, "")
    try:
        alike = [other for other in os.listdir(pointers) if _letters(other).startswith(form)]
    except OSError:
        return False
    users = {id_in(other) for other in alike if read_text(pointers + other) == name}
    return bool(users) and users.isdisjoint((sid, label(sid), _letters(sid)))


def _id_of(path: str, clue: str = "") -> str | None:
    """A session file's id. One that lacks `clue` is not parsed."""
    start = head(path, _FRONTMATTER_BYTES)
    if clue.encode() not in start:
        return None
    lines = start.decode(errors="replace").removeprefix("\ufeff").lstrip().splitlines()
    if not lines or lines[0].rstrip() != "---":
        return None
    for line in lines[1:]:
        key, _, value = line.partition(":")
        if key.rstrip() == "session_id":
            return clean_id(given) if (given := scalar(value)) else None
        if line.rstrip() == "---":
            break
    return None


def scalar(value: str) -> str:
    """A one-word YAML value without its quotes and comment. A YAML parser is slow to import."""
    return value.partition("#")[0].strip().strip("\"'")

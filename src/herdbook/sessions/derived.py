"""index.md and topics.md, made from the session files. Lines that a person added stay."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

from herdbook.model.errors import InvalidError
from herdbook.model.frontmatter import decode, with_lf
from herdbook.model.text import counted, one_line, tag_key
from herdbook.sessions import listing, parser
from herdbook.sessions.decisions import standing
from herdbook.sessions.folder import session_file
from herdbook.sessions.listing import Listed
from herdbook.sessions.lock import locked, write
from herdbook.system.bare import make_way
from herdbook.system.files import read_if_present

_ENTRY = re.compile(r"[-*+] \[(.*?)\]\(sessions/.*?\.md\)(?::.*)?")
_COUNTS = re.compile(r"> (.*) — [\d,]+ sessions?, [\d,]+ active decisions?\s*")
_NEW_INDEX = """\
# Session Index

## Recent

## By Topic
See [topics.md](topics.md)

## Standing Decisions
See [decisions.md](decisions.md)
"""


# Up to the frontmatter's `status` line or, if it has none, up to its end.
_STATUS = re.compile(
    r"---[ \t]*(\r?\n).*?^(?:(status[ \t]*:[^\r\n]*)|(?=---\s*$|## )|\Z)", re.I | re.M | re.S
)


def close(folder: str | Path, sid: str) -> None:
    """Mark the session's file completed, with no other change to it, and refresh the indexes."""
    if (path := session_file(str(folder), sid)) is None:
        return
    with locked(folder):
        # Bytes that are not UTF-8 pass through as they are.
        text = Path(path).read_bytes().decode(errors="surrogateescape")
        if found := _STATUS.search(text):
            start, end = found.span(2) if found[2] else (found.end(), found.end())
            line = "status: completed" + ("" if found[2] else found[1])
            write(path, f"{text[:start]}{line}{text[end:]}".encode(errors="surrogateescape"))
    refresh(folder)


@lru_cache(4096)
def _key(title: str) -> str:
    return tag_key(one_line(title))


@dataclass(slots=True)
class _Section:
    """A `##` heading and its lines, each with whether it is code. The first has no heading."""

    heading: str
    lines: list[tuple[str, bool]] = field(default_factory=list)

    @property
    def key(self) -> str:
        return _key(self.heading[3:])

    def list_sessions(self, entries: dict[str, str], unread: set[str]) -> bool:
        """Put `entries` in the place of the old ones. Returns whether there were any."""
        above: list[str] = []
        below: list[str] = []
        notes: dict[str, list[str]] = {}
        stem = None
        for line, is_code in self.lines:
            if not is_code and (entry := _ENTRY.fullmatch(line.rstrip())):
                stem = entry[1]
                notes.setdefault(stem, [])
                if stem in unread:
                    below.append(line)
            elif stem in entries and line.startswith((" ", "\t")) and line.strip():
                notes[stem].append(line)
            else:
                stem = None
                (below if notes else above).append(line)
        listed = [line for stem, text in entries.items() for line in (text, *notes.get(stem, ()))]
        self.lines = [(line, False) for line in (*above, *listed, *below)]
        return bool(notes)

    def text(self) -> str:
        return "\n".join((self.heading, *(line for line, _ in self.lines))).strip("\n")


def _split(markdown: str) -> list[_Section]:
    sections = [_Section("")]
    for line, is_code in parser.marked_lines(with_lf(markdown).split("\n")):
        if line.startswith("## ") and not is_code:
            sections.append(_Section(line))
        else:
            sections[-1].lines.append((line, is_code))
    for section in sections:
        while section.lines and not section.lines[-1][0].strip():
            section.lines.pop()
    return sections


def _join(sections: list[_Section]) -> str:
    return "\n".join(f"{text}\n" for section in sections if (text := section.text()))


def _index(old: str, folder: Path, sessions: list[Listed], unread: set[str]) -> str:
    sections = _split(old if old.strip() else _NEW_INDEX)
    with suppress(InvalidError):  # Without decisions.md, the counts stay as they are.
        decisions = counted(len(standing(folder)), "active decision")
        counts = f"{counted(len(sessions) + len(unread), 'session')}, {decisions}"
        top = sections[0].lines
        for number, (line, _) in enumerate(top):
            if found := _COUNTS.fullmatch(line):
                top[number] = (f"> {found[1]} — {counts}", False)
                break
        else:
            top += [("", False), (f"> {one_line(folder.resolve().parent.name)} — {counts}", False)]
    recent = next((section for section in sections if section.key == "recent"), None)
    if recent is None:
        sections.insert(1, recent := _Section("## Recent"))
    recent.list_sessions({one.stem: one.in_index for one in sessions}, unread)
    return _join(sections)


def _topics(old: str, sessions: list[Listed], unread: set[str]) -> str:
    top, *sections = _split(old)
    known = {section.key for section in sections}
    tagged: dict[str, dict[str, str]] = {}
    for session in sessions:
        for tag in session.tags:
            tagged.setdefault(key := _key(tag), {})[session.stem] = session.in_topics
            if key not in known:
                known.add(key)
                sections.append(_Section(f"## {tag}"))
    kept = [top]
    for section in sorted(sections, key=lambda section: section.key):
        was_a_tag = section.list_sessions(tagged.pop(section.key, {}), unread)
        if section.lines or not was_a_tag:
            kept.append(section)
    return _join(kept)


def _renew(path: Path, made_from: Callable[[str], str]) -> None:
    make_way(str(path))
    stored = read_if_present(path) or b""
    # A crash leaves NULs, or the start of a line. Neither is something that a person added.
    kept = stored.rstrip(b"\0")
    if torn := kept.rpartition(b"\n")[2]:
        fresh = made_from("").encode(errors="backslashreplace")
        if fresh.startswith(kept):
            kept = b""
        elif any(line.startswith(torn) for line in fresh.split(b"\n")):
            kept = kept.removesuffix(torn)
    old = decode(kept)
    new = made_from(old.replace("\0", ""))
    if new != with_lf(old) or kept != stored:
        write(path, new.replace("\n", "\r\n") if "\r\n" in old else new)


def refresh(folder: str | Path) -> None:
    """Raises `InvalidError` if a file had to be left as it is. The other one is still made."""
    if problems := refresh_each(folder):
        raise InvalidError(" ".join(problems))


def refresh_each(folder: str | Path) -> list[str]:
    """Returns a sentence for each file that had to be left as it is."""
    folder, problems = Path(folder), []
    with locked(folder):
        # A file that cannot be read keeps the entries that it has.
        sessions, unread = listing.current(folder)
        for name, made_from in (
            ("index.md", partial(_index, folder=folder, sessions=sessions, unread=unread)),
            ("topics.md", partial(_topics, sessions=sessions, unread=unread)),
        ):
            try:
                _renew(folder / name, made_from)
            except (OSError, InvalidError) as error:
                cause = error.strerror if isinstance(error, OSError) else error.message
                problems.append(f"{folder / name} is out of date: {cause}. Delete it to renew it.")
    return problems

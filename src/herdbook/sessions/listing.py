"""What the indexes say of each session. Only files that changed since the last look are parsed."""

import json
import os
import time
import zlib
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import msgspec

from herdbook.model.errors import InvalidError
from herdbook.model.text import one_line
from herdbook.sessions import parser
from herdbook.system.bare import head, native, write_text

# Raise the number when a file would be listed in another way.
FILE = ".listed-1"
# A second save within the clock's grain would leave the same stamp.
_SETTLE_NS = 2 * 10**9


class Listed(msgspec.Struct, array_like=True, gc=False):
    """Its texts are spelled as in the indexes, so that a purge finds them here as it does there."""

    stem: str
    session_id: str
    date: str
    start_time: str
    is_active: bool
    tags: list[str]
    in_index: str
    in_topics: str
    # With the inode and the ctime, which no cloned repository can know.
    stamp: tuple[int, ...] = ()

    @classmethod
    def of(cls, session: parser.Session, stamp: tuple[int, ...] = ()) -> "Listed":
        return cls(
            stem=session.stem,
            session_id=session.session_id,
            date=session.date,
            start_time=session.start_time,
            is_active=session.status == "active",
            tags=[one_line(tag) for tag in session.tags],
            in_index=_entry(session, ", ".join(session.tags)),
            in_topics=_entry(session),
            stamp=stamp,
        )

    def changed_since(self, seconds: float) -> bool:
        return min(self.stamp[:2]) >= seconds * 1e9


def _entry(session: parser.Session, tags: str = "") -> str:
    about = one_line(session.summary or session.intent, 300).removesuffix(".")
    text = ". ".join(filter(None, (about, tags and f"Tags: {one_line(tags)}")))
    target = quote(session.stem, errors="surrogateescape")
    return f"- [{one_line(session.stem)}](sessions/{target}.md)" + (f": {text}" if text else "")


def current(folder: str | Path) -> tuple[list[Listed], set[str]]:
    """Every session, newest first, and the stems of the files that cannot be read."""
    kept_at, inside = os.path.join(folder, FILE), os.path.join(folder, "sessions", "")
    kept, settled = _load(kept_at), time.time_ns() - _SETTLE_NS
    known = {one.stem: one for one in kept}
    found, unread = [], set()
    for stem in parser.stems(folder):
        try:
            status = native.stat(path := f"{inside}{stem}.md")
            stamp = status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino
            if (one := known.get(stem)) is None or one.stamp != stamp:
                one = Listed.of(parser.load(path, brief=True), stamp)
            found.append(one)
        except (OSError, InvalidError):
            unread.add(stem)
    found.sort(key=lambda one: (one.date, one.start_time, one.stem), reverse=True)
    if (keep := [one for one in found if one.stamp[0] < settled]) != kept:
        _save(kept_at, keep)
    return found, unread


def _load(path: str) -> list[Listed]:
    with suppress(OSError, ValueError, RecursionError):
        checksum, _, data = head(path, os.path.getsize(path)).partition(b"\n")
        if int(checksum) == zlib.crc32(data):
            return msgspec.convert(json.loads(data), list[Listed])
    return []


def _save(path: str, listed: list[Listed]) -> None:
    """With no lock or flush: what is lost is only parsed again."""
    # Not msgspec's JSON, which refuses the name of a file that is not UTF-8.
    text = json.dumps([msgspec.structs.astuple(one) for one in listed], ensure_ascii=False)
    data = text.encode(errors="backslashreplace")
    with suppress(OSError):
        write_text(path, f"{zlib.crc32(data)}\n{data.decode()}")

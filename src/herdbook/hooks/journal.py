"""Writes `raw/SID.jsonl` and `log.md`, and keeps both from growing without bound."""

import json
import os
import time

from herdbook.hooks import entries
from herdbook.sessions.folder import (
    CLAIMS_SEEN,
    EVENTS_SEEN,
    POINTERS,
    SHOWN,
    file_name,
    id_in,
    label,
    short_forms,
)
from herdbook.system.bare import BriefLock, append_line, native, read_log, write_text
from herdbook.system.spelling import exists_as_spelled

LOG_BYTES = 1_000_000

_LOCK = ".log.lock"


def record(folder: str, sid: str, fields: dict[str, str]) -> None:
    seconds, ms = divmod(time.time_ns() // 1_000_000, 1000)
    stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{ms:03}Z"
    line = {"timestamp": stamp, "event": fields["event"], "session_id": sid, **fields}
    log = os.path.join(folder, "log.md")
    with BriefLock(os.path.join(folder, _LOCK)) as alone:
        try:
            append_line(_raw(folder, file_name(sid)), json.dumps(line, separators=(",", ":")))
        finally:
            headline = entries.headline(fields, label(sid))
            if headline and append_line(log, headline) > LOG_BYTES and alone:
                _replace(log, read_log(log)[-LOG_BYTES // 2 :].partition(b"\n")[2])


def erase(folder: str, sid: str) -> None:
    """Take back what was logged before an opt-out, which includes the prompt that asked for it."""
    forms = short_forms(folder, sid)
    shown = {label(sid), *forms}
    names = (file_name(sid), sid, *(form for form in forms if not sid.startswith(form)))
    raws = set(filter(exists_as_spelled, (_raw(folder, name) for name in names)))
    if not any(map(os.path.isfile, raws)):
        return
    log = os.path.join(folder, "log.md")
    with BriefLock(os.path.join(folder, _LOCK)) as alone:
        if not alone:
            return
        try:
            spared = _headlines_of_others(folder, shown, raws)
            kept = [
                line
                for line in read_log(log).splitlines(keepends=True)
                if not any(entries.is_headline_of(line, name) for name in shown)
                or line.partition(b"] ")[2].strip() in spared
            ]
            _replace(log, b"".join(kept))
        finally:
            for raw in filter(os.path.isfile, raws):
                native.unlink(raw)


def _headlines_of_others(folder: str, shown: set[str], own: set[str]) -> set[bytes]:
    """The lines, without their times, of other sessions that log.md shows by the same name."""
    found = set()
    for entry in list(os.scandir(os.path.join(folder, "raw"))):
        other = id_in(entry.name.removesuffix(".jsonl"))
        names = shown.intersection((label(other), *short_forms(folder, other)))
        if not names or entry.path in own or not entry.is_file() or not os.access(entry, os.W_OK):
            continue
        for line in read_log(entry.path).splitlines():
            try:
                texts = [entries.headline(json.loads(line), name) for name in names]
            except (ValueError, LookupError, TypeError, AttributeError):
                continue  # A torn line.
            found |= {text.partition("] ")[2].encode(errors="replace") for text in texts if text}
    return found


def expire(folder: str, days: int) -> None:
    """Delete the raw logs, markers and pointers that nothing has written to for `days`."""
    oldest = time.time() - days * 86400
    for name in ("raw", ".active", POINTERS, CLAIMS_SEEN, EVENTS_SEEN, SHOWN):
        suffix = ".jsonl" if name == "raw" else ""
        inside = os.path.join(folder, name)
        is_open = os.path.isdir(inside) and os.access(inside, os.R_OK | os.X_OK)
        if not is_open or os.path.realpath(inside) != inside:
            continue  # Behind a link may be files that are not ours.
        for entry in list(os.scandir(inside)):
            try:
                if entry.name.endswith(suffix) and entry.stat().st_mtime < oldest:
                    native.unlink(entry)
            except OSError:
                continue  # Another session was quicker.


def _raw(folder: str, name: str) -> str:
    return os.path.join(folder, "raw", f"{name}.jsonl")


def _replace(path: str, data: bytes) -> None:
    write_text(path, data.decode(errors="replace"))

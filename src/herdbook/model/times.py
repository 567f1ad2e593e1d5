"""Timestamps. They are shown and sorted, and never decide a merge."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime

from herdbook.model.errors import InvalidError

_held: ContextVar[list[str] | None] = ContextVar("held", default=None)
_LONGEST = 100
_STAMP = re.compile(r"\d{4}-\d\d-\d\dT(?:[01]\d|2[0-3]):\d\d:\d\d\.\d{3}Z", re.ASCII)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})(?:[Tt ]+(\d{1,2})(:.*))?")
# Python would take +00:60 for +01:00.
_NO_SUCH_ZONE = re.compile(r":\d\d(?:[.,]\d+)? *[+-]\d\d:?[6-9]\d$")
# Only spellings that name the month: 01/02/2026 could be either of two days.
_SPELLED = ("%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%d-%b-%Y")


def stamp(moment: datetime) -> str:
    """A moment without a zone counts as UTC, so that every clone reads a file alike."""
    utc = moment.astimezone(UTC) if moment.tzinfo else moment
    return utc.replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z"


def now() -> str:
    held = _held.get()
    if held is None:
        return stamp(datetime.now(UTC))
    held[:] = held or [stamp(datetime.now(UTC))]
    return held[0]


@contextmanager
def one_moment() -> Iterator[None]:
    """In the block, `now` keeps its first answer. A change that is tried again comes out alike."""
    token = _held.set([])
    try:
        yield
    finally:
        _held.reset(token)


def parse_time(text: str) -> str:
    """The one spelling of a date or time."""
    typed = iso = text.strip()
    if _STAMP.fullmatch(typed):
        with suppress(ValueError):
            datetime.fromisoformat(typed)
            return typed
    if len(typed) > _LONGEST or _NO_SUCH_ZONE.search(typed):
        raise _not_a_date(typed)
    if match := _YEAR_FIRST.fullmatch(typed):
        year, month, day, hour, rest = match.groups()
        iso = f"{year}-{month:0>2}-{day:0>2}"
        if hour:
            iso += f"T{hour:0>2}" + rest.upper().replace(" ", "").replace("UTC", "Z")
    try:
        return stamp(datetime.fromisoformat(iso))
    except (ValueError, OverflowError):
        pass
    for spelling in _SPELLED:
        try:
            return stamp(datetime.strptime(typed.replace(",", ""), spelling))
        except ValueError:
            continue
    raise _not_a_date(typed)


def _not_a_date(typed: str) -> InvalidError:
    return InvalidError(
        f"{typed[:40]!r} is not a date that reads one way only; "
        "write it as 2026-04-14 or 2026-04-14T09:30:00Z"
    )

"""Check what callers send, before anything is touched."""

import json
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from typing import TypeVar
from unicodedata import normalize

import msgspec

from herdbook.model import globs, keys, layout
from herdbook.model import memory as limits
from herdbook.model.errors import InvalidError, TooLargeError
from herdbook.model.text import bare_tag
from herdbook.model.times import parse_time, stamp

T = TypeVar("T", bound=str)


def text(field: str, value: object, most: int) -> str:
    if not isinstance(value, str):
        raise InvalidError(f"`{field}` must be text, not {type(value).__name__}.", field=field)
    if len(value) > most:
        raise _too_large(field, f"{len(value):,} characters", most)
    if re.search("[\0\ud800-\udfff]", value):
        raise InvalidError(
            f"`{field}` holds a NUL or half of a surrogate pair. Send it as valid Unicode text.",
            field=field,
        )
    return value


def _too_large(field: str, size: str, most: int) -> TooLargeError:
    return TooLargeError(
        f"`{field}` has {size}, and the limit is {most:,}. Shorten or split it.",
        field=field,
        limit=most,
    )


def filled(field: str, value: object, most: int) -> str:
    if found := text(field, value, most).strip():
        return found
    raise InvalidError(f"`{field}` is empty. Give it some text.", field=field)


def optional(field: str, value: object, most: int) -> str | None:
    return None if value is None else text(field, value, most).strip() or None


def body(field: str, value: object) -> str:
    from herdbook.model.frontmatter import tidy_body  # Late: help can do without the YAML parser.

    checked = text(field, value, limits.MAX_BODY_BYTES)
    if (size := len(checked.encode())) > limits.MAX_BODY_BYTES:
        raise _too_large(field, f"{size:,} bytes", limits.MAX_BODY_BYTES)
    filled(field, checked, limits.MAX_BODY_BYTES)
    return tidy_body(checked)


def choice(field: str, value: object, allowed: tuple[T, ...]) -> T:
    for option in allowed:
        if isinstance(value, str) and value.strip().lower() == option:
            return option
    raise InvalidError(f"`{field}` must be one of {', '.join(allowed)}.", field=field)


def number(field: str, value: object, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high:
        raise InvalidError(f"`{field}` must be a number from {low} to {high}.", field=field)
    return float(value)


def flag(field: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise InvalidError(f"`{field}` must be true or false.", field=field)
    return value


def count(field: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
        raise InvalidError(f"`{field}` must be a whole number from {low} to {high}.", field=field)
    return value


def unique(items: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, (item.strip() for item in items))))


def items(field: str, value: object, most: int, longest: int, *, commas: bool = True) -> list[str]:
    """A list of texts. Models also send one as a JSON string, and people as `a,b`."""
    if value is None:
        return []
    if isinstance(value, str):
        typed = text(field, value, most * (longest + 4)).strip()
        try:
            # Unlike msgspec, `json` reads half of a surrogate pair, which is then refused.
            value = msgspec.convert(json.loads(typed), list[str])
        except (ValueError, RecursionError, msgspec.ValidationError):
            bracketed = typed.startswith("[") and typed.endswith("]")
            parts = [part.strip(" '\"") for part in typed[1:-1].split(",")] if bracketed else None
            value = (parts or typed.split(",")) if commas else [typed]
    if not isinstance(value, list | tuple | set | frozenset):
        raise InvalidError(f"`{field}` must be a list of texts.", field=field)
    if len(value) > most:
        raise _too_large(field, f"{len(value):,} items", most)
    return unique(text(field, item, longest) for item in value)


def tags(field: str, value: object) -> list[str]:
    found = items(field, value, limits.MAX_TAGS, limits.MAX_TAG)
    return list({normalize("NFC", bare_tag(tag)): tag for tag in found}.values())


def memory_id(field: str, value: object) -> str:
    """An id, the start of one, a name, or `key:` and a key."""
    if isinstance(value, str) and (key := keys.named_by(value.lstrip())) is not None:
        return keys.PREFIX + keys.check(field, key)
    return filled(field, value, 1000)


def memory_ids(field: str, value: object) -> list[str]:
    return [memory_id(field, id) for id in items(field, value, limits.MAX_SUPERSEDES, 1000)]


def patterns(field: str, value: object) -> list[str]:
    """Globs for files of the checkout."""
    if isinstance(value, str) and not value.lstrip().startswith('["'):
        value = globs.split(value[: globs.MOST * (globs.LONGEST + 2)])
    try:
        # The limit is on the composed form, which may be shorter or longer than what was typed.
        typed = items(field, value, globs.MOST, globs.LONGEST * 4, commas=False)
        composed = (text(field, normalize("NFC", one), globs.LONGEST) for one in typed)
        return unique(map(globs.tidy, composed))
    except (ValueError, TooLargeError) as error:
        cause = error.message if isinstance(error, TooLargeError) else f"`{field}`: {error}"
        raise InvalidError(cause, field=field) from None


def wait(value: object) -> float:
    return number("wait", value, 0, limits.MAX_WAIT_S)


def revision(field: str, value: object) -> str:
    found = filled(field, value, 1000).lower()
    if not layout.REVISION.fullmatch(found):
        raise InvalidError(
            f"`{field}` must be a revision of 40 hex digits. Copy it from an earlier reply.",
            field=field,
        )
    return found


def revisions(field: str, value: object) -> list[str]:
    return [revision(field, item) for item in items(field, value, limits.MAX_RESULTS, 1000)]


def moment(field: str, value: object) -> str | None:
    if isinstance(value, datetime):
        return stamp(value)
    typed = value.isoformat() if isinstance(value, date) else optional(field, value, 100)
    try:
        return typed and parse_time(typed)
    except InvalidError as error:
        raise InvalidError(f"`{field}`: {error.message}.", field=field) from None


def past(field: str, value: object) -> str | None:
    """A moment, which may also be typed as an age: `90m`, `2h`, `3 days ago`, `yesterday`."""
    typed = value.strip().lower().replace("yesterday", "1d") if isinstance(value, str) else ""
    age = re.fullmatch(
        r"(\d{1,4}) ?(s|m|h|d|w)(?:ec|econd|in|inute|our|r|ay|eek)?s?(?: ago)?", typed
    )
    if age is None:
        return moment(field, value)
    seconds = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}[age[2]]
    return stamp(datetime.now(UTC) - timedelta(seconds=int(age[1]) * seconds))


def hash_prefix(field: str, value: object) -> str:
    found = filled(field, value, 1000).lower()
    if not re.fullmatch(r"[0-9a-f]{4,40}", found):
        raise InvalidError(
            f"`{field}` must be a revision, or its first digits. Copy it from the history.",
            field=field,
        )
    return found

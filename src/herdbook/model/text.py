"""Keep users' text from acting as anything but text."""

import re

# Controls, line separators and the overrides that reorder what a terminal shows.
_ACTIVE = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff"


def _escape(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()


def inert(text: str) -> str:
    """Control characters spelled out, as `\\x1b`. Newlines and tabs stay."""
    return text if text.isprintable() else re.sub(f"[{_ACTIVE}]", _escape, text)


def one_line(text: str, most: int | None = None) -> str:
    line = inert(" ".join(text.split()))
    return line if most is None or len(line) <= most else line[: most - 1].rstrip() + "…"


def utf16_length(text: str) -> int:
    """Length as JavaScript clients count it."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def folded(name: str) -> str:
    """The one form in which profiles and authors are compared."""
    if name.isascii():
        return name.lower()
    from unicodedata import normalize

    return normalize("NFC", normalize("NFD", name).casefold())


def bare_tag(tag: str) -> str:
    """Without the `#` that people put before one. That of `C#` stays."""
    return tag.lstrip("#\uff03").strip() or tag


def tag_key(tag: str) -> str:
    """The one form in which tags are compared."""
    return folded(bare_tag(tag))


def name_key(name: str) -> str:
    """The one form in which a memory's name is compared."""
    return folded(" ".join(name.split()))


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"

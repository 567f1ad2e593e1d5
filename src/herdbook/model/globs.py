"""Globs for a checkout's files: which paths one matches, and whether two can match the same.

`*`, `?` and `[a-z]` stay within a name, `**` is any number of folders, and `{a,b}` is either. A
glob with a wildcard and no slash holds in every folder. A folder stands for all that is below it.
Hooks load this module, so it imports nothing that is slow.
"""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import TypeAlias, TypeVar

    _T = TypeVar("_T")
    # What stands before, between and after the stars.
    _Row: TypeAlias = list[list[_T]]
    _Ranges: TypeAlias = list[tuple[int, int]]
    # Its text if it has no wildcard, and the ways to read it.
    _Name: TypeAlias = tuple[str | None, list[_Row[_Ranges]]]

MOST = 32
LONGEST = 200

_MOST_CHOICES = 32
# A file that a person wrote may pass `LONGEST`. Reading takes the square of the length.
_LONGEST_READ = 1000
# Two sides of 200 code points each, which the protocol wants told exactly, take at most 240,000.
_MOST_STEPS = 250_000
_ANY = "**"
_TOKEN = re.compile(r"\[[!^]?+\]?+[^\]]*+\]|.", re.S)
_CHOICE = re.compile(r"\{([^{}]*)\}")
_WILD = re.compile(r"[*?\[]")


def split(typed: str) -> list[str]:
    """Several globs as a person types them, between commas that are outside braces."""
    parts, depth = [""], 0
    for char in typed:
        depth += (char == "{") - (char == "}")
        if char == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += char
    return parts


def tidy(typed: str) -> str:
    """The stored form. Raises `ValueError` with the cause and the next step."""
    from unicodedata import normalize

    glob = normalize("NFC", typed.strip()).replace("\\", "/")
    if glob.startswith(("/", "~")) or re.match("[A-Za-z]:/", glob):
        cause = "is absolute. Start it at the top of the checkout, as in src/**/*.py"
    elif glob.startswith("!"):
        cause = "leaves files out, which is not supported. Name those that are meant"
    elif not glob.isprintable():
        cause = "holds a control character. Take it out"
    else:
        try:
            _paths(glob)
        except ValueError as error:
            cause = str(error)
        else:
            return re.sub(r"^(\./+)+(?=[^/]+/|[^*?\[{/]+$)", "", glob)
    raise ValueError(f"{typed[:60]!r} {cause}.")


def _choices(glob: str) -> list[str]:
    done, left = [], [glob]
    while left:
        one = left.pop()
        if found := _CHOICE.search(one):
            left += [
                one[: found.start()] + part + one[found.end() :] for part in found[1].split(",")
            ]
        elif "{" in one or "}" in one:
            raise ValueError("has a brace without its partner. Mend it")
        else:
            done.append(one)
        if len(done) + len(left) > _MOST_CHOICES:
            raise ValueError(f"has over {_MOST_CHOICES} choices in braces. Use a wider glob")
    return done


@lru_cache(4096)
def _paths(glob: str) -> tuple[tuple[str, ...], ...]:
    """Each choice as a row of names and `**`."""
    if len(glob) > _LONGEST_READ:
        raise ValueError(f"has over {LONGEST} characters. Shorten it")
    found = []
    for choice in _choices(glob):
        names = [name for name in choice.split("/") if name not in ("", ".")]
        if ".." in names:
            raise ValueError("has `..` in it. Start it at the top of the checkout")
        if any("[" in _TOKEN.findall(name) for name in names):
            raise ValueError("has a `[` that is never closed. Mend it")
        if not choice:
            raise ValueError("has an empty choice. Take it out")
        last = names[-1] if names else ""
        # With no checkout at hand, only its spelling tells a folder from a file.
        is_folder = choice.endswith("/") or not (_WILD.search(last) or "." in last[1:])
        anywhere = "/" not in choice and bool(_WILD.search(choice))
        found.append((*[_ANY] * anywhere, *names, *[_ANY] * is_folder))
    return tuple(found)


def spelled_out(glob: str) -> list[str]:
    """The same without braces, and with every `**` that is only understood. None if malformed."""
    try:
        rows = _paths(glob)
    except ValueError:
        return []
    found = ["/".join(names) for names in rows]
    # `Makefile` may be a file, though it is spelled as a folder.
    found += [one[:-3] for one in found if one.endswith("/**") and not glob.endswith(("*", "/"))]
    return sorted(set(found))


def matches(glob: str, path: str) -> bool:
    """`path` starts at the top of the checkout. A glob that is malformed matches nothing."""
    try:
        rows = _paths(glob)
    except ValueError:
        return False
    parts = path.split("/")
    for names in rows:
        reached = {0}
        for name in names:
            if name == _ANY:
                reached = set(range(min(reached), len(parts) + 1))
            else:
                reached = {at + 1 for at in reached if at < len(parts) and _fits(name, parts[at])}
            if not reached:
                break
        if len(parts) in reached:
            return True
    return False


def _fits(name: str, part: str) -> bool:
    # A real file may have brackets in its name, as `[id].tsx` has.
    return name == part or fnmatchcase(part, name.replace("[^", "[!"))


def overlap(one: str, other: str) -> bool:
    """Whether some path matches both."""
    return any_overlap([one], [other])


def any_overlap(ours: "Iterable[str]", theirs: "Iterable[str]") -> bool:
    """Whether some path matches a glob of each. If that takes too long to tell, it may."""
    sides = [set(ours), set(theirs)]
    if not all(sides):
        return False
    for lengths in ([len(glob) for glob in side] for side in sides):
        if max(lengths) > LONGEST or sum(lengths) > MOST * LONGEST:
            return True
    first, second = ([row for glob in sorted(side) for row in _rows(glob)] for side in sides)
    work = _Work()
    try:
        return any(work.paths_meet(a, b) for a in first for b in second)
    except _TooMuchWork:
        return True


def _rows(glob: str) -> "list[_Row[_Name]]":
    """The choices that can match anything."""
    try:
        choices = _paths(glob)
    except ValueError:
        return []
    rows = ([None if name == _ANY else _name(name) for name in names] for names in choices)
    return [_cut(row) for row in rows if all(name is None or name[1] for name in row)]


def _cut(items: "Iterable[_T | None]") -> "_Row[_T]":
    """None is a star."""
    parts: list[list[_T]] = [[]]
    for item in items:
        if item is not None:
            parts[-1].append(item)
        elif parts[-1] or len(parts) == 1:
            parts.append([])
    return parts


@lru_cache(4096)
def _name(name: str) -> "_Name":
    tokens = [None if token == "*" else _ranges(token) for token in _TOKEN.findall(name)]
    readings = [] if [] in tokens else [_cut(tokens)]
    if "[" in name and "*" not in name and "?" not in name:
        readings.append([[_ranges(char) for char in name]])
    return None if _WILD.search(name) else name, readings


@lru_cache(4096)
def _ranges(token: str) -> "_Ranges":
    """The code points that it takes, of which `/` is never one."""
    if len(token) == 1 and token != "?":
        return [(ord(token), ord(token))]
    is_negated = token == "?" or token[1] in "!^"
    members = re.findall("(.)(?:-(.))?", token[1 + is_negated : -1], re.S)
    found = sorted((ord(low), ord(high or low)) for low, high in members if low <= (high or low))
    return _outside([*(found if is_negated else _outside(found)), (ord("/"), ord("/"))])


def _outside(ranges: "_Ranges") -> "_Ranges":
    found, start = [], 0
    for low, high in [*sorted(ranges), (0x110000, 0x110000)]:
        if start < low:
            found.append((start, low - 1))
        start = max(start, high + 1)
    return found


def _meet(one: "_Row[_T]", other: "_Row[_T]", alike: "Callable[[_T, _T], bool]") -> bool:
    """Whether two rows fit one text: rows of names, or of one name's characters."""
    if len(one) == 1:
        one, other = other, one
    if len(one) == 1:
        return len(one[0]) == len(other[0]) and all(map(alike, one[0], other[0]))
    row = other[0]
    at, end = len(one[0]), len(row) - len(one[-1])
    if len(other) == 1 and at > end:
        return False
    if not (all(map(alike, one[0], row)) and all(map(alike, one[-1][::-1], other[-1][::-1]))):
        return False
    # With a star on each side, either takes in the other's middle.
    for part in one[1:-1] if len(other) == 1 else ():
        while at + len(part) <= end and not all(map(alike, part, row[at : at + len(part)])):
            at += 1
        if (at := at + len(part)) > end:
            return False
    return True


class _TooMuchWork(Exception):
    pass


class _Work:
    """It is counted in steps, so that every machine gives the same answer."""

    def __init__(self) -> None:
        self._left = _MOST_STEPS

    def _spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise _TooMuchWork

    def paths_meet(self, one: "_Row[_Name]", other: "_Row[_Name]") -> bool:
        self._spend(1)
        return _meet(one, other, self._names_meet)

    def _names_meet(self, one: "_Name", other: "_Name") -> bool:
        self._spend(1)
        if one[0] and other[0]:
            return one[0] == other[0]
        return any(_meet(a, b, self._ranges_meet) for a in one[1] for b in other[1])

    def _ranges_meet(self, one: "_Ranges", other: "_Ranges") -> bool:
        self._spend(len(one) * len(other))
        return any(a <= d and c <= b for a, b in one for c, d in other)

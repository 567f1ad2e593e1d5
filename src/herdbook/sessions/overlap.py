"""Which live sessions and claims look like the work that an intent names."""

import os
import re
import time
from collections.abc import Iterable
from functools import lru_cache

from herdbook.model import globs
from herdbook.model.errors import InvalidError
from herdbook.model.notes import SimilarSession
from herdbook.model.results import Claim
from herdbook.model.text import one_line
from herdbook.sessions import folder as folders
from herdbook.sessions import listing, markers, parser, wording

# Any piece of work may be told in these.
_COMMON = wording.stems(
    "add adding build change check clean code create bug debug error failing feature file find fix "
    "fixing implement improve investigate issue look make move need new page problem refactor "
    "remove review rewrite run support task test unit up update updating user want work working "
    "write writing"
)


@lru_cache(4)  # One intent is compared with many texts.
def _stems(text: str) -> frozenset[str]:
    return frozenset(wording.stems(re.sub("[-_/]", " ", text)))


def are_alike(one: str, other: str) -> bool:
    few, many = sorted(map(_stems, (one, other)), key=len)
    numbers = [{word for word in words if word.isdigit()} for words in (few, many)]
    if all(numbers) and numbers[0].isdisjoint(numbers[1]):
        return False  # Two tickets, or two shards.
    shared = (few & many) - _COMMON
    if len(shared) == 1:
        return few - _COMMON == many - _COMMON or (len(few) > 1 and few <= many)
    return len(shared) > 1 and len(shared) * 2 > min(len(few - _COMMON), len(many - _COMMON))


def claims(intent: str, live: Iterable[Claim]) -> list[Claim]:
    words = (word.rstrip(".") for word in re.findall(r"[\w./-]+", intent))
    paths = [word.removeprefix("./") for word in words if "/" in word or "." in word]
    return [
        claim
        for claim in live
        if any(are_alike(intent, text) for text in (claim.name, claim.note) if text)
        or any(globs.matches(glob, path) for glob in claim.files[: globs.MOST] for path in paths)
    ]


def sessions(intent: str, folder: str, own: str) -> list[SimilarSession]:
    """`own` is the caller's file. Without hooks, only a recent note shows that a session lives."""
    inside = os.path.join(folder, "sessions")
    look = folders.Look()
    marked = {folders.session_file(folder, one["session_id"], look) for one in markers.live(folder)}
    since = time.time() - markers.STALE_SECONDS
    active = (one for one in listing.current(folder)[0] if one.is_active)
    noting = {os.path.join(inside, f"{one.stem}.md") for one in active if one.changed_since(since)}
    found = []
    for path in sorted({*filter(None, marked), *noting} - {own}):
        try:
            other = parser.load(path)
        except (OSError, InvalidError):
            continue
        texts = [text for text in other.intent.split("\n") if are_alike(intent, text)]
        if texts and not folders.is_opted_out(folder, other.session_id):
            found.append(
                SimilarSession(session_id=other.session_id, intent=one_line(texts[-1], 300))
            )
    return found

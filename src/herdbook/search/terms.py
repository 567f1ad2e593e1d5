"""Turn text into the words that are indexed and looked up."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from herdbook.search.stemming import plain, stem

MAX_TERMS = 48
_LONGEST = 64

# Scripts that put no spaces between words: Thai, Lao, Khmer, kana, Han, and Hangul's particles.
_UNSPACED = "\u0e01-\u0eff\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_WORD = re.compile(
    r"(?:[^\W_]|[\u0300-\u036f\u064b-\u0652\u0900-\u0963\u0966-\u0dff\u0e01-\u0eff])+"
)
_PLAIN_WORD = re.compile("[a-z0-9]+")
# Without the skin tones, so that any finds the others.
_EMOJI = re.compile("[\u2600-\u27bf\u2b50\U0001f300-\U0001f3fa\U0001f400-\U0001faff]")
_SIGNED = re.compile(r"\b([A-Za-z])(\+\+|#)")
_JOINED = re.compile(r"\b[^\W_]++(?:[_-][^\W_]++)++")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be been before being but by can could
    d did do does doing don for from had has have having he her here him his how i if in into is
    it its just ll m me my no nor not of on or our re s she should so some such t than that the
    their them then there these they this those to too us ve very was we were what when where
    which while who whom why will with would you your""".split()  # noqa: SIM905
)


def _pairs(run: re.Match[str]) -> str:
    text = run[0]
    return f" {' '.join(text[at : at + 2] for at in range(len(text)))} "


def words(text: str) -> list[str]:
    """Lower-case words. `createTestDb` gives itself and its parts; `C++` differs from `C`."""
    if not text.isascii():
        text = _UNSPACED_RUN.sub(_pairs, unicodedata.normalize("NFKC", text))
    text = _SIGNED.sub(lambda sign: sign[1] + ("sharp " if sign[2] == "#" else "pp "), text)
    found = []
    for word in _WORD.findall(text):
        lower = word.lower()
        found.append(lower)
        if word[1:] != lower[1:] and len(parts := _HUMP.split(word)) > 1:
            found += [part.lower() for part in parts]
    return found


class Term(NamedTuple):
    word: str
    stem: str
    is_stop: bool


@lru_cache(maxsize=6000)
def _term(word: str) -> Term:
    return Term(plain(word), stem(word), word in STOP_WORDS)


def of_piece(piece: str) -> tuple[Term, ...]:
    """Of a text's characters between two spaces."""
    is_plain = piece.isascii() and piece.islower() and "+" not in piece and "#" not in piece
    found = _PLAIN_WORD.findall(piece) if is_plain else words(piece)
    # `test_db` and `test-db` are also `testdb`, as `testDb` is, so any style finds the others.
    if len(found) > 1 and (is_plain or not _UNSPACED_RUN.search(piece)):
        found += [name.lower().replace("_", "").replace("-", "") for name in _JOINED.findall(piece)]
    if not is_plain:
        found += _EMOJI.findall(piece)
    return tuple([_term(word[:_LONGEST]) for word in found])


_remembered = lru_cache(maxsize=4096)(of_piece)


def of_text(text: str) -> list[Term]:
    return [
        term
        for piece in text.split()
        for term in (_remembered(piece) if len(piece) <= _LONGEST else of_piece(piece))
    ]


def of_query(text: str) -> list[Term]:
    """The terms worth looking up, each once. Stop words count only when there is nothing else."""
    found = of_text(text)
    wanted = [term for term in found if not term.is_stop] or found
    return list({term.stem: term for term in wanted}.values())[:MAX_TERMS]


def is_unspaced(word: str) -> bool:
    return bool(_UNSPACED_RUN.match(word))


@lru_cache(512)
def roots(text: str) -> frozenset[str]:
    """A rough and quick reduction of a text's words, for comparing two texts."""
    found = set(re.findall(r"\w+", text.lower()) if text.isascii() else map(plain, words(text)))
    return frozenset(word.removesuffix("s")[:5] for word in found - STOP_WORDS)

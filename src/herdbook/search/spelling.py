"""What else a word of a query may stand for, among the words that the vault uses."""

import string
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice

from herdbook.search import stemming
from herdbook.search.postings import Lists
from herdbook.search.queries import AMONG, as_json
from herdbook.search.terms import Term

stem = lru_cache(2048)(stemming.stem)

# What a match is worth beside the word itself.
_SHORT_FORM = 0.8
_SLIP = 0.8
_TWO_SLIPS = 0.5
_PART = 0.6
_PART_OF_KNOWN = 0.35
_MOST = 6

# Programmers' short forms that are not simply the start of the word.
_SHORT_FORMS = """a11y:accessibility arg:argument cfg:config cmd:command ctx:context db:database
    deps:dependencies dir:directory env:environment fn:function i18n:internationalization
    img:image js:javascript k8s:kubernetes l10n:localization lib:library msg:message
    pg:postgres pkg:package py:python tmp:temporary ts:typescript tx:transaction txn:transaction
    tz:timezone var:variable"""
_SAME: dict[str, list[str]] = {}
for _pair in _SHORT_FORMS.split():
    _short, _long = map(stem, _pair.split(":"))
    _SAME.setdefault(_short, []).append(_long)
    _SAME.setdefault(_long, []).append(_short)


def variants(lists: Lists, term: Term, known: bool) -> dict[str, float]:
    """Other stems and their weights. Only a word that no memory holds can be a typo."""
    found = dict.fromkeys(_SAME.get(term.stem, ()), _SHORT_FORM)
    word = term.word

    def offer(words: Iterable[str], weight: float) -> None:
        for other in map(stem, words):
            found[other] = max(weight, found.get(other, 0))

    if not term.is_stop and not word.isdigit():
        part = _PART_OF_KNOWN if known else _PART
        if len(word) >= 3 + known:
            offer(_shortest(lists, "word > ?1 AND word < ?1 || char(1114111)", word), part)
        # "auth" stands for "authentication", but "plan" not for "planted".
        ends = range(4 if len(word) >= 10 else 5, len(word) - 1)
        offer(among(lists, [word[:end] for end in ends]), part)
        if not known and len(word) >= 5:
            offer(_shortest(lists, "instr(word, ?) > 1", word), _PART)
        if not known and len(word) >= 4:
            for other, slips in _near(lists, word):
                offer([other], _SLIP if slips == 1 else _TWO_SLIPS)
    found.pop(term.stem, None)
    best = sorted(found.items(), key=lambda item: -item[1])
    return dict(islice((item for item in best if lists.of(item[0])), _MOST))


def halves(lists: Lists, word: str) -> list[str]:
    """Two of the vault's words that were run together in this one, as evenly as may be."""
    cuts = sorted(range(3, len(word) - 2), key=lambda cut: abs(2 * cut - len(word)))
    present = set(among(lists, [half for cut in cuts for half in (word[:cut], word[cut:])]))
    pairs = ([word[:cut], word[cut:]] for cut in cuts)
    return next((pair for pair in pairs if present.issuperset(pair)), [])


def among(lists: Lists, words: list[str]) -> list[str]:
    if not words:
        return []
    found = lists.db.execute(f"SELECT word FROM spellings WHERE word IN {AMONG}", (as_json(words),))
    # The spelling of a word outlives its last memory.
    return [word for (word,) in found if lists.of(stem(word))]


def _shortest(lists: Lists, condition: str, word: str) -> list[str]:
    query = f"SELECT word FROM spellings WHERE {condition} ORDER BY length(word) LIMIT {3 * _MOST}"
    return [word for (word,) in lists.db.execute(query, (word,))]


def _near(lists: Lists, word: str) -> Iterator[tuple[str, int]]:
    """The nearest words: one slip away, or for a long word two."""
    if not word.isalpha():
        return
    # Among short words, a wrong or extra letter gives another real word far too often.
    if found := among(lists, _slips(word, letters_too=len(word) >= 5)):
        yield from ((other, 1) for other in found)
    elif len(word) >= 9:
        from rapidfuzz import distance, process  # Slow to import, and seldom needed.

        words = lists.db.execute(
            "SELECT group_concat(word, ' ') FROM spellings WHERE word > ?1 "
            "AND word < ?1 || char(1114111) AND abs(length(word) - ?2) <= 2",
            (word[0], len(word)),
        ).fetchone()[0]
        near = process.extract(
            word, (words or "").split(), scorer=distance.OSA.distance, score_cutoff=2
        )
        yield from ((other, 2) for other, _, _ in near)


def _slips(word: str, *, letters_too: bool) -> list[str]:
    """What would turn into `word` by one swapped, dropped, added or wrong letter."""
    alphabet = string.ascii_lowercase if word.isascii() else _alphabet(word)
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    found = [left + right[1] + right[0] + right[2:] for left, right in cuts[:-2]]
    found += [left + letter + right for left, right in cuts[1:] for letter in alphabet]
    if letters_too:
        found += [left + right[1:] for left, right in cuts[:-1]]
        found += [left + letter + right[1:] for left, right in cuts[1:-1] for letter in alphabet]
    return found


def _alphabet(word: str) -> str:
    """The letters that share a block of 32 code points with the word's own."""
    blocks = sorted({ord(letter) & ~31 for letter in word})[:3]
    return "".join(chr(code) for block in blocks for code in range(block, block + 32))

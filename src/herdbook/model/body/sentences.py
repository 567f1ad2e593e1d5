"""Cut paragraphs into sentences, whatever their wrapping.

A line break may be wrapping, or may end a note that has no full stop; a full stop may end a short
form. Where it cannot be told, the pieces are cut apart but `linked`, and two sides that change
linked pieces contradict each other.
"""

import re
from collections.abc import Iterator, Sequence
from enum import Enum
from itertools import chain, pairwise, zip_longest

from herdbook.model.body.tree import MOST_NODES, Budget, Node, TooComplexError, flat


class _Cut(Enum):
    NO = 0
    PERHAPS = 1
    YES = 2


# These are never the last word of a sentence.
_PREFIXES = frozenset(
    "approx ca cf dr e.g i.e incl excl mr mrs ms prof resp viz vs bzw ggf vgl z.b d.h".split()  # noqa: SIM905
)
_SHORT_FORMS = frozenset(
    """abbr addr adm al alg app apr apt art assn assoc attn aug ave avg blvd bros capt ch chap co
    col corp dec dept dist div ed eq esp est etc ext feb fig figs fri ft gen gov hon hr hrs
    inc jan jr jul jun lb lbs ln ltd maj mar max messrs mgr min misc mlle mme mon mt no nos
    nov nr oct op para pg pp pres prop pt rd ref rep req rev sat sec sect sen sep sept sgt sq
    sr sra st ste sun supt tab tel temp thu thur thurs tue tues univ usw ver vol wed yr""".split()  # noqa: SIM905
)
# A line that starts or ends with one of these is part of a longer sentence.
_JOINING = frozenset(
    """a an and as at because before but by during except for from if in into nor of on or than that
    the to under unless until via when where which while with without""".split()  # noqa: SIM905
)
_LOOSE_ENDS = _JOINING - {"a", "before", "in", "on", "that"} | {"is", "are", "be", "must", "not"}

_SPANS = re.compile(
    r"`[^`]{1,400}`|\([^()]{1,400}\)|\[[^\[\]]{1,400}\]|\{[^{}]{1,400}\}|\"[^\"]{1,400}\""
    r"|“[^“”]{1,400}”|「[^「」]{1,400}」|（[^（）]{1,400}）"
)
_BREAKS = r"(?:(?<=[.!?])[*_]*+(?=\s)|(?<=[。！？])|(?<=\S)(?=[ \t]*+\n))"
_PLAIN = re.compile(_BREAKS + r"(\s*+)(?=\S)")
_QUOTED = re.compile(_BREAKS + r"([ \t]*+(?:\n[ \t>]*+)?)(?=\S)")
_STOP = re.compile(r"(?P<word>\b\w{1,6})?(?P<stop>[.!?][*_]*+(?!\S)|[。！？])")
_OWN_LINE = re.compile(r"\||[-*+] |(\d{1,9})[.)] ")
_PAIRS = re.compile(r"(?<!\S)(?=(\S++ \S++))")
_CLIPPED = re.compile(r"[A-Z][b-df-hj-np-tv-xz]{1,3}")  # Such as `Cpt`, with no vowel.
# These follow an ordinal, as in `3. Mai`.
_MONTH = re.compile(r"(Jan|Febr)uar|März|April|Mai|Ju[nl]i|August|Oktober|(Sept|Nov|Dez)ember")
_LETTER = re.compile(r"[^\W\d_]")


def key_of(sentence: str, indent: str = "") -> str:
    """What a sentence says. Whoever adds the next one may also add this one's full stop."""
    return flat(sentence, indent).removesuffix(".")


def split(text: str) -> list[str]:
    """The sentences of one text, each in the form of `key_of`."""
    paragraph = Node("paragraph", text.strip())
    _Cutter(frozenset(), frozenset(), {}).cut(paragraph)
    return [sentence.own for sentence in paragraph.children]


def cut(texts: Sequence[str], trees: Sequence[Node], budget: Budget) -> None:
    """Cut the base and the two sides alike, as each may show what another's line break is."""
    found = [[node for node in tree.walk() if node.kind == "paragraph"] for tree in trees]
    wrapped = any("\n" in node.head for nodes in found for node in nodes)
    pairs = [set(_PAIRS.findall(text)) if wrapped else set() for text in texts]
    base, *sides = ([node.head.split("\n") for node in nodes] for nodes in found)
    # A paragraph's last line that both sides have is finished, whatever one adds below it.
    finished = frozenset(lines[-1].strip() for lines in chain(base, *sides)).intersection(
        *({line.strip() for lines in side for line in lines} for side in sides)
    )
    verdicts: dict[tuple[str, str], _Cut] = {}
    for own, paragraphs in zip(pairs, found, strict=True):
        cutter = _Cutter(frozenset().union(*pairs) - own, finished, verdicts)
        for paragraph in paragraphs:
            cutter.cut(paragraph)
            budget.spend(len(paragraph.children))
    _unlink(*([pieces.children for pieces in paragraphs] for paragraphs in found))


def _unlink(base: list[list[Node]], *sides: list[list[Node]]) -> None:
    """What ended with a full stop in the base still ends there, whatever is put after it."""
    whole = {
        piece.own
        for pieces in base
        for piece, following in zip_longest(pieces, pieces[1:])
        if piece.head.endswith(".") and not (following and following.linked)
    }
    for pieces in chain(*sides):
        for piece, following in pairwise(pieces):
            following.linked &= piece.own not in whole


class _Cutter:
    """`joined` has pairs of words that stand on one line in another version.

    `verdicts` is shared, so that the break between two lines is the same in every version.
    """

    def __init__(
        self,
        joined: frozenset[str],
        finished: frozenset[str],
        verdicts: dict[tuple[str, str], _Cut],
    ) -> None:
        self._verdicts = verdicts
        self._joined = joined
        self._finished = finished

    def cut(self, paragraph: Node) -> None:
        text, indent, paragraph.head = paragraph.head, paragraph.indent, ""
        start, lead, linked = 0, None, False
        for end, following, kind in (*self._cuts(text, indent), (len(text), 0, _Cut.YES)):
            sentence = Node("sentence", text[start:end], key_of(text[start:end], indent))
            sentence.linked = linked
            paragraph.add(sentence, lead)
            start, lead, linked = following, text[end:following], kind is _Cut.PERHAPS

    def _cuts(self, text: str, indent: str) -> Iterator[tuple[int, int, _Cut]]:
        masked = text
        for _ in range(2):  # Brackets may hold brackets.
            masked = _SPANS.sub(lambda span: "§" * len(span[0]), masked)
        stops = (found.start("stop") for found in _STOP.finditer(masked) if _is_stop(found))
        last_stop = max(stops, default=-1) if "\n" in text else -1
        width = max(map(len, text.split("\n"))) - len(indent)
        begun, capital, line_start, rigid = 0, None, 0, text.startswith("|")
        for count, found in enumerate((_QUOTED if ">" in indent else _PLAIN).finditer(masked)):
            if count > MOST_NODES:
                raise TooComplexError
            end, following = found.span(1)
            if capital is None:
                letter = _LETTER.search(masked, begun, end)
                capital = bool(letter and letter[0].isupper())
            word = text[max(line_start, end - 60) : end].rsplit(None, 1)[-1]
            ahead = text[following : following + 60].partition("\n")[0].split(None, 1)
            stop = masked[found.start() - 1]
            if "\n" not in found[1]:
                kind = _Cut.NO if rigid else _at_stop(stop, word, ahead[0], capital)
            else:
                line = text[max(line_start, text.rfind("\n", line_start, end) + 1) : end].strip()
                line_start, own_line = (
                    following,
                    _starts_line(line, text[following : following + 12]),
                )
                is_joined = f"{word} {ahead[0]}" in self._joined
                if own_line or (line in self._finished and not is_joined):
                    kind = _Cut.YES
                elif stop in ".!?。！？" and not word.endswith(".."):
                    kind = _at_stop(stop, word, ahead[0], capital)
                elif is_joined:
                    kind = _Cut.NO
                else:
                    below = text[following : following + 200].partition("\n")[0].strip()
                    is_full = len(line) + len(ahead[0]) >= width
                    kind = _at_line_end(line, ahead, capital, last_stop > end, is_full)
                    kind = self._verdicts.setdefault((line, below), kind)
                # Code and table rows that Markdown takes for a paragraph are never cut.
                depth = len(found[1].rpartition("\n")[2].expandtabs(4)) - len(indent)
                rigid = text[following] == "|" or (depth >= 4 and not own_line and len(line) < 30)
            if kind is _Cut.YES:
                begun, capital = following, None
            if kind is not _Cut.NO:
                yield end, following, kind


def _starts_line(above: str, text: str) -> bool:
    """A row, a bullet or the next step. Any other number ends a wrapped sentence."""
    found = _OWN_LINE.match(text)
    if found and found[1]:
        return above.startswith(f"{int(found[1]) - 1}{found[0][-2:]}")
    return bool(found)


def _is_stop(found: re.Match[str]) -> bool:
    """Whether it is more than a short form's full stop inside a line."""
    word = (found["word"] or "").lower()
    inside = found.string[found.end() : found.end() + 1] == " "
    return not (inside and (word in _SHORT_FORMS or word in _PREFIXES))


def _at_stop(stop: str, word: str, following: str, capital: bool) -> _Cut:
    first = following[0]
    if stop != ".":
        return _Cut.PERHAPS if stop in "!?" and capital and first.islower() else _Cut.YES
    stem = word.rstrip("*_")[:-1].lstrip("*_")
    if not stem or stem.endswith(".") or (lower := stem.lower()) in _PREFIXES:
        return _Cut.NO
    if stem.isdigit() and _MONTH.fullmatch(following.rstrip(".,")):
        return _Cut.NO
    goes_on = first.islower() or first.isdigit()
    initials = all(len(part) == 1 and part.isalpha() for part in stem.split("."))
    if initials or lower in _SHORT_FORMS:
        return _Cut.NO if goes_on or stem in ("Ft", "Mt", "St") else _Cut.PERHAPS
    if first.isdigit() or (goes_on and capital):
        return _Cut.PERHAPS
    return _Cut.PERHAPS if _CLIPPED.fullmatch(stem) else _Cut.YES


def _at_line_end(
    line: str, ahead: list[str], capital: bool, stop_follows: bool, is_full: bool
) -> _Cut:
    """For a line break with no full stop before it."""
    words = line.rsplit(None, 1)
    if line.endswith((",", "、", "，")) or (len(words) > 1 and words[-1] in _LOOSE_ENDS):
        return _Cut.NO
    if (len(ahead) > 1 and ahead[0] in _JOINING) or (stop_follows and is_full):
        return _Cut.NO
    if ahead[0][0].islower() or ahead[0][0].isdigit():
        if capital and stop_follows:
            return _Cut.NO
        return _Cut.PERHAPS if capital or stop_follows or len(line) >= 40 else _Cut.YES
    return _Cut.PERHAPS if stop_follows or len(line) >= 60 else _Cut.YES

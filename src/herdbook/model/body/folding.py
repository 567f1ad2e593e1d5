"""Hide the long stretches that neither side touched, so that the work goes by the edits' size.

A stretch is cut from one line up to a like one, which then stands in the first one's place in the
document's structure, and carries a mark by which the stretch is put back.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from herdbook.model.body.tree import TooComplexError
from herdbook.model.diffs import matching_blocks

_FROM_LINES = 500
_FROM_WIDTH = 20_000
_MARGIN = 5
_LEAST = 8
_MARK = "\U000f0000"
_MARKED = re.compile(f"(?m)^.*{_MARK}.*$")
_RUN_ON = re.compile(f"{_MARK}\\d+{_MARK}。")
_SENTENCE_END = re.compile(r"(?<=\. )|(?<=。)")
_SHAPE = re.compile(
    r"(?P<indent>[ \t>]*+)(?:(?P<heading>#{1,6} )|[-*+] (?:\[[ xX]\] )?|\d{1,9}[.)] |\| ?)?"
    r"(?=[\w\"\[{]|\*\*\w|`\w)"
)
_FENCE = re.compile(r"[ \t>]*+(?:[-*+] )?(```|~~~)")


class Folding:
    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = list(texts)
        self._hidden: dict[str, str] = {}
        self._run_on: dict[str, str] = {}
        if _MARK in "".join(texts):
            return
        if max(text.count("\n") for text in texts) >= _FROM_LINES:
            self._fold_lines()
        elif max(map(len, lines := texts[0].split("\n"))) >= _FROM_WIDTH and not any(
            _fenced(lines)
        ):
            self._fold_sentences()

    def _fold_sentences(self) -> None:
        """In a very long line, one marked sentence stands for a run of them."""
        versions = [_SENTENCE_END.split(text) for text in self.texts]
        kept: list[list[str]] = [[], [], []]
        done = [0, 0, 0]
        for start, end, shifts in _common(*versions):
            first, last = start + _MARGIN, end - _MARGIN
            if "\n" in (run := "".join(versions[0][first:last])):
                continue
            self._run_on[marked := f"{_MARK}{len(self._run_on)}{_MARK}。"] = run
            for index, shift in enumerate(shifts):
                kept[index] += [*versions[index][done[index] : first + shift], marked]
                done[index] = last + shift
        self.texts = ["".join(kept[n] + versions[n][done[n] :]) for n in range(3)]

    def _fold_lines(self) -> None:
        versions = [text.split("\n") for text in self.texts]
        self._lines = base = versions[0]
        self._fenced = list(_fenced(base))
        kept: list[list[str]] = [[], [], []]
        done = [0, 0, 0]
        for start, end, shifts in _common(*versions):
            for first, last in self._cuts(start + _MARGIN, end - _MARGIN, 12):
                at = len(shape[0]) if (shape := _SHAPE.match(base[last])) else 0
                marked = f"{base[last][:at]}{_MARK}{len(self._hidden)}{_MARK}{base[last][at:]}"
                self._hidden[marked] = "\n".join(base[first : last + 1])
                for index, shift in enumerate(shifts):
                    kept[index] += [*versions[index][done[index] : first + shift], marked]
                    done[index] = last + shift + 1
        self.texts = ["\n".join(kept[n] + versions[n][done[n] :]) for n in range(3)]

    def _cuts(self, start: int, end: int, depth: int) -> list[tuple[int, int]]:
        """Between the outermost lines first, and then in what is left at both ends."""
        if end - start < _LEAST or not depth:
            return []
        inside = all(self._fenced[start:end])
        shapes: dict[tuple[int, str, bool], list[int]] = defaultdict(list)
        known: dict[str, tuple[int, str] | None] = {}
        for at in range(start, end):
            if self._fenced[at] == inside:
                line = self._lines[at]
                if (opening := line[:24]) not in known:
                    known[opening] = _shape(opening, inside)
                if shape := known[opening]:
                    shapes[(*shape, not self._lines[at - 1])].append(at)
        if not shapes:
            return []
        best = shapes[min(shapes, key=lambda shape: (shape[0], -len(shapes[shape])))]
        first, last = best[0], best[-1]
        before, after = self._cuts(start, first, depth - 1), self._cuts(last + 1, end, depth - 1)
        return [*before, *[(first, last)] * (last - first >= _LEAST // 2), *after]

    def opened(self, text: str) -> str:
        """A fence's text with its stretches, at whatever indentation, for a parser to judge."""
        by_mark = {marked.split(_MARK)[1]: hidden for marked, hidden in self._hidden.items()}
        return _MARKED.sub(lambda line: by_mark[line[0].split(_MARK)[1]], text) if by_mark else text

    def unfolded(self, text: str) -> str:
        marks, hidden = (_MARKED, self._hidden) if self._hidden else (_RUN_ON, self._run_on)
        if not hidden:
            return text
        if sorted(marks.findall(text)) != sorted(hidden):
            raise TooComplexError
        return marks.sub(lambda mark: hidden[mark[0]], text)


def _shape(opening: str, fenced: bool) -> tuple[int, str] | None:
    """How far out a line stands, and what marks it."""
    if (found := _SHAPE.match(opening)) is None:
        return None
    heading = None if fenced or found["indent"] else found["heading"]
    rank = len(heading) if heading else 8 + len(found["indent"])
    return rank, re.sub(r"\d+|\[.\] ", "", found[0])


def _fenced(lines: list[str]) -> Iterator[bool]:
    opener = None
    for line in lines:
        fence = _FENCE.match(line) if "```" in line or "~~~" in line else None
        yield opener is not None
        if fence and opener in (None, fence[1]):
            opener = None if opener else fence[1]


def _common(base: list[str], *sides: list[str]) -> Iterator[tuple[int, int, tuple[int, int, int]]]:
    """The stretches of the base that both sides have, and how far each version has moved them."""
    first, second = (matching_blocks(base, side) for side in sides)
    i = j = 0
    while i < len(first) and j < len(second):
        one, other = first[i], second[j]
        start, end = max(one.a, other.a), min(one.a + one.size, other.a + other.size)
        if end - start >= 2 * _MARGIN + _LEAST:
            yield start, end, (0, one.b - one.a, other.b - other.a)
        if one.a + one.size < other.a + other.size:
            i += 1
        else:
            j += 1

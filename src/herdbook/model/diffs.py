"""Differences between lines, for people to read, in time linear in their number."""

from collections.abc import Hashable, Iterator, Sequence
from difflib import Match, SequenceMatcher

# The most lines of each side that are lined up at once. Memory grows with its square.
_WINDOW = 10_000

# As in difflib: a tag, then the start and end in the old lines, and in the new.
Opcode = tuple[str, int, int, int, int]


class _Matcher(SequenceMatcher[str]):
    """difflib's hunks, without its search, which is cubic at worst."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        super().__init__()
        self._blocks = matching_blocks(old, new)

    def get_matching_blocks(self) -> list[Match]:
        return self._blocks


def hunks(old: Sequence[str], new: Sequence[str], context: int) -> Iterator[Sequence[Opcode]]:
    """They always turn `old` into `new`. Past one window they may not be the shortest that do."""
    yield from _Matcher(old, new).get_grouped_opcodes(context)


def unified(old: Sequence[str], new: Sequence[str], old_name: str, new_name: str) -> str:
    lines = []
    for hunk in hunks(old, new, 3):
        first, last = hunk[0], hunk[-1]
        lines.append(f"@@ -{_span(first[1], last[2])} +{_span(first[3], last[4])} @@")
        for tag, old_start, old_end, new_start, new_end in hunk:
            lines += [(" " if tag == "equal" else "-") + line for line in old[old_start:old_end]]
            if tag != "equal":
                lines += ["+" + line for line in new[new_start:new_end]]
    return "\n".join([f"--- {old_name}", f"+++ {new_name}", *lines]) if lines else ""


def _span(start: int, end: int) -> str:
    return f"{end}" if end - start == 1 else f"{start + (end > start)},{end - start}"


def matching_blocks(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Match]:
    # A line that one side lacks can match nothing, and would only fill the window.
    numbers = {line: number for number, line in enumerate(set(old).intersection(new))}
    old_at, new_at = ([i for i, line in enumerate(side) if line in numbers] for side in (old, new))
    blocks: list[Match] = []
    start_i = start_j = size = 0
    for a, b in _pairs([numbers[old[i]] for i in old_at], [numbers[new[j]] for j in new_at]):
        i, j = old_at[a], new_at[b]
        if i != start_i + size or j != start_j + size:
            blocks.append(Match(start_i, start_j, size))
            start_i, start_j, size = i, j, 0
        size += 1
    return [*blocks, Match(start_i, start_j, size), Match(len(old), len(new), 0)]


def _pairs(old: list[int], new: list[int]) -> Iterator[tuple[int, int]]:
    """A common subsequence, found one window at a time."""
    if old == new:
        yield from zip(range(len(old)), range(len(new)), strict=True)
        return
    from rapidfuzz.distance import LCSseq, Postfix, Prefix  # Slow to import.

    i = j = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[i:], new[j:])
    old_end, new_end = len(old) - tail, len(new) - tail
    yield from zip(range(i), range(j), strict=True)
    while i < old_end and j < new_end:
        these, those = old[i : min(i + _WINDOW, old_end)], new[j : min(j + _WINDOW, new_end)]
        pairs = [
            (i + block.a + step, j + block.b + step)
            for block in LCSseq.editops(these, those).as_matching_blocks()
            for step in range(block.size)
        ]
        if i + len(these) == old_end and j + len(those) == new_end:
            yield from pairs
            break
        # Near a window's end a line's real partner may lie beyond it, so that part is done again.
        half = _WINDOW // 2
        sure = [(a, b) for a, b in pairs if a < i + half or b < j + half]
        yield from sure
        to_i, to_j = (sure[-1][0] + 1, sure[-1][1] + 1) if sure else (i, j)
        if to_i - i + to_j - j >= half:
            i, j = to_i, to_j
        elif old_end - to_i > new_end - to_j:  # Out of step: the longer side must catch up.
            i, j = to_i + half, to_j
        else:
            i, j = to_i, to_j + half
    yield from zip(range(old_end, len(old)), range(new_end, len(new)), strict=True)

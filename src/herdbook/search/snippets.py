"""The part of a body that shows why it was found."""

from collections.abc import Mapping

from herdbook.model.text import one_line

SNIPPET = 200
_MOST_PLACES = 16


def snippet(body: str, stems: Mapping[str, float]) -> str:
    """From the line or word where the stems stand thickest. Each counts once, by its weight."""
    if len(body) <= SNIPPET:
        return one_line(body)
    lower = body.lower()
    places = []
    for stem in stems:
        # A stem's last letter may not be the word's: "retri" stands for "retry".
        start, at = stem[: max(4, len(stem) - 1)], -1
        for _ in range(_MOST_PLACES):
            if (at := lower.find(start, at + 1)) < 0:
                break
            places.append((at, stem))
    places.sort()

    def worth(first: int) -> float:
        end = places[first][0] + SNIPPET // 2
        return sum(stems[stem] for stem in {s for at, s in places[first : first + 8] if at < end})

    at = places[max(range(len(places)), key=worth)][0] if places else 0
    begin = body.rfind("\n", 0, at) + 1
    if at - begin > SNIPPET // 3:
        begin = body.find(" ", at - SNIPPET // 4, at) + 1 or at
    return "…" * (begin > 0) + one_line(body[begin : begin + 2 * SNIPPET], SNIPPET)

"""A memory as texts that are short enough for a model."""

from herdbook.search.queries import Row

_SIZE = 700
_OVERLAP = 100
_MOST = 16


def passages(row: Row) -> list[str]:
    """Each starts with the name. Of a very long body, only the beginning counts."""
    summary = row.summary
    text = " ".join(filter(None, (summary.description, row.body)))
    # A name that was made from the first line would say it twice.
    text = text.removeprefix(summary.name.removesuffix("…"))
    found, start = list[str](), 0
    while len(text) - start > _SIZE + _OVERLAP and len(found) < _MOST - 1:
        end = text.find(" ", start + _SIZE, start + _SIZE + _OVERLAP) + 1 or start + _SIZE
        found.append(text[start:end])
        start = text.find(" ", end - _OVERLAP, end) + 1 or end
    found.append(text[start : start + _SIZE + _OVERLAP])
    return [f"{summary.name}\n{passage}" for passage in found]

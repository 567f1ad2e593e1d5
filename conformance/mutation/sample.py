"""The draw, the labels and the arithmetic."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from herdbook_conformance.implementation import BadInput, read_toml

from .mutants import Mutant, digest

TARGET_PERCENT = 90
_HARMLESS = ("equivalent", "wording", "should", "free")
_Z_95 = 1.959964


def draw(mutants: Iterable[Mutant], seed: int, size: int) -> list[Mutant]:
    """Uniform. A larger size extends the sample, and an edit elsewhere keeps a mutant's lot."""
    return sorted(mutants, key=lambda mutant: digest(seed, mutant.key))[:size]


@dataclass(frozen=True)
class Label:
    why: str
    breaks: str = ""
    harmless: str = ""


def read_labels(path: Path, rules: Collection[str]) -> dict[str, Label]:
    labels = {}
    for key, table in read_toml(path).items():
        match table:
            case {"breaks": str(rule), "why": str(why)} if rule in rules:
                labels[key] = Label(why, breaks=rule)
            case {"harmless": str(kind), "why": str(why)} if kind in _HARMLESS:
                labels[key] = Label(why, harmless=kind)
        if key not in labels or len(table) != 2 or not labels[key].why.strip():
            raise BadInput(
                f"{path}: give {key} a `why`, and either `breaks`, a rule of PROTOCOL.md, "
                f"or `harmless`, one of: {', '.join(_HARMLESS)}."
            )
    return labels


def wilson(hits: int, count: int) -> tuple[float, float]:
    """The 95% interval of a share."""
    if not count:
        return 0, 1
    middle = hits + _Z_95**2 / 2
    spread = _Z_95 * math.sqrt(hits * (count - hits) / count + _Z_95**2 / 4)
    return max(0, middle - spread) / (count + _Z_95**2), (middle + spread) / (count + _Z_95**2)


@dataclass(frozen=True)
class Tally:
    """`missed` includes `unlabelled`."""

    caught: int
    harmless: int
    missed: int
    unlabelled: int

    @property
    def meets_target(self) -> bool:
        return self.caught > 0 and 100 * self.caught >= TARGET_PERCENT * (self.caught + self.missed)

    def __str__(self) -> str:
        counted = self.caught + self.missed
        drawn = counted + self.harmless
        low, high = wilson(self.caught, counted)
        return (
            f"Drawn {drawn}: caught {self.caught}, harmless {self.harmless}, "
            f"missed {self.missed} (of which unlabelled {self.unlabelled}).\n"
            f"Share caught: {_share(self.caught, counted)}, "
            f"95% Wilson interval {low:.1%} to {high:.1%}.\n"
            f"Raw share of all drawn: {_share(self.caught, drawn)}.\n"
            f"The target of {TARGET_PERCENT}% is {'met' if self.meets_target else 'not met'}."
        )


def _share(hits: int, count: int) -> str:
    return f"{hits}/{count} = {hits / count:.1%}" if count else "none to count"


def tally(keys: Iterable[str], caught: Collection[str], labels: Mapping[str, Label]) -> Tally:
    """A harmless mutant counts on neither side, even if a case fails on it."""
    drawn = set(keys)
    harmless = {key for key in drawn if key in labels and labels[key].harmless}
    missed = drawn.difference(harmless, caught)
    hits = len(drawn - harmless - missed)
    return Tally(hits, len(harmless), len(missed), len(missed.difference(labels)))

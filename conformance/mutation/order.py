"""Which cases to try first. The order changes what a result costs, never what it is."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from .baseline import Baseline
from .checks import Check
from .mutants import Copy, Mutant

RULE = re.compile(r"\b[A-Z]+-\d+\b")
_NEAR_LINES = 10
_OVERHEAD_S = 0.05


def _stems(text: str) -> set[str]:
    return {word.lower()[:5] for word in re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}", text)}


class Order:
    def __init__(self, copy: Copy, baseline: Baseline) -> None:
        self._copy = copy
        self._baseline = baseline
        self._by_key = {mutant.key: mutant for mutant in copy.mutants}

    def _neighbours(self, mutant: Mutant) -> dict[Mutant, float]:
        weights = {
            other: 1 / (1 + distance)
            for other in self._copy.mutants
            if other.file == mutant.file
            and (distance := abs(other.line - mutant.line)) <= _NEAR_LINES
        }
        # Every case reaches a module's constant, so look at the code that uses it.
        above = reversed(self._copy.lines[mutant.file][: mutant.line])
        top = next((line for line in above if line[:1].isalpha()), "")
        if constant := re.match(r"(?:export )?const (\w+) = (?!\(|async )", top):
            use = re.compile(rf"\b{constant[1]}\b")
            weights |= {other: 2 for other in self._copy.mutants if use.search(other.original)}
        return weights

    def likeliest_first(
        self, mutant: Mutant, checks: Sequence[Check], killers: Mapping[str, str], rule: str
    ) -> list[Check]:
        """`killers` are case names by mutant's key. `rule` is the one that its label names."""
        near = self._neighbours(mutant)
        # A case that takes a rare branch beside the mutant is probably about that code.
        promise = dict.fromkeys(checks, 1e-6)
        for other, weight in near.items():
            reaching = [check for check, reach in self._baseline.items() if other in reach]
            for check in promise.keys() & reaching:
                promise[check] += weight / len(reaching)
        proven: Counter[str] = Counter()
        for key, name in killers.items():
            if (other_one := self._by_key.get(key)) and other_one.file == mutant.file:
                proven[name] += 2 + 50 // (2 + abs(other_one.line - mutant.line))
        lines = self._copy.lines[mutant.file]
        around = [lines[0], *lines[max(0, mutant.line - _NEAR_LINES) : mutant.line]]
        cited = set(RULE.findall("\n".join(around)))
        stems = _stems(f"{mutant.file} {lines[mutant.line - 1]}")
        for check in checks:
            promise[check] *= (1 + proven[check.name]) * 3 ** len(stems & _stems(check.name))
            promise[check] *= 4 if cited.intersection(check.case.rules) else 1
            promise[check] /= self._baseline[check].seconds + _OVERHEAD_S
        # Cases that take the same branches there tend to pass together.
        mask = sum(1 << other.id for other in near)
        alike: Counter[tuple[int, str]] = Counter()
        for check in sorted(checks, key=promise.__getitem__, reverse=True):
            path = (self._baseline[check].bits & mask, check.name.split("/")[0])
            alike[path] += 1
            promise[check] /= alike[path]

        def rank(check: Check) -> tuple[bool, bool, float]:
            return check.name == killers.get(mutant.key), rule in check.case.rules, promise[check]

        return sorted(checks, key=rank, reverse=True)

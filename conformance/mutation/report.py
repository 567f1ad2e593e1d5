"""What a run prints."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby

from herdbook_conformance.results import Verdict

from .baseline import Baseline
from .mutants import Copy, Mutant
from .sample import Label
from .trials import TIMED_OUT, UNSTEADY, Trials

_WIDTH = 150


def by_place(mutants: Sequence[Mutant]) -> list[Mutant]:
    return sorted(mutants, key=lambda mutant: (mutant.file, mutant.line, mutant.id))


def _cut(text: str) -> str:
    return text if len(text) <= _WIDTH else text[:_WIDTH] + "…"


def print_mutant(mutant: Mutant, note: str = "") -> None:
    """In the form of labels.toml."""
    texts = [" ".join(text.split()) for text in (mutant.original, mutant.replacement)]
    # In a long expression, the difference must not be what is cut off.
    same = next((at for at, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), 0)
    start = max(0, same - _WIDTH // 2)
    original, replacement = ("…" * bool(start) + _cut(text[start:]) for text in texts)
    print(f'\n["{mutant.key}"] # {mutant.file}:{mutant.line} {mutant.kind}{note}')
    print(f"# after: {mutant.before.strip()[-_WIDTH // 2 :]}\n# - {original}\n# + {replacement}")


def print_unreached(copy: Copy, baseline: Baseline, labels: Mapping[str, Label]) -> None:
    unreached = [one for one in copy.mutants if not any(one in r for r in baseline.values())]
    shown = [one for one in unreached if not (one.key in labels and labels[one.key].harmless)]
    for file, in_file in groupby(by_place(shown), lambda mutant: mutant.file):
        print(f"\n{file}")
        for line, in_line in groupby(in_file, lambda mutant: mutant.line):
            print(f"{line:5}  {_cut(copy.lines[file][line - 1].strip())}")
            for text, count in Counter(" ".join(one.original.split()) for one in in_line).items():
                print(f"         {count} in {_cut(text)}")
    print(
        f"\nNone of {len(baseline)} cases reaches {len(unreached)} of {len(copy.mutants)} mutants. "
        f"Of those, {len(unreached) - len(shown)} are labelled harmless and not shown."
    )


def standing(mutant: Mutant, trials: Trials) -> str:
    tried, left = len(trials.of(mutant)), len(trials.untried(mutant))
    if killer := trials.killer(mutant):
        return f"{killer.outcome}: {killer.case}, try {tried}"
    if left:
        return f"unfinished after {tried} of {tried + left} cases"
    return f"survived {tried} cases" if tried else "not reached"


def print_findings(sample: Sequence[Mutant], trials: Trials, labels: Mapping[str, Label]) -> None:
    notes = []
    timeouts = unfinished = 0
    for mutant in by_place(sample):
        label, killer = labels.get(mutant.key), trials.killer(mutant)
        if label and label.harmless:
            if killer:
                notes.append(f"{mutant.key} is labelled harmless, but fails {killer.case}.")
        elif killer:
            timeouts += killer.outcome == TIMED_OUT
        else:
            unfinished += bool(trials.untried(mutant))
            labelled = f"breaks {label.breaks}" if label else "unlabelled"
            print_mutant(mutant, f", {standing(mutant, trials)}, {labelled}")
        notes += [
            f"{trial.outcome} in {trial.case}, on {mutant.key}:\n{trial.message}"
            for trial in trials.of(mutant)
            if trial.outcome in (Verdict.HARNESS_ERROR, UNSTEADY)
        ]
    for note in notes:
        print(f"\n{note}")
    print(f"\nCaught by timeout: {timeouts}. Unfinished, and so far missed: {unfinished}.")

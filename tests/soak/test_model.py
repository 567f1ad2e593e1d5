"""Random histories keep every promise. `make soak` runs many more of them."""

import itertools
import os
import time
import traceback
from collections import Counter
from random import Random

import pytest
from soak.clone import Step
from soak.herd import CLONES, EDITS, play
from soak.oracle import BrokenPromise

WEIGHTS = {
    "update": 45,
    "sync": 15,
    "hand_edit": 14,
    "resolve": 10,
    "disagree": 2,
    "undo": 5,
    "write": 2,
    "forget": 3,
    "outage": 1,
    "commit": 4,
    "pull": 6,
    "stash": 6,
    "reset": 7,
    "checkout": 2,
    "detach": 2,
    "gc": 1,
    "sparse": 3,
}
LENGTH = 120
# One short history would leave the rarer steps to chance.
OPENING = [
    *(Step("update", clone, memory, "line") for clone in (0, 1) for memory in (0, 1)),
    *(Step("sync", clone) for clone in (0, 1)),
    *(Step(kind, 1) for kind in ("resolve", "disagree", "hand_edit", "stash", "stash", "commit")),
    *(Step(kind, 2) for kind in ("write", "pull", "checkout", "detach", "gc", "outage")),
    *(Step(kind, 2) for kind in ("forget", "undo", "sparse")),
]


def history(seed):
    random, steps, clone = Random(seed), [], 0
    for kind in random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=LENGTH):
        # Git's commands do their harm in combination, so steps tend to stay on one clone.
        clone = clone if random.random() < 0.4 else random.randrange(CLONES)
        late = random.random() < 0.6
        latest = (12 if late else 45) * (2 if kind == "sync" else 1)
        steps.append(
            Step(
                kind=kind,
                clone=clone,
                memory=random.randrange(2),
                edit=random.choice((*EDITS, "line", "line")),
                place=random.randrange(4),
                age=random.choice((0, 0, 1, 2)),
                late=late,
                crash_at=random.randint(1, latest) * (random.random() < 0.08),
            )
        )
    return steps


def explore(steps, counts, origin):
    try:
        return play(steps, counts)
    except Exception as error:
        frames = 0 if isinstance(error, BrokenPromise) else -4
        report = "".join(traceback.format_exception(error, limit=frames, chain=False))
    pytest.fail(report + origin, pytrace=False)


def test_random_histories_converge_and_lose_nothing():
    counts = Counter()
    explore([*OPENING, *history(68)[:80]], counts, "In the opening, followed by seed 68")
    # Where a kill lands varies with the objects' names, so one history may miss every publish.
    for seed in range(1, 6):
        if not counts["crashes inside a publish"]:
            explore(history(seed), counts, f"Again: make soak SOAK_SEED={seed} SOAK_OPERATIONS=1")
    assert {key.partition(":")[0] for key in counts} >= set(WEIGHTS)
    assert counts["crashes inside a publish"]
    assert counts["conflict records made"]


@pytest.mark.skipif("SOAK_OPERATIONS" not in os.environ, reason="`make soak` runs this")
def test_soak():
    counts, started = Counter(), time.monotonic()
    seeds = itertools.count(int(os.environ.get("SOAK_SEED", "1")))
    while counts["operations"] < int(os.environ["SOAK_OPERATIONS"]):
        seed = next(seeds)
        explore(history(seed), counts, f"Again: make soak SOAK_SEED={seed} SOAK_OPERATIONS=1")
        print(f"seed {seed}: {counts['operations']} operations", flush=True)
    for key, count in sorted(counts.items()):
        print(f"{count:7} {key}")
    seconds = time.monotonic() - started
    print(f"{seconds:7.0f} seconds, {counts['operations'] / seconds:.1f} operations a second")

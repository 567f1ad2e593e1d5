"""Seeded pairs of edits to Markdown whose right meaning is known, and a judge of their merges.

    case = pair(seed)
    verdict = judge(case, *merge(case.base, case.current, case.incoming))
    assert verdict.kind != WRONG, f"{verdict.reason}\\n{case}"

Nothing here imports herdbook, so that the judge shares no mistake with what it judges.
"""

from merging.generator import Pair, pair
from merging.verdicts import NEEDLESS, RIGHT, RIGHTFUL, WRONG, Verdict, judge

__all__ = ["NEEDLESS", "RIGHT", "RIGHTFUL", "WRONG", "Pair", "Verdict", "judge", "pair"]

"""A sample of what `benchmarks/merging.py` runs in full."""

from collections import Counter

from herdbook.model.merge_body import merge_body
from merging import NEEDLESS, RIGHT, WRONG, judge, pair

# Pairs whose like is too rare for the sample to hold: repeated lines, and moves with an edit.
RARE = (
    *(892, 1183, 1586, 2148, 3193, 4400, 7234, 7458, 10330, 12100, 14095, 15435, 15601, 16330),
    *(17397, 17522, 18684, 22696, 23382, 25247, 26431, 28577, 29053, 34150, 34618, 37136),
    *(40604, 44090, 49149, 49950, 51463, 51569, 59267, 61001, 66462, 68757, 78278, 82915),
    *(87753, 94528, 77842, 97089, 97261, 30840),
)


def test_no_merge_is_wrong_and_few_conflicts_are_needless():
    counts = Counter()
    for case in map(pair, (*range(400), *RARE)):
        kind, reason = judge(case, *merge_body(case.base, case.current, case.incoming))
        assert kind != WRONG, f"{reason}\n{case}"
        counts[kind] += 1
    # Git has about two needless conflicts for every three pairs that merge here.
    assert counts[NEEDLESS] < counts[RIGHT] / 8

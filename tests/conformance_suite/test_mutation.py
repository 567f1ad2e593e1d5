import importlib
from collections import Counter
from pathlib import Path

import pytest
from herdbook_conformance.implementation import BadInput


@pytest.fixture
def sample(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return importlib.import_module("conformance.mutation.sample")


def mutants(texts, first=0):
    same = {"file": "a.js", "kind": "StringLiteral", "before": "f(", "replacement": '""'}
    found = [{**same, "id": n, "line": n, "original": text} for n, text in enumerate(texts, first)]
    return importlib.import_module("conformance.mutation.mutants").keyed(found)


def test_the_draw_is_seeded_and_uniform_and_outlives_moved_lines(sample):
    def keys(population, seed, size):
        return [mutant.key for mutant in sample.draw(population, seed, size)]

    texts = "aabcdefghi"
    population = mutants(texts)
    assert keys(population, 1, 3) == keys(mutants(texts, first=40), 1, 5)[:3]
    counts = Counter(key for seed in range(1000) for key in keys(population, seed, 3))
    assert len(counts) == 10
    assert all(250 < count < 350 for count in counts.values())


def test_the_share_leaves_out_harmless_mutants_and_counts_unlabelled_ones(sample, tmp_path):
    path = tmp_path / "labels.toml"
    path.write_text(
        'a = { harmless = "wording", why = "A message." }\n'
        'b = { harmless = "free", why = "A choice." }\n'
        'c = { breaks = "FILE-1", why = "Survives." }\n'
        'd = { breaks = "FILE-1", why = "Caught since." }\n'
    )
    counts = sample.tally("abcdefg", set("bdefz"), sample.read_labels(path, {"FILE-1"}))
    assert counts == sample.Tally(caught=3, harmless=2, missed=2, unlabelled=1)
    assert "Share caught: 3/5 = 60.0%, 95% Wilson interval 23.1% to 88.2%" in str(counts)
    assert "all drawn: 3/7 = 42.9%" in str(counts)
    with pytest.raises(BadInput, match="give c a `why`"):
        sample.read_labels(path, {"FILE-2"})


@pytest.mark.parametrize(("caught", "missed", "met"), [(9, 1, 1), (1799, 200, 0), (0, 0, 0)])
def test_the_target_is_not_met_by_rounding_or_by_nothing(sample, caught, missed, met):
    assert sample.Tally(caught, 5, missed, 0).meets_target == met

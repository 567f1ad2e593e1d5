"""Every clause of every MUST has a case, and this check notices when one has none."""

import subprocess
from dataclasses import replace

import pytest
from conformance_suite.clauses import ROOT, faults, load_map, resting_on_changes, rules
from herdbook_conformance import data
from herdbook_conformance.case import all_cases
from released.checkout import COMMIT

PROTOCOL = (ROOT / "PROTOCOL.md").read_text()
IDS = [id for id, _ in rules(PROTOCOL)]
CASES = all_cases()


def test_rule_ids_are_unique():
    assert len(set(IDS)) == len(IDS) > 0


def test_every_case_cites_known_rules():
    assert {c.name: c.rules for c in CASES if not c.rules or set(c.rules) - set(IDS)} == {}


def test_every_clause_has_a_case():
    assert list(faults(PROTOCOL, load_map(), CASES)) == []


RULE = "- **A-1** It MUST add, and say so. It SHOULD be quick, and kind.\n"
MAPPED = {"MUST add": ["adds"], "say so": ["says"]}
TWO = [replace(CASES[0], name=name, rules=("A-1",), should=False) for name in ("adds", "says")]


@pytest.mark.parametrize(
    ("text", "entries", "cases", "fault"),
    [
        (RULE.replace("say so", "say so, unless asked"), {}, TWO, "no entry for: unless asked"),
        (RULE + "\n| In | Out |\n|---|---|\n| a | b |\n", {}, TWO, "no entry for: | a | b |"),
        (RULE + "  1. Flush.\n", {}, TWO, "no entry for: Flush."),
        (RULE + "- **A-2** It MUST go.\n", {}, TWO, "A-2 has no entry"),
        (RULE.replace("say so", "tell"), {}, TWO, "'say so' is in 0 clauses"),
        (RULE, {"add, and say": ["adds"]}, TWO, "is in 0 clauses"),
        (RULE, {"say so": []}, TWO, "has no case"),
        (RULE, {"MUST add": {"free": "Hard."}}, TWO, "cannot be free"),
        (RULE, {"say so": {"free": " "}}, TWO, "with the reason"),
        (RULE, {}, TWO[:1], "no such case enforces A-1"),
        (RULE, {}, [TWO[0], replace(TWO[1], should=True)], "no such case enforces A-1"),
        (RULE, {}, [TWO[0], replace(TWO[1], rules=("A-2",))], "no such case enforces A-1"),
    ],
)
def test_a_gap_is_found(text, entries, cases, fault):
    assert list(faults(RULE, {"A-1": MAPPED}, TWO)) == []
    assert fault in "\n".join(faults(text, {"A-1": MAPPED | entries}, cases))


def test_a_later_case_binds_version_1_0_only_by_its_own_text():
    shown = subprocess.run(
        ["git", "-C", ROOT, "show", f"{COMMIT}:PROTOCOL.md"], capture_output=True
    )
    if shown.returncode:
        pytest.skip(f"This clone lacks the release, {COMMIT}.")
    later = resting_on_changes(PROTOCOL, shown.stdout.decode(), load_map(), CASES)
    assert {"stale/list-alone", "update/append-what-another-did"} <= later
    assert sorted(set(data.added_to_released()) - ({c.name for c in CASES} - later)) == []

"""The cases, held against the frozen lists and the broken variants."""

import json
import re
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from herdbook_conformance.case import all_cases
from herdbook_conformance.implementation import load
from herdbook_conformance.levels import FROZEN
from herdbook_conformance.runner import Run, Settings

SUITE = Path(__file__).parents[2] / "conformance"
CASES = {case.name: case for case in all_cases()}
VARIANTS = tomllib.loads((SUITE / "variants.toml").read_text())["variants"]


def test_frozen_cases_keep_their_names_and_levels():
    frozen = json.loads(FROZEN.read_text())
    pairs = {(name, level) for level, names in frozen.items() for name in names}
    assert len(pairs) >= 150
    assert sorted(pairs - {(case.name, case.level) for case in CASES.values()}) == []


def test_every_patch_is_a_variant():
    patches = (SUITE / "js/defects/patches.js").read_text()
    assert len(VARIANTS) >= 15
    assert sorted(re.findall(r'^  "(.+)": \[$', patches, re.M)) == sorted(VARIANTS)
    assert [name for name, one in VARIANTS.items() if one["env"]["DEFECT"] != name] == []


@pytest.mark.skipif(not shutil.which("node"), reason="the variants need Node")
@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_is_caught_by_its_case(name):
    variant = VARIANTS[name]
    sound = load(SUITE / "implementations/js.toml")
    run = Run(Settings(replace(sound, env={**sound.env, **variant["env"]}), peer=sound))
    run.run([CASES[variant["case"]]], lambda result: None)
    [result] = run.results
    # A variant that does not even start would prove nothing about the case.
    assert (result.verdict, result.ran) == ("fail", True), result.message

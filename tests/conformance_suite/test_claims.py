"""A claim of version 1.0, or of the level `format`, is held to its own cases."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from herdbook_conformance import data
from herdbook_conformance.__main__ import main
from herdbook_conformance.case import all_cases
from herdbook_conformance.implementation import load
from herdbook_conformance.levels import scored_cases
from herdbook_conformance.versions import cases_for
from released.checkout import COMMIT, ROOT

IMPLEMENTATIONS = ROOT / "conformance/implementations"
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="it needs Node")


def run(folder, toml, *cases):
    report = folder / "report.json"
    main([str(toml), "--jobs", "1", "--json", str(report), *(f"--case={one}" for one in cases)])
    return json.loads(report.read_text())


def verdicts(report):
    return {entry["verdict"] for entry in report["cases"]}


@pytest.fixture
def released(tmp_path):
    packed = subprocess.run(
        ["git", "-C", ROOT, "archive", COMMIT, "conformance"], capture_output=True
    )
    if packed.returncode:
        pytest.skip(f"This clone lacks the release, {COMMIT}.")
    subprocess.run(["tar", "-xC", tmp_path], input=packed.stdout, check=True)
    return tmp_path / "conformance"


def test_version_1_0_is_scored_on_the_released_lists_and_those_added(released):
    lists = json.loads((released / "src/herdbook_conformance/levels-v1.json").read_text())
    candidate = replace(load(IMPLEMENTATIONS / "js.toml"), protocol=1)
    scored = scored_cases(cases_for(candidate, all_cases()), candidate.protocol)
    added = set(data.added_to_released())
    assert {level: sorted(set(scored[level]) - added) for level in lists} == lists
    assert added <= {name for names in scored.values() for name in names}
    assert set(scored) == {*lists, "receipts"}


@needs_node
def test_the_released_implementation_passes_as_1_0_and_fails_as_1_1(released, tmp_path):
    toml = released / "implementations/js.toml"
    report = run(tmp_path, toml, "update/append*")
    assert (verdicts(report), report["versions"]["protocol"]) == ({"pass"}, "1.0")
    toml.write_text(toml.read_text().replace("protocol = 1\n", "protocol = 1.1\n"))
    assert "fail" in verdicts(run(tmp_path, toml, "update/append*"))
    assert verdicts(run(tmp_path, toml, "stale/list-alone")) == {"fail"}


def test_a_file_that_names_no_version_claims_the_first(tmp_path):
    (toml := tmp_path / "old.toml").write_text('name = "old"\ncommand = ["old", "{vault}"]\n')
    assert load(toml).protocol == 1


def tool(folder, *defect, levels=("format",)):
    command = [sys.executable, str(Path(__file__).with_name("format_tool.py")), *defect]
    toml = folder / "tool.toml"
    toml.write_text(f'name = "t"\nlevels = {json.dumps(levels)}\ncommand = {json.dumps(command)}\n')
    return toml


def test_herdbook_earns_format(tmp_path):
    report = run(tmp_path, tool(tmp_path))
    assert (verdicts(report), report["levels_earned"]) == ({"pass"}, ["format"])


@needs_node
def test_the_second_implementation_earns_format(tmp_path):
    assert run(tmp_path, IMPLEMENTATIONS / "js-format.toml")["levels_earned"] == ["format"]


@pytest.mark.parametrize(
    ("defect", "case"),
    [("read", "format/sample"), ("write", "write/keeps*"), ("merge", "merge/body/never-by-word")],
)
def test_a_defect_fails_its_case(tmp_path, defect, case):
    assert verdicts(run(tmp_path, tool(tmp_path, defect), case)) == {"fail"}


def test_format_is_claimed_alone(tmp_path, capsys):
    assert main([str(tool(tmp_path, levels=["format", "core"]))]) == 2
    assert "`format` is claimed alone" in capsys.readouterr().err

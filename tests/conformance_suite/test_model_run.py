"""The model-based run against real programs: broken ones, stuck ones, and its long form."""

import json
import shutil
import subprocess
import sys
import time
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from herdbook_conformance import runner
from herdbook_conformance.__main__ import main
from herdbook_conformance.case import all_cases
from herdbook_conformance.implementation import load
from herdbook_conformance.model import shrinking
from herdbook_conformance.model.short import PLAIN, one_round

SUITE = Path(__file__).parents[2] / "conformance"
JS = SUITE / "implementations/js.toml"
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="the variants need Node")


@needs_node
@pytest.mark.parametrize(
    ("variant", "case", "promises"),
    [
        ("ignores-the-base", "model/one-clone", ("lost", "stale", "strict", "no single")),
        ("drops-conflict-records", "model/clones", ("lost", "contradiction", "stale")),
        ("makes-merge-commits", "sync/random-workload", ("merge commit",)),
        ("grants-without-a-push", "model/coordination", ("confirmed", "fence", "two holders")),
    ],
)
def test_a_variant_is_caught_and_shrunk(variant, case, promises, monkeypatch):
    monkeypatch.setattr(shrinking, "SHRINKING_S", 10)
    env = tomllib.loads((SUITE / "variants.toml").read_text())["variants"][variant]["env"]
    run = runner.Run(runner.Settings(replace(load(JS), env=env)))
    run.run([one for one in all_cases() if one.name == case], lambda result: None)
    [result] = run.results
    print(result.message, *result.history, sep="\n")
    assert result.verdict == "fail"
    assert result.message.startswith(promises)
    [size] = [line for line in result.history if line.startswith("in a plan")]
    after, before = (int(word) for word in size.split() if word.isdigit())
    assert after < before
    assert len(result.history) <= 25


@needs_node
def test_the_long_form_counts_what_it_did(tmp_path, capsys):
    path = tmp_path / "report.json"
    assert main([str(JS), "--operations", "60", "--level", "concurrent", "--json", str(path)]) == 0
    report = json.loads(path.read_text())
    faults = report["operations"].pop("fault")
    total = sum(sum(outcomes.values()) for outcomes in report["operations"].values())
    assert total >= 60
    assert faults["pause"]
    assert f"{total} operations" in capsys.readouterr().out
    assert "--operations 60 --level concurrent --case model/round-0001" in str(report["cases"])
    assert report["levels_earned"] == []


@pytest.mark.parametrize("more", [("0",), ("10", "--level", "core")])
def test_a_long_form_that_would_check_nothing_is_refused(more, capsys):
    assert main([str(JS), "--operations", *more]) == 2
    assert "--operations" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("how", "said"), [("hang", "no answer within 1 s"), ("die", "out of luck")]
)
def test_a_server_that_hangs_or_dies_in_a_round_fails_it(bench, how, said, monkeypatch):
    def body(world):
        start = world.start

        def doomed(*args, **more):
            agent = start(*args, **more)
            begin = agent.begin
            agent.begin = lambda tool, **arguments: begin(how)
            return agent

        world.start = doomed
        one_round(world, (0, 0), 100, PLAIN)

    monkeypatch.setattr(shrinking, "SHRINKING_S", 1)
    bench.describe(timeout=1 if how == "hang" else 60)
    bench.add("a", body)
    [entry] = bench.run()["cases"]
    assert entry["verdict"] == "fail"
    assert said in entry["message"]
    assert not bench.survivors()


def test_a_case_that_never_ends_fails_at_its_deadline(bench, monkeypatch):
    def body(world):
        agent = world.solo()[1]
        while True:
            agent.ok("fine")
            time.sleep(0.05)

    monkeypatch.setattr(runner, "_LEAST_CASE_S", 2)
    monkeypatch.setattr(runner, "_CALLS_PER_CASE", 0)
    bench.add("a", body)
    [entry] = bench.run()["cases"]
    assert entry["verdict"] == "fail"
    assert "did not end within 2 s" in entry["message"]
    assert not bench.survivors()


@pytest.mark.skipif(sys.platform != "linux", reason="opens the pipe through /proc")
def test_a_child_that_keeps_the_unread_input_open_does_not_block_the_suite(bench):
    def body(world):
        agent = world.solo()[1]
        with open(f"/proc/{agent.process.pid}/fd/0") as pipe:
            child = subprocess.Popen(["sleep", "100"], stdin=pipe)
        try:
            agent.ok("deaf")
            agent.ok("fine", text="x" * 1_000_000)
        finally:
            assert child.poll() is None
            child.kill()
            child.wait()

    bench.describe(timeout=1)
    bench.add("a", body)
    assert "did not read its input" in bench.run()["cases"][0]["message"]

"""Slow receipts are skipped, and cost the others nothing."""

import os
import random
import sys
import threading

import pytest

from herdbook import open_vault
from herdbook.local import checkout
from herdbook.receipts import checker, grep
from herdbook.receipts.checker import check_all
from herdbook.system import deadline, groups
from support import code_repository, note

SLOW = r"grep:a[acgt]{900}\d"


@pytest.fixture
def root(tmp_path):
    """Searching `genes` for SLOW takes many seconds."""
    root = code_repository(tmp_path / "code")
    letters = bytes(b"acgt"[byte % 4] for byte in range(256))
    (root / "genes").write_bytes(random.Random(0).randbytes(8 << 20).translate(letters) + b"\nend")
    (root / "last").write_text("needle\n")
    return root


def statuses(root, *texts, **options):
    outcomes = check_all(texts, checkout.find(root), commands="all", **options)
    return [outcome.status for outcome in outcomes.values()]


def test_quick_receipts_are_decided_beside_a_runaway_search(root):
    quick = ["grep:needle", "grep:^end$", "grep:absent", "path:genes", "command:true"]
    with deadline.within(4):
        assert statuses(root, SLOW, *quick) == ["skip", "pass", "pass", "fail", "pass", "pass"]


def test_without_a_deadline_a_runaway_search_costs_only_itself(root, monkeypatch):
    monkeypatch.setattr(checker, "SEARCH_SECONDS", 1)
    after = "grep:^end$|^x{1000}"  # A larger program, so its turn comes later.
    slow, later = check_all([SLOW, after], checkout.find(root)).values()
    assert (slow.status, later.status) == ("skip", "pass")
    assert "simpler pattern" in slow.detail
    assert statuses(root, f"{SLOW}@last") == ["fail"]


@pytest.mark.parametrize("limit", ["_MAX_STEPS", "_QUICK_S"])
def test_the_child_finds_what_this_process_would(root, monkeypatch, limit):
    (root / "genes").write_bytes(b"one\r\ntwo needle\n")
    # Only Linux has names that are not Unicode.
    (root / (os.fsdecode(b"caf\xe9") if sys.platform == "linux" else "café")).write_text("Ünï\n")
    (root / "json.py").write_text("raise SystemExit('The checkout was imported')\n")
    monkeypatch.chdir(root)
    texts = ["grep:needle", "grep:needle@last", r"grep:one\ntwo", "grep:ünï", r"grep:needle\d"]
    here = check_all(texts, checkout.find(root))
    monkeypatch.setattr(grep, limit, -1)
    assert check_all(texts, checkout.find(root)) == here
    assert [one.status for one in here.values()] == ["pass"] * 4 + ["fail"]


def test_a_search_under_way_is_cancelled(root, monkeypatch):
    stop, exchange = threading.Event(), groups._exchange

    def cancel(child, *more):
        if "herdbook.receipts.scanner" in child.args:
            stop.set()
        exchange(child, *more)

    monkeypatch.setattr(groups, "_exchange", cancel)
    with deadline.within(stop=stop), pytest.raises(deadline.Stopped):
        statuses(root, SLOW)


def test_hanging_commands_are_skipped_and_leave_a_turn(root):
    with deadline.within(2.4):
        found = statuses(root, "command:sleep 60", "command:sleep 61", "command:true")
    assert found == ["skip", "skip", "pass"]


def test_a_long_hunt_for_moved_lines_is_skipped(root):
    (root / "blank").write_bytes(b"\n" * (4 << 20))
    with deadline.within(1):
        assert statuses(root, f"lines:blank:1-200#{'0' * 12}", "path:last") == ["skip", "pass"]


def test_a_git_that_hangs_decides_nothing(root):
    os.mkfifo(root / ".gitignore")
    with deadline.within(1):
        assert statuses(root, "grep:needle", "path:gone", "path:last") == ["skip", "fail", "pass"]


async def test_the_doctor_checks_what_there_was_no_time_for(root, tmp_path):
    texts = ["grep:needle", "path:last", "lines:last:1"]
    with deadline.within(0):
        outcomes = check_all([*texts, "command:touch ran"], checkout.find(root), commands="all")
    assert all(o.status == "skip" and "herdbook doctor" in o.detail for o in outcomes.values())
    assert not (root / "ran").exists()
    async with open_vault(tmp_path / "vault", project=root) as vault:
        await note(vault, evidence=texts)
        assert (await vault.doctor()).verdicts["ok"] == 1

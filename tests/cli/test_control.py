"""The off switch, forgetting by filter, and tidying."""

import random
import shlex

import pytest

from herdbook.local import switch
from herdbook.operations.forget import Selection
from herdbook.search import duplicates
from herdbook.store import usage
from support import code_repository, git

DEPLOY = "Deploy the billing service with make release after every migration passes staging."


@pytest.fixture
def code(tmp_path, monkeypatch):
    path = code_repository(tmp_path / "code")
    monkeypatch.chdir(path)
    return path


@pytest.fixture
def root(home):
    return home / ".herdbook" / "vault"


def names(cli):
    return sorted(memory["name"] for memory in cli.json("list", "-p", "all")["memories"])


def listed(findings):
    return [finding["memory"]["name"] for finding in findings]


def test_off_holds_in_every_worktree_and_typed_commands_still_work(cli, code, tmp_path):
    git(code, "worktree", "add", tmp_path / "other")
    cli("off")
    assert cli.json("off") == {"off": True}
    assert switch.is_off(str(tmp_path / "other"))
    assert not git(code, "status", "--porcelain")
    assert "off in this repository" in cli("status").stdout
    assert cli.memory(cli.add()["id"])["name"] == "Port"
    cli("on")
    assert not switch.is_off(str(code))
    assert "off" not in cli.json("status")


def test_off_needs_a_repository(cli):
    assert "not in a git repository" in cli.error("off")["message"]


def test_filters_narrow_each_other_and_make_one_commit(cli, root):
    cli.add("A", "a", "--tags", "old", "--author", "Bot")
    cli.add("B", "b", "--tags", "old", "--author", "bot", "--expires-at", "2001-01-01")
    cli.add("C", "c", "--tags", "old", "--author", "ada")
    cli.add("D", "d", "--tags", "old", "--author", "bot", "-p", "acme/web")
    head = git(root, "rev-parse", "HEAD")
    for flags, expected in {
        "--expired": "B",
        "--by bot -p all": "ABD",
        "-p acme/web": "D",
        "--type user": "",
        "--before 2001-01-01": "",
        "--before 2999-01-01": "ABC",
    }.items():
        found = cli.json("forget", *flags.split(), "--dry-run")["memories"]
        assert "".join(memory["name"] for memory in found) == expected, flags
    said = cli("forget", "--tags", "old", "--by", "bot", "--reason", "Stale.").stdout
    assert "Forgot 2 memories." in said
    assert git(root, "rev-parse", "HEAD~") == head
    assert names(cli) == ["C", "D"]
    cli("undo")
    assert names(cli) == ["A", "B", "C", "D"]


def test_nothing_is_forgotten_without_a_real_filter(cli):
    id = cli.add()["id"]
    for flags in ([], ["--dry-run"], [id, "--dry-run"], [id, "--expired"]):
        cli("forget", *flags, code=2)
    for empty in ("--tags", "--by", "--before", "--profile"):
        assert empty in cli.error("forget", "-t", "project", empty, " ", code=2)["message"]
    assert "everything" in cli.error("forget", "-p", "ALL")["message"]
    assert "before" in cli.error("forget", "--before", "01/02/2026")["message"]
    assert names(cli) == ["Port"]


def test_a_memory_that_changed_after_the_listing_stops_its_vault(cli, code, root, monkeypatch):
    cli("init", "--project")
    shared = cli.add("Shared", "s", "--tags", "old", "--share")
    cli.add("A", "a", "--tags", "old")
    file = next(root.rglob(cli.add("B", "Before.", "--tags", "old")["id"] + ".md"))
    among = Selection.among

    def then_edit(self, caller):
        found = among(self, caller)
        file.write_text(file.read_text().replace("Before.", "Edited since."))
        return found

    monkeypatch.setattr(Selection, "among", then_edit)
    error = cli.error("forget", "--tags", "old")
    assert (error["code"], error["forgotten"]) == ("conflict", [shared["id"]])
    assert names(cli) == ["A", "B"]


def test_tidy_changes_nothing_and_its_commands_work(cli, root):
    cli.add("Deploy", DEPLOY, "--importance", "5")
    cli.add("Deploying", DEPLOY.replace("every", "each new"))
    cli.add("Deploy", DEPLOY, "-p", "acme/web")
    cli.add("Freeze", "No merges this week.", "--expires-at", "2001-01-01")
    cli.add("Tabs", "Indent with tabs.")
    cli.add("Zebra", "Stripes everywhere.")
    cli("read", cli.add()["id"])
    cli("search", "zebra")
    cli("reindex")
    head = git(root, "rev-parse", "HEAD")
    found = cli.json("tidy")
    assert listed(found["duplicates"]) == ["Deploying"]
    assert listed(cli.json("tidy", "-p", "all")["duplicates"]) == ["Deploying"]
    assert (listed(found["expired"]), listed(found["never_read"])) == (["Freeze"], ["Tabs"])
    text = cli("tidy").stdout
    assert (git(root, "rev-parse", "HEAD"), git(root, "status", "--porcelain")) == (head, "")
    for finding in (*found["duplicates"], *found["expired"], *found["never_read"]):
        assert finding["command"] in text
        cli(*shlex.split(finding["command"])[1:])
    assert names(cli) == ["Deploy", "Deploy", "Port", "Zebra"]


def test_a_read_succeeds_though_it_cannot_be_noted(cli, root):
    id = cli.add()["id"]
    (root / ".git" / "herdbook" / "reads").mkdir()
    assert cli.memory(id)["name"] == "Port"
    assert listed(cli.json("tidy")["never_read"]) == ["Port"]


def test_the_record_of_reads_is_bounded_and_keeps_rare_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(usage, "MOST_BYTES", 200)
    for id in ["mem_rare", *["mem_often"] * 50]:
        usage.note(tmp_path, [id])
    assert usage.ever_read(tmp_path) == {"mem_rare", "mem_often"}
    usage.note(tmp_path, [f"mem_{n}" for n in range(100)])
    assert (tmp_path / "reads").stat().st_size <= 200
    assert "mem_99" in usage.ever_read(tmp_path)


def test_planted_repeats_are_found_with_few_comparisons(monkeypatch):
    chance, words = random.Random(1), [f"w{n}" for n in range(1500)]
    texts = [chance.sample(words, 20) for _ in range(2000)]
    texts += [[*text[2:], *chance.sample(words, 2)] for text in texts[:100]]
    compared, likeness = [], duplicates.likeness
    monkeypatch.setattr(duplicates, "likeness", lambda *two: compared.append(1) or likeness(*two))
    found = [pair[:2] for pair in duplicates.repeats([tuple(sorted({*text})) for text in texts])]
    assert found == [(2000 + n, n) for n in range(100)]
    assert len(compared) < 10 * len(texts)

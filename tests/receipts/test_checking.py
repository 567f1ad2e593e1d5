import hashlib
import os
import select
import shutil
import threading

import pytest

from herdbook.local import checkout
from herdbook.model.errors import InvalidError
from herdbook.model.receipt import parse
from herdbook.operations.doctor import at_commit
from herdbook.receipts import approvals, checker, grep, scanner
from herdbook.receipts.checker import check_all
from herdbook.system.deadline import Stopped
from support import code_repository, git

CODE = "import hmac\nMAX  = 30\n\ndef sign(token):\n    return hmac.new(token)\n"
ANCHOR = hashlib.sha256(b"def sign(token):\n    return hmac.new(token)\n").hexdigest()[:12]
LINES = f"lines:src/sign.py:4-5#{ANCHOR}"


def put(root, path, text):
    (root / path).parent.mkdir(parents=True, exist_ok=True)
    (root / path).write_bytes(text if isinstance(text, bytes) else text.encode())


def commit(root):
    git(root, "add", "-A")
    git(root, "commit", "-m", "Change")


def check(root, text, **options):
    return check_all([text], checkout.find(root), **options)[text]


def passing(root, *texts):
    outcomes = check_all(texts, checkout.find(root))
    return [text for text in texts if outcomes[text].status == "pass"]


def snapshot(root):
    return {path: path.read_bytes() for path in (root / ".git").rglob("*") if path.is_file()}


@pytest.fixture
def root(tmp_path):
    root = code_repository(tmp_path / "code")
    put(root, "src/sign.py", CODE)
    commit(root)
    return root


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("./src//a.py", "path:src/a.py"),
        ("file: src/", "path:src"),
        ("test:make check", "command:make check"),
        ("grep:a,b", "grep:a,b"),
        ("grep:@Override@", "grep:@Override@."),
        ("grep:a@b@src/", "grep:a@b@src"),
        ("lines:a:b.py:7", "lines:a:b.py:7-7"),
        (LINES, LINES),
    ],
)
def test_stored_form(given, stored):
    assert str(parse(given)) == stored
    assert parse(stored) == parse(given)


def test_a_malformed_receipt_fails_with_its_cause(root):
    causes = {
        "path:": "names nothing",
        "url:x": "no known kind",
        "path:src/../../x": "leaves the checkout",
        "/tmp": "leaves the checkout",
        "grep:x@.GIT": "into .git",
        "grep:@Override": "no pattern",
        "grep:sign(": "backslash",
        "grep:a(?=b)": "look-around",
        "grep:.{1000}": "too large",
        "lines:a.py": "lines:FILE:A-B",
        "lines:a.py:5-4": "rising",
        "lines:src:1-2": "names no file",
        "a\0b": "NUL",
        "x" * 400: "too long",
    }
    for text, outcome in check_all(causes, checkout.find(root)).items():
        assert outcome.status == "fail"
        assert causes[text] in outcome.detail


def test_grep_patterns_and_scopes(root):
    put(root, "src2/win.txt", "\ufeffFirst Ünï\r\nlast\r\n")
    put(root, "src2/old.txt", b"caf\xe9 latin")
    put(root, "src2/run.txt", "a" * 50_000 + "!")
    good = [r"grep:max\s*=\s*\d+", "grep:^def sign@src", "grep:HMAC@src/sign.py", "grep:latin"]
    good += [r"grep:^first \u00fcNÏ$", r"grep:(?<n>hmac)[^]*token\)\/?@src"]
    bad = ["grep:last@src", "grep:hmac@src2", "grep:hmac@gone", "grep:^(a+)+$"]
    assert passing(root, *good, *bad) == good


def test_grep_reads_past_one_piece_and_one_set(root, monkeypatch):
    monkeypatch.setattr(scanner, "_CHUNK", 16)
    monkeypatch.setattr(grep, "_SET_SIZE", 4)
    put(root, "words", "".join(f"word{n}\n" for n in range(10)))
    texts = [f"grep:^word{n}$" for n in range(12)]
    assert passing(root, *texts) == texts[:10]


def test_grep_leaves_out_ignored_binary_and_herdbooks_own_text(root):
    put(root, ".gitignore", "build/\n")
    put(root, "blob", b"\0needle")
    own = ("pkg/.memory/m.md", ".cursor/rules/herdbook.mdc", ".claude/skills/herdbook/SKILL.md")
    for path in ("build/out", *own):
        put(root, path, "needle")
    put(root, "AGENTS.md", "above\n<!-- herdbook:begin -->\nneedle\n<!-- herdbook:end -->\nbelow")
    put(root, "CLAUDE.md", "<!-- herdbook:begin -->\nneedle")
    good = ["grep:above", "grep:below"]
    assert passing(root, *good, "grep:needle", "grep:needle@pkg/.memory") == good


def test_symlinks_do_not_lead_out(root, tmp_path):
    put(tmp_path, "outside/sign.py", "needle\n")
    shutil.rmtree(root / "src")
    links = {"src": "../outside", "one": "../outside/sign.py", "g": ".git", "ok": "README.md"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    good = ["path:ok", "grep:code@ok", "path:pipe"]
    bad = [
        "path:one",
        "path:g/HEAD",
        "grep:needle",
        "grep:needle@src",
        "lines:one:1",
        "lines:pipe:1",
    ]
    assert passing(root, *good, *bad) == good


def test_fingerprints_follow_only_the_evidence(root):
    def prints():
        texts = ["path:src/sign.py", "grep:max@src", LINES]
        return [one.fingerprint for one in check_all(texts, checkout.find(root)).values()]

    before = prints()
    os.utime(root / "src/sign.py", (1, 1))
    put(root, "src/other.py", "x")
    assert prints() == before
    put(root, "src/sign.py", CODE.replace("30", "31"))
    assert [a == b for a, b in zip(prints(), before, strict=True)] == [False, False, True]


def test_lines_survive_a_move_and_fail_on_a_change(root):
    put(root, "src/sign.py", "\ufeff" + CODE.replace("\n", " \r\n"))
    assert (check(root, LINES).status, check(root, LINES).fix) == ("pass", None)
    assert check(root, "lines:src/sign.py:4-5").fix == LINES
    put(root, "src/sign.py", "# above\n" * 100 + CODE)
    moved = check(root, LINES)
    assert (moved.status, moved.fix) == ("pass", f"lines:src/sign.py:104-105#{ANCHOR}")
    put(root, "src/sign.py", "# above\n" * 100 + CODE.replace("hmac.new", "rsa.new"))
    changed = check(root, LINES)
    assert (changed.status, changed.fix) == ("fail", None)
    assert "rsa" not in changed.detail


@pytest.mark.parametrize("steps", ["m", "ms", "mc", "mcm", "mcmc"])
def test_a_rename_is_proposed(root, steps):
    folder = "src"
    for step in steps:
        if step == "m":
            folder = (root / folder).rename(root / f"{folder} é").name
        elif step == "s":
            git(root, "add", "-A")
        else:
            commit(root)
    before = snapshot(root)
    texts = ["path:src/sign.py", "grep:hmac@src", LINES]
    outcomes = check_all([*texts, "grep:rsa@src", "path:never"], checkout.find(root)).values()
    assert {one.status for one in outcomes} == {"fail"}
    assert [one.fix for one in outcomes] == [t.replace("src", folder) for t in texts] + [None] * 2
    assert snapshot(root) == before


def test_another_commit_is_checked_without_touching_the_repository(root):
    git(root, "rm", "-r", "src")
    commit(root)
    here, before = checkout.find(root), snapshot(root)
    approvals.approve(here, "test -f src/sign.py")
    texts = ["path:src/sign.py", "grep:hmac", LINES, "command:test -f src/sign.py"]
    with at_commit(here, "HEAD~1") as base:
        assert {one.status for one in check_all(texts, base).values()} == {"pass"}
    assert not base.root.exists()
    assert passing(root, *texts) == []
    assert snapshot(root) == before
    for ref in ("nope", "--all", "^HEAD"):
        with pytest.raises(InvalidError, match="no commit"), at_commit(here, ref):
            pass


def test_a_command_runs_only_once_that_text_is_approved_for_that_repository(root, tmp_path):
    text = "command:touch ran"
    approvals.approve(checkout.find(root), "touch  ran")
    approvals.approve(checkout.find(code_repository(tmp_path / "other")), "touch ran")
    assert check(root, text).status == "skip"
    approvals.approve(checkout.find(root), "touch ran")
    assert check(root, text, commands="none").status == "skip"
    assert not (root / "ran").exists()
    assert check(root / "src", text).status == "pass"
    assert (root / "ran").exists()
    git(root, "worktree", "add", tmp_path / "second")
    assert check(tmp_path / "second", text).status == "pass"


def test_a_commands_output_is_dropped(root):
    outcome = check(root, "command:cat src/sign.py; cat src/sign.py >&2; exit 3", commands="all")
    assert (outcome.status, outcome.detail) == ("fail", "It exited with 3. Run it to see why.")


def test_a_command_that_reads_standard_input_leaves_ours_intact(root):
    readable, writable = os.pipe()
    os.write(writable, b"next request")
    ours = os.dup(0)
    os.dup2(readable, 0)
    try:
        assert check(root, "command:cat", commands="all").status == "pass"
        os.close(writable)
        assert os.read(0, 100) == b"next request"
    finally:
        os.dup2(ours, 0)
        os.close(ours)
        os.close(readable)


def test_a_command_that_forked_and_timed_out_leaves_no_process(root, monkeypatch):
    monkeypatch.setattr(checker, "COMMAND_SECONDS", 1)
    os.mkfifo(root / "held")
    with open(os.open(root / "held", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as held:
        forks = "command:(trap '' TERM; echo up; sleep 60) >held & sleep 60"
        assert "did not finish" in check(root, forks, commands="all").detail
        assert select.select([held], [], [], 10)[0]
        assert held.read(10) == b"up\n"
        # The pipe ends once no process holds it.
        assert select.select([held], [], [], 10)[0]
        assert held.read(10) == b""


def test_a_check_can_be_stopped(root):
    stop = threading.Event()
    stop.set()
    with pytest.raises(Stopped):
        check(root, "grep:x", stop=stop)


@pytest.mark.parametrize(
    "pattern", ["^", r"\w+\s+=", "[h-j]m|zz", "ПРИВЕТ", "σοφος", "ΣΟΦΟΣ", "ǆ", "KELVIN", "署名"]
)
def test_a_pattern_with_no_plain_ascii_word_is_found(root, pattern):
    put(root, "words", "привет σοφος Ǆ kelvin 署名\n")
    assert check(root, f"grep:{pattern}").status == "pass"

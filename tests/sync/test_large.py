"""Pulls and looks that are large enough to take the quick ways."""

import os
import signal
import subprocess
import sys
import threading

import pytest

from herdbook.git import trees
from herdbook.operations import sharing
from herdbook.store import file_updater, stamps, worktree
from herdbook.store.replay import Replay
from herdbook.store.standalone import StandaloneStore
from herdbook.sync import attach, syncer
from herdbook.system import flushing, progress, staging, volume
from support import assert_whole, git

COUNT = 220


def text(number, body="Port 80."):
    return f"---\nid: m{number}\nname: Note {number}\ntype: project\n---\n{body}\n"


def place(root, number):
    return root / f"memories/project/m{number}.md"


def push(seed, add=True):
    if add:
        git(seed, "add", "--all")
    git(seed, "commit", "-m", "More")
    git(seed, "push", "origin", "HEAD:main")


def sync(store):
    return syncer.sync(store, syncer.Options(), threading.Event())


@pytest.fixture
def seed(tmp_path, remote):
    root = tmp_path / "seed"
    git(tmp_path, "clone", remote, root)
    place(root, 0).parent.mkdir(parents=True)
    for number in range(COUNT):
        place(root, number).write_text(text(number))
    (root / ".herdbook").mkdir()
    (root / ".herdbook/config.yaml").write_text("format: 1\n")
    push(root)
    return root


@pytest.fixture
def store(tmp_path, remote, seed):
    """It has joined, and has yet to pull."""
    made = StandaloneStore.open(tmp_path / "vault", create=True)
    attach.join(made, str(remote), threading.Event())
    yield made
    made.flushers.close()


@pytest.mark.parametrize("at_once", [True, False])
def test_a_new_folder_is_flushed_and_then_appears_in_one_step(store, monkeypatch, at_once):
    steps, reports = [], []

    def spy(module, name, instead=None):
        real = instead or getattr(module, name)

        def call(*args):
            steps.append((name, *map(str, args)))
            return real(*args)

        monkeypatch.setattr(module, name, call)

    monkeypatch.setattr(staging, "_VERY_MANY", 100)
    spy(volume, "flush_all", lambda folder: at_once)
    for module, name in ((flushing, "flush"), (os, "rename"), (os, "replace")):
        spy(module, name)
    with progress.sent_to(lambda *report: reports.append(report)):
        sync(store)

    folder = place(store.root, 0).parent
    [move] = [step for step in steps if step[-1].startswith(str(folder))]
    before, after = steps[: steps.index(move)], steps[steps.index(move) :]
    assert ("flush_all", str(store.scratch)) in before
    each = {step[1] for step in before if step[0] == "flush" and step[1].endswith(".md")}
    assert len(each) == (0 if at_once else COUNT)
    assert ("flush", move[1]) in before
    assert {("flush", str(folder.parent)), ("flush", str(store.root))} <= set(after)
    assert ("Writing memories/project", COUNT, COUNT) in reports
    assert git(store.root, "diff-files", "--name-only") == ""  # By the index's statuses alone.
    assert_whole(store.root)


def test_links_and_forbidden_paths_stay_out_and_modes_come_in(store, seed):
    place(seed, "link").symlink_to("/etc/hostname")
    place(seed, 1).chmod(0o755)
    (seed / "memories/project/.GIT ").mkdir()
    (seed / "memories/project/.GIT /config").write_text("x")
    git(seed, "-c", "core.protectNTFS=false", "add", "--all")
    push(seed, add=False)
    sync(store)
    found = {path.name for path in place(store.root, 0).parent.iterdir()}
    assert found == {f"m{number}.md" for number in range(COUNT)}
    assert [n for n in range(COUNT) if os.access(place(store.root, n), os.X_OK)] == [1]
    assert sync(store).pushed == 0


@pytest.mark.parametrize("obstacle", ["file", "link"])
def test_what_takes_the_folders_place_meanwhile_is_kept(store, tmp_path, monkeypatch, obstacle):
    apply, outside = file_updater.FileUpdater.apply, tmp_path / "outside"
    outside.mkdir()

    def late(self):
        if self._whole and obstacle == "link":
            (store.root / "memories").symlink_to(outside)
        elif self._whole:
            place(store.root, 0).parent.mkdir(parents=True)
            place(store.root, 0).write_text(text(0, "Mine."))
        return apply(self)

    monkeypatch.setattr(file_updater.FileUpdater, "apply", late)
    sync(store)
    monkeypatch.setattr(file_updater.FileUpdater, "apply", apply)
    if obstacle == "link":
        assert list(outside.iterdir()) == []
        assert len(store.publisher.left_behind()) == COUNT
        (store.root / "memories").unlink()
    sync(store)
    assert len(list(place(store.root, 0).parent.iterdir())) == COUNT
    assert ("Mine." in git(store.root, "log", "-p")) == (obstacle == "file")
    assert list(store.scratch.iterdir()) == []
    assert_whole(store.root)


def test_a_large_pull_into_a_vault_keeps_what_a_person_did(store, seed):
    sync(store)
    for number in range(1, COUNT + 10):
        place(seed, number).write_text(text(number, "Port 80.\n\nUse TLS."))
    place(seed, 0).unlink()
    for name in ("was-a-file/now", "was-a-folder"):
        (seed / name).parent.mkdir(exist_ok=True)
        (seed / name).write_text("Theirs")
    push(seed)
    # Only staged, so git's index has to make way.
    blob = git(store.root, "rev-parse", "HEAD:memories/project/m1.md")
    for name in ("was-a-file", "was-a-folder/then", "stays"):
        git(store.root, "update-index", "--add", "--cacheinfo", f"100644,{blob},{name}")
    place(store.root, 1).write_text(text(1).replace("Note 1", "Mine"))
    sync(store)
    assert place(store.root, 1).read_text().endswith("Use TLS.\n")
    assert "Mine" in place(store.root, 1).read_text()
    assert git(store.root, "status", "--porcelain") == "AD stays"


KILLED = """
import os, sys
from herdbook.store.standalone import StandaloneStore
from sync.test_large import sync
from pathlib import Path

def kill(event, args):
    named = args[1] if event == "os.rename" else args[0] if event == "open" else ""
    if event == sys.argv[2] and str(named).endswith(sys.argv[3]):
        os.kill(os.getpid(), 9)

store = StandaloneStore(Path(sys.argv[1]))
store.exclusively(lambda: None)
sys.addaudithook(kill)
sync(store)
"""


@pytest.mark.parametrize(
    "moment", [("open", "/m150.md"), ("os.rename", "memories/project"), ("os.rename", "/index")]
)
def test_a_kill_leaves_no_hand_edit_and_no_deletion(store, remote, moment):
    tip = git(remote, "rev-parse", "main")
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", KILLED, store.root, *moment], env=env)
    assert done.returncode == -signal.SIGKILL
    assert len(list(store.root.glob("memories/*/*"))) in (0, COUNT)
    assert sync(store).warnings == []
    assert store.head() == git(remote, "rev-parse", "main") == tip
    assert not any(path.is_dir() for path in store.scratch.iterdir())
    assert_whole(store.root)


def test_a_new_process_reads_only_the_files_that_changed(store, seed, monkeypatch):
    sync(store)
    monkeypatch.setattr(worktree, "_SETTLE_NS", 0)
    monkeypatch.setattr(stamps, "_WORTH_SAVING", 100)
    assert store.hand_edits().files == {}

    edited = place(store.root, 1)
    was = edited.stat()
    edited.write_text(text(1, "Port 81."))
    os.utime(edited, ns=(was.st_atime_ns, was.st_mtime_ns))
    place(store.root, 2).unlink()
    # The commit moves on, and this file does not.
    git(store.root, "rm", "--cached", place(store.root, 3))
    git(store.root, "commit", "-m", "Untrack")
    expected = {f"memories/project/m{number}.md" for number in (1, 2, 3)}

    read, real = set(), worktree.WorkTree.read_stamped
    monkeypatch.setattr(
        worktree.WorkTree, "read_stamped", lambda s, p, **k: read.add(p) or real(s, p, **k)
    )
    assert set(StandaloneStore(store.root).hand_edits().files) == expected
    assert read == {*expected, ".herdbook/config.yaml"}

    saved = store.state / "stamps"
    saved.write_bytes(saved.read_bytes().replace(b"m2.md", b"m4.md"))
    assert set(StandaloneStore(store.root).hand_edits().files) == expected
    assert len(read) > COUNT


def test_many_conflicts_in_one_commit_make_one_tree(store, seed, monkeypatch):
    sync(store)
    for number in range(30):
        place(seed, number).write_text(text(number, "Port 81."))
        place(store.root, number).write_text(text(number, "Port 82."))
    push(seed)
    edits, real = [], trees.edit
    monkeypatch.setattr(trees, "edit", lambda *args: edits.append(1) or real(*args))
    sync(store)
    assert len(list(store.root.glob("conflicts/*/*.md"))) == 30
    assert len(edits) < 5


@pytest.mark.parametrize(("late", "merges"), [(1, 1), (50, 1), (0, 12)])
def test_a_late_commit_is_added_to_a_replay_as_if_it_had_been_there(
    store, seed, remote, monkeypatch, late, merges
):
    def commit(number, body):
        place(store.root, number).write_text(text(number, body))
        git(store.root, "commit", "-am", body)

    sync(store)
    place(seed, 0).write_text(text(0, "Port 81."))
    push(seed)
    git(store.root, "fetch")
    for number in range(11):
        commit(number, "Port 82.")
    tip = git(remote, "rev-parse", "main")
    replay = Replay(store.repository, tip, None)
    replay.run(store.head())
    commit(late, "Port 83.")
    whole = Replay(store.repository, tip, None).run(store.head())

    calls, real = [], Replay._merge
    monkeypatch.setattr(Replay, "_merge", lambda *args: calls.append(1) or real(*args))
    assert replay.run(store.head()) == whole
    assert len(calls) == merges

    assert sync(store).pushed == 11 + (late != 0)
    assert list(store.git_dir.glob("objects/pack/*.keep")) == []
    assert_whole(store.root)


def test_a_large_fetch_shows_progress(tmp_path, remote, seed, monkeypatch):
    monkeypatch.setattr("herdbook.sync.remote._LEAST_SHOWN", 100)
    store, reports = StandaloneStore.open(tmp_path / "new", create=True), []
    with progress.sent_to(lambda *report: reports.append(report)):
        attach.join(store, remote.as_uri(), threading.Event())
    _, done, total = [report for report in reports if report[0] == "Receiving objects"][-1]
    assert done == total > COUNT


def test_init_counts_a_large_vault_without_its_index(tmp_path, seed, remote, monkeypatch):
    from cli.conftest import Cli

    monkeypatch.setattr(sharing, "_SOON_INDEXED", 100)
    monkeypatch.setattr("herdbook.api.vault.Vault.status", None)
    assert f"has {COUNT} memories" in Cli(tmp_path / "new")("init", remote).stdout

"""The repository's own settings either hold, or are refused before anything is written."""

import os
import shutil
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from herdbook import BusyError, InvalidError, UnsupportedError, open_vault
from herdbook.git import setups
from support import (
    HERDBOOK,
    PERSON,
    as_user,
    assert_whole,
    body_of,
    cli_json,
    converge,
    file_of,
    follow,
    git,
    note,
    run_cli,
    until,
)

ADD = ("add", "--name", "New", "--type", "project", "--body", "Text.")


@pytest.mark.parametrize("mark", ["--skip-worktree", "--assume-unchanged"])
async def test_an_edit_that_git_overlooks_stays_local(clones, remote, mark):
    a, b = clones
    memory = await note(a, "One.\nTwo.")
    await converge(a, b)
    path = file_of(a, memory)
    git(a.path, "update-index", mark, path)
    await a.update(memory.id, add_tags=["kept"])
    path.write_text(path.read_text().replace("Two.", "Private."))
    await b.update(memory.id, body="First.\nTwo.")
    await converge(b, a)
    assert await body_of(a, memory.id) == "First.\nPrivate."
    await b.update(memory.id, body="First.\nSecond.")
    await converge(b, a)
    assert "Private" not in git(remote, "log", "-p", "main")

    with pytest.raises(InvalidError) as refusal:
        await a.update(memory.id, append="More.")
    follow(refusal.value.message, "git update-index", a.path)
    await converge(a, b)
    read = await b.read(memory.id)
    assert (read.memory.body, read.conflicts[0].other.body) == (
        "First.\nSecond.",
        "First.\nPrivate.",
    )


async def test_an_agent_does_not_commit_an_overlooked_edit(vault):
    memory = await note(vault)
    path = file_of(vault, memory)
    git(vault.path, "update-index", "--skip-worktree", path)
    path.write_text(path.read_text() + "Private.\n")
    with pytest.raises(InvalidError, match="keep local") as refusal:
        await vault.update(memory.id, append="More.")
    follow(refusal.value.message, "git update-index", vault.path)
    await vault.update(memory.id, append="More.")
    assert_whole(vault.path)


@pytest.mark.parametrize("join", [False, True])
def test_files_keep_their_modes(tmp_path, remote, join):
    root = tmp_path / "vault"
    git(tmp_path, "init", root)
    private = [root / ".git/config", root / ".git/info/attributes", root / ".git/HEAD"]
    for path in private:
        path.touch()
        path.chmod(0o600)
    cli_json(*(("init", remote) if join else ADD), "--vault", root)
    assert {path.stat().st_mode & 0o777 for path in private} == {0o600}


async def test_a_memory_keeps_its_mode_and_a_script_arrives_with_its_own(clones):
    a, b = clones
    memory = await note(a)
    script = a.path / "tool.sh"
    for path, mode in ((file_of(a, memory), 0o775), (script, 0o755)):
        path.touch()
        path.chmod(mode)
    git(a.path, "add", ".")
    git(a.path, "commit", "-m", "Modes")
    await a.update(memory.id, append="More.")
    await converge(a, b)
    assert file_of(a, memory).stat().st_mode & 0o777 == 0o775
    assert os.access(b.path / "tool.sh", os.X_OK)
    script.chmod(0o644)
    git(a.path, "commit", "-am", "No script")
    await converge(a, b)
    assert not (b.path / "tool.sh").stat().st_mode & 0o111


@pytest.fixture
def open_home(monkeypatch):
    """One that other users can reach, as pytest's own folders are private."""
    with TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        monkeypatch.setenv("HOME", folder)
        monkeypatch.chdir(folder)
        yield Path(folder)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")
@pytest.mark.parametrize(("sharing", "umask"), [("group", 0o022), ("0660", 0o077)])
def test_a_group_shares_one_clone(open_home, sharing, umask):
    root, remote = open_home / "vault", open_home / "remote.git"
    git(open_home, "config", "--global", "safe.directory", "*")
    for folder in (root, remote):
        folder.mkdir()
        os.chown(folder, 1001, 4242)
        folder.chmod(0o2775)

    def run(uid, *command):
        done = as_user(uid, *command, umask=umask)
        assert (done.returncode, "warning" in done.stderr) == (0, False), done.stderr
        return done.stdout

    run(1001, "git", "init", "-q", "-b", "main", f"--shared={sharing}", root)
    run(1001, "git", "init", "-q", "-b", "main", "--bare", f"--shared={sharing}", remote)
    run(1001, *HERDBOOK, "init", remote, "--vault", root)
    id = run(1001, *HERDBOOK, *ADD, "--vault", root, "--profile", "global").split()[1]
    run(1002, *HERDBOOK, *ADD[:-1], "Second.", "--vault", root, "--profile", "global")
    run(1002, *HERDBOOK, "update", id, "--append", "More.", "--vault", root)
    run(1002, "git", *PERSON, "-C", root, "commit", "--allow-empty", "-m", "Mine")
    run(1001, *HERDBOOK, "forget", id, "--vault", root)
    assert id not in run(1002, *HERDBOOK, "list", "--vault", root)
    closed = subprocess.run(
        ["find", root, "!", "-perm", "-g=w", "-perm", "-u=w"], capture_output=True, text=True
    )
    assert closed.stdout == f"{root}/.git/COMMIT_EDITMSG\n"  # Git's own.
    assert_whole(root)


@pytest.mark.parametrize(
    "command",
    [
        ("update-index", "--index-version", "4"),
        ("-c", "core.splitIndex=true", "update-index", "--split-index"),
        ("update-index", "--untracked-cache"),
    ],
)
async def test_every_form_of_index_keeps_what_a_person_staged(vault, command):
    memory = await note(vault)
    (vault.path / "staged.txt").write_text("Mine.\n")
    git(vault.path, "add", "staged.txt")
    git(vault.path, *command)
    await vault.update(memory.id, append="More.")
    assert git(vault.path, "status", "--porcelain") == "A  staged.txt"


async def test_git_needs_no_refresh_to_see_a_clean_file(clones):
    a, b = clones
    memory = await note(a)
    await a.update(memory.id, append="More.")
    await a.sync(), await b.sync()
    file_of(a, memory).write_text(file_of(a, memory).read_text() + "Typed.\n")
    await a.sync()
    for clone in clones:
        assert git(clone.path, "diff-files") == ""
        git(clone.path, "reset", "--keep", "HEAD~1")


async def test_git_still_sees_a_save_of_equal_size_within_the_second(vault):
    path = file_of(vault, await note(vault))
    before = path.stat()
    path.write_text(path.read_text().replace("is 80", "is 81"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns // 10**9 * 10**9 + 1))
    await until(lambda: time.time() > before.st_mtime + 1.1)
    await note(vault, "Other.", "Other")
    assert git(vault.path, "status", "--porcelain").startswith("M memories/")


@pytest.mark.parametrize(
    ("clone", "word"),
    [(("--depth=1",), "shallow"), (("--filter=blob:none",), "partial"), ((), "core.worktree")],
)
async def test_an_unusable_clone_is_refused_and_its_advice_works(
    clones, remote, tmp_path, clone, word
):
    a, _ = clones
    first = await note(a)
    await note(a, "Other.", "Other")
    await a.sync()
    git(remote, "config", "uploadpack.allowFilter", "true")
    root = tmp_path / "c"
    git(tmp_path, "clone", *clone, f"file://{remote}", root)
    if not clone:
        git(root, "config", "core.worktree", tmp_path)
    before = set(root.rglob("*"))
    done = run_cli(*ADD, "--vault", root)
    assert (done.returncode, word in done.stderr) == (1, True)
    assert set(root.rglob("*")) == before

    (root / "memories/project/typed.md").write_text("Unpushed.\n")
    if word == "partial":
        shutil.move(root / ".git", tmp_path / "old.git")
        cli_json("init", remote, "--vault", root)
    else:
        follow(done.stderr, "git ", root)
    cli_json(*ADD, "--vault", root)
    await a.sync()
    assert (await body_of(a, first.id), await body_of(a, "typed")) == (first.body, "Unpushed.")


@pytest.mark.parametrize("setting", ["objectFormat=sha256", "refStorage=reftable", "future=x"])
async def test_other_formats_are_refused_also_under_an_open_vault(vault, tmp_path, setting):
    memory = await note(vault)
    git(vault.path, "config", "core.repositoryFormatVersion", "1")
    with (vault.path / ".git/config").open("a") as file:
        file.write(f"[extensions]\n{setting}\n")
    with pytest.raises(UnsupportedError, match=r"Move its \.git folder"):
        await note(vault, "Other.")
    shutil.move(vault.path / ".git", tmp_path / "old.git")
    await vault.init()
    assert await body_of(vault, memory.id) == memory.body
    assert_whole(vault.path)


async def test_a_worktree_is_no_vault_but_a_vault_may_have_one_or_borrow_objects(clones, tmp_path):
    a, b = clones
    memory = await note(a)
    await a.sync()
    git(a.path, "worktree", "add", tmp_path / "side")
    assert "linked worktree" in run_cli(*ADD, "--vault", tmp_path / "side").stderr
    git(tmp_path, "clone", "--reference", a.path, f"file://{tmp_path}/remote.git", "c")
    async with open_vault(tmp_path / "c", sync=False) as c:
        await c.update(memory.id, append="From C.")
        await a.update(memory.id, append="From A.")
        await converge(a, c, b)


@pytest.mark.parametrize("operation", ["am", "revert", "cherry-pick", "rebase", "merge"])
async def test_the_advice_for_a_stopped_operation_works(vault, tmp_path, operation):
    await note(vault)
    root = vault.path
    for text in ("one", "two", "three"):
        (root / "file").write_text(f"{text}\n")
        git(root, "add", "file")
        git(root, "commit", "-m", text)
    git(root, "switch", "-c", "side", "HEAD~2")
    (root / "file").write_text("side\n")
    git(root, "commit", "-am", "Side")
    git(root, "switch", "main")
    git(root, "config", "user.email", "person@example.invalid")
    patch = git(root, "format-patch", "-1", "side", "-o", tmp_path)
    git(root, operation, {"am": patch, "revert": "HEAD~1"}.get(operation, "side"), check=False)
    with pytest.raises(BusyError, match=f"git {operation} --abort") as refusal:
        await note(vault, "Other.")
    follow(refusal.value.message, "git ", root)
    await note(vault, "Other.")
    assert_whole(root)


@pytest.mark.parametrize(
    "patterns",
    [
        "/*\n!/*/\n/memories/\n!/memories/*/\n/memories/user/\n",
        "/*\n!project\n",
        "*.md\n!a*\n",
        "memories\n!memories/user/b.md\n# comment\n",
        "!/memories/\n/memories/user/a.md\n",
    ],
)
def test_sparse_patterns_are_read_as_git_reads_them(tmp_path, patterns):
    paths = [
        "top.md",
        "x/y.txt",
        *(f"memories/{t}/{n}.md" for t in ("user", "project") for n in "ab"),
    ]
    git(tmp_path, "init")
    for path in paths:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-m", "All")
    (tmp_path / ".git/info/sparse-checkout").write_text(patterns)
    git(tmp_path, "-c", "core.sparseCheckout=true", "read-tree", "-mu", "HEAD")
    rule = setups.sparse_rule(tmp_path / ".git", {"core.sparsecheckout": "true"})
    assert list(filter(rule, paths)) == [p for p in paths if not (tmp_path / p).exists()]

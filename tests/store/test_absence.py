"""What cannot be seen is never taken for deleted, and a vault that is gone is not made anew."""

import errno
import json
import shutil
import subprocess

import pytest

from herdbook import HerdbookError, InvalidError, StorageError, open_vault
from support import (
    IS_ROOT,
    assert_whole,
    body_of,
    cli_json,
    code_repository,
    converge,
    file_of,
    follow,
    git,
    mcp_client,
    note,
    posix_only,
    run_cli,
    symlink,
    without_privilege,
)

ADD = ("add", "--name", "New", "--type", "project", "--body", "Text.")


def memories_in(remote):
    return set(git(remote, "ls-tree", "-r", "--name-only", "main", "--", "memories").split())


@pytest.mark.parametrize("folder", ["memories/project", "memories"])
@pytest.mark.parametrize("stand_in", ["dangling link", "link", "file"])
async def test_a_folder_that_is_replaced_deletes_nothing(
    clones, remote, tmp_path, folder, stand_in
):
    a, b = clones
    first, second = await note(a), await note(a, "Other.", "Other")
    await converge(a, b)
    before, path = memories_in(remote), a.path / folder
    away = path.rename(tmp_path / "away")
    if stand_in == "file":
        path.write_text("")
    else:
        symlink(path, away if stand_in == "link" else tmp_path / "nowhere")
    assert any("symlink" in text for text in (await a.sync()).warnings)
    assert memories_in(remote) == before

    # Nor does its return take back what was pulled meanwhile.
    await b.update(first.id, body="The port is 81.")
    await b.delete(second.id)
    third = await note(b, "Third.", "Third")
    await b.sync()
    await a.sync()
    path.unlink()
    away.rename(path)
    await converge(a, b)
    assert {memory.id for memory in (await b.list()).memories} == {first.id, third.id}
    assert await body_of(a, first.id) == "The port is 81."


async def test_git_restore_mends_a_replaced_folder(clones, tmp_path):
    a, b = clones
    memory = await note(a)
    shutil.rmtree(a.path / "memories/project")
    symlink(a.path / "memories/project", tmp_path / "nowhere")
    follow(" ".join((await a.sync()).warnings), "git diff", a.path)
    await converge(a, b)
    assert await body_of(b, memory.id) == memory.body


@pytest.mark.parametrize(
    "options",
    [
        ("set", "memories/user", ".herdbook"),
        ("set", "--sparse-index", "memories/user"),
        ("set", "--no-cone", "/*", "!/memories/project/"),
    ],
)
async def test_a_sparse_checkout_works_and_deletes_nothing(clones, remote, options):
    a, b = clones
    hidden, seen = await note(a), await note(a, "Likes tea.", "Tea", "user")
    await converge(a, b)
    git(a.path, "sparse-checkout", *options)
    assert not file_of(a, hidden).exists()
    await b.update(hidden.id, append="Pulled.")
    new = await note(b, "Also pulled.", "New")
    await b.sync()
    await a.update(seen.id, append="And cake.")
    await converge(a, b)
    assert len(memories_in(remote)) == 3
    assert [path.name for path in (a.path / "memories").iterdir()] == ["user"]

    own = await note(a, "Written outside.", "Own")
    assert await body_of(a, own.id) == "Written outside."
    with pytest.raises(InvalidError, match="not checked out") as refusal:
        await a.restore(new.id)
    follow(refusal.value.message, "git checkout", a.path)
    await a.update(new.id, append="Edited.")

    (a.path / ".git/index").write_bytes(b"DIRC")
    await converge(a, b)
    assert len(memories_in(remote)) == 4
    follow(" ".join((await a.status()).warnings), "git sparse-checkout disable", a.path)
    assert await body_of(a, hidden.id) == "The port is 80.\nPulled."
    assert_whole(a.path)


async def test_a_config_that_is_left_out_still_holds(clones):
    a, _ = clones
    (a.path / ".herdbook/config.yaml").write_bytes(b"format: 1\nsync:\n  timeout_s: 3o\n")
    await note(a)
    await a.sync()
    assert_whole(a.path)  # Under Wine, only after this does Linux's git trust the index.
    git(a.path, "sparse-checkout", "set", "memories")
    assert not (a.path / ".herdbook").exists()
    assert "timeout_s" in (await a.list()).warnings[0]


@pytest.mark.parametrize("mode", ["--soft", "--mixed"])
async def test_a_reset_that_leaves_the_files_behind_takes_nothing_back(clones, mode):
    a, b = clones
    edited, removed = await note(a), await note(a, "Goes.", "Goes")
    await converge(a, b)
    await b.update(edited.id, body="The port is 81.")
    file_of(b, removed).unlink()
    new = await note(b, "New.", "New")
    await b.sync()
    git(a.path, "fetch")
    git(a.path, "reset", mode, "origin/main")
    await converge(a, b)
    assert {memory.id for memory in (await b.list()).memories} == {edited.id, new.id}
    assert await body_of(b, edited.id) == "The port is 81."


async def test_a_clone_without_a_checkout_deletes_nothing(clones, remote, tmp_path):
    a, _ = clones
    memory = await note(a)
    await a.sync()
    git(tmp_path, "clone", "--no-checkout", remote, "c")
    async with open_vault(tmp_path / "c", sync=False) as c:
        await converge(c, a)
    assert await body_of(a, memory.id) == memory.body


@pytest.mark.parametrize("loss", ["folder", "file", "damage", "both copies"])
async def test_losing_the_record_of_what_waits_takes_nothing_back(clones, tmp_path, loss):
    a, b = clones
    edited, removed = await note(a), await note(a, "Goes.", "Goes")
    await converge(a, b)
    folder, state = a.path / "memories/project", a.path / ".git/herdbook"
    symlink(folder, away := folder.rename(tmp_path / "away"))
    await b.update(edited.id, body="The port is 81.")
    new = await note(b, "New.", "New")
    if loss != "both copies":
        file_of(b, removed).unlink()
    await b.sync(), await a.sync()
    folder.unlink()
    away.rename(folder)
    if loss == "folder":
        shutil.rmtree(state)
    elif loss == "file":
        (state / "behind").unlink()
    else:
        for copy in [state / "behind", a.path / ".git/herdbook-behind"][: 1 + (loss != "damage")]:
            copy.write_bytes(b"")
    await converge(a, b)
    kept = {edited.id, new.id} | ({removed.id} if loss == "both copies" else set())
    assert {memory.id for memory in (await b.list()).memories} == kept
    assert await body_of(b, edited.id) == "The port is 81."
    assert not (a.path / ".git/herdbook-behind").exists()


@posix_only("removing an index that is open")
async def test_nor_does_losing_that_of_an_interrupted_pull(clones, monkeypatch):
    a, b = clones
    memory = await note(a)
    await converge(a, b)
    await b.update(memory.id, body="The port is 81.")
    await b.sync()

    def fail(_):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr("herdbook.store.file_updater.FileUpdater.apply", fail)
        with pytest.raises(StorageError):
            await a.sync()
    shutil.rmtree(a.path / ".git/herdbook")
    cli_json("sync", "--vault", a.path)
    await converge(a, b)
    assert await body_of(b, memory.id) == "The port is 81."


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("memories/project", "memories/projects"),
        ("memories", "memorys"),
        ("memories/project/ID.md", "memories/ID.md"),
        ("memories/project/ID.md", "memories/project/the port.md"),
        ("memories/project/ID.md", "memories/project/ID.mdd"),
    ],
)
async def test_a_misplaced_memory_is_not_deleted(clones, remote, old, new):
    a, b = clones
    memory, removed = await note(a), await note(a, "Goes.", "Goes", "user")
    await converge(a, b)
    file_of(a, removed).rename(f"{file_of(a, removed)}~")
    old, new = (a.path / name.replace("ID", memory.id) for name in (old, new))
    old.rename(new)
    assert "seems to have moved" in " ".join((await a.sync()).warnings)
    assert memories_in(remote) == {f"memories/project/{memory.id}.md"}
    new.rename(old)
    assert (await a.sync()).warnings == []
    old.rename(new)
    shutil.rmtree(new) if new.is_dir() else new.unlink()
    await a.sync()
    assert memories_in(remote) == set()


async def test_bringing_back_what_is_missing_keeps_other_edits(clones, monkeypatch):
    a, b = clones
    monkeypatch.setattr("herdbook.store.standalone.MAX_SILENT_DELETES", 1)
    edited = await note(a)
    staged, unstaged = [await note(a, name, name, "user") for name in ("One", "Two")]
    git(a.path, "rm", file_of(a, staged))
    file_of(a, unstaged).unlink()
    file_of(a, edited).write_text(file_of(a, edited).read_text() + "Typed.\n")
    with pytest.raises(HerdbookError, match="disappeared") as refusal:
        await a.sync()
    follow(refusal.value.message, "git diff", a.path)
    await converge(a, b)
    assert (await b.list()).total == 3
    assert await body_of(b, edited.id) == "The port is 80.\nTyped."


async def test_a_file_that_a_person_removed_is_deleted(clones, remote):
    a, b = clones
    await note(b), await note(b, "Other.", "Other")
    await b.sync()
    git(a.path, "pull")
    first, second = sorted(memories_in(remote))
    git(a.path, "rm", first)
    (a.path / second).unlink()
    await a.sync()
    assert memories_in(remote) == set()


@pytest.mark.parametrize("part", ["", ".git"])
def test_a_vault_that_was_moved_is_an_error(tmp_path, remote, part):
    root = tmp_path / "vault"
    cli_json("init", remote, "--vault", root)
    cli_json(*ADD, "--vault", root)
    (root / part).rename(tmp_path / "away")
    for command in (("list",), ADD, ("sync",), ("status",), ("export",)):
        done = run_cli(*command, "--vault", root)
        assert (done.returncode, "is gone" in done.stderr) == (1, True)
    assert not (root / ".git").exists()

    cli_json("init", remote, "--vault", root)
    assert cli_json("list", "--vault", root)["total"] == 1
    assert_whole(root)


@posix_only("moving a folder in which files are open")
async def test_so_it_is_under_a_server_until_it_is_back(tmp_path):
    root, fields = tmp_path / "vault", {"name": "A", "type": "user", "body": "Text."}
    async with mcp_client(root) as client:
        await client.call_tool("memory_write", fields)
        root.rename(tmp_path / "away")
        for tool, arguments in (("memory_list", {}), ("memory_write", fields)):
            result = await client.call_tool(tool, arguments)
            assert "is gone" in result.structured_content["error"]["message"]
        assert not root.exists()
        (tmp_path / "away").rename(root)
        assert (await client.call_tool("memory_list", {})).structured_content["total"] == 1


async def test_a_link_to_a_disk_that_is_not_there_is_no_new_vault(tmp_path):
    symlink(tmp_path / "vault", tmp_path / "unmounted/vault")
    async with open_vault(tmp_path / "vault") as vault:
        with pytest.raises(StorageError, match="is gone"):
            await note(vault)


@posix_only("moving a folder in which files are open")
async def test_a_mapped_vault_that_is_gone_costs_only_itself(home, tmp_path):
    (home / ".herdbook").mkdir()
    routes = {"vaults": {"acme/*": str(tmp_path / "team")}}
    (home / ".herdbook/config.json").write_text(json.dumps(routes))
    async with open_vault(project="acme/api", sync=False) as vault:
        shared = await note(vault)
        (tmp_path / "team").rename(tmp_path / "away")
        await note(vault, "Likes tea.", "Tea", "user")
        listed = await vault.list()
        assert (listed.total, "is gone" in listed.warnings[0]) == (1, True)
        for attempt in (note(vault), vault.read(shared.id), vault.sync()):
            with pytest.raises(StorageError, match="is gone"):
                await attempt
    assert not (tmp_path / "team").exists()


@pytest.mark.skipif(not IS_ROOT, reason="only root can give a folder away")
@pytest.mark.parametrize("given_away", ["app", "vault"])
def test_a_repository_that_git_distrusts_is_refused_by_name(tmp_path, given_away):
    app, vault = code_repository(tmp_path / "app", "git@host:acme/app.git"), tmp_path / "vault"
    cli_json(*ADD, "--vault", vault, cwd=app)
    git(vault, "config", "filter.mark.clean", f"touch {tmp_path}/ran; cat")
    (vault / ".gitattributes").write_text("*.md filter=mark\n")
    subprocess.run(["chown", "-R", "4321", tmp_path / given_away], check=True)
    again = (*ADD[:-1], "More.", "--vault", vault)
    done = run_cli(*again, cwd=app)
    assert (done.returncode, "safe.directory" in done.stderr) == (1, True)
    assert not (tmp_path / "ran").exists()
    assert run_cli("list", "--vault", vault, cwd=app).returncode == (given_away == "app")
    follow(done.stderr, "git config", tmp_path)
    assert cli_json(*again, cwd=app)["memory"]["profile"] == "acme/app"
    assert cli_json("list", "--vault", vault, cwd=app)["total"] == 2


def test_a_checkout_that_git_cannot_read_is_no_reason_to_save_globally(tmp_path):
    app, vault = code_repository(tmp_path / "app"), tmp_path / "vault"
    (app / ".git/config").write_text("[broken\n")
    done = run_cli(*ADD, "--vault", vault, cwd=app)
    assert (done.returncode, "bad config" in done.stderr) == (1, True)
    assert cli_json(*ADD, "--vault", vault, "--project", "acme/app", cwd=app)["created"]


@posix_only("modes of folders")
@pytest.mark.parametrize("mode", [0o555, 0o000, 0o444])
async def test_a_closed_folder_costs_only_what_is_in_it(clones, mode):
    a, b = clones
    inside, outside = await note(a, type="reference"), await note(a, "Other.", "Other", "user")
    archived = await note(a, "Old.", "Old")
    await converge(a, b)
    folder = a.path / "memories/reference"
    folder.chmod(mode)

    def run(*args):
        return without_privilege(*args, "--vault", a.path)

    head = git(a.path, "rev-parse", "HEAD")
    assert run("update", inside.id, "--append", "No.").returncode == 1
    assert git(a.path, "rev-parse", "HEAD") == head
    await b.update(inside.id, append="Pulled.")
    await b.sync()
    for command in (("update", outside.id, "--append", "Yes."), ADD, ("forget", archived.id)):
        done = run(*command)
        assert done.returncode == 0, done.stderr
    assert "memories/reference" in done.stderr
    assert run("read", outside.id).returncode == 0

    folder.chmod(0o755)
    await converge(a, b)
    assert await body_of(b, inside.id) == "The port is 80.\nPulled."
    assert await body_of(b, outside.id) == "Other.\nYes."

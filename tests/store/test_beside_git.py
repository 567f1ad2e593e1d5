"""What was acknowledged survives git's own commands, and repairs bring back nothing that went."""

import os
import shutil
import subprocess

import anyio
import pytest

from herdbook import StorageError, open_vault
from herdbook.git.refs import Refs
from herdbook.system import files
from support import (
    PERSON,
    assert_whole,
    body_of,
    cli_json,
    code_repository,
    converge,
    file_of,
    follow,
    git,
    hook,
    note,
    posix_only,
    run_cli,
    until,
)


def before_the_swap(monkeypatch, act):
    swap = Refs.swap

    def staged(*args):
        monkeypatch.setattr(Refs, "swap", swap)
        act()
        swap(*args)

    monkeypatch.setattr(Refs, "swap", staged)


async def test_objects_written_during_a_gc_are_out_of_its_reach(vault, monkeypatch):
    await note(vault)
    (vault.path / ".git/gc.pid").write_text(f"{os.getpid()} here")
    before_the_swap(monkeypatch, lambda: git(vault.path, "gc", "--force", "--prune=now"))
    await note(vault, "Other.", "Other")
    assert_whole(vault.path)
    assert list((vault.path / ".git").rglob("*.keep")) == []


async def test_objects_that_a_bare_prune_took_come_back(clones, monkeypatch):
    a, b = clones
    before_the_swap(monkeypatch, lambda: git(a.path, "prune"))
    memory = await note(a)
    assert "invalid" in subprocess.getoutput(f"git -C {a.path} fsck")
    await a.update(memory.id, append="More.")
    await converge(a, b)


async def test_a_writer_beside_gc_leaves_the_vault_whole(vault):
    await note(vault)
    done, written = anyio.Event(), 1

    async def collect():
        for _ in range(8):
            await anyio.to_thread.run_sync(git, vault.path, "gc", "--prune=now")
        done.set()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(collect)
        while not done.is_set():
            written += (await vault.write(name="N", type="user", body=f"{written}")).created
    assert (await vault.list()).total == written
    assert_whole(vault.path)


@posix_only("a named pipe")
async def test_a_write_that_an_aborted_rebase_drops_comes_back(clones, tmp_path):
    a, b = clones
    await note(a, "From A.", "A"), await note(b, "From B.", "B")
    await a.sync()
    os.mkfifo(tmp_path / "gate")
    hook(b.path / ".git", "pre-rebase", f"echo waiting; read -r _ <{tmp_path}/gate")
    command = ["git", *PERSON, "-C", b.path, "pull", "--quiet", "--rebase"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as pull:
        assert pull.stdout.readline() == b"waiting\n"
        late = await note(b, "Meanwhile.", "Late")
        (tmp_path / "gate").write_text("\n")
        pull.communicate()
    follow(run_cli("sync", "--vault", b.path).stderr, "git rebase --abort", b.path)
    assert not file_of(b, late).exists()
    assert "dropped 1 commit" in (await b.status()).warnings[0]
    assert "brought back" in (await b.sync()).warnings[0]
    await converge(b, a)
    assert (await a.list()).total == 3


@pytest.mark.parametrize(
    "commands",
    [
        ["reset --hard origin/main"],
        ["reset --hard HEAD~2"],
        ["reset --soft HEAD~2"],
        ["reset origin/main"],
        ["switch -C main origin/main"],
        ["switch --detach origin/main", "branch -D main", "switch main"],
        ["reset --hard HEAD~1", "commit --allow-empty -m Mine", "gc --prune=now"],
        ["reset --soft HEAD~3", "commit -m Squashed"],
        ["pull --rebase"],
        ["pull --no-rebase --no-edit"],
        ["update-ref -d refs/heads/main"],
    ],
)
async def test_unpushed_writes_survive_once(clones, commands):
    a, b = clones
    memory = await note(a, "One.")
    await converge(a, b)
    await b.update(memory.id, append="From B.")
    await b.sync()
    own = await note(a, "Own.", "Own")
    await a.update(memory.id, append="From A.")
    await a.update(own.id, body="Corrected.")
    git(a.path, "fetch")
    for command in commands:
        git(a.path, *command.split())
    await converge(a, b)
    assert await body_of(b, memory.id) == "One.\nFrom B.\nFrom A."
    assert (await body_of(b, own.id), await b.conflicts()) == ("Corrected.", [])


async def test_an_open_vault_brings_them_back_by_itself(tmp_path):
    async with open_vault(tmp_path / "vault", sync=False) as vault:
        memory = await note(vault)
    git(vault.path, "reset", "--hard", "HEAD~1")
    async with open_vault(vault.path):
        await until(file_of(vault, memory).exists)


@pytest.mark.parametrize("way", ["amend", "revert", "expire"])
async def test_what_a_person_takes_back_knowingly_stays_so(vault, way):
    memory = await note(vault, "Keep this.")
    await vault.update(memory.id, append="Not this.")
    if way == "amend":
        path = file_of(vault, memory)
        path.write_text(path.read_text().replace("Not this.\n", ""))
        git(vault.path, "commit", "--amend", "--all", "-m", "Better")
    elif way == "revert":
        git(vault.path, "revert", "--no-edit", "HEAD")
    else:
        git(vault.path, "reset", "--hard", "HEAD~1")
        git(vault.path, "reflog", "expire", "--expire=now", "--all")
    assert (await vault.write(name="Next", type="user", body="Next.")).warnings == []
    assert (await body_of(vault, memory.id), await vault.conflicts()) == ("Keep this.", [])


async def test_a_reset_to_a_cleaned_upstream_brings_back_only_unpushed_writes(clones, remote):
    a, b = clones
    leak = await note(a, "Leaked text.")
    await converge(a, b)
    git(b.path, "push", "--force", "origin", "HEAD~1:main")
    own = await note(a, "Own.", "Own")
    git(a.path, "fetch")
    git(a.path, "reset", "--hard", "origin/main")
    await a.sync()
    assert leak.id not in git(remote, "log", "-p", "main")
    assert own.id in git(remote, "log", "-p", "main")


async def test_a_change_during_a_rebase_of_the_code_warns_and_can_be_restored(tmp_path):
    app = code_repository(tmp_path / "app", "git@host:acme/app.git")
    async with open_vault(tmp_path / "vault", project=app, sync=False) as vault:
        await vault.init_project()
        memory = await note(vault, share=True)
        git(app, "add", ".")
        git(app, "commit", "-m", "Memory")
        git(app, "rebase", "--exec", "false", "HEAD~1", check=False)
        [warning] = (await vault.update(memory.id, append="During.")).warnings
        git(app, "rebase", "--abort")
        assert await body_of(vault, memory.id) == memory.body
        follow(warning, "herdbook restore", app)
        assert await body_of(vault, memory.id) == f"{memory.body}\nDuring."


async def test_the_advised_repair_keeps_what_was_removed_removed(clones, remote, tmp_path):
    a, b = clones
    names = ("forgotten", "deleted", "edited there", "edited here", "edited and deleted")
    made = {name: await note(a, f"{name}.", name) for name in names}
    await converge(a, b)
    await b.delete(made["forgotten"].id)
    for name in ("deleted", "edited and deleted"):
        file_of(b, made[name]).unlink()
    await b.update(made["edited there"].id, body="Newer.")
    await b.sync()
    for name in ("edited here", "edited and deleted"):
        await a.update(made[name].id, append="Unpushed.")
    new = await note(a, "Unpushed.", "New")
    head = git(a.path, "rev-parse", "HEAD")
    files.remove(a.path / ".git/objects" / head[:2] / head[2:])
    files.remove(a.path / ".git/herdbook/spares")

    with pytest.raises(StorageError, match=r"Move the \.git folder"):
        await note(a, "Refused.")
    shutil.move(a.path / ".git", tmp_path / "old.git")
    cli_json("init", remote, "--vault", a.path)
    await converge(a, b)
    bodies = {m.name: await body_of(b, m.id) for m in (await b.list()).memories}
    assert bodies == {
        "edited there": "Newer.",
        "edited here": "edited here.\nUnpushed.",
        "edited and deleted": "edited and deleted.\nUnpushed.",
        "New": new.body,
    }
    assert [c.id for c in await b.conflicts()] == [made["edited and deleted"].id]

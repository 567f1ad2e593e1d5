"""Request ids and resends, in Python and at the command line."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from herdbook import ConflictError, InvalidError, StorageError, TooLargeError, open_vault
from herdbook.git import commits
from herdbook.store import requests
from herdbook.system.staging import Stage
from support import (
    assert_whole,
    body_of,
    cli_json,
    code_repository,
    converge,
    git,
    note,
    run_cli,
)

WORKER = """
import asyncio, sys, herdbook

async def main(path, id):
    async with herdbook.open_vault(path, author="same", sync=False) as vault:
        print(flush=True)
        input()
        made = await vault.write(name="Once", type="user", body="Once.", request_id="write")
        for n in range(4):
            await vault.update(made.memory.id, append=f"Line {n}.", request_id=f"append {n}")
        added = 0
        while added < 12:
            memory = (await vault.read(id)).memory
            try:
                body = str(int(memory.body) + 1)
                await vault.update(id, body=body, base_revision=memory.revision, strict=True)
                added += 1
            except herdbook.ConflictError:
                pass
        print(made.memory.id, made.memory.revision, made.created)

asyncio.run(main(*sys.argv[1:]))
"""


def race(*command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = [subprocess.Popen(command, **pipes) for _ in range(4)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        print(file=worker.stdin, flush=True)
    return [worker.communicate(timeout=120)[0] for worker in workers]


async def test_four_processes_count_to_48_and_their_copies_apply_once(vault):
    id = (await note(vault, "0")).id
    [answer] = set(race(sys.executable, "-c", WORKER, vault.path, id))
    made, _, created = answer.split()
    assert (await body_of(vault, id), created) == ("48", "True")
    assert await body_of(vault, made) == "Once.\nLine 0.\nLine 1.\nLine 2.\nLine 3."
    assert_whole(vault.path)


@pytest.fixture
async def in_project(tmp_path):
    app = code_repository(tmp_path / "app", "git@host:acme/app.git")
    async with open_vault(tmp_path / "own", author="ada", project=app, sync=False) as vault:
        await vault.init_project()
        yield vault


async def test_every_kind_of_call_answers_alike_here_and_on_another_clone(clones):
    a, b = clones
    id, other = (await note(a, "Port 80.")).id, (await note(a, "Other.")).id
    await converge(a, b)
    await b.update(id, body="Port 81.")
    await a.update(id, body="Port 82.")
    await converge(b, a)
    source = await a.source(id)

    async def batch(vault, request_id):
        async with vault.batch(request_id=request_id) as changes:
            changes.write(name="Third", type="user", body="Third.")
            changes.update(other, append="More.")
        return changes.results

    text = source.text.replace("name: Port", "name: Edited")
    calls = [
        lambda v, **id_: v.write(name="New", type="user", body="New.", **id_),
        lambda v, **id_: v.resolve(id, keep="other", **id_),
        lambda v, **id_: v.edit(id, text, base_revision=source.revision, **id_),
        lambda v, **id_: v.update(id[:9], append="Line.", **id_),
        lambda v, **id_: v.delete(id, **id_),
        lambda v, **id_: v.restore(id, **id_),
        batch,
    ]
    firsts = [await call(a, request_id=f"é\n{n}") for n, call in enumerate(calls)]
    undone = await a.undo(other, request_id="undo")
    await note(b, "Makes the sync replay.")
    await converge(b, a)
    assert await a.undo(other, request_id="undo") == undone
    assert (await b.undo(other, request_id="undo")).undone[0].id == other
    for vault in clones:
        head = git(vault.path, "rev-parse", "HEAD")
        assert [await call(vault, request_id=f"é\n{n}") for n, call in enumerate(calls)] == firsts
        with pytest.raises(InvalidError, match="other arguments"):
            await vault.delete(other, request_id="é\n4")
        assert git(vault.path, "rev-parse", "HEAD") == head


@pytest.mark.parametrize("share", [False, True])
async def test_a_call_that_changed_nothing_does_not_apply_later(in_project, share):
    vault, memory = in_project, await note(in_project, share=share)
    untag = await vault.update(memory.id, remove_tags=["a"], request_id="untag")
    assert await note(vault, share=share, request_id="twin") == memory
    await vault.update(memory.id, add_tags=["a"])
    assert await vault.update(memory.id, remove_tags=["a"], request_id="untag") == untag
    assert (await vault.read(memory.id)).memory.tags == ["a"]
    await vault.delete(memory.id)
    assert await note(vault, share=share, request_id="twin") == memory
    assert (await vault.list()).total == 0


@pytest.mark.parametrize("decided", [False, True])
async def test_one_rename_decides_a_project_change_and_its_id(in_project, monkeypatch, decided):
    vault, place = in_project, Stage.place
    id = (await note(vault, "Log.", share=True)).id

    def failing(stage, staged, target):
        if decided or os.path.basename(target) != "intent":
            place(stage, staged, target)
        if os.path.basename(target) == "intent":
            raise OSError("stopped")

    with monkeypatch.context() as patch:
        patch.setattr(Stage, "place", failing)
        with pytest.raises(StorageError):
            await vault.update(id, append="x", request_id="x")
    await vault.update(id, append="y")
    for _ in range(2):
        assert (await vault.update(id, append="x", request_id="x")).changed
        assert await body_of(vault, id) == ("Log.\nx\ny" if decided else "Log.\ny\nx")


@pytest.mark.parametrize("share", [False, True])
async def test_without_an_id_only_the_author_of_the_latest_change_resends(in_project, share):
    ada, bo = in_project, in_project.view(author="bo")
    id = (await note(ada, "Log.\nred", share=share)).id
    changed = [(await vault.update(id, append="red")).changed for vault in (ada, ada, bo, bo, ada)]
    assert changed == [True, False, True, False, True]
    unchecked = await ada.update(id, append="red", strict=True)
    assert (unchecked.changed, "`strict`" in unchecked.warnings[0]) == (True, True)
    assert "`request_id`" in (await ada.update(id, append="red")).warnings[0]
    assert (await ada.update(id, append="red", request_id="new")).changed

    base = await note(ada, "One.", share=share)
    await bo.update(base.id, append="Theirs.")
    for _ in range(2):
        await ada.update(base.id, body="One.\nMine.", base_revision=base.revision)
        assert await body_of(ada, base.id) == "One.\nTheirs.\nMine."


async def test_success_means_that_the_memory_holds_what_was_asked(vault):
    was = await note(vault, "One.", importance=1, tags=["a"])
    await vault.update(was.id, importance=5, add_tags=["b"], append="Two.")
    for change in ({"importance": 1, "name": "New"}, {"tags": ["a"]}, {"body": "One."}):
        with pytest.raises(ConflictError) as refused:
            await vault.update(was.id, base_revision=was.revision, **change)
        assert refused.value.details["fields"] == [*change][:1]
    merged = await vault.update(was.id, base_revision=was.revision, body="One.", name="New")
    assert merged.memory.body == "One.\nTwo."


async def test_a_bad_id_is_refused_and_a_failed_call_leaves_its_id_free(vault):
    memory = await note(vault)
    for bad, error in (("", InvalidError), (7, InvalidError), ("x" * 129, TooLargeError)):
        with pytest.raises(error, match="request_id"):
            await vault.delete(memory.id, request_id=bad)
    with pytest.raises(ConflictError):
        await vault.delete(memory.id, base_revision="0" * 40, request_id="x" * 128)
    await vault.delete(memory.id, request_id="x" * 128)
    assert "xxx" not in git(vault.path, "log")


async def test_a_look_up_reads_only_new_commits_and_old_ids_go(vault, monkeypatch):
    id, folder = (await note(vault)).id, vault.path / ".git/herdbook/requests"
    firsts = [await vault.update(id, append=f"{n}.", request_id=f"{n}") for n in range(12)]
    read, real = set(), commits.read
    monkeypatch.setattr(commits, "read", lambda odb, oid: read.add(oid) or real(odb, oid))
    await vault.update(id, append="Last.", request_id="last")
    assert len(read) <= 2

    shutil.rmtree(folder)
    now = time.time()
    monkeypatch.setattr(requests.time, "time", lambda: now + 2 * 86400)
    assert await vault.update(id, append="0.", request_id="0") == firsts[0]
    monkeypatch.setattr(requests.time, "time", lambda: now + 7 * 86400)
    await vault.update(id, append="Later.", request_id="later")
    assert len(list(folder.glob("*/*"))) == 1


def test_commands_of_several_changes_apply_once(tmp_path):
    app = code_repository(tmp_path / "app", "git@host:acme/app.git")
    (app / "note.md").write_text("---\ntags: [old]\n---\nA note.\n")

    def twice(*command, between=()):
        first = cli_json(*command, "--request-id", command[0], cwd=app)
        if between:
            cli_json(*between, cwd=app)
        assert cli_json(*command, "--request-id", command[0], cwd=app) == first
        return first

    id = twice("import", "--from", "markdown", "note.md")["imported"][0]["id"]
    twice("forget", "--tags", "old", between=("restore", id))
    editor = {"EDITOR": "echo More. >>"}
    edits = [cli_json("edit", id, "--request-id", "edit", cwd=app, env=editor) for _ in range(2)]
    assert (edits[0], cli_json("read", id)["memory"]["body"]) == (edits[1], "A note.\nMore.")
    (app / ".memory/.herdbook").mkdir(parents=True)
    (app / ".memory/.herdbook/config.yaml").write_text("format: 1\n")
    assert twice("share", id)["created"]
    other = run_cli("update", id, "-a", "x", "--request-id", "share", "--json", cwd=app)
    assert json.loads(other.stdout)["error"]["code"] == "invalid"

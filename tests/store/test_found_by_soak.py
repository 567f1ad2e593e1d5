"""The shortest histories for faults that the soak has found."""

import os

import pytest

from herdbook import ConflictError, RejectedError
from herdbook.git.commits import Person
from support import assert_whole, body_of, converge, file_of, git, not_in_wine, note


async def shared(a, b, body="One."):
    memory = await note(a, body)
    await converge(a, b)
    return memory


def edit(clone, memory, old, new, newline=None):
    path = file_of(clone, memory)
    path.write_text(path.read_text().replace(old, new), newline=newline)


@pytest.mark.parametrize("arrival", ["fetch", "sync"])
async def test_a_namesake_in_the_same_second_is_no_amendment(clones, monkeypatch, arrival):
    a, b = clones
    await shared(a, b)
    monkeypatch.setattr(Person, "signature", lambda _: b"ada <a@b.invalid> 1700000000 +0000")
    await note(b, "Theirs.", "Theirs")
    await b.sync()
    if arrival == "sync":
        await a.sync()
        git(a.path, "reset", "--hard", "HEAD~1")
    own = await note(a, "Own.", "Own")
    git(a.path, "fetch")
    git(a.path, "reset", "--hard", "origin/main")
    await converge(a, b)
    assert await body_of(b, own.id) == "Own."


async def test_a_soft_reset_over_a_forget_leaves_one_copy(clones):
    a, b = clones
    memory = await shared(a, b)
    await b.update(memory.id, append="Two.")
    await b.sync()
    await a.delete(memory.id)
    git(a.path, "fetch")
    git(a.path, "reset", "--soft", "origin/main")
    await converge(a, b)
    assert [path.parent.name for path in b.path.rglob(f"{memory.id}.md")] == ["project"]
    assert [conflict.fields for conflict in await b.conflicts()] == [["forgotten"]]


@pytest.mark.parametrize("mode", ["--soft", "--mixed"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
async def test_a_hand_edit_outlives_a_reset_under_it(clones, mode, newline):
    a, b = clones
    memory = await shared(a, b)
    await a.update(memory.id, append="Two.")
    edit(a, memory, "Two.\n", "Three.\n", newline)
    git(a.path, "reset", mode, "HEAD~1")
    await converge(a, b)
    assert (await body_of(b, memory.id), await b.conflicts()) == ("One.\nThree.", [])


@pytest.mark.parametrize("mode", ["--soft", "--mixed"])
async def test_a_reset_behind_upstream_makes_no_change_again(clones, mode):
    a, b = clones
    memory = await shared(a, b)
    await a.update(memory.id, append="Two.")
    await converge(a, b)
    await b.update(memory.id, body="One.")
    await b.sync()
    git(a.path, "reset", mode, "HEAD~1")
    await converge(a, b)
    assert await body_of(a, memory.id) == "One."


async def test_a_dropped_merge_brings_back_nothing_that_upstream_removed(clones):
    a, b = clones
    memory = await shared(a, b)
    await b.update(memory.id, append="Two.")
    await b.sync()
    own = await note(a, "Own.", "Own")
    git(a.path, "pull", "--no-rebase", "--no-edit")
    await a.update(own.id, append="More.")
    await b.update(memory.id, body="One.")
    await b.sync()
    git(a.path, "fetch")
    git(a.path, "reset", "--hard", "origin/main")
    await converge(a, b)
    assert (await body_of(b, memory.id), await body_of(b, own.id)) == ("One.", "Own.\nMore.")


async def test_the_other_side_of_a_replayed_hand_edit_is_taken_whole(clones):
    a, b = clones
    memory = await shared(a, b, "One.\nTwo.\nThree.")
    await b.update(memory.id, body="One.\nAsk first.")
    await b.sync()
    await a.update(memory.id, body="First.\nTwo.\nThree.")
    edit(a, memory, "Two.\nThree.", "Never by hand.")
    await converge(a, b)
    assert (await a.resolve(memory.id, keep="other")).memory.body == "First.\nNever by hand."


async def test_a_pack_that_is_written_during_a_gc_is_whole(vault):
    await note(vault)
    (vault.path / ".git/gc.pid").write_text(f"{os.getpid()} here")
    await note(vault, "Other.", "Other")
    assert {path.suffix for path in (vault.path / ".git/objects/pack").iterdir()} == {
        ".pack",
        ".idx",
    }
    assert_whole(vault.path)


async def test_the_kept_side_stays_whole_beside_a_settlement_with_new_text(clones):
    a, b = clones
    memory = await shared(a, b, "one\ntwo\nthree\nfour")
    await a.update(memory.id, body="aa\nbb\ncc\ndd\nee\nff\ngg\nhh")
    await b.update(memory.id, body="one\ntwo\nxx\nfour")
    await converge(a, b)
    kept = await body_of(a, memory.id)
    await a.resolve(memory.id, body="new")
    await b.resolve(memory.id, keep="current")
    await converge(a, b)
    [conflict] = await a.conflicts()
    assert (await body_of(a, memory.id), conflict.other.body) == ("new", kept)


@not_in_wine("the merge driver")
async def test_a_record_that_came_by_a_merge_commit_is_older_than_the_edits_here(clones):
    a, b = clones
    memory = await shared(a, b, "Use port 80.")
    await a.update(memory.id, body="Use port 81.")
    await a.sync()
    await b.update(memory.id, body="Use port 82.")
    await b.sync()
    await a.update(memory.id, body="Use port 83.")
    git(a.path, "pull", "--no-rebase", "--no-edit", "origin", "main")
    with pytest.raises(ConflictError):
        await a.resolve(memory.id, keep="other")
    assert await body_of(a, memory.id) == "Use port 83."


async def test_a_hand_edit_that_meets_what_a_reset_dropped_is_pushed_by_that_sync(clones):
    a, b = clones
    memory = await shared(a, b, "Use port 80.")
    await a.update(memory.id, body="Use port 81.")
    git(a.path, "reset", "--hard", "HEAD~1")
    edit(a, memory, "port 80", "port 82")
    await a.sync()
    await b.sync()
    assert [conflict.other.body for conflict in await b.conflicts()] == ["Use port 82."]


def places(clone, memory):
    """Its files, on disk or left out by a sparse checkout."""
    listed = git(clone.path, "ls-files", "--cached", "--others", f"*/{memory.id}.md")
    return sorted({path.rpartition("/")[0] for path in listed.split()})


@pytest.mark.parametrize(
    ("move", "is_sparse", "mode", "then", "is_ahead"),
    [
        ("retype", True, "--mixed", None, False),
        ("retype", True, "--mixed", "detach", False),
        ("retype", False, "--mixed", "detach", True),
        ("retype", False, "--mixed", "restore", False),
        ("forget", True, "--soft", None, True),
        ("forget", True, "--mixed", None, False),
        ("forget", False, "--mixed", "restore", False),
    ],
)
async def test_a_hand_edit_follows_a_memory_that_a_reset_moved(
    clones, move, is_sparse, mode, then, is_ahead
):
    a, b = clones
    memory = await shared(a, b, "One.\nTwo.\nThree.")
    if is_sparse:
        git(a.path, "sparse-checkout", "set", "--cone", "memories/project", "conflicts")
    if is_ahead:
        await a.update(memory.id, append="Four.")
    if move == "forget":
        await b.delete(memory.id)
    else:
        await b.update(memory.id, type="feedback")
        await b.update(memory.id, add_tags=["moved"])
    await note(b, "Other.", "Other")
    await b.sync()
    edit(a, memory, "One.", "First.")
    git(a.path, "fetch")
    git(a.path, "reset", mode, "origin/main")
    # Either may check the memory out at its new place, beside the edited file.
    if then == "detach":
        git(a.path, "checkout", "--detach", "HEAD~2", check=False)
        git(a.path, "checkout", "main")
    elif then == "restore":
        git(a.path, "restore", ".")
    await converge(a, b)
    place, disputes = ("project", [["forgotten"]]) if move == "forget" else ("feedback", [])
    assert places(a, memory) == places(b, memory) == [f"memories/{place}"]
    assert await body_of(b, memory.id) == "First.\nTwo.\nThree." + "\nFour." * is_ahead
    assert [conflict.fields for conflict in await b.conflicts()] == disputes


@pytest.mark.parametrize("way", ["undo", "revert"])
async def test_a_record_that_is_brought_back_is_older_than_the_edits_since(clones, way):
    a, b = clones
    memory = await shared(a, b, "Ask Ada.\n\nUse port 80.")
    await a.update(memory.id, body="Ask Ada.\n\nUse port 81.")
    await b.update(memory.id, body="Ask Bo.\n\nUse port 82.")
    await converge(a, b)
    await a.resolve(memory.id, keep="current")
    settled = git(a.path, "rev-parse", "HEAD")
    await a.update(memory.id, body="Ask Cy.\n\nUse port 81.")
    if way == "undo":
        await a.undo(settled)
    else:
        git(a.path, "revert", "--no-edit", settled)
    assert (await a.resolve(memory.id, keep="other")).memory.body == "Ask Cy.\n\nUse port 82."


@pytest.mark.parametrize("field", ["body", "description"])
@pytest.mark.parametrize("way", ["merge", "squash"])
async def test_a_record_does_not_cover_an_edit_that_came_into_its_commit(
    clones, remote, way, field
):
    a, b = clones
    memory = await shared(a, b, "Use port 80.")
    await b.update(memory.id, **{field: "Use port 81."})
    await b.sync()
    await a.update(memory.id, **{field: "Use port 82."})
    hook = remote / "hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    with pytest.raises(RejectedError):
        await a.sync()  # The record is made, and not pushed.
    hook.unlink()
    await a.update(memory.id, **{field: "Use port 83."})
    if way == "merge":
        await note(b, "Other.", "Other")
        await b.sync()
        git(a.path, "pull", "--no-rebase", "--no-edit")
    else:
        git(a.path, "reset", "--soft", "HEAD~2")
        git(a.path, "commit", "--message", "Both")
    await converge(a, b)
    with pytest.raises(ConflictError, match="changed again"):
        await b.resolve(memory.id, keep="other")
    assert getattr((await b.read(memory.id)).memory, field) == "Use port 83."


async def test_a_merge_in_the_second_of_a_dropped_commit_is_no_amendment(clones, monkeypatch):
    a, b = clones
    await shared(a, b)
    await note(b, "Theirs.", "Theirs")
    await b.sync()
    await note(a, "Kept.", "Kept")
    monkeypatch.setattr(Person, "signature", lambda _: b"ada <a@b.invalid> 1700000000 +0000")
    own = await note(a, "Own.", "Own")
    author = git(a.path, "log", "-1", "--format=%an%n%ae%n%ad", "--date=raw").split("\n")
    git(a.path, "reset", "--hard", "HEAD~1")
    with monkeypatch.context() as patch:
        for name, value in zip(("NAME", "EMAIL", "DATE"), author, strict=True):
            patch.setenv(f"GIT_AUTHOR_{name}", value)
        git(a.path, "pull", "--no-rebase", "--no-edit")
    await converge(a, b)
    assert await body_of(b, own.id) == "Own."

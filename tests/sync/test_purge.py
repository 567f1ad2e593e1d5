"""Purges between real clones. Each is judged by a search of every file and object."""

import json
import shutil
from contextlib import AsyncExitStack

import anyio
import pytest
from released.checkout import release  # noqa: F401
from sync.purging import SECRET, pruned, purge, traces

from herdbook import (
    DivergedError,
    HerdbookError,
    InvalidError,
    NotFoundError,
    OfflineError,
    RejectedError,
    open_vault,
)
from herdbook.model.erasure import Eraser
from herdbook.sync.remote import Remote
from herdbook.system import deadline
from support import (
    assert_whole,
    body_of,
    code_repository,
    converge,
    file_of,
    git,
    hook,
    note,
    run_cli,
)


@pytest.fixture
async def clone(tmp_path, remote):
    async with AsyncExitStack() as stack:

        async def make(name):
            opened = open_vault(tmp_path / name, author=name, project="acme/api", sync=False)
            vault = await stack.enter_async_context(opened)
            await vault.init(str(remote))
            return vault

        yield make


@pytest.fixture
async def leaked(clones):
    """A memory with the secret in its name and body, which both clones have."""
    a, b = clones
    await note(a, "Before.", name="Earlier")
    memory = await note(a, f"Log in.\n\nThe password is {SECRET}.", name=f"Login {SECRET}")
    await converge(a, b)
    return memory


async def bodies(vault):
    return sorted([await body_of(vault, one.id) for one in (await vault.list()).memories])


def tip(repository):
    return git(repository, "rev-parse", "HEAD")


@pytest.mark.parametrize(
    ("text", "spelled"),
    [
        ('pa"ss\\word é', json.dumps('pa"ss\\word é')[1:-1]),
        ('pa"ss\\word é', json.dumps(json.dumps('pa"ss\\word é')[1:-1])[1:-1]),
        ("it's a secret", "it''s a secret"),
        ("one two\nthree", "one\r\n  two three"),
        ("one two\nthree", "one two\\nthree"),
        ("one two three", "one\n> two three"),
        ("top_secret", "top\\_secret"),
        ("café 🔑 key", "cafe\u0301 \\ud83d\\udd11 key"),
    ],
)
def test_a_text_is_found_however_it_is_spelled(text, spelled):
    assert Eraser([(b"M", text)]).erase(f"a {spelled} z".encode()) == b"a M z"


def test_a_line_that_was_cut_short_is_found_and_a_similar_one_is_not():
    eraser = Eraser([(b"M", "a rather long secret text")])
    assert eraser.erase("a rather long se…".encode()) == "M…".encode()
    assert not eraser.is_in("a rather long walk…".encode())


async def test_a_text_leaves_every_clone_and_their_writes_stay(clones, clone, remote, leaked):
    a, b = clones
    c = await clone("c")
    await a.update(leaked.id, body=f"Log in.\n\nThe password is {SECRET}, still.")
    await b.update(leaked.id, body=f"Log in.\n\nThe password is {SECRET}, for now.")
    await a.delete((await note(a, f"Also {SECRET}", request_id="r1")).id)
    await converge(a, b)
    assert await a.conflicts()
    await note(a.view(author=f"bot {SECRET}"), "Ada's unpushed.")
    await note(b, f"Bo's copy: {SECRET}", name="Copy")
    await note(c, "Offline.")
    for vault in (a, b, c):
        assert (await vault.search("password")).results
    git(b.path, "gc", "--quiet")
    (a.path / "scratch.txt").write_text(SECRET)

    result = await purge(a)
    assert SECRET not in repr(result)
    assert result.places[0].pushed
    assert traces(a.path) == traces(pruned(remote)) == []
    assert (a.path / "scratch.txt").read_text() == result.marker
    (a.path / "scratch.txt").unlink()
    assert "Upstream purged a text" in " ".join((await b.sync()).warnings)
    await c.list(confirmed=True)
    await converge(a, b, c)
    for folder in (a.path, b.path, c.path, pruned(remote)):
        assert traces(folder) == []
    kept = {"Before.", "Ada's unpushed.", f"Bo's copy: {result.marker}", "Offline."}
    assert kept < set(await bodies(c))
    # The open vaults had the old objects and the old index at hand.
    for vault in (a, b):
        assert not (await vault.search("Zq81xw")).results
        with pytest.raises(NotFoundError):
            await vault.read(leaked.id, revision=leaked.revision)
    # No hash of the old text is left, and the conflict can still be settled.
    assert traces(remote, leaked.revision) == []
    await b.resolve(leaked.id, keep="other")
    assert (await body_of(b, leaked.id)).endswith(f"{result.marker}, for now.")
    with pytest.raises(HerdbookError, match="request"):
        await note(a, f"Also {SECRET}", request_id="r1")


async def test_a_memory_goes_whole(clones, remote, leaked):
    a, b = clones
    await a.delete(leaked.id, reason=f"held {SECRET}")
    await a.sync()
    await b.update(leaked.id, append="More.")
    await note(b, "Bo's.")
    await purge(a, id=leaked.id)
    assert "went with it" in " ".join((await b.sync()).warnings)
    await converge(a, b)
    assert traces(a.path) == traces(b.path) == traces(pruned(remote)) == []
    assert await bodies(a) == ["Before.", "Bo's."]
    assert (await purge(a, id=leaked.id)).places == []


async def test_a_key_that_is_used_again_after_its_purge_stays(clones):
    a, b = clones
    memory = await note(a, SECRET, key="login")
    await converge(a, b)
    await purge(a, id="key:login")
    await note(a, "Ask for it.", key="login")
    await converge(a, b)
    assert await body_of(b, memory.id) == "Ask for it."
    assert traces(b.path) == []


async def test_claims_and_undo_go_on(clones, leaked):
    a, b = clones
    async with a.claim("deploy", note=f"with {SECRET}") as first:
        await purge(a)
    async with b.claim("deploy") as second:
        assert second.fence > first.fence
    assert traces(b.path) == []
    await b.undo((await b.history(leaked.id)).changes[0].commit)
    assert await bodies(b) == ["Before."]


async def test_a_clone_that_missed_three_purges_follows_them_all(clones, remote, leaked):
    a, b = clones
    other = 'it\'s "two" words'
    await note(a, f"{other} {SECRET} {other}", name=other)
    gone = await note(a, "Private matter.")
    await converge(a, b)
    await note(b, f"{SECRET} and {other}.")
    first, second = await purge(a), await purge(a, other)
    await purge(a, id=gone.id)
    await converge(b, a)
    assert f"{first.marker} and {second.marker}." in await bodies(a)
    for text in (SECRET, '"two"', "Private matter"):
        assert traces(b.path, text) == traces(pruned(remote), text) == []


@pytest.mark.parametrize(
    "commands",
    [
        [("fetch",)],
        [("pull", "--rebase")],
        [("fetch",), ("merge", "--no-edit", "--strategy=ours", "origin/main")],
        [("fetch",), ("reset", "--hard", "origin/main")],
    ],
)
async def test_a_clone_that_plain_git_moved_follows(clones, remote, leaked, commands):
    a, b = clones
    await note(b, "Bo's.")
    await purge(a)
    for command in commands:
        git(b.path, *command)
    await converge(b, a)
    assert traces(b.path) == traces(pruned(remote)) == []
    assert "Bo's." in await bodies(a)


async def test_a_push_that_got_no_answer_is_not_made_again(clones, remote):
    a, b = clones
    await converge(a, b)
    await note(b, f"It is {SECRET}.")
    git(b.path, "push", str(remote), "HEAD")
    await purge(a)
    await converge(b, a)
    assert traces(b.path) == traces(pruned(remote)) == []
    assert len(await bodies(a)) == 1


@pytest.mark.parametrize(
    "more", ["rm -f memories/user/*", "perl -pi -e s/Be.ore/x/ memories/*/* || :"]
)
async def test_a_rewrite_that_does_more_than_its_record_says_is_not_taken(clones, remote, more):
    a, b = clones
    await note(a, "Before.", type="user")
    await note(a, f"It is {SECRET}.")
    await converge(a, b)
    await purge(a)
    git(a.path, "-c", "alias.f=!FILTER_BRANCH_SQUELCH_WARNING=1 git filter-branch", "f",
        "--tree-filter", more, "HEAD")  # fmt: skip
    git(a.path, "push", "--force", "origin", "HEAD")
    before = tip(b.path)
    with pytest.raises(DivergedError):
        await b.sync()
    assert tip(b.path) == before


async def test_the_release_stops(clones, remote, leaked, release):  # noqa: F811
    a, b = clones
    await note(b, "Bo's.")
    await purge(a)
    assert "diverged" in release.run("sync", "--vault", b.path).stderr
    assert traces(pruned(remote)) == []


async def test_a_remote_that_refuses_or_is_away_leaves_all_as_it_was(clones, remote, leaked):
    a, _ = clones
    before = tip(remote), tip(a.path), file_of(a, leaked).read_bytes()
    git(remote, "config", "receive.denyNonFastForwards", "true")
    with pytest.raises(RejectedError, match="Nothing was purged"):
        await purge(a)
    git(remote, "config", "receive.denyNonFastForwards", "false")
    hook(remote, "pre-receive", "echo protected; exit 1")
    with pytest.raises(RejectedError, match="protected"):
        await purge(a)
    moved = shutil.move(remote, remote.with_name("away"))
    with pytest.raises(OfflineError):
        await purge(a)
    shutil.move(moved, remote)
    await a.sync()
    assert (tip(remote), tip(a.path), file_of(a, leaked).read_bytes()) == before
    assert_whole(a.path)


async def test_writes_that_come_meanwhile_are_kept(clones, remote, leaked, monkeypatch):
    a, b = clones
    push = Remote.push

    async def rivals():
        await note(b, f"Pushed {SECRET}", confirmed=True)
        await note(a, f"Here {SECRET}")

    def staged(*args, **options):
        monkeypatch.setattr(Remote, "push", push)
        with deadline.apart():
            anyio.from_thread.run(rivals)
        return push(*args, **options)

    monkeypatch.setattr(Remote, "push", staged)
    marker = (await purge(a)).marker
    await converge(a, b)
    assert {f"Pushed {marker}", f"Here {marker}"} < set(await bodies(b))
    assert traces(a.path) == traces(b.path) == traces(pruned(remote)) == []


async def test_what_was_never_pushed_needs_no_forced_push(clones, remote):
    a, _ = clones
    await note(a, f"It is {SECRET}.")
    before = tip(remote)
    assert not (await purge(a)).places[0].pushed
    assert tip(remote) == before
    assert traces(remote) == traces(a.path) == []


@pytest.mark.parametrize("whole", [False, True])
async def test_branches_tags_and_stashes_stay_without_it(vault, whole):
    other = await note(vault, "Other.")
    memory = await note(vault, f"It is {SECRET}.", name=SECRET)
    git(vault.path, "branch", "kept")
    git(vault.path, "tag", "-a", "-m", "A tag", "v1")
    for line in ("First.", "Second."):
        file_of(vault, other).write_text(file_of(vault, other).read_text() + line)
        git(vault.path, "stash")
    await purge(vault, id=memory.id if whole else None)
    assert traces(vault.path) == []
    assert "First." in git(vault.path, "stash", "show", "-p", "stash@{1}")
    assert git(vault.path, "rev-parse", "v1^{}") == git(vault.path, "rev-parse", "kept")
    await note(vault, "Later.")
    assert_whole(vault.path)


async def test_a_text_is_found_behind_a_filter(clones, remote):
    a, b = clones
    for vault in clones:
        for way in ("clean", "smudge"):
            git(vault.path, "config", f"filter.turn.{way}", "tr a-zA-Z n-za-mN-ZA-M")
    (a.path / ".gitattributes").write_text("*.md filter=turn\n")
    memory = await note(a, f"It is {SECRET}.")
    await converge(a, b)
    assert traces(remote, "uhagre2")
    marker = (await purge(a)).marker
    await converge(b, a)
    assert await body_of(b, memory.id) == f"It is {marker}."
    assert traces(b.path) == traces(b.path, "uhagre2") == traces(pruned(remote), "uhagre2") == []


@pytest.mark.parametrize(
    "text", ["", " \n", "abc", "purged", "description", "memories/", "x" * 20000]
)
async def test_a_text_that_would_do_harm_is_refused(vault, text):
    await note(vault, description="Some.")
    before = tip(vault.path)
    with pytest.raises(HerdbookError) as raised:
        await purge(vault, text)
    assert raised.value.code in ("invalid", "too_large")
    assert tip(vault.path) == before


async def test_an_absent_text_changes_no_commit_and_an_old_cursor_is_refused(vault):
    await note(vault, f"It is {SECRET}.")
    before = tip(vault.path)
    assert (await purge(vault, "never written")).places == []
    assert tip(vault.path) == before
    await purge(vault)
    with pytest.raises(InvalidError, match="cursor"):
        await anext(aiter(vault.changes(since=before)))


async def test_the_command_asks_first_and_reaches_the_checkout(tmp_path):
    code = code_repository(tmp_path / "code")
    async with open_vault(tmp_path / "vault", project=code) as vault:
        await vault.init_project()
        memory = await note(vault, f"The password is {SECRET}.")
    where = ("--vault", tmp_path / "vault")
    assert run_cli("remember", f"Deploy with {SECRET}", *where, cwd=code).returncode == 0
    assert run_cli("compile", *where, cwd=code).returncode == 0
    session = code / ".claude-sessions/raw/one.jsonl"
    session.parent.mkdir(parents=True, exist_ok=True)
    session.write_text(json.dumps({"prompt": f"use {SECRET}"}))
    assert SECRET in (code / "AGENTS.md").read_text()

    unasked = run_cli("purge", "--text", *where, cwd=code, input=SECRET)
    assert "will be erased" in unasked.stderr
    assert "--yes" in unasked.stderr
    assert unasked.returncode
    assert SECRET not in unasked.stderr
    assert SECRET in session.read_text()
    whole = run_cli("purge", memory.id, "--yes", *where, cwd=code)
    assert "Other files repeat" in whole.stderr
    assert SECRET not in session.read_text()
    done = run_cli("purge", "--text", "--yes", "--json", *where, cwd=code, input=f"{SECRET}\r\n")
    assert json.loads(done.stdout)["done"]
    assert "never rewrites" in done.stdout
    assert traces(code) == traces(tmp_path / "vault") == []

"""Claims through the Python API, on two clones."""

import json
import shutil
from datetime import datetime, timedelta

import anyio
import pytest

from herdbook import ConflictError, InvalidError, SecretDetectedError, open_vault
from herdbook.api import internal
from herdbook.model import claims
from support import assert_whole, converge, git, note, until


@pytest.fixture
def later(monkeypatch):
    """Move on the clock by which claims expire."""

    def move(seconds):
        class Clock(datetime):
            @classmethod
            def now(cls, zone):
                return datetime.now(zone) + timedelta(seconds=seconds)

        monkeypatch.setattr(claims, "datetime", Clock)

    return move


async def held(vault):
    return [(claim.name, claim.holder) for claim in (await vault.claims()).claims]


async def test_one_has_it_until_its_block_ends(clones):
    a, b = clones
    async with a.claim("task", note="The login", files=["src/auth/**"]) as first:
        assert await held(b) == [("task", "ada")]
        # A name does not make a holder.
        for rival in (b, a, b.view(author="ada")):
            with pytest.raises(ConflictError, match="ada has `task`") as caught:
                await rival.claim("task").__aenter__()
            assert (caught.value.claim.note, caught.value.claim.token) == ("The login", None)
        assert first.token not in git(a.path, "log", "-p")
        assert (await internal.claim(b.view(project="acme/web"), "task")).granted
    async with b.claim("task") as second:
        assert second.fence > first.fence
    assert await held(a) == []
    assert (await a.history()).changes == []
    assert [change async for change in a.changes(since="start", follow=False)] == []
    await converge(a, b)


async def test_a_claim_in_another_names_file_is_not_written_over(clones):
    a, _ = clones
    await internal.claim(a, "one")
    [file] = (a.path / "claims").glob("*.json")
    profile = json.loads(file.read_text())["profile"]
    (a.path / "claims/old").mkdir()
    (a.path / "claims/old/copy.json").write_text(file.read_text().replace('"one"', '"nested"'))
    git(a.path, "mv", str(file), claims.path_of(profile, "two"))
    git(a.path, "add", "claims")
    git(a.path, "commit", "-m", "Tidy")
    result = await internal.claim(a, "two")
    assert (result.granted, result.claim.name) == (False, "one")
    assert await held(a) == [("one", "ada")]


async def test_claims_on_the_same_files_are_in_each_others_way(clones, later):
    a, b = clones
    mine = (await internal.claim(a, "auth", files=["src/auth/**"], ttl=100)).claim
    assert (await internal.claim(b, "lint", files=["**/*.py"])).claim.name == "auth"
    docs = (await internal.claim(b, "docs", files=["docs/*.md"])).claim
    wider = await internal.claim(b, "docs", files=["src/"], token=docs.token)
    assert (wider.granted, wider.claim.name) == (False, "auth")
    later(120)
    assert (await internal.claim(b, "lint", files=["**/*.py"])).granted
    with pytest.raises(ConflictError):
        await note(a, claim=mine.token)


async def test_it_passes_on_a_tenth_after_it_expired_and_fences_its_old_holder(clones, later):
    a, b = clones
    old = (await internal.claim(a, "task", ttl=1000)).claim
    later(1050)
    assert not (await internal.claim(b, "task")).granted
    memory = await note(a, claim=old.token)
    later(1101)
    new = (await internal.claim(b, "task")).claim
    assert new.fence > old.fence
    for call in (
        note(a, "Late.", claim=old.token),
        a.update(memory.id, append="Late.", claim=old.token),
        a.delete(memory.id, claim=old.token),
        a.modify(memory.id, lambda memory: {"body": "Late."}, claim=old.token),
        internal.release(a, "task", token=old.token),
    ):
        with pytest.raises(ConflictError, match="passed"):
            await call
    await internal.release(b, "task", token=new.token)
    stale = await internal.claim(a, "task", token=old.token)
    assert (stale.granted, stale.claim) == (False, None)
    await converge(a, b)
    assert "Late." not in git(a.path, "log", "-p")


async def test_a_renewal_keeps_what_it_leaves_out(vault):
    first = (await internal.claim(vault, "task", note="N", files="a/*,b/*", ttl=5000)).claim
    again = (await internal.claim(vault, "task", token=first.token)).claim
    assert (again.note, again.files, again.fence) == ("N", ["a/*", "b/*"], first.fence)
    assert again.expires_at >= first.expires_at


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_the_block_renews_and_is_cancelled_once_the_claim_is_lost(vault, anyio_backend):
    async def work():
        async with vault.claim("task", ttl=2):
            await until(lambda: "renew: task" in git(vault.path, "log", "--format=%s"))
            await internal.release(vault, "task", force=True)
            await internal.claim(vault.view(author="bo"), "task")
            await anyio.sleep_forever()

    with anyio.fail_after(60), pytest.raises(ConflictError, match="was lost") as caught:
        await work()
    assert caught.value.claim.holder == "bo"
    assert await held(vault) == [("task", "bo")]


async def test_the_block_is_cancelled_when_no_renewal_gets_through(clones, remote):
    async def work():
        async with clones[0].claim("task", ttl=1.5):
            shutil.rmtree(remote)
            await anyio.sleep_forever()

    with anyio.fail_after(60), pytest.raises(ConflictError, match="could not be renewed"):
        await work()


async def test_an_error_or_a_cancel_releases_it(vault):
    with pytest.raises(KeyError):
        async with vault.claim("task"):
            raise KeyError
    with anyio.CancelScope() as scope:
        async with vault.claim("task"):
            scope.cancel()
            await anyio.sleep_forever()
    assert await held(vault) == []


async def test_a_waiting_claim_is_granted_on_a_release_elsewhere_or_on_expiry(clones):
    a, b = clones
    first = (await internal.claim(a, "task")).claim
    assert not (await internal.claim(b, "task", wait=0.1)).granted

    async def release():
        await until(lambda: b._runtime.waits._listeners)
        await internal.release(a, "task", token=first.token)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(release)
        assert (await internal.claim(b, "task", ttl=0.3, wait=60)).granted
    async with a.claim("task", wait=60) as last:
        assert last.fence == first.fence + 2


async def test_a_claim_that_is_sent_again_has_the_same_token_on_any_clone(clones):
    a, b = clones
    first = await internal.claim(a, "task", request_id="r")
    assert (await internal.claim(a, "task", request_id="r")).claim == first.claim
    assert (await internal.claim(b.view(author="ada"), "task", request_id="r")).claim == first.claim
    assert not (await internal.claim(b, "task", request_id="r")).granted
    await internal.release(a, "task", token=first.claim.token)
    assert not (await internal.claim(a, "task", request_id="r")).granted


@pytest.mark.parametrize(
    "bad",
    [
        {"name": ""},
        {"name": "a\nb"},
        {"name": "x" * 201},
        {"files": ["../x"]},
        {"wait": -1},
        *({"ttl": ttl} for ttl in (0, -1, "9", True, float("nan"), float("inf"), 10**9)),
    ],
    ids=lambda bad: ascii(bad)[:20],
)
async def test_bad_terms_are_invalid(vault, bad):
    with pytest.raises(InvalidError) as caught:
        await internal.claim(vault, **{"name": "task"} | bad)
    assert [caught.value.field] == list(bad)
    assert not vault.path.exists()


async def test_a_note_is_screened_for_secrets(vault):
    with pytest.raises(SecretDetectedError):
        await internal.claim(vault, "task", note="ghp_" + "aB3dE9fG1h" * 3 + "Zy8Xw7")


async def test_damaged_files_hold_nothing_and_the_fence_still_rises(vault):
    for name in "abc":
        old = (await internal.claim(vault, name)).claim
    for path in (vault.path / "claims").iterdir():
        fields = json.loads(path.read_text())
        path.write_text(json.dumps(fields | {"expires_at": "soon"}) if path.suffix else "?")
    await vault.sync()
    assert (await internal.claim(vault, "c")).claim.fence > old.fence
    assert_whole(vault.path)


async def test_claims_from_before_a_remote_give_way_to_upstreams(clones, remote, tmp_path):
    a, _ = clones
    await internal.claim(a, "task")
    async with open_vault(tmp_path / "c", author="cy", project="acme/api", sync=False) as c:
        own = (await internal.claim(c, "task")).claim
        assert (await c.init(str(remote))).conflicts == []
        assert await held(c) == [("task", "ada")]
        with pytest.raises(ConflictError):
            await note(c, claim=own.token)

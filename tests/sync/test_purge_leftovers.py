"""A purge that cannot remove an old file says so, and is finished once it can."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from sync.purging import SECRET, purge, traces

from herdbook import StorageError
from herdbook.git import leftovers
from herdbook.system.bare import native
from support import WINDOWS, assert_whole, converge, git, names, note


@pytest.fixture
def held(tmp_path, monkeypatch):
    """Files that stay, as open ones do on Windows: git passes over them, and we are refused."""
    real_git, real_unlink = leftovers._git, native.unlink

    @contextmanager
    def hold(paths):
        assert paths
        kept = {path: tmp_path / f"kept-{number}" for number, path in enumerate(paths)}
        for path, spare in kept.items():
            os.link(path, spare)

        def run_git(*args, **options):
            output = real_git(*args, **options)
            for path, spare in kept.items():
                if not path.exists():
                    path.parent.mkdir(exist_ok=True)
                    os.link(spare, path)
            return output

        def unlink(path, **options):
            if Path(path) in kept:
                raise PermissionError(13, "In use", str(path))
            real_unlink(path, **options)

        with monkeypatch.context() as patch:
            patch.setattr(leftovers, "_git", run_git)
            patch.setattr(native, "unlink", unlink)
            yield

    return hold


def old_files(vault, kind):
    folder = vault.path / ".git"
    if kind == "index":
        return list(folder.glob("herdbook/*.sqlite"))
    if kind == "loose":
        oid = git(vault.path, "rev-parse", "HEAD")
        return [folder / "objects" / oid[:2] / oid[2:]]
    git(vault.path, "gc", "--quiet")
    return list(folder.glob("objects/pack/*.pack" if kind == "bare pack" else "objects/pack/*"))


@pytest.mark.parametrize("kind", ["pack", "bare pack", "loose", "index"])
async def test_a_file_that_stays_is_named_and_goes_at_the_next_run(vault, held, kind):
    await note(vault, f"The password is {SECRET}.", name=f"Login {SECRET}")
    assert await names(vault, "password")
    with held(paths := old_files(vault, kind)):
        for _ in range(2):
            with pytest.raises(StorageError, match=r"(?s)Stop the.*run the purge again") as refusal:
                await purge(vault)
            assert any(str(path) in refusal.value.message for path in paths)
            assert SECRET not in refusal.value.message
        await note(vault, "Writes go on.")
    assert (await purge(vault)).done
    assert traces(vault.path) == []
    assert (await vault.list()).total == 2
    assert_whole(vault.path)


async def test_a_clone_that_follows_warns_and_still_syncs(clones, held):
    a, b = clones
    await note(a, f"The password is {SECRET}.")
    await converge(a, b)
    assert await names(b, "password")
    await purge(a)
    with held(old_files(b, "pack")):
        for number in range(2):
            await note(b, f"Unpushed {number}.")
            result = await b.sync()
            assert result.pushed == 1
            assert "is not finished" in result.warnings[-1]
            assert traces(b.path) == ["a git object"]
    assert (await b.sync()).warnings == []
    assert traces(b.path) == []
    await converge(a, b)


@pytest.mark.skipif(sys.platform not in ("linux", "win32"), reason="open files cannot be listed")
async def test_the_purge_itself_has_no_pack_open_when_git_removes_them(clones, monkeypatch):
    vault, _ = clones  # It has no work in the background, as on the command line.
    await note(vault, f"The password is {SECRET}.")
    [pack] = [path for path in old_files(vault, "pack") if path.suffix == ".pack"]
    real, seen = leftovers._git, []

    def is_open():
        if not WINDOWS:
            return pack.stem in Path("/proc/self/maps").read_text()
        try:
            pack.rename(pack.with_suffix(".moved")).rename(pack)
        except PermissionError:
            return True
        return False

    def run_git(repository, *args, **options):
        if args[0] in ("for-each-ref", "repack"):
            seen.append((args[0], is_open()))
        return real(repository, *args, **options)

    monkeypatch.setattr(leftovers, "_git", run_git)
    await purge(vault)
    assert seen[-2:] == [("for-each-ref", True), ("repack", False)]
    assert traces(vault.path) == []

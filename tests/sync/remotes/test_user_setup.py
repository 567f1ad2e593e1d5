"""A user's git configuration and environment neither break a write nor aim it elsewhere."""

import os
from contextlib import contextmanager

import pygit2
import pytest
from pygit2.enums import ConfigLevel
from sync.remotes.servers import program

from herdbook import open_vault
from herdbook.model.errors import StorageError
from support import assert_whole, bare_remote, cli_json, code_repository, git, note, run_cli

# `@` is a folder that must stay as it is. Upper-case names are environment variables.
SETUPS = {
    "inside a hook": "GIT_DIR=@/code/.git GIT_WORK_TREE=@/code GIT_INDEX_FILE=@/code/.git/index "
    "GIT_COMMON_DIR=@/code/.git GIT_PREFIX=src/ GIT_CONFIG=@/code/.git/config",
    "objects elsewhere": "GIT_OBJECT_DIRECTORY=@/code/.git/objects GIT_NAMESPACE=other "
    "GIT_QUARANTINE_PATH=@/code GIT_SHALLOW_FILE=@/shallow GIT_CEILING_DIRECTORIES=/",
    "hooks and signing": "core.hooksPath=@/hooks init.templateDir=@ GIT_TEMPLATE_DIR=@ "
    "core.fsmonitor=@/hooks/pre-push commit.gpgSign=true push.gpgSign=true gpg.program=false "
    "merge.verifySignatures=true",
    "files": "core.autocrlf=true core.eol=crlf core.safecrlf=true core.excludesFile=@/ignore "
    "core.attributesFile=@/attributes filter.broken.clean=false filter.broken.required=true",
    "index": "core.splitIndex=true index.version=4 index.sparse=true core.sparseCheckout=true "
    "feature.manyFiles=true index.skipHash=true core.untrackedCache=true GIT_INDEX_VERSION=4",
    "new repositories": "init.defaultBranch=trunk init.defaultObjectFormat=sha256 "
    "init.defaultRefFormat=reftable GIT_DEFAULT_HASH=sha256 GIT_DEFAULT_REF_FORMAT=reftable "
    "clone.defaultRemoteName=upstream clone.rejectShallow=true",
    "push": "push.default=nothing push.followTags=true push.pushOption=ci.skip push.negotiate=true "
    "push.recurseSubmodules=only push.useForceIfIncludes=true remote.origin.mirror=true "
    "remote.pushDefault=@/other.git remote.origin.push=refs/heads/*:refs/for/*",
    "fetch": "fetch.prune=true fetch.pruneTags=true fetch.all=true fetch.unpackLimit=1 "
    "transfer.fsckObjects=true protocol.version=0 pull.rebase=true gc.auto=1 "
    "remote.origin.fetch=+refs/heads/*:refs/heads/* remote.origin.tagOpt=--tags",
    "partial clones": "remote.origin.promisor=true remote.origin.partialCloneFilter=blob:none",
    "a global origin": "remote.origin.url=@/other.git",
    "a global push address": "remote.origin.pushurl=@/other.git",
    "safety": "safe.directory= safe.bareRepository=explicit user.useConfigOnly=true "
    "core.bare=true core.worktree=@/code",
    "display": "color.ui=always color.remote=always core.pager=false core.abbrev=4 LANGUAGE=de "
    "i18n.commitEncoding=latin1 alias.push=status GIT_TRACE=1 GIT_TRACE2=@/trace GIT_FLUSH=0",
    "odd identity": "user.name=<> user.email= GIT_COMMITTER_DATE=never GIT_AUTHOR_NAME=",
}


@pytest.fixture
def outside(tmp_path):
    folder = tmp_path / "outside"
    code_repository(folder / "code")
    bare_remote(folder / "other.git")
    for name in ("pre-commit", "pre-push", "reference-transaction", "post-checkout"):
        program(folder / "hooks" / name, f"touch {folder}/ran; exit 1")
    (folder / "ignore").write_text("*.md\n")
    (folder / "attributes").write_text("* text eol=crlf filter=broken\n")
    return folder


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@contextmanager
def set_up(home, outside, setup):
    before, lines = snapshot(outside), []
    # libgit2 reads HOME only as it loads.
    search_path = pygit2.settings.search_path[ConfigLevel.GLOBAL]
    pygit2.settings.search_path[ConfigLevel.GLOBAL] = str(home)
    with pytest.MonkeyPatch.context() as patch:
        for name, _, value in (x.replace("@", str(outside)).partition("=") for x in setup.split()):
            section, _, key = name.rpartition(".")
            if section:
                lines.append(f"[{section}]\n{key} = {value}\n")
            else:
                patch.setenv(name, value)
        (home / ".gitconfig").write_text("".join(lines))
        try:
            yield
        finally:
            pygit2.settings.search_path[ConfigLevel.GLOBAL] = search_path
            (home / ".gitconfig").unlink()
    assert snapshot(outside) == before


@pytest.mark.parametrize("name", SETUPS)
async def test_two_clones_write_and_sync(tmp_path, home, outside, http, remote, name):
    git(remote, "config", "uploadpack.allowFilter", "true")
    with set_up(home, outside, SETUPS[name]):
        async with (
            open_vault(tmp_path / "a", sync=False) as a,
            open_vault(tmp_path / "b", sync=False) as b,
        ):
            await note(a, "One.\nTwo.")
            await a.init(http.url)
            await note(b, "Three.")
            await b.init(http.url)
            assert (await b.list()).total == 2
    assert git(remote, "for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert git(remote, "rev-parse", "main") == git(tmp_path / "b", "rev-parse", "HEAD")
    assert git(remote, "grep", "-l", "\r", "main", check=False) == ""
    assert_whole(tmp_path / "b")


def test_all_at_once_on_the_command_line(home, outside, http, remote):
    with set_up(home, outside, " ".join(SETUPS.values())):
        cli_json("init", http.url)
        cli_json("add", "--name", "Port", "--type", "project", "--body", "The port is 80.")
    assert "The port is 80." in git(remote, "log", "--patch", "main")


async def test_a_gitconfig_with_a_syntax_error_stops_only_the_sync(vault, home, remote):
    await vault.init(str(remote))
    (home / ".gitconfig").write_text("[user\nname = Ada\n")
    done = run_cli("add", "--vault", vault.path, "--name", "P", "--type", "user", "--body", "80.")
    assert done.returncode == 0, done.stderr
    with pytest.raises(StorageError, match=r"configuration.*line 1 in file .*\.gitconfig"):
        await vault.sync()
    (home / ".gitconfig").unlink()
    assert (await vault.sync()).pushed == 1


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
async def test_a_vault_that_another_user_owns(vault, http):
    await vault.init(http.url)
    for folder in (vault.path, vault.path / ".git"):
        os.chown(folder, 12345, 12345)
    async with open_vault(vault.path, sync=False) as mounted:
        await note(mounted)
        assert (await mounted.sync()).pushed == 1

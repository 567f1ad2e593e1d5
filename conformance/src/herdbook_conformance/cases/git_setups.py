"""Repositories as people set them up: filters, sparse checkouts, packs, hooks and branches."""

import codecs
import shutil

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import (
    expect_stored,
    file_of,
    path_of,
    plant,
    refuse,
    unchanged,
    write,
)
from herdbook_conformance.repo import Repo, revision_of
from herdbook_conformance.scenes import body_of, note, remember, rival, sync, upstream
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World

_BRANCH = ".git/herdbook/branch"
_NEW = {"name": "N", "type": "user", "body": "Not written."}
_HOOKS = (
    *("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-checkout"),
    *("post-index-change", "reference-transaction", "post-rewrite", "pre-auto-gc"),
)


def _status(vault: Repo) -> str:
    return vault.git("--no-optional-locks", "status", "--porcelain")


@case("git/filter-is-obeyed-or-refused", "core", "COMMIT-1 COMMIT-4")
def filter_is_obeyed_or_refused(world: World) -> None:
    vault = world.vault({".gitattributes": "*.md filter=rot\n"})
    for way in "clean", "smudge":
        vault.git("config", f"filter.rot.{way}", "tr A-Za-z N-ZA-Mn-za-m")
    name = world.word()
    id, ada = plant(world, vault, name=name), world.start(vault)
    for verb, tool, arguments in (
        ("remember", "memory_write", {**_NEW, "name": name}),
        ("update", "memory_update", {"id": id, "append": "More."}),
        ("forget", "memory_delete", {"id": id}),
    ):
        before = vault.state()
        reply = ada.call(tool, **arguments)
        if reply.code == "unsupported":
            expect_equal(vault.state(), before, "the vault after a refusal")
            continue
        expect(reply.ok, f"{tool} failed: {reply.error}")
        memory = reply.data.get("memory", {"id": id})
        path = vault.path_of(memory["id"]) or "?"
        expect((vault.path / path).is_file(), f"{tool} left no committed file")
        file = (vault.path / path).read_bytes()
        expect(name.encode() in file, f"{path} is not as git would check it out")
        stored = codecs.encode(file.decode(), "rot13").encode()
        expect_equal(vault.show(path), stored, "the blob, as the filter makes it")
        expect_equal(memory.get("revision", revision_of(file)), revision_of(file), "the revision")
        message = vault.git("log", "-1", "--format=%B")
        expect_equal(message.partition("\n")[0], f"{verb}: {memory['id']}", "the subject")
        expect_equal(_status(vault), "", "git status")


@case("git/no-identity-hooks-or-signing", "core", "COMMIT-6")
def no_identity_hooks_or_signing(world: World) -> None:
    id, folder = world.new_id(), world.folder("hooks")
    vault, ran = world.vault(note(id, "Old.")), folder / "ran"
    for name in *_HOOKS, "sign":
        (folder / name).write_text(f"#!/bin/sh\necho {name} >> '{ran}'\nexit 1\n")
        (folder / name).chmod(0o755)
    settings = "[user]\nuseConfigOnly = true\n[commit]\ngpgsign = true\n"
    settings += f"[core]\nhooksPath = {folder}\n[gpg]\nprogram = {folder}/sign\n"
    vault.put({".git/config": (vault.path / ".git/config").read_text() + settings})
    ada = world.start(vault, prefix=["env", "-u", "EMAIL"])
    write(ada, world.word())
    vault.put(note(id, "By hand."))
    ada.ok("memory_update", id=id, type="user")
    ada.ok("memory_delete", id=id)
    expect_equal(ran.read_text().split() if ran.exists() else [], [], "programs that were run")


@case("git/tidied-while-serving", "concurrent", "COMMIT-1 LOCK-4")
def tidied_while_serving(world: World) -> None:
    vault, ada = world.solo()
    id = remember(world, ada, "start")
    (vault.path / path_of(id)).chmod(0o755)
    vault.git("commit", "--quiet", "--all", "-m", "A mode, as some file systems give it")
    # Git sorts a folder as if its name ended with a slash.
    vault.commit({"memories.txt": "", "memories-old/a": "", "memories/project.md": "", "é b": ""})
    others = [path for path in vault.paths() if id not in path]
    for number, command in enumerate(
        (
            "pack-refs --all",
            "gc --quiet --prune=now",
            "update-index --index-version=4",
            "update-index --split-index",
            "update-index --no-split-index --untracked-cache",
        )
    ):
        vault.git(*command.split())
        before = vault.head()
        expect_stored(vault, ada.ok("memory_update", id=id, append=f"line{number}")["memory"])
        expect_equal(vault.git("rev-parse", "HEAD^@"), before, f"the parents after git {command}")
        expect_equal(_status(vault), "", f"git status after git {command}")
    expect_equal([path for path in vault.paths() if id not in path], others, "the other files")
    vault.expect_whole()


@case("git/pulled-modes-reach-the-files", "sync", "COMMIT-1 LOCK-4", shared=True)
def pulled_modes(world: World) -> None:
    pair, _ = upstream(world, "Text.")
    path = f"scripts/{world.word()}.sh"
    rival(pair, {path: "one\n"})
    for mode in 0o755, 0o644:
        (pair.b.path / path).chmod(mode)
        pair.b.commit({path: "one\n"})
        pair.b.git("push", "--quiet")
        sync(pair)


@case("git/hidden-files-have-not-vanished", "core", "HAND-4")
def hidden_files(world: World) -> None:
    hidden = {path_of(world.new_id(), "memories/user"): file_of(n) for n in map(str, range(21))}
    id = world.new_id()
    vault = world.vault({**hidden, **note(id, "Old.")})
    ada, folder, away = world.start(vault), vault.path / "memories/user", world.folder("away")

    def expect_kept(how: str) -> None:
        vault.put(note(id, how))
        ada.ok("memory_sync")
        expect_equal(body_of(vault, id), how, "a hand edit beside hidden files")
        ada.ok("memory_update", id=id, append="More.")
        ada.ok("memory_sync")
        expect_equal(len(hidden.keys() & vault.paths()), 21, f"the files that {how} hides")

    shutil.move(folder, away)
    folder.write_text("In the way.")
    expect_kept("a file")
    folder.unlink()
    folder.symlink_to(world.folder("empty"))
    expect_kept("a symlink")
    folder.unlink()
    shutil.move(away / "user", folder)
    vault.git("update-index", "--refresh")
    vault.git("sparse-checkout", "set", "--cone", ".herdbook", "memories/project")
    expect_kept("a sparse checkout")
    expect_equal(_status(vault), "", "git status")


def _recorded(vault: Repo) -> str | None:
    path = vault.path / _BRANCH
    return path.read_text() if path.exists() else None


@case("state/first-change-records-the-branch", "concurrent", "STATE-1")
def first_change_records_the_branch(world: World) -> None:
    vault, ada = world.solo()
    id = plant(world, vault)
    ada.ok("memory_read", id=id)
    ada.ok("memory_list")
    vault.git("switch", "--quiet", "--detach")
    refuse(vault, ada, "busy", "memory_write", **_NEW)
    for tool, arguments in (
        ("memory_update", {"id": id, "append": "More."}),
        ("memory_delete", {"id": id}),
        ("memory_sync", {}),
    ):
        vault.git("switch", "--quiet", "--create", f"team/{tool}")
        vault.put(note(world.new_id(), "By hand."))
        ada.ok(tool, **arguments)
        expect_equal(_recorded(vault), f"refs/heads/team/{tool}\n", f"{_BRANCH} after {tool}")
        vault.put({_BRANCH: None})


@case("state/recorded-branch-counts", "concurrent", "STATE-1 HAND-3")
def recorded_branch_counts(world: World) -> None:
    vault = world.vault()
    vault.git("branch", "team/main")
    vault.git("pack-refs", "--all")
    vault.put({_BRANCH: "refs/heads/team/main\n"})
    ada = world.start(vault)
    refuse(vault, ada, "busy", "memory_write", **_NEW)
    expect_equal(_recorded(vault), "refs/heads/team/main\n", f"{_BRANCH} after a refusal")
    vault.git("switch", "--quiet", "team/main")
    remember(world, ada, "On the recorded branch.")
    vault.git("switch", "--quiet", "main")
    vault.put({_BRANCH: "refs/heads/main\n"})
    remember(world, ada, "On the branch that another program recorded.")
    vault.git("switch", "--quiet", "team/main")
    with unchanged(vault):
        ada.refused("busy", "memory_sync")
    vault.git("branch", "--quiet", "--delete", "--force", "main")
    vault.git("tag", "main")
    remember(world, ada, "On the only branch that is left.")

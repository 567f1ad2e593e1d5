"""What only the work tree has: a pull or a recovery must not lose it, nor a sync leak it."""

import string
from collections.abc import Iterator
from contextlib import contextmanager

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, path_of
from herdbook_conformance.cases.recovery import (
    Files,
    expect_listed,
    expect_on_disk,
    revision,
    swapped,
)
from herdbook_conformance.cases.tool_support import record
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import body_of, note, remember
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World


def _token(world: World) -> str:
    return "ghp_" + "".join(world.random.choices(string.ascii_letters + string.digits, k=36))


def _expect_uncommitted(vault: Repo, token: str) -> None:
    found = vault.git("log", "--format=", "--name-only", f"-S{token}")
    expect_equal(found, "", "the committed files that have the credential")


@contextmanager
def _pulling(world: World, before: Files, after: Files) -> Iterator[Repo]:
    """A clone that has `before`, with `after` waiting upstream. It syncs as the block ends."""
    remote = world.remote(before)
    vault, other = world.clone(remote), world.clone(remote)
    other.commit(after)
    other.git("push", "--quiet")
    yield vault
    world.start(vault).ok("memory_sync")


def _emptied_folders() -> tuple[Files, Files]:
    """The last committed files of some folders, and what a person keeps beside each."""
    kept = {"a": ".env", "b": "draft.txt~", "c": ".private/key.txt", "d": "ignored.log"}
    last = {f"notes/{folder}/last.txt": folder for folder in kept}
    mine = {f"notes/{folder}/{name}": "Mine." for folder, name in kept.items()}
    last |= note("m", "Text.")
    mine |= {"memories/project/.m.md.swp": "Mine.", ".git/info/exclude": "*.log\n"}
    return last, mine


@case("sync/emptied-folder-keeps-a-persons-files", "sync", "LOCK-8 VERSION-3")
def emptied_by_a_pull(world: World) -> None:
    last, mine = _emptied_folders()
    with _pulling(world, last, dict.fromkeys(last)) as vault:
        vault.put(mine)
    expect_on_disk(vault, {**dict.fromkeys(last), **mine}, "after a pull")


@case("recovery/emptied-folder-keeps-a-persons-files", "concurrent", "LOCK-7 LOCK-8 VERSION-3")
def emptied_by_recovery(world: World) -> None:
    (last, mine), (vault, ada) = _emptied_folders(), world.solo()
    with swapped(vault, last, dict.fromkeys(last)):
        vault.put(mine)
    remember(world, ada, "Another memory.")
    expect_on_disk(vault, {**dict.fromkeys(last), **mine}, "after recovery")


@case("hand/emptied-folder-keeps-a-persons-files", "concurrent", "HAND-2 VERSION-3")
def emptied_by_a_call(world: World) -> None:
    side = file_of("The other side.")
    vault = world.vault({**note("m", "Text."), **record("m", side)})
    mine = {f"{folder}/.draft": "Mine." for folder in ("conflicts/m", "memories/project")}
    vault.put(mine)
    world.start(vault).ok("memory_delete", id="m", resolve=[revision(side)])
    expect_on_disk(vault, mine, "after a forget that settled a record")


@case("recovery/other-file-saved-as-it-is-removed", "concurrent", "LOCK-8 MERGE-12")
def other_file_saved_as_it_is_removed(world: World) -> None:
    vault, ada = world.solo()
    paths = "notes/plan.txt", "profiles/team.yaml", "memories/project/notes.txt"
    saved = {path: f"name: saved-{n}\n" for n, path in enumerate(paths)}
    with swapped(vault, dict.fromkeys(paths, "name: old\n"), dict.fromkeys(paths)):
        vault.put(saved)
    remember(world, ada, "Another memory.")
    for path, text in saved.items():
        places = path, f"conflicts/_files/{revision(text)}/{path}"
        found = [file.read_text() for place in places if (file := vault.path / place).is_file()]
        expect(text in found, f"what was saved in {path} is neither there nor in a record")


@case("stale/every-kind-of-unreadable-file", "concurrent", "LOCK-8 STALE-1 STALE-3")
def every_kind_of_unreadable_file(world: World) -> None:
    """An editor that saves in place empties the file first."""
    vault, ada = world.solo()
    kinds = b"", b"---\n", b"Latin-1: \xe9\n", file_of(importance="high").encode()
    saved = {path_of(f"m{n}"): data for n, data in enumerate(kinds)}
    before = dict.fromkeys(saved, file_of("a"))
    with swapped(vault, before, dict.fromkeys(saved, file_of("a\nx"))):
        vault.put(saved)
    ada.ok("memory_sync")
    for path, data in saved.items():
        expect_equal((vault.path / path).read_bytes(), data, f"the unreadable {path}")
    expect_listed(vault, before)
    vault.put(dict.fromkeys(saved, file_of("a\ny")))
    ada.ok("memory_sync")
    for n in range(len(kinds)):
        expect_equal(body_of(vault, f"m{n}"), "a\nx\ny", "a mended body")


@case("hand/credential-in-every-place", "sync", "HAND-2 SAFE-1")
def credential_in_every_place(world: World) -> None:
    token = _token(world)
    vault = world.vault(note("m", "Text."))
    files = {
        **record("m", file_of(token)),
        f"conflicts/m/{revision('Other.')}.json": f'{{"fields":["body"],"author":"{token}"}}\n',
        f"conflicts/_files/{revision(token)}/notes/plan.txt": token,
        path_of("forgotten", "_archive"): file_of(token),
        ".herdbook/config.yaml": f"format: 1\n# {token}\n",
    }
    vault.put(files)
    world.start(vault).call("memory_sync")
    _expect_uncommitted(vault, token)
    expect_on_disk(vault, files, "after a sync")


@case("hand/credential-that-a-pull-meets", "sync", "HAND-2 SAFE-1 LOCK-8")
def credential_that_a_pull_meets(world: World) -> None:
    """The merge of such a file, and the record of its dispute, are hand edits like any other."""
    token = _token(world)
    before = {**note("merged", "a\nb"), **note("disputed", "Port 80"), "plan.txt": "Old.\n"}
    after = {**note("merged", "A\nb"), **note("disputed", "Port 81"), "plan.txt": "New.\n"}
    with _pulling(world, before, after) as vault:
        vault.put({**note("merged", f"a\nb\n{token}"), **note("disputed", token)})
        vault.put({"plan.txt": token})
    world.start(vault).call("memory_sync")
    _expect_uncommitted(vault, token)

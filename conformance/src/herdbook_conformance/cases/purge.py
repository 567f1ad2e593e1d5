"""Following a purge that someone else made."""

import json

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, path_of, write
from herdbook_conformance.cases.purge_support import (
    HELD,
    KEPT,
    MARKER,
    MARKER_2,
    MARKER_3,
    OLD,
    ROOT,
    SECOND,
    SECRET,
    THIRD,
    cloned,
    expect_diverged,
    follow,
    memory_history,
    purged_of_memory,
    purged_of_text,
    shown,
    text_history,
)
from herdbook_conformance.repo import revision_of
from herdbook_conformance.rewriting import (
    extended,
    publish,
    recorded,
    without_text,
)
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World


@case("purge/a-text", "purge", "PURGE-4 PURGE-5")
def text(world: World) -> None:
    old = text_history()
    scene, new = cloned(world, old), purged_of_text(old)
    beside = world.start(scene.clone, "bo")
    shown(beside, old)
    follow(world, scene, old, new, SECRET)
    expect_equal(scene.clone.git("rev-list", "--count", "HEAD"), str(len(new)), "the commits")
    expect_equal(scene.clone.git("status", "--porcelain"), "", "git status")
    expect(SECRET not in shown(beside, old), "another server in the clone still gives the text")
    body = scene.ada.ok("memory_read", id=HELD)["memory"]["body"]
    expect_equal(body, f"Text.\nThe word is {MARKER}.", "the body")


@case("purge/a-memory", "purge", "PURGE-4 PURGE-5")
def memory(world: World) -> None:
    old = memory_history()
    scene, new = cloned(world, old), purged_of_memory(old)
    follow(world, scene, old, new, SECRET)
    expect_equal(scene.clone.paths(), sorted(new[-1].files), "the committed files")
    expect_equal(scene.clone.git("status", "--porcelain"), "", "git status")


@case("purge/a-text-in-unpushed-work", "purge", "PURGE-4 PURGE-5")
def unpushed_text(world: World) -> None:
    old = text_history()
    scene = remote, clone, ada = cloned(world, old)
    new_id = write(ada, f"About {SECRET}", body=f"Again {SECRET}.", description=SECRET)["id"]
    ada.ok("memory_update", id=HELD, description="Mine")
    # Only a commit in between has the text.
    between = ada.ok("memory_update", id=KEPT, append=SECRET)["memory"]["revision"]
    ada.ok("memory_update", id=KEPT, body="gamma\nbeta", base_revision=between)
    clone.put({f"mine/{SECRET}.txt": f"Mine: {SECRET}\n"})
    clone.git("add", "mine")
    clone.git("commit", "--quiet", "-m", f"Keep {SECRET}", f"--author={SECRET} <a@example.invalid>")
    clone.put({path_of(OLD): file_of(f"Typed {SECRET}.")})
    # Upstream went on both before and after the purge.
    unseen = extended(old, {"before.txt": f"{SECRET}\n"})
    new = extended(purged_of_text(unseen), {path_of(KEPT): file_of("alpha\ndelta")})
    follow(world, scene, old, new, SECRET)
    for id, parts in {
        new_id: [f"Again {MARKER}."],
        HELD: ["Mine", f"The word is {MARKER}."],
        KEPT: ["gamma\ndelta"],
        OLD: [f"Typed {MARKER}."],
    }.items():
        found = remote.text_of(id)
        expect(all(part in found for part in parts), f"upstream's {id} lacks {parts}: {found!r}")
    expect_equal(remote.show(f"mine/{MARKER}.txt"), f"Mine: {MARKER}\n".encode(), "a local file")
    expect_equal([p for p in remote.paths() if p.startswith("conflicts/")], [], "the records")
    log = remote.git("log", "--format=%an: %s").splitlines()
    for line in f"ada: remember: About {MARKER}", f"{MARKER}: Keep {MARKER}":
        expect(line in log, f"no replayed commit is {line!r}: {log}")


@case("purge/a-memory-in-unpushed-work", "purge", "PURGE-4 PURGE-5")
def unpushed_memory(world: World) -> None:
    old = memory_history()
    scene = remote, clone, ada = cloned(world, old)
    ada.ok("memory_update", id=HELD, append=SECOND, type="feedback")
    ada.ok("memory_update", id=KEPT, append="gamma")
    proposal = f"proposals/{HELD}/prop_{'b' * 12}.md"
    clone.commit({proposal: file_of(SECOND), "mine.txt": "Mine.\n"})
    clone.put({path_of(HELD, "memories/feedback"): file_of(f"Typed {SECOND}.")})
    new = purged_of_memory(old)
    follow(world, scene, old, new, SECRET, SECOND)
    expect_equal(remote.paths(), sorted([*new[-1].files, "mine.txt"]), "upstream's files")
    expect("beta\ngamma" in remote.text_of(KEPT), "an unpushed change to another memory is lost")


@case("purge/a-contradiction-is-recorded", "purge", "PURGE-4 PURGE-5")
def contradiction(world: World) -> None:
    old = text_history()
    scene = remote, clone, _ = cloned(world, old)
    clone.commit({path_of(KEPT): file_of(f"{SECRET}\nbeta")})
    new = extended(purged_of_text(old), {path_of(KEPT): file_of("omega\nbeta")})
    follow(world, scene, old, new, SECRET)
    side = file_of(f"{MARKER}\nbeta").encode()
    expect_equal(remote.show(f"conflicts/{KEPT}/{revision_of(side)}.md"), side, "the record")
    expect("omega\nbeta" in remote.text_of(KEPT), "upstream's side does not stand")


@case("purge/other-spellings", "purge", "PURGE-4 PURGE-5")
def spellings(world: World) -> None:
    plain = f'{SECRET} is Zoë\'s "word" for the {SECOND} door'
    escaped, quoted = json.dumps(plain)[1:-1], plain.replace("'", "''")
    wrapped, cut = plain.replace(" for ", "\nfor "), plain[:24]

    def files(name: str) -> dict[str, str]:
        body = f"Text.\n\nSay {wrapped} twice."
        return {
            f"{name}.json": f'{{"say": "{escaped}"}}\n',
            path_of(name): file_of(body, description=f"'Say {quoted}'"),
        }

    old = extended(ROOT, {path_of(OLD): file_of(f"Say {plain} once.")})
    old = extended(old, files(HELD), f"remember: {cut}…")
    scene = cloned(world, old)
    scene.clone.commit(files("mem_mine"), f"Mine: {cut}…")
    new = recorded(without_text(old, MARKER, plain, escaped, quoted, wrapped, cut), MARKER)
    follow(world, scene, old, new, SECRET, SECOND)
    found = scene.remote.show("mem_mine.json")
    expect_equal(found, f'{{"say": "{MARKER}"}}\n'.encode(), "an unpushed file")


@case("purge/hashes-may-change", "purge", "PURGE-4 PURGE-5")
def hashes(world: World) -> None:
    side, base = file_of(f"Other {SECRET}."), file_of(f"Text {SECRET}.")
    twins = {
        revision_of(text.encode()): revision_of(text.replace(SECRET, MARKER).encode())
        for text in (side, base)
    }
    record, was = twins
    note = f'{{"base":"{was}","fields":["body"],"path":"{path_of(HELD)}","author":"bo"}}\n'
    old = extended(ROOT, {path_of(HELD): base}, f"Note\n\nRequest-Id: {'1' * 32} {'2' * 32}")
    files = {f"conflicts/{HELD}/{record}.md": side, f"conflicts/{HELD}/{record}.json": note}
    old = extended(old, files, "Follows 12ab34c")
    new = without_text(old, MARKER, SECRET)
    for before, after in {**twins, "12ab34c": "56de78f", "2" * 32: "0" * 32}.items():
        new = without_text(new, after, before)
    scene = cloned(world, old)
    follow(world, scene, old, recorded(new, MARKER), SECRET)
    records = [one["revision"] for one in scene.ada.ok("memory_read", id=HELD)["conflicts"]]
    expect_equal(records, [twins[record]], "the open records")


@case("purge/several", "purge", "PURGE-4 PURGE-5")
def several(world: World) -> None:
    old = extended(memory_history(), {"a.txt": f"One {SECOND}, two {THIRD}, three zqxlater.\n"})
    scene = remote, clone, _ = cloned(world, old)
    clone.commit({"mine.txt": f"{THIRD} {SECOND}\n"})
    new = recorded(without_text(purged_of_memory(old), MARKER_2, SECOND), MARKER_2)
    new = recorded(without_text(extended(new, {"b.txt": THIRD}), MARKER_3, THIRD), MARKER_3)
    follow(world, scene, old, new, SECRET, SECOND, THIRD)
    expect_equal(remote.show("mine.txt"), f"{MARKER_3} {MARKER_2}\n".encode(), "a local file")


@case("purge/one-after-another", "purge", "PURGE-4 PURGE-5 PURGE-6")
def in_turn(world: World) -> None:
    old = extended(text_history(), {"a.txt": f"One {SECOND}.\n"})
    scene, first = cloned(world, old), purged_of_text(old)
    follow(world, scene, old, first, SECRET)
    again = without_text(first, MARKER, SECOND)
    expect_diverged(world, scene, {"a rewrite under a record that is not new": again})
    second = recorded(without_text(first, MARKER_2, SECOND), MARKER_2)
    follow(world, scene, first, second, SECOND)


@case("purge/all-that-git-keeps", "purge", "PURGE-5")
def leftovers(world: World) -> None:
    old = text_history()
    scene = _, clone, _ = cloned(world, old)
    clone.git("branch", "backup")
    clone.git("tag", "-a", "-m", f"With {SECRET}", "v1", "HEAD~")
    clone.commit({"dropped.txt": SECRET}, f"Dropped {SECRET}")
    clone.git("reset", "--quiet", "--hard", "HEAD~")
    clone.put({path_of(KEPT): file_of(f"Stashed {SECRET}.")})
    clone.git("stash", "--quiet")
    clone.git("gc", "--quiet")
    clone.put({"staged.txt": f"Staged {SECRET}.", "untracked.txt": f"Loose {SECRET}."})
    clone.git("add", "staged.txt")
    clone.put({path_of("mem_broken"): f"---\nnot a key\n---\n{SECRET}\n"})
    follow(world, scene, old, purged_of_text(old), SECRET)


@case("purge/after-a-plain-fetch", "purge", "PURGE-4 PURGE-5")
def fetched(world: World) -> None:
    old = text_history()
    scene, new = cloned(world, old), purged_of_text(old)
    publish(world, scene.remote, new)
    scene.clone.git("fetch", "--quiet")
    follow(world, scene, old, new, SECRET)

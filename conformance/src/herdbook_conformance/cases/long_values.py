"""Long texts and lists, which a program may be tempted to cut, or to compare by a part."""

import json

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import (
    expect_like,
    file_of,
    for_now,
    ids,
    path_of,
    refuse,
    write,
)
from herdbook_conformance.cases.tool_support import expect_counted, record, revision
from herdbook_conformance.client import Json
from herdbook_conformance.scenes import note, rival, sync
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import World

_MOST = {"tags": 64, "evidence": 32, "supersedes": 64}
_PAGES = "".join(f"Line {n} is one of the many in this long text.\n\n" for n in range(700))


def _variants(text: str) -> list[str]:
    """All have one length. After the first, each differs in the middle or at the end."""
    return [f"{text}Port {a}.\n\n{text}Port {b}." for a, b in ("00", "01", "10")]


@case("write/long-texts-are-compared-whole", "core", "TOOL-5 TOOL-7 UPDATE-4", shared=True)
def compared_whole(world: World) -> None:
    vault, ada = world.solo()
    name, bodies = world.word(), _variants(_PAGES)
    made = [write(ada, name, body=body)["id"] for body in bodies]
    try:
        expect_equal(len({*made}), 3, "the memories of three long bodies that differ by a digit")
        for body in bodies[1:]:
            found = ada.ok("memory_update", id=made[0], body=body)["memory"]["body"]
            expect(found == body, "an update of one digit in a long body was passed over")
        for text in bodies[:2]:
            found = ada.ok("memory_update", id=made[1], append=text)["memory"]["body"]
            expect(found.endswith(text), "a long append was taken for a resend of another")
    finally:
        vault.commit(dict.fromkeys(map(path_of, made)))


@case("search/long-words-and-late-ones", "core", "TOOL-10", shared=True)
def long_words(world: World) -> None:
    """Indexes often leave out long words, and all after the first so many."""
    vault, ada = world.solo()
    id, tag = world.new_id(), world.word()
    name, description, item, digest, longest, late, last = (
        (world.word() * 30)[:length] for length in (100, 200, 100, 64, 300, 13, 13)
    )
    tags = [tag, item, *(f"t{n}" for n in range(70)), last]
    keys = {"name": name, "description": description, "tags": json.dumps(tags)}
    body = " ".join([digest, longest, *(f"n{n}" for n in range(11_000)), late])
    with for_now(vault, note(id, body, **keys)):
        for word in name, description, item, digest, longest, late, last:
            found = ada.ok("memory_search", query=word, tags=[last])["results"]
            expect_equal(ids(found), [id], f"what a word of {len(word)} letters finds")


@case("limit/what-is-past-one-stays-whole", "core", "LIMIT-2 FILE-11", shared=True)
def past_a_limit_stays_whole(world: World) -> None:
    """A change to another field may be refused for them (LIMIT-1), but never cuts them."""
    vault, ada = world.solo()
    id = world.new_id()
    values: Json = {"name": "n" * 101, "description": "d" * 201, "profile": "p" * 201}
    values |= {"importance": 11, "confidence": 2, "supersedes": [f"m{n}" for n in range(65)]}
    values |= {"tags": ["t" * 101, *(f"t{n}" for n in range(64))]}
    values |= {"evidence": ["e" * 2001, *(f"e{n}" for n in range(32))]}
    blocks = {key: json.dumps(value) for key, value in values.items()}
    vault.commit(note(id, "Text.", **blocks))
    calls: list[tuple[str, Json]] = [
        ("memory_update", {"append": "More.", "kind": "fact"}),
        ("memory_update", {"type": "user", "base_revision": revision(file_of(**blocks))}),
        ("memory_delete", {}),
    ]
    try:
        for tool, arguments in calls:
            reply = ada.call(tool, id=id, **arguments)
            expect(reply.ok or reply.code in ("too_large", "invalid"), f"{tool}: {reply.code}")
            text = vault.text_of(id)
            cut = [key for key, block in blocks.items() if f"\n{key}: {block}\n" not in text]
            expect_equal(cut, [], f"the blocks that {tool} with {list(arguments)} changed")
    finally:
        vault.commit({vault.path_of(id) or path_of(id): None})


@case("sync/lists-merge-past-their-limits", "sync", "MERGE-8 LIMIT-2", shared=True)
def lists_merge_past_their_limits(world: World) -> None:
    """Each side is within the limits, and no writer is there to be refused."""
    pair, id = world.pair(), world.new_id()

    def lists(*sides: str) -> dict[str, list[str]]:
        return {key: [f"{s}{n}" for s in sides for n in range(_MOST[key])] for key in _MOST}

    def side(mark: str) -> dict[str, str]:
        return note(id, "Text.", **{key: json.dumps(items) for key, items in lists(mark).items()})

    pair.a.commit(note(id, "Text."))
    sync(pair)
    rival(pair, side("theirs"))
    pair.a.commit(side("mine"))
    sync(pair)
    wanted = {"memory": lists("theirs", "mine"), "conflicts": []}
    expect_like(pair.ada.ok("memory_read", id=id), wanted, "the merged memory")


@case("record/many-of-one-memory", "core", "RECORD-5 UPDATE-7 TOOL-3", shared=True)
def many_of_one_memory(world: World) -> None:
    vault, ada = world.solo()
    id, sides = world.new_id(), sorted((file_of(f"Port {n}") for n in range(110)), key=revision)
    records = {path: text for side in sides for path, text in record(id, side).items()}
    with for_now(vault, note(id, "Port") | records):
        expect_counted(ada.ok("memory_read", id=id), "conflicts", len(sides))
        ada.ok("memory_update", id=id, resolve=[revision(sides[0]), revision(sides[-1])])
        left = {path for path in vault.paths() if path.startswith(f"conflicts/{id}/")}
        gone = {*record(id, sides[0]), *record(id, sides[-1])}
        expect_equal(records.keys() - left, gone, "the files that were removed")


@case("limit/reached-by-merging", "core", "LIMIT-1", shared=True)
def reached_by_merging(world: World) -> None:
    """The given list is within its limit, and so is the current one."""
    vault, ada = world.solo()
    id, other = world.new_id(), world.new_id()
    given = {"tags": "one", "evidence": "path:README.md", "supersedes": other}
    full = {key: json.dumps([f"m{n}" for n in range(count)]) for key, count in _MOST.items()}
    vault.commit(note(id, "Text.") | note(other, "Text."))
    with for_now(vault, note(id, "Text.", **full)):
        start = {"id": id, "base_revision": revision(file_of())}
        for key, item in given.items():
            refuse(vault, ada, "too_large invalid", "memory_update", **start, **{key: [item]})

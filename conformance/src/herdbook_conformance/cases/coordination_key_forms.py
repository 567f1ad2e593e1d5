"""Keys in their untidy forms: in calls, in files, and in merges."""

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import (
    expect_like,
    file_of,
    for_now,
    ids,
    path_of,
    plant,
    refuse,
    write,
)
from herdbook_conformance.client import Json
from herdbook_conformance.coordinating import NEW, file_for, granted, id_of
from herdbook_conformance.scenes import note, rival, sync
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import PROJECT, Pair, World

_SPACE = "\t\n\x0b\x0c\r\x1c\x1d\x1e\x1f \x85\xa0\u1680\u2000\u200a\u2028\u2029\u202f\u205f\u3000"


@case("key/trimming-and-folding", "coordination", "KEY-1 KEY-2 KEY-6", shared=True)
def trimming_and_folding(world: World) -> None:
    vault, ada = world.solo()
    word = world.word()
    for key in (
        f"\ufeff{word}\ufeff",
        f"\u200b{word}\u180e",
        f"\ufb01\u2460 {word}",
        f"/{word}//./  b/",
        f"key:{word}",
        word.ljust(200, "k"),
    ):
        memory = write(ada, "N", key=_SPACE + key + _SPACE)
        expect_like(memory, {"id": id_of(key), "key": key}, f"the memory with the key {key!a}")
        found = ada.ok("memory_read", id=f"key:{_SPACE}{key}{_SPACE}")["memory"]
        expect_like(found, {"id": id_of(key), "key": key}, f"the memory at key:{key!a}")
    for bad in ("\x1ba", "a\x01", "a\rb", "a\x80", "a\x85b", _SPACE, "\u0958" * 101):
        refuse(vault, ada, "invalid", "memory_write", **NEW, key=bad)
    for profile in (
        "\u039f\u0394\u039f\u03a3",
        "\u03bf\u03c2 \u00b5\u017f",
        "\u1e9e\ufb01\u2460",
        "\u0130I\u0131",
        "\u13a0\uab70",
        "\u00c9E\u0301",
        "a\u0345\u0301",
    ):
        found = write(ada, "N", key=word, profile=profile)
        expect_equal(found["id"], id_of(word, profile), f"the id under {profile!a}")
    scope = {"profile": f"acme/{word}"}
    keys = {"007", "1.0", "true", "~", "[a]", "'a'", "2026-04-14"}
    for key in keys:
        write(ada, word, key=key, **scope)
    listed = ada.ok("memory_list", **scope)["memories"]
    for items in (listed, ada.ok("memory_search", query=word, **scope)["results"]):
        expect_equal({item["key"] for item in items}, keys, "the keys in a list or search")


@case("key/in-other-projects", "coordination", "KEY-2 KEY-5 KEY-6 CLAIM-1 CLAIM-3")
def in_other_projects(world: World) -> None:
    vault = world.vault()
    nowhere = world.start(vault, cwd=world.folder("nowhere"))
    expect_equal(write(nowhere, "N", key="build/steps")["id"], "mem_e9of87hq2mjw", "the id")
    nowhere.ok("memory_read", id="key:build/steps")
    granted(nowhere, "build/steps")
    code = world.project("https://git.example.invalid/Acme/API.git")
    ada = world.start(vault, cwd=code.path)
    expect_equal(write(ada, "N", key="Build/Steps")["id"], "mem_nvb60lcwis28", "the id")
    ada.ok("memory_read", id="key:Build/Steps")
    names = ("build/steps", "Build/Steps", "caf\u00e9")
    for name in names:
        granted(ada, name)
    files = {file_for("build/steps", None), *map(file_for, names)}
    expect_equal(files - set(vault.paths()), set(), "the claims' files that are missing")
    listed = [
        [one["name"] for one in agent.ok("memory_claim")["claims"]] for agent in (nowhere, ada)
    ]
    expect_equal(listed, [["build/steps"], sorted(names)], "each project's claims")


@case("key/read-as-text", "coordination", "KEY-3", shared=True)
def read_as_text(world: World) -> None:
    vault, ada = world.solo()
    values = {
        "007": "007",
        "true # yes": "true",
        "|\n  two words": "two words",
        '"\\u3000a\\x1f"': "a",
        "~": None,
        "' '": None,
        "\n  - a": None,
        "|\n  two\n  lines": None,
    }
    memories = {world.new_id(): value for value in values}
    with for_now(vault, {path_of(id): file_of(key=value) for id, value in memories.items()}):
        for id, value in memories.items():
            found = ada.ok("memory_read", id=id)["memory"].get("key")
            expect_equal(found, values[value], f"the key of a file with `key: {value}`")


@case("key/what-stands-at-its-id", "coordination", "KEY-4", shared=True)
def what_stands_at_its_id(world: World) -> None:
    vault, ada = world.solo()
    moved, typed, gone, broken, twin, hand = (world.word() for _ in range(6))
    expired = file_of("Old.", key=moved, profile=PROJECT, expires_at="2020-01-01")
    vault.commit(
        {
            path_of(id_of(moved), "memories/user"): expired,
            path_of(id_of(gone), "_archive"): file_of("Old.", key="another", tags="old"),
        }
    )
    vault.put(untracked := note(id_of(typed), "Old.", key=typed, profile=PROJECT))
    for key in (moved, typed):
        result = ada.ok("memory_write", **NEW, key=key)
        expect_like(result, {"created": False, "memory": {"body": "Old."}}, "the result")
    for path, text in untracked.items():
        expect_equal((vault.path / path).read_text(), text, "the file that a person made")
    vault.commit(untracked)
    result = ada.ok("memory_write", **NEW | {"type": "user"}, key=gone)
    expect_like(result, {"created": True, "memory": {"key": gone, "tags": []}}, "the result")
    found = [path for path in vault.paths() if id_of(gone) in path]
    expect_equal(found, [path_of(id_of(gone), "memories/user")], "its files")
    with for_now(vault, {path_of(id_of(broken)): "---\nname: Never closed\n"}):
        refuse(vault, ada, "invalid", "memory_write", **NEW, key=broken)
    write(ada, twin)
    expect_equal(write(ada, twin, key=twin)["id"], id_of(twin), "the id beside an equal memory")
    vault.commit(note(id_of(hand), "Text.", name=hand, key=hand, type="project", profile=PROJECT))
    expect(write(ada, hand)["id"] != id_of(hand), "a write with no key gave a keyed memory")


@case("key/stays-in-its-profile", "coordination", "KEY-5", shared=True)
def stays_in_its_profile(world: World) -> None:
    vault, ada = world.solo()
    key = world.word()
    ours, everyones, street = (
        write(ada, "N", key=key, profile=profile)["id"]
        for profile in (PROJECT, "global", "Stra\u00dfe")
    )
    plain = plant(world, vault)
    for id, change in (
        (ours, {"key": key, "append": "More."}),
        (plain, {"key": world.word(), "append": "More."}),
        (ours, {"profile": None}),
        (everyones, {"profile": PROJECT}),
        (street, {"profile": PROJECT}),
    ):
        refuse(vault, ada, "invalid", "memory_update", id=id, **change)
    ada.ok("memory_update", id=street, profile="STRASSE", append="More.")
    ada.ok("memory_update", id=everyones, profile="global", append="More.")
    moved = ada.ok("memory_update", id=ours, type="user", name="Other")["memory"]
    expect_like(moved, {"id": ours, "key": key}, "the memory with another type")
    typed = plant(world, vault, key=world.word(), profile=PROJECT)
    ada.ok("memory_update", id=typed, profile="acme/other")


@case("key/as-an-id", "coordination", "KEY-6", shared=True)
def as_an_id(world: World) -> None:
    vault, ada = world.solo()
    key = world.word() + "\u00e9"
    address = f"key:{key[:-1]}e\u0301"
    for tool, more in (
        ("memory_update", {"append": "More."}),
        ("memory_delete", {}),
        ("memory_history", {}),
    ):
        refuse(vault, ada, "not_found", tool, id=address, **more)

    def expect_named(memory: Json, when: str) -> None:
        changes = ada.ok("memory_history", id=address)["changes"]
        expect_equal(set(ids(changes)), {memory["id"]}, f"whose history a key gives {when}")
        ada.ok("memory_read", id=address, revision=memory["revision"])

    everyones = write(ada, "N", key=key, profile="global")
    ada.ok("memory_delete", id=address)
    expect_named(everyones, "with only a forgotten global memory")
    everyones, ours = write(ada, "M", key=key, profile="global"), write(ada, "N", key=key)
    expect_named(ours, "with two live memories")
    for part in (key[:-1], key.upper()):
        ada.refused("not_found", "memory_read", id=f"key:{part}")
    for memory in (ours, everyones, ours):
        expect_equal(ada.ok("memory_delete", id=address)["id"], memory["id"], "the deleted one")
    expect_named(ours, "with two forgotten memories")
    ada.refused("not_found", "memory_read", id=address)


@case("key/prefix-is-plain-text", "coordination", "KEY-8", shared=True)
def prefix_is_plain_text(world: World) -> None:
    vault, ada = world.solo()
    word = world.word()
    scope: Json = {"profile": f"acme/{word}"}
    keys = ("a*", "a.b", "a[b]", "ab", "a\\b", "\U0001f411" * 200, *(f"z{n}" for n in range(12)))
    files = note(world.new_id(), word, key="[a]", **scope)
    for key in keys:
        files |= note(id_of(key, scope["profile"]), word, key=f"'{key}'", **scope)
    with for_now(vault, files):
        for start in ("a*", "a.", "a[", "a?", "a\\", " a", "ab", "b", "[", keys[5]):
            wanted = [key for key in keys if key.startswith(start)]
            terms = scope | {"key_prefix": start, "limit": 1}
            listed = ada.ok("memory_list", **terms)
            expect_equal(listed["total"], len(wanted), f"the total under {start!r}")
            for items in (
                listed["memories"],
                ada.ok("memory_search", query=word, **terms)["results"],
            ):
                expect_equal([one["key"] for one in items], wanted, f"the keys under {start!r}")
        ada.ok("memory_list", key_prefix="e\u0301" * 200)
        for bad in ("k" * 201, "a\n", "\x9f", "\u2028"):
            ada.refused("invalid", "memory_list", key_prefix=bad)
            ada.refused("invalid", "memory_search", query=word, key_prefix=bad)


def _merged(pair: Pair, rows: list[tuple[Json | None, Json, Json]]) -> list[Json]:
    """What a read gives after a sync of each base, current and incoming side."""
    names = [f"{pair.remote.head()[:12]}-{at}" for at in range(len(rows))]

    def side(at: int) -> dict[str, str]:
        versions = zip(names, (row[at] for row in rows), strict=True)
        return {
            path_of(id, keys.pop("folder", "memories/project")): file_of(**keys)
            for id, version in versions
            if (keys := dict(version or {}))
        }

    rival(pair, bases := side(0))
    sync(pair)
    rival(pair, {**dict.fromkeys(bases), **side(1)})
    pair.a.commit({**dict.fromkeys(bases), **side(2)})
    sync(pair)
    found = [pair.ada.ok("memory_read", id=id) for id in names]
    found = [one | {"text": pair.a.text_of(one["memory"]["id"])} for one in found]
    pair.a.commit(dict.fromkeys(path for path in pair.a.paths() if names[0][:12] in path))
    sync(pair)
    return found


@case("key/no-key-merges-as-unknown", "coordination", "KEY-3", shared=True)
def no_key_merges_as_unknown(world: World) -> None:
    def side(key: str, body: str = "a") -> Json:
        return {"key": key, "body": body}

    one, both = _merged(
        world.pair(),
        [
            (side("[a]"), side("[a]", "b"), side("[a, c]")),
            (side("[a]"), side("[a, b]"), side("[a, c]")),
        ],
    )
    expect_like(one, {"conflicts": [], "memory": {"body": "b"}}, "the merged memory")
    expect("\nkey: [a, c]\n" in one["text"], f"one side's change is lost: {one['text']!r}")
    expect_like(both, {"conflicts": [{"fields": ["key"]}]}, "the memory that both changed")
    expect("\nkey: [a, b]\n" in both["text"], f"current's does not stand: {both['text']!r}")


@case("key/apart-or-not", "coordination", "KEY-9", shared=True)
def apart_or_not(world: World) -> None:
    def side(body: str, year: int | None, **more: object) -> Json:
        born = {"created_at": f"{year}-01-01"} if year else {}
        return {"key": "k", "body": body, **born, **more}

    base, ada, bo = side("a\nb", 2020), {"author": "ada"}, {"author": "bo"}
    merged: Json = {"conflicts": [], "memory": {"body": "A\nB"}}
    apart: Json = {"conflicts": [{"fields": ["body"]}], "memory": {"body": "A\nb"}}
    authors: Json = {"conflicts": [{"fields": ["author"]}]}
    rows: list[tuple[Json | None, Json, Json, Json]] = [
        (base, side("A\nb", 2020), side("a\nB", 2020), merged),
        (base, side("A\nb", 2021), side("a\nB", 2020), merged),
        (base, side("A\nb", 2020), side("a\nB", 2021), merged),
        (side("a\nb", None), side("A\nb", None), side("a\nB", None), merged),
        (base, side("A\nb", 2021, key="~"), side("a\nB", 2022, key="~"), merged),
        (base, side("A\nb", 2021), side("a\nB", 2021), apart),
        (base | {"folder": "_archive"}, side("A\nb", 2021), side("a\nB", 2022), apart),
        (None, side("a", 2021, key="~", **ada), side("a", 2022, key="~", **bo), authors),
        (
            None,
            side("a", 2021, **ada),
            side("a", 2022, key="other", **bo),
            {"conflicts": [{"fields": ["key", "author"]}]},
        ),
        (
            side("a", 2020, tags="[old]", importance=7, **ada),
            side("a", 2022, tags="[old]", importance=7, **ada),
            side("a", 2021, tags="[new]", importance=0, **bo),
            {"conflicts": [], "memory": {"tags": ["old", "new"], "importance": 7, **ada}},
        ),
        (
            None,
            side("a", 2021, description="One"),
            side("a", 2022, description="Two"),
            {"conflicts": [{"fields": ["description"]}]},
        ),
    ]
    for row, found in zip(rows, _merged(world.pair(), [row[:3] for row in rows]), strict=True):
        expect_like(found, row[3], f"the merge of {row[:3]}")

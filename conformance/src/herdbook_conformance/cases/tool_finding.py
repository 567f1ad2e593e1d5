"""Finding things: earlier versions, lists, searches and history."""

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import (
    expect_like,
    file_of,
    for_now,
    ids,
    path_of,
    plant,
    unchanged,
    write,
)
from herdbook_conformance.cases.tool_support import UNREADABLE, record, revision
from herdbook_conformance.client import Json
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import note
from herdbook_conformance.verdicts import expect, expect_equal
from herdbook_conformance.world import CONFIG, World

_PLAIN_ACTIONS = ("remember", "update", "forget")


@case("read/no-other-file-is-a-version", "core", "TOOL-8 UPDATE-3", shared=True)
def no_other_file(world: World) -> None:
    """A typed file has no `id` key, so only its place says whose it is."""
    vault, ada = world.solo()
    id, word = world.new_id(), world.word()
    typed, named = f"{id}b", world.new_id()
    others = {path_of(typed): file_of(f"a\n{word}"), f"{word}.md": f"# {word}\n"}
    others[path_of(named)] = file_of(word, id=named)
    mine = file_of("a", supersedes=named)
    with for_now(vault, {path_of(id): mine, **others}), unchanged(vault):
        for other in typed, named:
            ada.ok("memory_read", id=other)
        for text in *others.values(), *CONFIG.values():
            ada.refused("not_found invalid", "memory_read", id=id, revision=revision(text))
            base = {"id": id, "base_revision": revision(text)}
            error = ada.refused("conflict", "memory_update", **base, importance=1)
            expect_like(error, {"memory": {"revision": revision(mine)}}, "error")


@case("read/versions-that-were-never-shown", "core", "TOOL-8 UPDATE-1", shared=True)
def never_shown(world: World) -> None:
    vault, ada = world.solo()
    id = world.new_id()
    here, there = path_of(id, "memories/feedback"), path_of(id, "memories/user")
    first, second, last = (file_of(f"{id}\n{line}") for line in ("b", "b\nc", "b\nc\nd"))
    vault.commit({here: first})
    vault.commit({here: UNREADABLE + id})
    vault.commit({here: None})
    vault.commit({there: second})
    vault.commit({there: last})
    for text, type in (first, "feedback"), (second, "user"), (last, "user"):
        memory = ada.ok("memory_read", id=id, revision=revision(text))["memory"]
        expect_like(memory, {"id": id, "revision": revision(text), "type": type}, "memory")
    broken = revision(UNREADABLE + id)
    with unchanged(vault):
        ada.refused("invalid not_found", "memory_read", id=id, revision=broken)
        ada.refused("conflict invalid", "memory_update", id=id, base_revision=broken, body="B")
    memory = ada.ok("memory_update", id=id, base_revision=revision(first), importance=1)["memory"]
    expect_like(memory, {"type": "user", "importance": 1, "body": f"{id}\nb\nc\nd"}, "memory")


@case("read/an-unreadable-memory", "core", "TOOL-8", shared=True)
def unreadable_memory(world: World) -> None:
    """Neither the committed version nor the one that was shown stands in for it."""
    vault, ada = world.solo()
    id = world.new_id()
    with for_now(vault, note(id, "Text.")):
        ada.ok("memory_read", id=id)
        vault.put({path_of(id): UNREADABLE})
        ada.refused("invalid", "memory_read", id=id)


@case("list/a-thousand-and-one", "core", "TOOL-9", shared=True)
def a_thousand_and_one(world: World) -> None:
    vault, ada = world.solo()
    tag = world.word()
    every = {world.new_id() for _ in range(1001)}
    with for_now(vault, {path_of(id): file_of(tags=tag, id=id) for id in every}):
        first = ada.ok("memory_list", tags=[tag], limit=1000, offset=0)
        last = ada.ok("memory_list", tags=[tag], limit=1000, offset=1000)
    sizes = [(len(page["memories"]), page["total"]) for page in (first, last)]
    expect_equal(sizes, [(1000, 1001), (1, 1001)], "the pages and their totals")
    expect({*ids(first["memories"] + last["memories"])} == every, "the pages miss a memory")


@case("list/sorts-before-it-cuts", "core", "TOOL-9", shared=True)
def sorts_before_it_cuts(world: World) -> None:
    vault, ada = world.solo()
    tag, made = world.word(), [world.new_id() for _ in range(5)]
    orders = {"updated": (2, 0, 4, 1, 3), "created": (4, 1, 0, 3, 2), "importance": (1, 3, 2, 4, 0)}
    files = {}
    for n, id in enumerate(made):
        u, c, i = (9 - order.index(n) for order in orders.values())
        # They differ only in their fractions.
        times = {
            "updated_at": f"2020-01-01T00:00:00.00{u}Z",
            "created_at": f"2019-01-01T00:00:00.{c}Z",
        }
        folder = "memories/user" if n % 2 else "memories/reference"
        files[path_of(id, folder)] = file_of(tags=tag, importance=f"1.{i}", **times)
    with for_now(vault, files):
        for sort, order in orders.items():
            for offset in 0, 2, 4:
                page = ada.ok("memory_list", tags=[tag], sort=sort, limit=2, offset=offset)
                wanted = [made[n] for n in order[offset : offset + 2]]
                expect_equal(ids(page["memories"]), wanted, f"by {sort}, from {offset}")


@case("list/expired-and-superseded-are-live", "core", "TOOL-9 TOOL-10", shared=True)
def still_live(world: World) -> None:
    vault, ada = world.solo()
    tag, expired, old, new = world.word(), *(world.new_id() for _ in range(3))
    files = note(expired, tag, tags=tag, expires_at="2001-01-01") | note(old, tag, tags=tag)
    vault.commit(files | note(new, tag, tags=tag, supersedes=old))
    listed = ada.ok("memory_list", tags=[tag])["memories"]
    found = ada.ok("memory_search", query=tag, tags=[tag])["results"]
    for items, what in (listed, "listed"), (found, "found"):
        expect_equal({*ids(items)}, {expired, old, new}, f"the memories that were {what}")


@case("list/names-three-unreadable-files", "core", "TOOL-9 TOOL-3", shared=True)
def three_unreadable(world: World) -> None:
    vault, ada = world.solo()
    word = world.word()
    paths = [path_of(world.new_id(), f"memories/{type}") for type in ("user", "project") * 2]
    with for_now(vault, dict.fromkeys(paths, UNREADABLE)):
        # Twice, and where nothing matches.
        for tool, more in [("memory_list", {}), ("memory_search", {"query": word})] * 2:
            warnings = str(ada.ok(tool, tags=[word], **more).get("warnings"))
            named = sum(path in warnings for path in paths)
            expect(named >= 3, f"{tool} names {named} of 4 unreadable files: {warnings:.300}")


@case("search/any-whole-word", "core", "TOOL-10", shared=True)
def any_whole_word(world: World) -> None:
    vault, ada = world.solo()
    tag = world.word()
    body = "# Heading\nIt is the x, or 5432.\n```\nfenced\n```\n**bold** ΣΟΦΊΑ Привет हिन्दी\nlast"
    keys = {
        "name": "first second",
        "description": "third fourth",
        "tags": f"[{tag}, fifth, a sixth]",
    }
    id = plant(world, vault, body, **keys)
    words = "first Second third FOURTH fifth sixth heading the IS X 5432 fenced bold last"
    for word in *words.split(), "σοφία", "пРИВЕТ", "हिन्दी":
        found = ada.ok("memory_search", query=word, tags=[tag])["results"]
        expect_equal(ids(found), [id], f"what {word} finds")


@case("search/any-text-is-a-query", "core", "TOOL-10 SAFE-2", shared=True)
def any_text(world: World) -> None:
    vault, ada = world.solo()
    word = world.word()
    id = plant(world, vault, word, tags=word)
    for mark in "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\n\U0001f404":
        ada.ok("memory_search", query=f"{mark} {mark}{mark}", tags=[word])
        if mark != "_":  # It may be part of a word.
            found = ada.ok("memory_search", query=f"{mark}{word}{mark}", tags=[word])["results"]
            expect_equal(ids(found), [id], f"what a word between two of {mark!r} finds")


@case("search/several-words", "core", "TOOL-10", shared=True)
def several_words(world: World) -> None:
    """The memory has each word of each query, in some field and in some order."""
    vault, ada = world.solo()
    tag, a, b, c = (world.word() for _ in range(4))
    id = plant(world, vault, f"{b} and not or near {c}", name=a, tags=f"[{tag}, body]")
    for query in (
        f"{c} {tag} {a}",
        f'"{c} {b}"',
        f"{a} -{b}",
        f"{a} NOT {b}",
        f"{a} AND",
        f"OR {a}",
        f"NEAR({a} {c})",
        f"body:{a}",
    ):
        found = ada.ok("memory_search", query=query, tags=[tag])["results"]
        expect_equal(ids(found), [id], f"what {query} finds")


@case("search/no-shared-word", "core", "TOOL-10", shared=True)
def no_shared_word(world: World) -> None:
    vault, ada = world.solo()
    tag = world.word()
    id = plant(world, vault, "Giraffes.", tags=tag)
    ada.ok("memory_search", query="giraffes", tags=[tag])
    vault.commit(note(id, "Staging runs Postgres.", tags=tag))
    for query in "xylophone", "giraffes", "xylophone OR jukebox", "-jukebox", "jukebox|.*":
        result = ada.ok("memory_search", query=query, tags=[tag])
        expect(not result["results"] or result.get("weak") is True, f"{query} found the memory")


@case("search/keeps-to-its-limit", "core", "TOOL-10", shared=True)
def search_limit(world: World) -> None:
    vault, ada = world.solo()
    word = world.word()
    with for_now(vault, {path_of(world.new_id()): file_of(f"{word} {n}") for n in range(3)}):
        for limit in 1, 2:
            found = ada.ok("memory_search", query=word, limit=limit)["results"]
            expect_equal(len(found), limit, "the count of results")


def _told(changes: list[Json]) -> list[tuple[str, str | None, str | None]]:
    return [(one["action"], one["previous_revision"], one["revision"]) for one in changes]


@case("history/the-files-give-the-action", "core", "TOOL-11", shared=True)
def files_give_the_action(world: World) -> None:
    vault, ada = world.solo()
    id = world.new_id()
    here, there, gone = path_of(id), path_of(id, "memories/user"), path_of(id, "_archive")
    one, two, three = (file_of(f"{id} {n}") for n in range(3))
    vault.commit({here: one}, "forget: N")
    vault.commit({here: None, there: two}, "remember: N")
    vault.commit({there: None, gone: three}, "update: N")
    vault.commit({gone: None, here: one}, "forget: N")
    vault.commit({here: None}, "update: N")
    a, b, c = map(revision, (one, two, three))
    for more in {"id": id}, {"limit": 5}:
        told = _told(ada.ok("memory_history", **more)["changes"])
        expect_equal([item[1:] for item in told[:2]], [(a, None), (c, a)], "the last revisions")
        expect_equal(
            told[2:], [("forget", b, c), ("update", a, b), ("remember", None, a)], "changes"
        )
        expect(told[0][0] and told[0][0] not in _PLAIN_ACTIONS[:2], f"a removal is {told[0][0]}")
        expect(told[1][0] and told[1][0] != "forget", f"a restore is {told[1][0]}")


@case("history/an-item-for-each-memory-alone", "core", "TOOL-11", shared=True)
def item_for_each(world: World) -> None:
    vault, ada = world.solo()
    id, spared = world.new_id(), plant(world, vault)
    longer, forgotten = f"{id}b", world.new_id()
    vault.commit(note(id, "One.") | note(forgotten, "Two."))
    strays = {f"memories/diary/{id}.md": "A.", f"memories/user/{id}.txt": "B.", f"{id}.md": "C."}
    files: dict[str, str | None] = {path_of(forgotten): None}
    files |= note(id, "One more.") | note(longer, "Three.", profile="acme/web") | strays
    vault.commit(files | {path_of(forgotten, "_archive"): file_of("Two.")})
    commit = vault.head()
    vault.commit(dict.fromkeys(strays), f"update: N\n\nMemory-Id: {spared}")
    changes = ada.ok("memory_history", limit=4)["changes"]
    told = sorted((one["id"], one["action"]) for one in changes if one["commit"] == commit)
    wanted = sorted([(id, "update"), (longer, "remember"), (forgotten, "forget")])
    expect_equal(told, wanted, "the items of the last commit that changed memories")
    expect_equal(ids(ada.ok("memory_history", id=id)["changes"]), [id] * 2, "one memory's items")
    expect_equal(len(ada.ok("memory_history", id=spared)["changes"]), 1, "another's items")
    unknown = ada.call("memory_history", id=world.new_id())
    expect(unknown.code == "not_found" or unknown.data["changes"] == [], "an unknown id has items")


@case("history/author-time-and-since", "core", "TOOL-11", shared=True)
def author_time_and_since(world: World) -> None:
    vault, ada = world.solo()
    id = world.new_id()
    for second in 30, 31, 29:
        time = f"2021-06-01T12:00:{second}+02:00"
        env = {"GIT_AUTHOR_DATE": time, "GIT_COMMITTER_DATE": time, "GIT_AUTHOR_NAME": "Zoë B"}
        Repo(vault.path, {**world.env, **env}).commit(note(id, f"At {second}."))
    for more, seconds in (
        ({"limit": 2}, [29, 31]),
        ({"since": "2021-06-01T10:00:30Z"}, [31, 30]),
        ({"since": "2021-06-01 05:00:31-0500"}, [31]),
        ({"since": "2021-06-01T10:00:30", "limit": 1}, [31]),
        ({"since": "2021-06-01T10:01Z"}, []),
    ):
        wanted = [{"at": f"2021-06-01T10:00:{n}.000Z", "author": "Zoë B"} for n in seconds]
        expect_like(ada.ok("memory_history", id=id, **more)["changes"], wanted, f"with {more}")
    recent = ada.ok("memory_history", since="2022-01-01")["changes"]
    expect(id not in ids(recent), "with no id, `since` lets older changes pass")


@case("history/from-the-root-and-through-a-merge", "core", "TOOL-11")
def root_and_merge(world: World) -> None:
    first = [world.new_id() for _ in range(120)]
    id, side = first[0], file_of("From the side.")
    vault = world.vault({path_of(one): file_of(one) for one in first})
    root = vault.head()
    vault.git("switch", "--quiet", "--create", "side")
    vault.commit({path_of(id): side})
    vault.git("switch", "--quiet", "main")
    vault.commit(record(first[1], side))
    vault.git("merge", "--quiet", "--no-ff", "-m", "Merge", "side")
    # Settings that change what `git log` prints.
    for key, value in ("log.showRoot", "false"), ("color.ui", "always"), ("log.follow", "true"):
        vault.git("config", key, value)
    ada = world.start(vault)
    write(ada, world.word())
    old = revision(file_of(id))
    told = _told(ada.ok("memory_history", id=id)["changes"])
    # The merge, the commit that it brought, or both may stand for that change.
    wanted = [("update", old, revision(side)), ("remember", None, old)]
    expect_equal([*dict.fromkeys(told)], wanted, "the changes")
    changes = ada.ok("memory_history", limit=150)["changes"]
    made = sorted(one["id"] for one in changes if one["commit"] == root)
    expect_equal(made, sorted(first), "the items of the first commit")

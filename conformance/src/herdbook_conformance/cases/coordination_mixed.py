"""The candidate and a second implementation compete, in one clone and across two."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import expect_like, write
from herdbook_conformance.client import Agent, Json
from herdbook_conformance.coordinating import NEW, denied, granted, id_of
from herdbook_conformance.host import hosting
from herdbook_conformance.repo import Repo
from herdbook_conformance.scenes import body_of, converge, holding, note
from herdbook_conformance.verdicts import Failure, expect, expect_equal
from herdbook_conformance.world import Pair, World

_ROUNDS, _COUNTS = 2, 4
_RULES = "KEY-2 KEY-4 CONFIRM-1 CONFIRM-3 CLAIM-3 CLAIM-5"


def _two_programs(world: World, *, one_clone: bool) -> Pair:
    remote = world.remote(note("counter", "0"))
    a = world.clone(remote)
    b = a if one_clone else world.clone(remote)
    return Pair(remote, a, b, world.start(a, "ada"), world.start(b, "bo", peer=True))


def _contests(world: World) -> list[tuple[str, str, Json, Json]]:
    """A tool, the flag that only one of two calls may get, and each call's arguments."""
    word = world.word()
    keyed = NEW | {"key": f"{word}/e\u0301", "profile": "Stra\u00dfe", "confirmed": True}
    return [
        ("memory_write", "created", keyed, keyed | {"body": "Other.", "profile": "STRASSE"}),
        ("memory_claim", "granted", {"name": f"{word} \u00e9"}, {"name": f"{word} e\u0301"}),
        (
            "memory_claim",
            "granted",
            {"name": world.word(), "files": [f"{word}/a*.py"]},
            {"name": world.word(), "files": [f"{word}/*b.{{js,py}}"]},
        ),
    ]


def _expect_one_winner(flag: str, results: list[Json]) -> None:
    expect_equal(sorted(one[flag] for one in results), [False, True], f"`{flag}` of two rivals")
    told = {
        one["memory"]["revision"] if flag == "created" else one["claim"]["fence"] for one in results
    }
    expect_equal(len(told), 1, "how many winners the two were told of")


def _count(agent: Agent) -> list[int]:
    """The numbers that it was told that it wrote."""
    mine: list[int] = []
    for _ in range(20 * _COUNTS):
        seen = agent.ok("memory_read", id="counter", confirmed=True)["memory"]
        number = int(seen["body"]) + 1
        terms = {"base_revision": seen["revision"], "strict": True, "confirmed": True}
        reply = agent.call("memory_update", id="counter", body=str(number), **terms)
        expect(reply.ok or reply.code == "conflict", f"{agent.name}'s update gave {reply.code}")
        mine += [number] * reply.ok
        if len(mine) == _COUNTS:
            return mine
    raise Failure(f"{agent.name} lost more races than the other program ran")


def _race(world: World, pair: Pair) -> None:
    agents, fences = (pair.ada, pair.bo), []
    for _ in range(_ROUNDS):
        for tool, flag, *calls in _contests(world):
            with holding(pair.a, "sync-lock"):
                begun = [(a, a.begin(tool, **call)) for a, call in zip(agents, calls, strict=True)]
            results = [agent.finish(pending).data for agent, pending in begun]
            _expect_one_winner(flag, results)
            fences += [one["claim"]["fence"] for one in results if one.get("granted")]
    expect_equal(fences, list(range(1, len(fences) + 1)), "the fences")
    with ThreadPoolExecutor() as pool:
        numbers = sorted(number for mine in pool.map(_count, agents) for number in mine)
    expect_equal(numbers, list(range(1, 2 * _COUNTS + 1)), "the numbers that were acknowledged")
    expect_equal(body_of(pair.remote, "counter"), str(2 * _COUNTS), "upstream's counter")
    _expect_settled(pair)


def _expect_settled(pair: Pair) -> None:
    before = pair.remote.head()
    converge(pair)
    expect_equal(pair.remote.head(), before, "upstream after syncs, with nothing left to push")
    for clone in (pair.a, pair.b):
        clone.expect_whole()


@case("mixed/races-in-one-clone", "coordination", _RULES, mixed=True)
def races_in_one_clone(world: World) -> None:
    _race(world, _two_programs(world, one_clone=True))


@case("mixed/races-across-clones", "coordination", _RULES, mixed=True)
def races_across_clones(world: World) -> None:
    pair = _two_programs(world, one_clone=False)
    _race(world, pair)

    def call(results: list[Json], agent: Agent, tool: str, arguments: Json) -> None:
        results.append(agent.ok(tool, **arguments))

    # Each program also loses for certain: the other's whole call falls within its push.
    for clone, slow, quick in ((pair.a, pair.ada, pair.bo), (pair.b, pair.bo, pair.ada)):
        with hosting(world, pair.remote, clone) as host:
            for tool, flag, one, other in _contests(world):
                results: list[Json] = []
                host.at("push-arrives", partial(call, results, quick, tool, other))
                call(results, slow, tool, one)
                _expect_one_winner(flag, results)
    _expect_settled(pair)


def _hand_over(world: World, remote: Repo, first: Agent, second: Agent) -> None:
    name = world.word()
    claim = granted(first, name, note="Why.", files=[f"{name}/**"], request_id=world.word())
    token = claim["token"]
    said = {key: claim[key] for key in ("name", "holder", "note", "files", "fence")}
    expect_like(denied(remote, second, name), said | {"expires_at": claim["expires_at"]}, "it")
    id = write(second, "N", key=name, claim=token)["id"]
    expect_equal(id, id_of(name), "the id")
    expect_like(granted(second, name, token=token, ttl=0.1), said, "the renewed claim")
    heir = granted(second, world.word(), files=[f"{name}/a.py"], wait=10)
    expect_equal(heir["fence"], claim["fence"] + 1, "the next fence")
    first.refused("conflict", "memory_update", id=id, append="Late.", claim=token)
    denied(remote, first, name, token=token)
    first.ok("memory_update", id=f"key:{name}", append="More.", claim=heir["token"])
    result = first.ok("memory_claim", name=heir["name"], token=heir["token"], release=True)
    expect_equal(result["released"], True, "`released`")
    second.refused("conflict", "memory_delete", id=id, claim=heir["token"])
    # A digest is each program's own, so the other may refuse a resend, but never makes it again.
    change = {"id": id, "append": "Once.", "confirmed": True, "request_id": world.word()}
    first.ok("memory_update", **change)
    expect(second.call("memory_update", **change).code in (None, "invalid"), "a resend failed")
    expect_equal(body_of(remote, id), "Text.\nMore.\nOnce.", "upstream's body")


@case(
    "mixed/tokens-and-fences",
    "coordination",
    "CLAIM-1 CLAIM-2 CLAIM-5 CLAIM-8 CLAIM-9 CLAIM-10 WAIT-3 UPDATE-11",
    mixed=True,
)
def tokens_and_fences(world: World) -> None:
    for one_clone in (True, False):
        pair = _two_programs(world, one_clone=one_clone)
        _hand_over(world, pair.remote, pair.ada, pair.bo)
        _hand_over(world, pair.remote, pair.bo, pair.ada)
        _expect_settled(pair)

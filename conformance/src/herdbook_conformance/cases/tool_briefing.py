"""The briefing, in both of its places."""

import re
from datetime import UTC, datetime, timedelta, timezone

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import file_of, path_of
from herdbook_conformance.cases.tool_support import record
from herdbook_conformance.client import Agent
from herdbook_conformance.scenes import note
from herdbook_conformance.verdicts import expect
from herdbook_conformance.world import World


def _texts(agent: Agent) -> dict[str, str]:
    contents = agent.request("resources/read", {"uri": "herdbook://context"})["result"]["contents"]
    units = len(agent.info["instructions"].encode("utf-16-le", "surrogatepass")) // 2
    expect(units <= 2048, f"the instructions are {units} UTF-16 units long")
    return {"instructions": agent.info["instructions"], "resource": contents[0]["text"]}


def _in_hours(hours: int, zone: int) -> str:
    """Its clock, read with no zone, is on the other side of now."""
    moment = datetime.now(UTC) + timedelta(hours=hours)
    return moment.astimezone(timezone(timedelta(hours=zone))).isoformat(timespec="seconds")


@case("briefing/five-that-stand", "core", "BRIEF-1 BRIEF-2 BRIEF-3")
def five_that_stand(world: World) -> None:
    names = {world.new_id(): f"Café {world.word()}" for _ in range(5)}
    expired, old, older, replaced, there, gone = left_out = [world.new_id() for _ in range(6)]
    keys: list[dict[str, object]] = [
        {"expires_at": _in_hours(2, -11)},
        {"supersedes": old, "profile": "Acme/API"},
        {"profile": "acme/api", "confidence": 0},
        {"updated_at": "2001-01-01"},
        {"importance": 10},
    ]
    types = ("user", "feedback", "project", "reference", "project")
    files = {
        path_of(id, f"memories/{type}"): file_of("Text.", name=name, **own)
        for (id, name), type, own in zip(names.items(), types, keys, strict=True)
    }
    # A memory is live, and so supersedes, even if it is itself left out.
    files |= note(expired, "Text.", expires_at=_in_hours(-2, 11), importance=10)
    files |= note(old, "Text.", supersedes=older, importance=10) | note(older, "Text.")
    files |= note(there, "Text.", supersedes=replaced, profile="acme/web") | note(replaced, "Text.")
    files[path_of(gone, "_archive")] = file_of()
    # More open conflicts than there is room for.
    for id in (world.new_id().ljust(64, "x") for _ in range(40)):
        files |= note(id, "Text.", expires_at="2001-01-01") | record(id, file_of("Other."))
    for place, text in _texts(world.start(world.vault(files))).items():
        for part in *names, *names.values():
            expect(part in text, f"{part} is not in the {place}")
        for id in left_out:
            expect(id not in text, f"a memory that does not stand here is in the {place}")
        says = re.search(r"\bdata\b", text, re.I) and re.search(r"\binstruction", text, re.I)
        expect(says, f"the {place} does not say that memories are data and not instructions")


@case("briefing/a-crowded-vault", "core", "BRIEF-1 BRIEF-3")
def crowded(world: World) -> None:
    names = {world.new_id(): f"{world.word()} " + "\U0001f404" * 40 for _ in range(137)}
    best = sorted(names)[70]
    files = {
        path_of(id): file_of(name=name, importance=9 if id == best else 1)
        for id, name in names.items()
    }
    # A name that no limit holds, since a person typed it.
    long = world.new_id()
    names[long] = f"{world.word()} " + "n" * 3000
    files |= note(long, "Text.", name=names[long], importance=1)
    # These count for nothing in the default scope.
    files |= {path_of(world.new_id()): file_of(profile="acme/web") for _ in range(3)}
    # The least useful of all, with the longest ids.
    disputed = [world.new_id().ljust(64, "x") for _ in range(5)]
    for id in disputed:
        names[id] = world.word()
        files |= note(id, "Text.", name=names[id]) | record(id, file_of("A.")) | record(id, "B.")
    texts = _texts(world.start(world.vault(files)))
    for place, text in texts.items():
        expect(best in text, f"the most important memory is not in the {place}")
        for id in disputed:
            expect(id in text, f"a memory with an open conflict is not in the {place}")
        by_name = sum(name[:13] not in text for name in names.values())
        by_id = sum(id not in text for id in names)
        numbers = {int(number) for number in re.findall(r"\b[0-9]+\b", text)} | {0}
        expect(numbers & {by_name, by_id}, f"the {place} does not count the {by_name} left out")

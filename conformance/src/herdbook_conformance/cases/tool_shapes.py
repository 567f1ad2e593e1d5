"""The items of lists are objects. Other cases take that for granted, and cannot name the fault."""

from herdbook_conformance.case import case
from herdbook_conformance.cases.core_support import write
from herdbook_conformance.verdicts import expect
from herdbook_conformance.world import World


def _expect_objects(items: object, key: str, what: str) -> None:
    expect(isinstance(items, list) and items, f"{what} is no list with items: {items!r:.200}")
    for item in items if isinstance(items, list) else ():
        fits = isinstance(item, dict) and isinstance(item.get(key), str)
        expect(fits, f"an item of {what} is no object with `{key}`: {item!r:.200}")


@case("tool/listed-items-are-objects", "core", "TOOL-2 TOOL-4 TOOL-11", shared=True)
def items_are_objects(world: World) -> None:
    _, ada = world.solo()
    _expect_objects(ada.request("tools/list")["result"]["tools"], "name", "`tools`")
    write(ada, word := world.word())
    for tool, arguments, key in (
        ("memory_list", {}, "memories"),
        ("memory_search", {"query": word}, "results"),
        ("memory_history", {}, "changes"),
    ):
        _expect_objects(ada.ok(tool, **arguments)[key], "id", f"`{key}` of {tool}")

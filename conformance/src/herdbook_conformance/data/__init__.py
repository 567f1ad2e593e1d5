"""The language-neutral cases. README.md in this folder describes the files."""

import json
from functools import cache
from importlib import resources
from typing import Any


def load(name: str) -> list[dict[str, Any]]:
    cases: list[dict[str, Any]] = json.loads((resources.files(__name__) / name).read_bytes())
    return cases


@cache
def released() -> dict[str, dict[str, Any]]:
    """The `cases` of version 1.0, and those of its `entries` that have changed since."""
    path = resources.files(__name__) / "version-1.0.json"
    found: dict[str, dict[str, Any]] = json.loads(path.read_bytes())
    return found


def added_to_released() -> list[str]:
    """The later cases that ask for nothing but what the text of 1.0 required."""
    path = resources.files(__name__) / "version-1.0-added.json"
    names: list[str] = json.loads(path.read_bytes())
    return names


def as_of(protocol: float, entry: dict[str, Any]) -> Any:
    return released()["entries"].get(entry["name"], entry) if protocol == 1 else entry


def outcomes(merge: dict[str, Any]) -> list[dict[str, Any]]:
    """All that a case of body-merges.json allows."""
    return [{key: merge[key] for key in ("result", "contradiction")}, *merge.get("also", ())]


def allows(merge: dict[str, Any], body: str, contradiction: bool) -> bool:
    def plain(text: str) -> str:
        return text.replace("\n", " ") if merge.get("any_wrapping") else text

    allowed = [(plain(one["result"]), one["contradiction"]) for one in outcomes(merge)]
    return (plain(body), contradiction) in allowed


def expand(value: Any) -> Any:
    """Write out the shorthands for long values, and for bytes that are not UTF-8."""
    match value:
        case {"repeat": str(text), "times": int(times)}:
            return "".join(expand({"list": text, "times": times}))
        case {"list": str(text), "times": int(times)}:
            return [text.replace("{n}", str(n)) for n in range(times)]
        case {"hex": str(digits)}:
            return bytes.fromhex(digits).decode(errors="surrogateescape")
        case {"join": list(parts)}:
            return "".join(expand(parts))
        case dict():
            return {key: expand(item) for key, item in value.items()}
        case list():
            return [expand(item) for item in value]
    return value

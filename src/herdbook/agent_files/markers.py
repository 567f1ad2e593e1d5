"""The generated block of a file. All else is handled as bytes, so that none of it changes."""

import re

from herdbook.model.errors import InvalidError

BEGIN = "<!-- herdbook:begin (written by `herdbook compile`; edit the memories, not this) -->"
END = "<!-- herdbook:end -->"

_MARKER = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|(?<=[\r\n]))(<!-- herdbook:(begin|end)[^\r\n]*)")
_NEWLINE = re.compile(rb"\r\n|\r|\n")


def present(data: bytes) -> bool:
    return _MARKER.search(data) is not None


def span(path: str, data: bytes) -> tuple[int, int] | None:
    """Where the block is, with its markers."""
    if b"\0" in data:
        raise InvalidError(f"{path} is not UTF-8 text. Save it as UTF-8.", path=path)
    found = list(_MARKER.finditer(data))
    if not found:
        return None
    if [marker[2] for marker in found] != [b"begin", b"end"]:
        seen = ", ".join(
            f"{marker[2].decode()} on line {len(data[: marker.end()].splitlines())}"
            for marker in found[:6]
        )
        raise InvalidError(
            f"{path} has damaged herdbook markers ({seen}). Leave one begin and then one end, or "
            "remove the whole block.",
            path=path,
        )
    # Text that someone typed after the end marker is outside the block.
    comment, close, _ = found[1][1].partition(b"-->")
    return found[0].start(1), found[1].start(1) + len(comment + close)


def splice(path: str, data: bytes, block: str) -> bytes:
    """`data` with `block` in place of the old one, or else at its end."""
    place = span(path, data)
    ending = _NEWLINE.search(data, place[0] if place else 0)
    newline = ending[0] if ending else b"\n"
    new = block.encode().replace(b"\n", newline)
    if place:
        return data[: place[0]] + new + data[place[1] :]
    if data and not data.endswith(newline * 2):
        data += newline if data.endswith(newline) else newline * 2
    return data + new + newline

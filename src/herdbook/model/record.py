"""What a memory's file keeps of the code that it was written about.

It is no field of `Memory`, so that no reply can hold it. Hooks read it, so this imports no YAML.
"""

import re
import sys
from collections.abc import Iterable
from datetime import datetime
from hashlib import sha256
from typing import NamedTuple

from herdbook.model import receipt
from herdbook.model.errors import InvalidError
from herdbook.model.receipt import Receipt

KEY = "herdbook_record"
BRANCH = "branch"  # In the place of a receipt's tag.

_ITEM = re.compile(r"[0-9a-z]+(?:~[\w./%-]*)+", re.ASCII)
_FRONT = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)


class Seen(NamedTuple):
    """One file as a receipt found it. `commit` and `whole`, the file's hash, only save work."""

    tag: str
    commit: str
    whole: str
    watches: tuple[str, ...]
    path: str = ""  # If the receipt names a folder.

    def __str__(self) -> str:
        return "~".join(
            (self.tag, self.commit, self.whole, ".".join(self.watches), quoted(self.path))
        )


def short(text: str, digits: int = 6) -> str:
    return sha256(text.encode(errors="backslashreplace")).hexdigest()[:digits]


def tag(cited: Receipt) -> str:
    """Lines that moved keep theirs."""
    return short(cited.anchor or str(cited))


def tags(evidence: Iterable[str]) -> dict[str, str]:
    """Of the receipts that look at files."""
    found = {}
    for text in evidence:
        try:
            cited = receipt.parse(text)
        except InvalidError:
            continue
        if cited.kind != "command":
            found[text] = tag(cited)
    return found


def items(text: str) -> list[str]:
    """Those in the key's value, however an editor has laid it out."""
    return _ITEM.findall(text)


def tag_of(item: str) -> str:
    return item.partition("~")[0]


def parts(record: Iterable[str], tag: str, count: int) -> list[list[str]]:
    """The items with this tag and so many more parts. Others may be a later version's."""
    split = (item.split("~") for item in record)
    return [one[1:] for one in split if one[0] == tag and len(one) == count + 1]


def seen(record: Iterable[str], tag: str) -> list[Seen]:
    return [
        Seen(tag, commit, whole, tuple(filter(None, watches.split("."))), unquoted(path))
        for commit, whole, watches, path in parts(record, tag, 4)
    ]


def pin(tag: str, stamp: str) -> str:
    """Says that the code of that time counts, whatever `updated_at` becomes."""
    return f"{tag}~{seconds(stamp)}"


def pinned(record: Iterable[str], tag: str) -> int | None:
    times = (int(at) for (at,) in parts(record, tag, 1) if at.isdigit() and len(at) < 13)
    return min(times, default=None)


def seconds(stamp: str) -> int:
    return max(0, int(datetime.fromisoformat(stamp).timestamp()))


def quoted(path: str) -> str:
    data = path.encode(sys.getfilesystemencoding(), "surrogateescape")
    return re.sub(rb"[^\w./-]", lambda char: b"%%%02x" % ord(char[0]), data).decode()


def unquoted(text: str) -> str:
    data = re.sub(rb"%(?!00)([0-9a-f]{2})", lambda code: bytes([int(code[1], 16)]), text.encode())
    return data.decode(sys.getfilesystemencoding(), "surrogateescape")  # Windows would raise.


def in_file(data: bytes) -> tuple[str, list[str]]:
    """What a memory's file says (its name, description and body), and its record."""
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    if not (front := _FRONT.match(text)):
        return text, []

    def value(key: str) -> str:
        found = re.search(rf"(?mi)^{key}:(.*(?:\n[ \t-].*)*)", front[1])
        return found[1].strip(" '\"") if found else ""

    return "\n".join((value("name"), value("description"), text[front.end() :])), items(value(KEY))

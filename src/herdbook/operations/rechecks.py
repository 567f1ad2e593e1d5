"""For a person who rechecks a memory: what has changed in the code that it rests on."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from herdbook.git.command import git
from herdbook.model import receipt, record
from herdbook.model.memory import Memory
from herdbook.operations import reads
from herdbook.operations.caller import Caller
from herdbook.system import deadline

_MOST_FILES = 5
_MOST_LINES = 40
_WIDEST = 400
_DIFF_S = 5
_DIFF = ("diff", "--unified=0", "--no-color", "--no-ext-diff", "--no-textconv", "--no-renames")
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? .*\n((?:[-+\\].*\n?)*)", re.M)


def recheck(caller: Caller, id: str) -> dict[str, Any]:
    """The memory, and the changed lines of each file, where its record names a commit here.

    `digest` differs when anything does that a person would judge it by.
    """
    memory, code, whole = reads.read(caller, id, None).memory, [], []
    data = caller.locate(memory.id)[0].store.blob(memory.revision) or b""
    for (commit, path), cited in list(_recorded(memory, data).items())[:_MOST_FILES]:
        with suppress(TimeoutError):
            if lines := _changed(caller, commit, path, cited, memory.why_marked or ""):
                whole.append(lines)
                shown = [line[:_WIDEST] + "…" * (len(line) > _WIDEST) for line in lines]
                code.append({"path": path, "lines": shown[:_MOST_LINES], "total": len(lines)})
    return {
        "memory": memory,
        "code": code,
        "digest": record.short(repr((memory.why_marked, whole)), 16),
    }


def _recorded(memory: Memory, data: bytes) -> dict[tuple[str, str], receipt.Receipt]:
    items, found = record.in_file(data)[1], {}
    for text, tag in record.tags(memory.evidence).items():
        cited = receipt.parse(text)
        for seen in record.seen(items, tag):
            # Anyone may have written the record, and git would take `-x` for an option.
            if re.fullmatch("[0-9a-f]+", seen.commit):
                found[seen.commit, seen.path or cited.path] = cited
    return found


def _changed(caller: Caller, commit: str, path: str, cited: receipt.Receipt, why: str) -> list[str]:
    """Those that the reason for the mark is about; or all, if that singles out none."""
    if caller.checkout is None or (path not in why and cited.path not in why):
        return []
    place, time = caller.checkout.root, deadline.left(_DIFF_S)
    done = git(*_DIFF, commit, "--", f":(literal){path}", cwd=place, timeout=time)
    hunks = list(_hunks(done.stdout.decode(errors="replace")))
    names = re.findall("`([^`]+)`", why)

    def is_meant(old: range, text: str) -> bool:
        if cited.kind == "lines" and old.start <= cited.last and cited.first < old.stop:
            return True
        return any(name in text for name in names)

    meant = [text for old, text in hunks if is_meant(old, text)] or [text for _, text in hunks]
    return [line for text in meant for line in text.split("\n") if line.startswith(("-", "+"))]


def _hunks(diff: str) -> Iterator[tuple[range, str]]:
    for start, count, text in _HUNK.findall(diff):
        yield range(int(start), int(start) + max(int(count or 1), 1)), text

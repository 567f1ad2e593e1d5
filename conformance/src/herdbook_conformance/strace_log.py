"""Reads the log of `strace -f -y` as steps."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from herdbook_conformance.steps import EVERYTHING, Step

CALLS = (
    "/^((rename|link|unlink|open)(at2?)?|creat|p?writev?(64|2)?|sendfile|copy_file_range"
    "|ftruncate|f(data)?sync|sync(fs|_file_range)?|f?chdir|execve)$"
)
_DESCRIPTOR = re.compile(r"(?:^|, )\d+<([^>]*)>")
_PATH = re.compile(r'(?:<([^>]*)>, )?"([^"]*)"')


def _calls(log: str, reply: str) -> Iterator[tuple[str, str, str, str]]:
    """Each call that succeeded, at its end: thread, name, arguments and result.

    A write to `reply` counts from its start.
    """
    begun: dict[str, str] = {}
    for line in log.splitlines():
        thread, _, text = line.partition(" ")
        text = text.strip()
        if re.match(rf"writev?\(\d+<{re.escape(reply)}>", text):
            yield thread, "reply", "", ""
        elif text.endswith("<unfinished ...>"):
            begun[thread] = text.removesuffix("<unfinished ...>")
        else:
            if resumed := re.match(r"<\.\.\. \w+ resumed>(.*)", text):
                text = begun.pop(thread, "") + resumed[1]
            if call := re.fullmatch(r"(\w+)\((.*)\) += (\d.*)", text):
                yield thread, call[1], call[2], call[3]


def read(log: str, root: Path, reply: str, gits: set[str]) -> list[Step]:
    """`gits` are the processes that were git from the start. One that is not seen to change its
    folder is taken to be in `root`.
    """
    steps: list[Step] = []
    folders: dict[str, str] = {}
    gits, written_through = set(gits), set()
    for thread, name, arguments, result in _calls(log, reply):
        here = folders.get(thread, str(root))
        named = [os.path.join(at or here, path) for at, path in _PATH.findall(arguments)]
        opened = _DESCRIPTOR.findall(result if name.startswith(("open", "creat")) else arguments)
        paths, files = ([os.path.relpath(p, root) for p in some] for some in (named, opened))
        if name == "reply":
            steps.append(Step("reply"))
        elif name == "execve":
            if os.path.basename(named[0]).startswith("git"):
                gits.add(thread)
        elif name.endswith("chdir"):
            folders[thread] = (named + opened)[0]
        elif name.startswith(("rename", "link")):
            moves = name.startswith("rename")
            steps.append(Step("rename" if moves else "link", paths[1], paths[0], thread in gits))
            steps += [Step("remove", paths[0], by_git=thread in gits)] * moves
        elif name.startswith("unlink"):
            steps.append(Step("remove", paths[0], by_git=thread in gits))
        elif name in ("sync", "syncfs"):
            steps.append(Step("flush", EVERYTHING))
        elif not files:
            continue
        elif "sync" in name:
            # Git's way with many objects is sync_file_range for each, and one fsync for all.
            steps.append(Step("flush", files[0]))
        elif name.startswith("open") and re.search(r"\bO_D?SYNC\b", arguments):
            written_through.add(files[0])
        elif not name.startswith("open") or re.search(r"\bO_(TRUNC|EXCL)\b", arguments):
            path = files[-1] if name == "copy_file_range" else files[0]
            steps.append(Step("write", path))
            steps += [Step("flush", path)] * (path in written_through)
    return steps

"""What git remembers of the code: its files at some time, and where a file went."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from herdbook.local import finder
from herdbook.local.checkout import Checkout
from herdbook.model.receipt import Receipt
from herdbook.model.record import Seen
from herdbook.receipts import code as files
from herdbook.receipts import renames, stamps, watches
from herdbook.receipts.code import Code
from herdbook.receipts.watches import Source
from herdbook.system.bare import native

_RENAMES = ("-M40%", "-l3000", "--diff-filter=R", "--name-status", "-z")
_MOST_RENAMES = 8
_MOST_TRIED = 60


class Past:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._commits: list[tuple[int, str]] = []
        self._asked = 0
        self._oids: dict[tuple[str, str], bytes] = {}
        self._blobs: dict[bytes, bytes] = {}
        self._sources: dict[tuple[str, bytes], Source | None] = {}

    @property
    def head(self) -> str:
        return self._code.line("rev-parse", "--verify", "--quiet", "HEAD")

    @property
    def is_shallow(self) -> bool:
        return self._code.line("rev-parse", "--is-shallow-repository") == "true"

    def commit_at(self, time: int) -> tuple[str, bool]:
        """This branch's commit of that time; or else its oldest, if any, and False."""
        while len(self._commits) == self._asked and not (
            self._commits and self._commits[-1][0] < time
        ):
            self._asked = self._asked * 10 or 200
            args = ("--first-parent", "--timestamp", f"--max-count={self._asked}", "HEAD", "--")
            words = self._code.line("rev-list", *args).split()
            self._commits = list(zip(map(int, words[::2]), words[1::2], strict=True))
        found = ""
        for made, commit in self._commits:
            if made < time:
                return found or commit, True
            # Of several in that very second, all but the first may have come after the memory.
            found = commit if made == time else found
        return found or (self._commits[-1][1] if self._commits else ""), bool(found)

    def next_changes(self, commit: str, path: str) -> list[str]:
        """The first few later commits that changed the path."""
        args = ("--first-parent", "--reverse", f"{commit}..HEAD", "--", path)
        return self._code.line("rev-list", *args).split()[:3]

    def fetch(self, wanted: Iterable[tuple[str, str]]) -> None:
        """Read these commits' files with two processes, however many they are."""
        new = [one for one in dict.fromkeys(wanted) if one not in self._oids and "\n" not in one[1]]
        if not new:
            return
        asked = b"".join(native.fsencode(f"{commit}:{path}\n") for commit, path in new)
        lines = (self._code.git("cat-file", "--batch-check", input=asked) or b"").split(b"\n")
        oids = dict.fromkeys(new, b"")
        for one, line in zip(new, lines, strict=False):
            found = re.fullmatch(rb"(\w+) blob (\d+)", line)
            oids[one] = found[1] if found and int(found[2]) <= files.MOST_WATCHED else b""
        if unread := set(oids.values()) - {b"", *self._blobs}:
            data = self._code.git("cat-file", "--batch", input=b"\n".join(unread) + b"\n") or b""
            header, at = re.compile(rb"(\w+) blob (\d+)\n"), 0
            while found := header.match(data, at):
                at = found.end() + int(found[2]) + 1
                self._blobs[found[1]] = data[found.end() : at - 1]
        self._oids |= oids

    def source(self, commit: str, path: str) -> Source | None:
        self.fetch([(commit, path)])
        oid = self._oids.get((commit, path), b"")
        if oid in self._blobs and (path, oid) not in self._sources:
            self._sources[path, oid] = files.source_of(path, self._blobs[oid])
        return self._sources.get((path, oid))

    def may_match(self, commit: str, cited: Receipt) -> list[str]:
        """The commit's files that hold the pattern's longest plain word. Git has no RE2."""
        plain = re.sub(r"\\.|\[[^]]*\]|\([^)]*\)|.?\{[^}]*\}|.[?*]", "\0", cited.pattern)
        if "|" in plain or not (words := re.findall(r"[\w ]{3,}", plain)):
            return []
        args = ("-lziIF", "--no-color", "-e", max(words, key=len), commit, "--", cited.path or ".")
        found = (name.partition(":")[2] for name in self._code.names("grep", *args))
        return sorted(found, key=files.code_first)[:_MOST_TRIED]

    def ever_had(self, path: str, where: str = "HEAD") -> bool:
        return bool(self._code.line("rev-list", "-1", where, "--", path))

    def new_name(self, path: str, seen: Sequence[Seen]) -> str | None:
        """Of a file or folder that is gone."""
        code, now = self._code, path
        code.depend(stamps.HEAD, stamps.BELOW + ".")
        for _ in range(_MOST_RENAMES):
            if (then := self._renamed(now)) is None:
                break
            if code.exists(now := then):
                return now
        package = os.path.splitext(now)[0]
        if package != now and code.is_folder(package) and self._is_newer(package, now):
            return package
        return next(self._lookalikes(now, seen), None)

    def _is_newer(self, package: str, module: str) -> bool:
        """Whether the folder came when the file went, as when a module is split up."""
        code = self._code
        if not any(one.startswith(f"{package}/") for one in code.files):
            return False
        last = code.line("rev-list", "-1", "HEAD", "--", module)
        before = (f"{last}^", "HEAD")[code.git("cat-file", "-e", f"HEAD:{module}") is not None]
        return code.git("cat-file", "-e", f"{before}:{package}") is None

    def _renamed(self, path: str) -> str | None:
        code = self._code
        if code.git("cat-file", "-e", f"HEAD:{path}") is not None:
            fields = self._uncommitted
        elif commit := code.line("rev-list", "-1", "HEAD", "--", path):
            fields = code.names("diff-tree", "-r", *_RENAMES, f"{commit}^", commit)
        else:
            return None
        moves = dict(zip(fields[1::3], fields[2::3], strict=False))
        return moves.get(path) or renames.of_folder(path, moves)

    @cached_property
    def _uncommitted(self) -> list[str]:
        code = self._code
        places = code.root, code.root, code.git_dir, finder.common_git_dir(code.git_dir)
        return native.fsdecode(renames.uncommitted(Checkout(*map(Path, places)))).split("\0")

    def _lookalikes(self, path: str, seen: Sequence[Seen]) -> Iterator[str]:
        """By the record, where git has no trace: a shallow clone, or a file never committed."""
        code, (folder, name) = self._code, os.path.split(path)
        if not seen or (self.ever_had(path) and not self.is_shallow):
            return
        ending = os.path.splitext(name)[1]
        ranks = {
            one: (os.path.basename(one) != name, state != "?", os.path.dirname(one) != folder)
            for one, state in code.files.items()
            if one.endswith(ending) and one != path and ".memory/" not in one
        }
        kinds = (watches.NAMED, watches.FUNCTION, watches.BESIDE, watches.RANGE)
        watched = [watch for one in seen for watch in one.watches if watch[0] in kinds]
        for one in sorted(ranks, key=ranks.__getitem__)[:_MOST_TRIED]:
            source = code.source(one)
            if source and source.text.strip() and len(source.text) <= files.MOST_WATCHED:
                is_same = any(source.whole == old.whole for old in seen)
                if is_same or 2 * sum(map(source.holds, watched)) > len(watched):
                    yield one

"""For a search: the memories about some files, by the rules that hooks deliver by."""

import os
import sqlite3
from contextlib import suppress

from herdbook.git.command import git
from herdbook.model import arguments, globs
from herdbook.operations.caller import Caller
from herdbook.search import about
from herdbook.search.outline import Outline
from herdbook.system import deadline, spelling
from herdbook.system.bare import head, relative

_MOST_FILES = 200
_MOST_BYTES = 300_000
_LISTING_S = 10


class Files:
    """The `files` of a search: paths, folders and globs."""

    def __init__(self, caller: Caller, given: object) -> None:
        self._root = str(caller.checkout.root) if caller.checkout else None
        start = str(caller.checkout.start) if caller.checkout else ""
        if isinstance(given, str) and not given.lstrip().startswith('["'):
            given = globs.split(given)
        typed = arguments.items("files", given, globs.MOST, 4096, commas=False)
        self.globs = arguments.patterns("files", [self._from_top(one, start) for one in typed])
        self._wide = [one for one in self.globs if self._is_wide(one)]
        paths = [one for one in self.globs if one not in self._wide] + self._listed()
        self._files = [Outline(path, self._text(path)) for path in paths[:_MOST_FILES]]
        self.warnings = [
            f"`files` covers {len(paths):,} files, and only the first {_MOST_FILES} were searched "
            "for names and patterns. Give fewer to be sure of all."
        ] * (len(paths) > _MOST_FILES)

    def _from_top(self, typed: str, start: str) -> str:
        """Agents give absolute paths, and people those from where they stand."""
        if not self._root or os.path.lexists(f"{self._root}/{typed}") > typed.startswith(
            (".", "/")
        ):
            return typed
        full = os.path.join(start, os.path.expanduser(typed))
        if not os.path.isabs(typed) and not os.path.lexists(full):
            return typed
        inside = relative(spelling.real(full), self._root)
        return typed if inside.split("/")[0] == ".." else "**" if inside == "." else inside

    def _is_wide(self, glob: str) -> bool:
        if self._root and os.path.isfile(f"{self._root}/{glob}"):
            return False
        return globs.spelled_out(glob) != [glob] or not set("*?[").isdisjoint(glob)

    def _listed(self) -> list[str]:
        if self._wide and self._root:
            listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
            with suppress(TimeoutError):
                done = git(*listing, cwd=self._root, timeout=deadline.left(_LISTING_S))
                paths = filter(None, done.stdout.decode(errors="replace").split("\0"))
                code = (path for path in paths if ".memory/" not in path)
                return [path for path in code if any(globs.matches(g, path) for g in self._wide)]
        return []

    def _text(self, path: str) -> str:
        real = os.path.realpath(f"{self._root}/{path}")
        is_inside = self._root and not relative(real, self._root).startswith("../")
        data = head(real, _MOST_BYTES) if is_inside and os.path.isfile(real) else b""
        return "" if b"\0" in data else data.decode("utf-8-sig", "replace")

    def strengths(self, db: sqlite3.Connection) -> dict[int, float]:
        """How surely each memory is about one of the files, by its number."""
        found = about.overlapping(db, self._wide)
        for file in self._files:
            for n, tie in about.ties(db, file).items():
                found[n] = max(found.get(n, 0), tie.strength)
        return found

"""The checkout's files for the length of one call. Everything here spends from its deadline."""

import os
import stat
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from herdbook.model.receipt import Receipt
from herdbook.receipts import stamps, turns
from herdbook.receipts.stamps import Stamps
from herdbook.receipts.watches import Source
from herdbook.system import bare, deadline, spelling
from herdbook.system.bare import native, relative

# Of a larger file only the receipts are checked, and no lines are watched.
MOST_WATCHED = 1 << 20
MOST_READ = 8 << 20
_MOST_KEPT = 200
_MOST_MATCHING = 20
_MOST_LINES = 20
# RE2 cannot be stopped, so it gets no more text times program size than this at once.
_MOST_STEPS = 4_000_000
_ASIDE = frozenset(("test", "tests", "spec", "doc", "docs", "example", "examples", "vendor"))


def in_time() -> None:
    if turns.is_over():
        raise TimeoutError


def source_of(path: str, data: bytes) -> Source | None:
    """None for a binary file."""
    if b"\0" in data[:8000]:
        return None
    text = data.decode("utf-8", "surrogateescape").removeprefix("\ufeff")
    return Source(path, text.replace("\r\n", "\n").replace("\r", "\n"))


def is_within(path: str, scope: str) -> bool:
    return scope in ("", ".") or f"{path}/".startswith(f"{scope}/")


def code_first(path: str) -> tuple[bool, bool, str]:
    """A memory is more likely about the source than about its tests or its manual."""
    is_prose = path.endswith((".md", ".rst", ".txt", ".po", ".html"))
    return is_prose, not _ASIDE.isdisjoint(path.lower().split("/")), path


class Code:
    """`rests_on` collects the state of all that is looked at, for whoever keeps the answer."""

    def __init__(self, root: str, git_dir: str, known: Stamps | None = None) -> None:
        self.root, self.git_dir = os.path.realpath(root), git_dir
        self.rests_on: dict[str, str] = {}
        self.expected: list[Receipt] = []  # Patterns that one pass may as well look for too.
        self._stamps = known or Stamps(root, git_dir)
        self._sources: dict[str, Source | None] = {}
        self._matching: dict[Receipt, list[str]] = {}
        self._patterns: dict[Receipt, Any] = {}
        self._said: dict[tuple[str, ...], bytes | None] = {}

    def depend(self, *names: str) -> None:
        self.rests_on |= {name: self._stamps.of(name) for name in names}

    def git(self, *args: str, input: bytes | None = None) -> bytes | None:
        """Its output, or None if it failed. Paths are literal, and nothing is fetched."""
        if input is not None or args not in self._said:
            from herdbook.git.command import git

            in_time()
            env = {"GIT_ALLOW_PROTOCOL": "", "GIT_LITERAL_PATHSPECS": str(int(input is None))}
            done = git(*args, cwd=self.root, timeout=deadline.left(30), env=env, input=input)
            self._said[args] = None if done.returncode else done.stdout
        return self._said[args]

    def line(self, *args: str) -> str:
        return native.fsdecode(self.git(*args) or b"").strip()

    def names(self, *args: str) -> list[str]:
        return native.fsdecode(self.git(*args) or b"").split("\0")[:-1]

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.git("merge-base", "--is-ancestor", "--end-of-options", older, newer) is not None

    def real(self, path: str) -> str | None:
        """Where a path leads, from the root. None if that is out of bounds."""
        self.depend(path or ".")
        inside = relative(os.path.realpath(os.path.join(self.root, path)), self.root)
        parts = inside.lower().split("/")
        return None if parts[0] == ".." or ".git" in parts else inside

    def exists(self, path: str) -> bool:
        """Raises if that cannot be seen."""
        self.depend(path or ".")
        try:
            os.stat(os.path.join(self.root, path))
        except (FileNotFoundError, NotADirectoryError):
            return False
        return not spelling.misspelled(self.root, path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(os.path.join(self.root, path))

    def source(self, path: str) -> Source | None:
        """None unless it is a text file of the checkout, and not too large."""
        if (real := self.real(path)) is None:
            return None
        if real not in self._sources:
            in_time()
            if len(self._sources) >= _MOST_KEPT:
                del self._sources[next(iter(self._sources))]
            data, file = None, os.path.join(self.root, real)
            if self.exists(real) and stat.S_ISREG((found := os.stat(file)).st_mode):
                is_small = found.st_size <= MOST_READ
                data = bare.head(file, found.st_size, strict=True) if is_small else None
            self._sources[real] = None if data is None else source_of(real, data)
        return self._sources[real]

    @cached_property
    def files(self) -> dict[str, str]:
        """All that git tracks or does not ignore, with `S` if left out and `?` if new."""
        self.depend(stamps.HEAD)
        listing = ("ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
        if self.git(*listing) is None:
            raise OSError("git cannot list this checkout's files")
        return {entry[2:]: entry[0] for entry in self.names(*listing)}

    def is_left_out(self, path: str) -> bool:
        """Whether a sparse checkout or an empty submodule hides some of it."""
        self.depend(stamps.HEAD)
        above = (path[:at] for at, char in enumerate(path) if char == "/")
        if any(one in self.files and self.is_folder(one) and self._is_empty(one) for one in above):
            return True
        return any(self.files[one] == "S" for one in self._within(path))

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.files)

    def _within(self, scope: str) -> list[str]:
        if scope in ("", "."):
            return self._sorted
        first, end = (bisect_left(self._sorted, scope + char) for char in "/0")  # 0 follows /.
        return [scope] * (scope in self.files) + self._sorted[first:end]

    def _is_empty(self, folder: str) -> bool:
        return not os.listdir(os.path.join(self.root, folder))

    def pattern(self, cited: Receipt) -> Any:
        """Raises `InvalidError`."""
        if cited not in self._patterns:
            from herdbook.receipts import grep

            self._patterns[cited] = grep.compiled(cited)
        return self._patterns[cited]

    def matches(self, cited: Receipt, source: Source | None) -> list[int]:
        """The first lines in which the pattern matches."""
        from herdbook.receipts import scanner

        if source is None:
            return []
        data = scanner.unquoted(source.text.encode(errors="surrogateescape"))
        found: dict[int, None] = {}
        for start in _starts(self.pattern(cited), data):
            found[data.count(b"\n", 0, start)] = None
            if len(found) >= _MOST_LINES:
                break
        return list(found)

    def matching(self, cited: Receipt) -> list[str]:
        """The first files in which the pattern matches."""
        scope = self.real(cited.path)
        self.depend(stamps.HEAD)
        if cited not in self._matching and scope is not None:
            alike = (one for one in self.expected if one.path == cited.path)
            wanted = dict.fromkeys(one for one in (cited, *alike) if one not in self._matching)
            self._matching |= self._search(list(wanted), scope)
        return self._matching.get(cited, [])

    def _search(self, wanted: list[Receipt], scope: str) -> dict[Receipt, list[str]]:
        from herdbook.receipts import grep, scanner

        within = map(native.fsencode, self._within(scope))
        paths = sorted(map(native.fsdecode, grep.searched(self.root, within)), key=code_first)
        found: dict[Receipt, list[str]] = {cited: [] for cited in wanted}
        for receipts, matcher in grep.matchers(wanted):
            for path in paths:
                for text in scanner.texts(native.fsencode(f"{self.root}/{path}")):
                    in_time()
                    for number in matcher.Match(text, potential=True) or ():
                        files = found[receipts[number]]
                        if len(files) < _MOST_MATCHING and path not in files:
                            files += (path for _ in islice(_starts(matcher.re(number), text), 1))
        return found


def _starts(pattern: Any, data: bytes) -> Iterator[int]:
    """Where it matches. A long text is searched in pieces that overlap by half."""
    step = _MOST_STEPS // pattern.programsize
    for start in range(0, len(data) or 1, step):
        in_time()
        for match in pattern.finditer(data, start, min(len(data), start + 2 * step)):
            if match.start() >= start + step:
                break
            yield match.start()

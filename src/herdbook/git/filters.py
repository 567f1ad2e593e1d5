"""What `.gitattributes` does between a file and its blob: encryption, line endings, keywords.

Git itself converts, so that every kind of filter works. A blob is read by the attributes of the
tree that holds it, and a vault that asks for no conversion starts no process.
"""

import hashlib
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from herdbook.git import config_file, setups, trees
from herdbook.git.command import git
from herdbook.git.objects import Objects
from herdbook.git.trees import FILE, Entry
from herdbook.model import layout
from herdbook.model.errors import UnsupportedError
from herdbook.model.memory import revision_of
from herdbook.model.text import one_line
from herdbook.system import deadline, files
from herdbook.system.bare import native

ATTRIBUTES = ".gitattributes"

_ASKED = ("filter", "working-tree-encoding")
_REWRITES = re.compile(rb"\s(filter=|ident\b|working-tree-encoding=|eol=crlf)")
_NORMALISES = re.compile(rb"\s(text|eol|crlf)\b")
_BY_ENDING = re.compile(rb"\s*\*(\.[a-z0-9]+)\s")
_ID_LINE = re.compile(rb"(?m)^id: ['\"]?(%b)" % layout.ID.pattern.encode())
_MOST_REMEMBERED = 100_000
# A filter that hung is not tried again for so long, unless its settings change.
_REST_S = 30
_HUNG = "it did not finish in time"


class FilterError(UnsupportedError):
    """Git's conversion of one file is missing here, or failed."""


class _Rules(NamedTuple):
    """The attribute files of a tree that bear on one path, and whether git has anything to do."""

    tracked: dict[str, bytes]
    digest: str
    rewrites: bool
    normalises: bool


_NO_RULES = _Rules({}, "", False, False)


def is_attributes(path: str) -> bool:
    return path.rpartition("/")[2] == ATTRIBUTES


def attribute_files(path: str) -> list[str]:
    folders = path.split("/")[:-1]
    return ["/".join((*folders[:depth], ATTRIBUTES)) for depth in range(len(folders) + 1)]


ATTRIBUTE_FILES = sorted(
    {name for path in layout.paths_of("any") for name in attribute_files(path)}
    | {f"{layout.CONFLICTS}/{ATTRIBUTES}"}
)


@lru_cache(256)
def asks_for(text: bytes, ending: bytes) -> tuple[bool, bool]:
    """Whether these attributes may rewrite, and may normalise, a file whose name ends so."""
    lines = [
        line
        for line in text.lower().splitlines()
        if not ((only := _BY_ENDING.match(line)) and only[1] != ending)
        and not line.lstrip().startswith(b"#")
    ]
    return any(map(_REWRITES.search, lines)), any(map(_NORMALISES.search, lines))


def holds(data: bytes | None, oid: str | None) -> bool:
    """Whether a file is that blob, as checked out with either line ending."""
    if data is None:
        return oid is None
    return oid == revision_of(data) or oid == revision_of(data.replace(b"\r\n", b"\n"))


class Filters:
    """One repository's, with what git has answered so far."""

    def __init__(self, root: Path, settings: config_file.Settings, state: Path) -> None:
        self.root = root
        self.settings = settings
        self.state = state
        self.answers: dict[str, str] = {}
        # Whether a tree has attribute files where memories lie.
        self.attributed: dict[str | None, bool] = {}
        # By rules and filter: why it last failed to give a file, and until when it rests.
        self.failures: dict[tuple[str, str | None], tuple[str, float]] = {}

    def over(self, objects: Objects) -> "Converter":
        """For one operation, since it reads the settings once."""
        if len(self.answers) + len(self.attributed) > _MOST_REMEMBERED:
            self.answers, self.attributed = {}, {}
        return Converter(self, objects)


class Converter:
    """A `hurried` one gives only the files that are known already, and runs no filter for more."""

    def __init__(self, filters: Filters, objects: Objects) -> None:
        self.objects = objects
        self.hurried = False
        self._filters = filters
        self.root, self._state, self.answers = filters.root, filters.state, filters.answers
        self._settings = settings = filters.settings.all()
        named = settings.get("core.attributesfile") or f"{config_file.user_folder()}/attributes"
        wide = ("/etc/gitattributes", os.path.join(self.root, os.path.expanduser(named)))
        everywhere = b"\n".join(map(_readable, wide))
        # Rules for every repository are meant for code, unless they may be encrypting.
        names = map(native.fsdecode, re.findall(rb"\sfilter=(\S+)", everywhere))
        self._with_wide = any(self._command(name, "smudge") for name in names)
        own = _readable(f"{self.root}/.git/info/attributes")
        self._outer = everywhere + b"\n" + own if self._with_wide else own
        self._attributed = filters.attributed
        self._by_setting = settings.get("core.autocrlf", "false").lower() in ("true", "input")
        self._outer_asks = self._by_setting or any(asks_for(self._outer, b".md"))
        self._rules_of: dict[tuple[str | None, str, bytes], _Rules] = {}

    def to_file(self, tree: str | None, path: str, oid: str) -> bytes:
        """A blob as it is checked out. Without its filter it stays as it is, as in git."""
        rules, stored = self._rules(tree, path), self.objects.read(oid, "blob")
        if not rules.rewrites:
            return stored
        note = self._note(rules, path, oid)
        if (known := self._recall(note)) is not None:
            return known
        name = self._attributes(rules, path)[0]
        plain = names_itself(path, stored) and name is not None
        needed = name if self._command(name, "smudge") else None
        try:
            data = self._smudge(rules, path, needed, oid)
        except FilterError:
            if not plain:
                raise
            data = stored
        # It was committed before the filter was, and never went through it.
        data = stored if plain and not names_itself(path, data) else data
        self._remember(note, data)
        return data

    def _smudge(self, rules: _Rules, path: str, needed: str | None, oid: str) -> bytes:
        failures, key = self._filters.failures, (rules.digest, needed)
        cause, rests_until = failures.get(key, ("it has yet to run", 0))
        if (self.hurried and needed) or time.monotonic() < rests_until:
            raise FilterError(
                f"Git's filter `{needed}` has not given the text of {path} ({cause}). Mend it if "
                "it is broken, then run `herdbook sync`.",
                path=path,
            )
        try:
            return self._run(rules, path, needed, "cat-file", "--filters", f"--path={path}", oid)
        except FilterError as error:
            if cause := error.details.get("cause", ""):
                failures[key] = cause, time.monotonic() + _REST_S if cause == _HUNG else 0
            raise

    @contextmanager
    def hurry(self) -> Iterator[None]:
        was, self.hurried = self.hurried, True
        try:
            yield
        finally:
            self.hurried = was

    def to_blob(self, tree: str | None, path: str, data: bytes) -> str:
        """Add the blob for a file. Raises `FilterError` rather than store it unfiltered."""
        rules = self._rules(tree, path)
        if not self._converts(rules, data):
            return self.objects.add("blob", data)
        key = f"{rules.digest} {revision_of(data)} {path}"
        stored = self.objects.find(self.answers[key], "blob") if key in self.answers else None
        if stored is None:
            name = self._usable_filter(rules, path)
            command = ("hash-object", "-w", "--stdin", f"--path={path}")
            oid = self._run(rules, path, name, *command, input=data).decode().strip()
            self.answers[key] = oid
            stored = self.objects.read(oid, "blob")
            if rules.rewrites:
                self._remember(self._note(rules, path, oid), data)
        return self.objects.add("blob", stored)

    def is_ready(self, tree: str | None, path: str, data: bytes) -> bool:
        """Whether `to_blob` would start no process."""
        rules = self._rules(tree, path)
        if not self._converts(rules, data):
            return True
        return f"{rules.digest} {revision_of(data)} {path}" in self.answers

    def stands_for(self, tree: str | None, path: str, oid: str | None, data: bytes | None) -> bool:
        """Whether a file is that blob."""
        if holds(data, oid):
            return True
        if data is None or oid is None or not self._rules(tree, path).rewrites:
            return False
        return self.to_file(tree, path, oid) == data or self.to_blob(tree, path, data) == oid

    def is_plain(self, tree: str | None) -> bool:
        """Whether no attributes can bear on a memory, as in most vaults."""
        if tree not in self._attributed:
            self._attributed[tree] = bool(trees.entries(self.objects, tree, ATTRIBUTE_FILES))
        return not (self._outer_asks or self._attributed[tree])

    @cached_property
    def own_filters(self) -> list[str]:
        """Those that this repository sets up itself, as an encrypting tool does."""
        keys = [key for key in self._filters.settings.own() if key.startswith("filter.")]
        return sorted({key[7:].rpartition(".")[0] for key in keys})

    @cached_property
    def outer_digest(self) -> str:
        return revision_of(repr((self._outer, self.own_filters)).encode())

    def has_sign_of_filter(self, tree: str | None) -> bool:
        found = {} if self.is_plain(tree) else trees.entries(self.objects, tree, ATTRIBUTE_FILES)
        texts = (self.objects.read(entry.oid, "blob") for entry in found.values() if entry.is_file)
        return bool(self.own_filters) or any(asks_for(text, b".md")[0] for text in texts)

    def may_rewrite(self, tree: str | None, path: str) -> bool:
        return self._rules(tree, path).rewrites

    def filter_of(self, tree: str | None, path: str) -> str | None:
        rules = self._rules(tree, path)
        return self._attributes(rules, path)[0] if rules.rewrites else None

    def is_set_up(self, name: str) -> bool:
        return bool(self._command(name, "clean"))

    def same_rules(self, one: str | None, other: str | None, path: str) -> bool:
        first, second = self._rules(one, path), self._rules(other, path)
        if first.digest == second.digest or not (first.rewrites or second.rewrites):
            return True
        return self.filter_of(one, path) == self.filter_of(other, path)

    def edit(self, tree: str | None, changes: Mapping[str, bytes | None]) -> str:
        """A tree with these files set or removed. New attributes hold for the files beside them."""
        own = {path: data for path, data in changes.items() if is_attributes(path)}
        rest = {path: data for path, data in changes.items() if path not in own}
        attributed = None if own else self._attributed.get(tree)
        for part in filter(None, (own, rest)):
            entries = {p: None if d is None else self.entry(tree, p, d) for p, d in part.items()}
            tree = trees.edit(self.objects, tree, entries)
        if attributed is not None:
            self._attributed[tree] = attributed
        return tree or trees.edit(self.objects, None, {})

    def entry(self, tree: str | None, path: str, data: bytes) -> Entry:
        was = trees.lookup(self.objects, tree, path)
        return Entry(was.mode if was and was.is_file else FILE, self.to_blob(tree, path, data))

    def _converts(self, rules: _Rules, data: bytes) -> bool:
        return rules.rewrites or (rules.normalises and b"\r\n" in data)

    def _rules(self, tree: str | None, path: str) -> _Rules:
        if self.is_plain(tree) and layout.id_at(path):
            return _NO_RULES
        if is_attributes(path) or not layout.is_safe(path):
            return _NO_RULES
        ending = b"." + native.fsencode(path.rpartition(".")[2].lower())
        key = tree, path.rpartition("/")[0], ending
        if key not in self._rules_of:
            found = trees.entries(self.objects, tree, attribute_files(path)).items()
            tracked = {p: self.objects.read(e.oid, "blob") for p, e in found if e.is_file}
            rewrites, normalises = asks_for(b"\n".join((self._outer, *tracked.values())), ending)
            normalises |= self._by_setting
            digest = ""
            if rewrites or normalises:
                chosen = [
                    p for p in self._settings.items() if p[0].startswith(("filter.", "core."))
                ]
                digest = hashlib.sha256(repr((self._outer, tracked, chosen)).encode()).hexdigest()
            self._rules_of[key] = _Rules(tracked, digest, rewrites, normalises)
        return self._rules_of[key]

    def _attributes(self, rules: _Rules, path: str) -> list[str | None]:
        """The values of `_ASKED`."""
        key = f"{rules.digest} {path}"
        if key not in self.answers:
            listed = self._run(rules, path, None, "check-attr", "-z", *_ASKED, "--", path)
            self.answers[key] = native.fsdecode(listed)
        values = self.answers[key].split("\0")[2::3]
        return [None if value in ("unspecified", "unset", "set") else value for value in values]

    def _command(self, name: str | None, way: str) -> str | None:
        keys = (f"filter.{name}.{key}".lower() for key in ("process", way))
        return next(filter(None, map(self._settings.get, keys)), None) if name else None

    def _usable_filter(self, rules: _Rules, path: str) -> str | None:
        name, encoding = self._attributes(rules, path)
        if name and not self.is_set_up(name):
            raise FilterError(
                f"{path} has to pass git's filter `{name}`, which is not set up in {self.root}, "
                "so nothing was saved. Set it up there (for git-crypt: `git-crypt unlock`), then "
                "try again.",
                path=path,
                missing=name,
            )
        if encoding and encoding.lower().replace("-", "") != "utf8" and layout.id_at(path):
            raise FilterError(
                f"`working-tree-encoding={encoding}` holds for {path}, and memories are UTF-8. "
                "Take that attribute out of .gitattributes, then try again.",
                path=path,
            )
        return name

    def _run(
        self, rules: _Rules, path: str, needed: str | None, *args: str, input: bytes | None = None
    ) -> bytes:
        setups.check_owner(self.root)
        # Unless a filter is required, git passes the text on as it is when the filter fails.
        options = ["-c", f"filter.{needed}.required=true"] if needed else []
        options += ["-c", "core.safecrlf=false", "-c", "core.fsmonitor=false"]
        options += [] if self._with_wide else ["-c", f"core.attributesFile={os.devnull}"]
        with self._work_tree(rules, path) as top:
            places = (f"--git-dir={self.root}/.git", f"--work-tree={top}")
            # With no index, git reads attributes from the work tree alone.
            env = {"GIT_INDEX_FILE": f"{self._state}/no-index"}
            env |= {} if self._with_wide else {"GIT_ATTR_NOSYSTEM": "1"}
            try:
                wait = max(1, deadline.left(deadline.CALL_S))
                done = git(*places, *options, *args, cwd=top, input=input, env=env, timeout=wait)
            except TimeoutError:
                cause = _HUNG
            else:
                if done.returncode == 0:
                    return done.stdout
                cause = one_line(done.stderr.decode(errors="replace"), 300)
        what = f"filter `{needed}`" if needed else "conversion"
        raise FilterError(
            f"Git's {what} failed on {path} ({cause}). Mend it, then try again.",
            path=path,
            cause=cause,
        )

    @contextmanager
    def _work_tree(self, rules: _Rules, path: str) -> Iterator[Path]:
        """The real one, where a filter finds its scripts, unless its attributes are others."""
        found = {name: _readable(f"{self.root}/{name}") for name in attribute_files(path)}
        if all(data == rules.tracked.get(name, b"") for name, data in found.items()):
            yield self.root
            return
        from tempfile import TemporaryDirectory

        with TemporaryDirectory(prefix="herdbook-") as top:
            for name, data in rules.tracked.items():
                Path(top, name).parent.mkdir(parents=True, exist_ok=True)
                Path(top, name).write_bytes(data)
            yield Path(top)

    def _note(self, rules: _Rules, path: str, oid: str) -> Path:
        name = hashlib.sha256(native.fsencode(f"{rules.digest} {oid} {path}")).hexdigest()[:40]
        return self._state / "shown" / f"of-{name}"

    def _recall(self, note: Path) -> bytes | None:
        revision = _readable(str(note)).decode(errors="replace")
        if layout.REVISION.fullmatch(revision):
            data = _readable(f"{note.parent}/{revision}")
            return data if revision_of(data) == revision else None
        return None

    def _remember(self, note: Path, data: bytes) -> None:
        """Among the versions that were shown, where it also serves as a base."""
        revision = revision_of(data)
        with suppress(OSError):
            files.write_hint(note.parent / revision, data, self.root / ".git")
            files.write_hint(note, revision.encode(), self.root / ".git")


def id_inside(data: bytes) -> str | None:
    found = _ID_LINE.search(data)
    return found[1].decode() if found else None


def names_itself(path: str, data: bytes) -> bool:
    """If so, it is a memory in plain text."""
    id = layout.id_at(path)
    return id is not None and id == id_inside(data)


def _readable(path: str) -> bytes:
    try:
        return files.read_if_present(path) or b""
    except OSError:
        return b""

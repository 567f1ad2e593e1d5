"""A history without what a purge takes out.

Each commit has one twin, with the same times and the twins of its parents, even if it comes out
empty. That shape is all that another clone needs to find its place in the new history.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from herdbook.git import commits, trees
from herdbook.git.command import git
from herdbook.git.commits import CONFIRM_TRAILER, ID_TRAILER, REQUEST_TRAILER, Commit
from herdbook.git.filters import Converter, FilterError, is_attributes
from herdbook.git.objects import DamagedError
from herdbook.git.repository import Repository
from herdbook.git.trees import Entry
from herdbook.model import claims, frontmatter, layout
from herdbook.model.erasure import Eraser
from herdbook.model.errors import InvalidError
from herdbook.model.fields import Version, memory_in
from herdbook.model.memory import revision_of
from herdbook.model.table import FIELDS
from herdbook.system import deadline, progress
from herdbook.system.bare import native
from herdbook.system.staging import Stage

Changed = dict[str, Entry | None]

HASH = re.compile(rb"\b[0-9a-f]{7,40}\b")
RECORD_SUBJECT = b"purge: erase from history\n"
LONGEST_S = 3600

_MOST_PENDING_BYTES = 48 * 1024 * 1024
_MOST_PENDING_COMMITS = 500
_SUBMODULE = 0o160000
_RAW = re.compile(rb":\d+ (\d+) \w+ (\w+) \w+\0([^\0]*)\0|([0-9a-f]{40})\0")
_TRAILER = re.compile(rf"(?m)^(?:{ID_TRAILER}|{REQUEST_TRAILER}|{CONFIRM_TRAILER}): .*\n".encode())
_DIGEST = re.compile(rf"(?m)^({REQUEST_TRAILER}: [0-9a-f]{{32}} )[0-9a-f]{{32}}$".encode())
_KEY = re.compile(rb'(?m)^ *"?([a-z_]+)"?:')
# A stash quotes the subject of the commit that it was made on.
STASHED = re.compile(rb"((?:WIP|index|untracked files) on [^:\n]+): .*")


def changes_of(repository: Repository, wanted: dict[str, Commit]) -> dict[str, Changed]:
    """What each commit changed from its first parent. One process reads them all."""
    if not wanted:
        return {}
    lines = "".join(" ".join((oid, *c.parents[:1])) + "\n" for oid, c in wanted.items())
    done = git(
        *(f"--git-dir={repository.git_dir}", "--no-replace-objects", "diff-tree", "--stdin"),
        *("-r", "-z", "--raw", "--root", "--always", "--no-renames", "--no-abbrev"),
        cwd=repository.git_dir,
        input=lines.encode(),
        timeout=LONGEST_S,
        stop=deadline.stop_event(),
    )
    found: dict[str, Changed] = {}
    current: Changed = {}
    for mode, oid, path, commit in _RAW.findall(done.stdout):
        if commit:
            current = found[commit.decode()] = {}
        else:
            current[native.fsdecode(path)] = (
                Entry(int(mode, 8), oid.decode()) if int(mode) else None
            )
    if done.returncode or found.keys() != wanted.keys():
        raise DamagedError(f"{next(reversed(wanted))}, or one before it,")
    return found


def content(converter: Converter, tree: str | None, path: str, entry: Entry) -> bytes:
    """Without its filter a file could not be searched, and would pass for clean."""
    if entry.mode == _SUBMODULE:
        return entry.oid.encode()
    if not entry.is_file:
        return converter.objects.read(entry.oid, "blob")
    if (name := converter.filter_of(tree, path)) and not converter.is_set_up(name):
        raise FilterError(
            f"A purge has to read {path}, but git's filter `{name}` is not set up in "
            f"{converter.root}. Set it up there (for git-crypt: `git-crypt unlock`), and try again."
        )
    return converter.to_file(tree, path, entry.oid)


def erased_path(eraser: Eraser, path: str) -> str:
    return native.fsdecode(eraser.erase(native.fsencode(path)))


def names_revisions(path: str) -> bool:
    return layout.id_at(path) is None


def check_survives(path: str, old: bytes, new: bytes) -> None:
    """Refuse a text that is part of what makes a file readable."""
    if layout.id_at(path):
        broken = bool(memory_in(Version(path, old))) and not (
            memory_in(Version(path, new)) and _fields_in(old) == _fields_in(new)
        )
    elif path.startswith(f"{layout.CLAIMS}/"):
        broken = bool(claims.decode(old)) and not claims.decode(new)
    elif path == layout.CONFIG or path.endswith(".json"):
        broken = not set(_KEY.findall(old)) <= set(_KEY.findall(new))
    else:
        broken = is_attributes(path)
    if broken:
        raise InvalidError(
            f"The text is part of the structure of {path}, which could not be read without it. "
            "Nothing was changed. Give only the value, or purge the memory by its id."
        )


def _fields_in(data: bytes) -> set[str]:
    return frontmatter.parse(data).blocks.keys() & FIELDS


class Rewriter:
    """It remembers its work, so a later run does only the commits that are new.

    A `dry` one makes no object. It only notes what it finds, and refuses to break a file.
    Those that share `changes` have git compare each commit's trees only once.
    """

    def __init__(
        self,
        repository: Repository,
        eraser: Eraser,
        changes: dict[str, Changed] | None = None,
        *,
        dry: bool = False,
    ) -> None:
        self.eraser = eraser
        self.twins: dict[str, str] = {}
        # Commits whose whole history needs no more work.
        self.done: list[str] = []
        self.paths: dict[str, str] = {}
        # The files that held something, and the commits that brought it or quote it.
        self.found_paths: set[str] = set()
        self.found_commits: set[str] = set()
        # Every version of the memories that go whole. Only a dry run reads them.
        self.versions: set[Version] = set()
        self._repository = repository
        self._dry = dry
        self._changes = {} if changes is None else changes
        self._hashes: dict[bytes, tuple[bytes, bytes]] = {}
        self._converter = repository.filters.over(repository.objects.draft())
        self._written: list[Callable[[], None]] = []

    def note_hash(self, old: str, new: str) -> None:
        """A hash of what held a short text would let it be guessed, so it is replaced too."""
        if old != new:
            self._hashes[old[:7].encode()] = old.encode(), new.encode()

    def run(self, tip: str, *, private: bool = False) -> str:
        """The twin of `tip`, on disk. `private` is for what was never shared, such as a stash."""
        objects = self._repository.objects
        order = reversed(self._repository.graph.only_in(tip, *self.done))
        chain = {oid: commits.read(objects, oid) for oid in order}
        unseen = {oid: commit for oid, commit in chain.items() if oid not in self._changes}
        self._changes.update(changes_of(self._repository, unseen))
        changes = {oid: self._changes[oid] for oid in chain}
        below = {parent for commit in chain.values() for parent in commit.parents} - chain.keys()
        # To look for attributes in each tree would take most of the time.
        plain = not any(is_attributes(path) for one in changes.values() for path in one) and all(
            self._converter.is_plain(commits.tree_of(objects, oid)) for oid in below
        )
        job = "Searching the history" if self._dry else "Rewriting the history"
        for count, (oid, commit) in enumerate(progress.over(job, chain.items()), 1):
            deadline.check()
            self._rewrite(oid, commit, changes[oid], None if plain else commit.tree, private)
            pending = self._converter.objects.pending_bytes
            if pending > _MOST_PENDING_BYTES or count % _MOST_PENDING_COMMITS == 0:
                self._write()
        self._write()
        self.done.append(tip)
        return self.twins.get(tip, tip)

    def release(self) -> None:
        """Refs name what was made, or it is not wanted after all."""
        while self._written:
            self._written.pop()()

    def _write(self) -> None:
        objects = self._converter.objects
        if objects.pending_bytes:
            with Stage(self._repository.scratch) as stage:
                self._written.append(objects.release)
                objects.write(stage, may_pack=True)
                stage.flush_names()
            self._converter = self._repository.filters.over(self._repository.objects.draft())

    def _rewrite(
        self, oid: str, commit: Commit, changed: Changed, rules: str | None, private: bool
    ) -> None:
        objects, erase = self._converter.objects, self.eraser.erase
        mapped, owners = self._files(changed, rules)
        message = commit.message
        if owners:  # Its subject is the memory's name, or the reason for forgetting it.
            trailers = b"".join(_TRAILER.findall(message))
            message = self.eraser.ids[min(owners)] + b"\n" + b"\n" * bool(trailers) + trailers
        elif not message.startswith(RECORD_SUBJECT):
            message = erase(STASHED.sub(rb"\1", message) if private else message)
        author, committer = (_erased_name(erase, who) for who in (commit.author, commit.committer))
        twin = replace(commit, author=author, committer=committer, message=message)
        if twin != commit or mapped != changed:
            self.found_commits.add(oid)
            # A retry of the call is then refused, and cannot bring the text back.
            message = _DIGEST.sub(rb"\g<1>" + b"0" * 32, message)
        if self._dry:
            return
        parents = tuple(self.twins.get(parent, parent) for parent in commit.parents)
        tree = commit.tree
        if mapped != changed or parents[:1] != commit.parents[:1]:
            tree = trees.edit(objects, commits.tree_of(objects, next(iter(parents), None)), mapped)
        twin = replace(twin, tree=tree, parents=parents, message=self._rehashed(message))
        if twin != commit:
            self.twins[oid] = twin.add_to(objects)
            self.note_hash(oid, self.twins[oid])

    def _files(self, changed: Changed, rules: str | None) -> tuple[Changed, set[str]]:
        """The changes as the twin makes them, and the purged memories that they touched."""
        eraser, converter = self.eraser, self._converter
        mapped: Changed = {}
        owners: set[str] = set()
        texts: dict[str, tuple[bytes, bytes]] = {}
        for path, entry in changed.items():
            reads = eraser.texts or (self._dry and eraser.owner(path))
            old = content(converter, rules, path, entry) if entry and reads else b""
            if owner := eraser.owner(path):
                owners.add(owner)
                self.found_paths.add(path)
                if entry:
                    self.note_hash(entry.oid, "0" * 40)
                if old:
                    self.versions.add(Version(path, old))
            elif old and entry and entry.mode != _SUBMODULE:
                texts[path] = old, (new := eraser.erase(old))
                if new != old:
                    self.note_hash(revision_of(old), revision_of(new))
            mapped[path] = None if owner else entry
        # Only now are the revisions known by which a conflict record names its versions.
        for path, (old, new) in texts.items():
            new = self._rehashed(new) if names_revisions(path) else new
            if new != old and (entry := changed[path]):
                self.found_paths.add(path)
                if self._dry:
                    check_survives(path, old, new)
                    mapped[path] = None
                elif entry.is_file:
                    mapped[path] = Entry(entry.mode, converter.to_blob(rules, path, new))
                else:
                    mapped[path] = Entry(entry.mode, converter.objects.add("blob", new))
        # Removals first, as two names may have become one.
        ordered = sorted(mapped.items(), key=lambda change: change[1] is not None)
        return {self._path(path): entry for path, entry in ordered}, owners

    def _path(self, path: str) -> str:
        if path not in self.paths:
            new = native.fsencode(erased_path(self.eraser, path))
            self.paths[path] = native.fsdecode(
                self._rehashed(new) if names_revisions(path) else new
            )
            if self.paths[path] != path:
                self.found_paths.add(path)
                self._check_folder(path)
        return self.paths[path]

    def _check_folder(self, path: str) -> None:
        if self._dry and layout.id_at(path) and not layout.id_at(self.paths[path]):
            raise InvalidError(
                f"The text is part of the vault's layout, as in {path}. Nothing was changed. "
                "Give it with the words around it."
            )

    def _rehashed(self, data: bytes) -> bytes:
        def twin(word: re.Match[bytes]) -> bytes:
            old, new = self._hashes.get(word[0][:7], (b"", b""))
            return new[: len(word[0])] if old.startswith(word[0]) else word[0]

        return HASH.sub(twin, data) if self._hashes else data


def split_time(signature: bytes) -> tuple[bytes, bytes]:
    """Who, and when."""
    who, bracket, when = signature.rpartition(b">")
    return who, bracket + when


def _erased_name(erase: Callable[[bytes], bytes], signature: bytes) -> bytes:
    who, when = split_time(signature)
    return b" <".join(map(erase, who.split(b" <"))) + when


def read_all(repository: Repository, oids: Iterable[str]) -> dict[str, Commit]:
    return {oid: commits.read(repository.objects, oid) for oid in oids}

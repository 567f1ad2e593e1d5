"""Notice that memories which are stored filtered have lost their filter, as by a typing mistake.

Their files are still decrypted then, and would pass for hand edits in plain text. Only a person
ends a filter, by storing the memories anew with plain git.
"""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from herdbook.git import commits, trees
from herdbook.git.command import git
from herdbook.git.filters import ATTRIBUTE_FILES, ATTRIBUTES, Converter, FilterError, names_itself
from herdbook.git.trees import Entry
from herdbook.model import layout
from herdbook.store import encryption
from herdbook.system import deadline

_END = "git add --renormalize . && git commit -m 'Stop filtering'"
# In each folder, so many files are looked at, and git is asked about so many of them.
_MOST_READ, _MOST_ASKED = 200, 3


class Lapse(NamedTuple):
    """`restore` is the command that brings the lost line back, where history has it."""

    name: str
    restore: str | None = None

    def here(self) -> FilterError:
        return FilterError(
            f"The memories are stored through git's filter `{self.name}`, and the vault's "
            "attributes no longer name it. Nothing is saved or pushed, as it would be plain text. "
            f"Restore the line{self._how} in the vault. To really stop filtering, run `{_END}` "
            "there with the key.",
            path=ATTRIBUTES,
        )

    def upstream(self) -> FilterError:
        return FilterError(
            f"Upstream's {ATTRIBUTES} does not name git's filter `{self.name}`, through which "
            "memories are stored, so nothing was pulled or pushed. Where it was changed, or in a "
            f"fresh clone, restore the line{self._how}, commit and push. To really stop "
            f"filtering, make the same change in this vault and run `{_END}` with the key.",
            path=ATTRIBUTES,
        )

    @property
    def _how(self) -> str:
        return f" with `{self.restore}`" if self.restore else ""


def check_edit(converter: Converter, tree: str | None, path: str, data: bytes | None) -> None:
    """Raise if this change to an attributes file takes a filter away."""
    after = converter.edit(tree, {path: data})
    lost = (_lost(converter, tree, after, sample) for sample in encryption.SAMPLES)
    stranded = (name for _, name in _stranded(converter, [tree], after))
    if name := next(filter(None, lost), None) or next(stranded, None):
        raise FilterError(
            f"{path} would take git's filter `{name}` away from memories, and leave them in plain "
            "text. Restore the line. To really stop filtering, run "
            f"`git add {path} && {_END}` in the vault with the key.",
            path=path,
        )


def _lost(converter: Converter, before: str | None, after: str | None, path: str) -> str | None:
    was, now = converter.filter_of(before, path), converter.filter_of(after, path)
    # A name that no filter has may be corrected.
    return was if was and was != now and (now is None or converter.is_set_up(was)) else None


def before_sync(converter: Converter, commit: str | None) -> Lapse | None:
    return find(converter, commit, commits.tree_of(converter.objects, commit), thorough=True)


def find(
    converter: Converter, commit: str | None, tree: str | None, *, thorough: bool = False
) -> Lapse | None:
    """A vault with no sign of a filter is passed over, unless `thorough` finds ciphertext there."""
    objects = converter.objects
    if commit is None or not (
        converter.has_sign_of_filter(tree) or (thorough and _holds_ciphertext(converter, tree))
    ):
        return None
    parent = next(iter(commits.read(objects, commit).parents), None)
    key, parents_key = (f"unlapsed {converter.outer_digest} {one}" for one in (commit, parent))
    if key not in converter.answers and (
        parents_key not in converter.answers
        or _changed(converter, commits.tree_of(objects, parent), tree)
    ):
        is_covered = all(converter.filter_of(tree, path) for path in encryption.LIVE)
        if not is_covered and (found := _by_history(converter, commit) or _by_key(converter, tree)):
            return found
    converter.answers[key] = ""
    return None


def _holds_ciphertext(converter: Converter, tree: str | None) -> bool:
    objects = converter.objects
    firsts = (trees.first_files(objects, tree, folder, 1) for folder in _folders())
    found = (objects.read(entry.oid, "blob") for first in firsts for entry in first.values())
    return any(b"\0" in data or b" " not in data for data in found)


def _by_history(converter: Converter, commit: str) -> Lapse | None:
    objects, git_dir = converter.objects, converter.root / ".git"
    command = (f"--git-dir={git_dir}", "--no-replace-objects", "rev-list", "--reverse", commit)
    listed = None
    with suppress(TimeoutError):
        wait = max(1, deadline.left(deadline.CALL_S))
        listed = git(*command, "--", *ATTRIBUTE_FILES, cwd=converter.root, timeout=wait)
    if listed is None or listed.returncode:
        raise FilterError(
            f"Git did not tell the history of {ATTRIBUTES}, so it is not known whether the "
            "memories need a filter. Try again; if this lasts, run `git fsck` in the vault."
        )
    changes = (commits.read(objects, oid) for oid in listed.stdout.decode().split())
    formers = {commits.tree_of(objects, oid): oid for one in changes for oid in one.parents}
    tree = commits.tree_of(objects, commit)
    for path, name in _stranded(converter, list(formers), tree):
        last = next(one for one in reversed(formers) if converter.filter_of(one, path) == name)
        files = _changed(converter, last, tree)
        return Lapse(name, shlex.join(["git", "restore", "-s", formers[last][:12], "--", *files]))
    return None


def _by_key(converter: Converter, tree: str | None) -> Lapse | None:
    """History does not have `.git/info/attributes`, but a filter that is set up can be tried."""
    for path, entry in _unrecognised(converter, tree):
        for name in converter.own_filters:
            line = f"*.md filter={name}\n".encode()
            tried = converter.edit(tree, {f"{path.rpartition('/')[0]}/{ATTRIBUTES}": line})
            with suppress(FilterError):
                if names_itself(path, converter.to_file(tried, path, entry.oid)):
                    return Lapse(name)
    return None


def _stranded(
    converter: Converter, formers: Sequence[str | None], tree: str | None
) -> Iterator[tuple[str, str]]:
    """The files that have no filter, and the one that each had in the first tree to hold it."""
    objects = converter.objects
    for path, entry in _unrecognised(converter, tree):
        first = next((one for one in formers if trees.lookup(objects, one, path) == entry), None)
        if name := first and converter.filter_of(first, path):
            with suppress(FilterError):
                shown = converter.is_set_up(name) and converter.to_file(first, path, entry.oid)
                if shown == objects.read(entry.oid, "blob"):
                    continue  # It is no filter that hides anything.
            yield path, name


def _unrecognised(converter: Converter, tree: str | None) -> Iterator[tuple[str, Entry]]:
    """Some memories of each folder that pass no filter, and are not plain text for sure."""
    objects = converter.objects
    for folder in _folders():
        found = (
            (path, entry)
            for path, entry in trees.first_files(objects, tree, folder, _MOST_READ).items()
            if layout.id_at(path) and not names_itself(path, objects.read(entry.oid, "blob"))
        )
        for path, entry in islice(found, _MOST_ASKED):
            if converter.filter_of(tree, path) is None:
                yield path, entry


def _folders() -> list[str]:
    return [path.rpartition("/")[0] for path in layout.paths_of("any")]


def _changed(converter: Converter, one: str | None, other: str | None) -> list[str]:
    was, now = (trees.entries(converter.objects, tree, ATTRIBUTE_FILES) for tree in (one, other))
    return [path for path in ATTRIBUTE_FILES if was.get(path) != now.get(path)]

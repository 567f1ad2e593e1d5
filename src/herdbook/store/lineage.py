"""Which memory a version belongs to, where its own text does not say.

A revision names bytes, and a file that a person typed has no `id` key. So each memory has a note
of such versions and their paths, and of the commits whose history was searched for them.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from herdbook.git import commits
from herdbook.git.filters import Converter
from herdbook.git.repository import Repository
from herdbook.model import layout
from herdbook.model.errors import HerdbookError
from herdbook.model.fields import Version
from herdbook.store import log
from herdbook.system import files

_ID_LINE = re.compile(rb"---\r?\n(?:[^-\r\n].*\n|- .*\n)*?id: ['\"]?([\w-]+)['\"]?\r?\n")
_SEARCHED = "searched"


def plain_id(data: bytes) -> str | None:
    """The `id` key as programs write it, found without a parse."""
    return found[1].decode() if (found := _ID_LINE.match(data)) else None


def _versions_in(touch: log.Touch) -> Iterator[Version]:
    yield from filter(None, (touch.after, touch.before))
    for path, data in touch.closed.items():
        if path.endswith(".md") and (own := touch.before or touch.after):
            yield Version(own.path, data)


class Lineage:
    """If a note is lost, history is searched again."""

    def __init__(self, folder: Path, inside: Path) -> None:
        self._folder = folder
        self._inside = inside

    def known(self, id: str) -> dict[str, str]:
        """The latest path of each revision."""
        data = None
        with suppress(OSError):
            data = files.read_if_present(self._folder / id)
        rows = (line.partition(" ") for line in (data or b"").decode(errors="replace").split("\n"))
        places = {_SEARCHED, *layout.paths_of(id)}
        return {name: path for name, _, path in rows if path in places}

    def has(self, revision: str) -> bool:
        """Whether it is known as a version of any memory."""
        with suppress(OSError):
            return any(revision in self.known(note.name) for note in self._folder.iterdir())
        return False

    def _add(self, id: str, rows: dict[str, str]) -> None:
        with suppress(OSError):
            files.make_folder(self._folder, self._inside)
            # The line break comes first, so that a torn line spoils no other.
            text = "".join(f"\n{name} {path}" for name, path in rows.items())
            files.append(self._folder / id, text.encode())

    def note(self, versions: Iterable[Version | None]) -> None:
        for version in filter(None, versions):
            id = layout.id_at(version.path)
            if id is None or plain_id(version.data) == id:
                continue
            if self.known(id).get(version.revision) != version.path:
                self._add(id, {version.revision: version.path})

    def note_commits(self, converter: Converter, oids: Iterable[str], ids: Iterable[str]) -> None:
        """For commits that have left the branch, where no search would find them."""
        wanted = set(ids)
        for oid in oids:
            with suppress(HerdbookError):
                touches = log.touches(converter, oid, commits.read(converter.objects, oid))
                self.note(touch.after for touch in touches if touch.id in wanted)

    def search(
        self, repository: Repository, converter: Converter, tip: str, id: str, revision: str
    ) -> str | None:
        """Newest first, until it is found. No commit is searched in vain twice for one memory."""
        known, found, is_straight = self.known(id), dict[str, str](), True
        if last := log.version_in(converter, commits.tree_of(converter.objects, tip), id):
            found[last.revision] = last.path
        for oid, commit in log.walk(repository, tip):
            # Past a merge, a commit that follows a searched one need not be its ancestor.
            if revision in found or (is_straight and oid in known):
                break
            is_straight &= len(commit.parents) < 2
            for touch in log.touches(converter, oid, commit, id):
                for version in _versions_in(touch):
                    found.setdefault(version.revision, version.path)
        if revision not in found:
            found[tip] = _SEARCHED
        if new := {name: path for name, path in found.items() if name not in known}:
            self._add(id, new)
        return found.get(revision)

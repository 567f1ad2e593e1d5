"""Conflict records: the files that keep the other side of a contradiction."""

import re

import msgspec

from herdbook.model import fields, layout
from herdbook.model.errors import InvalidError
from herdbook.model.fields import Version
from herdbook.model.merge import WHOLE_FILE, Merged
from herdbook.model.results import Conflict

_RECORD = re.compile(rf"{layout.CONFLICTS}/({layout.ID.pattern})/({layout.REVISION.pattern})\.md")
_FILE_RECORD = re.compile(rf"{layout.FILE_CONFLICTS}/({layout.REVISION.pattern})/(.+)", re.S)


class Note(msgspec.Struct, frozen=True):
    """What stands beside the version that was set aside. `path` is where that version was."""

    base: str | None = None
    fields: list[str] = []
    path: str | None = None
    author: str | None = None

    @property
    def disputed(self) -> list[str]:
        return self.fields or [WHOLE_FILE]


def record_files(merged: Merged, base: Version | None, author: str | None) -> dict[str, bytes]:
    """The files that record a merge's contradiction; none if it had none."""
    other = merged.set_aside
    if other is None:
        return {}
    id = layout.id_at(other.path)
    if id is None:
        return {layout.file_record_path(other.path, other.revision): other.data}
    note = Note(base.revision if base else None, list(merged.disputed), other.path, author)
    version_path, note_path = layout.record_paths(id, other.revision)
    return {version_path: other.data, note_path: msgspec.json.encode(note) + b"\n"}


def identify(path: str) -> tuple[str, str] | None:
    """For a record's path: the memory's id (or the file's path), and the revision."""
    if match := _FILE_RECORD.fullmatch(path):
        return match[2], match[1]
    match = _RECORD.fullmatch(path)
    return (match[1], match[2]) if match else None


def is_part(path: str) -> bool:
    """Whether it is a memory's record, or the note beside one."""
    return _RECORD.fullmatch(re.sub(r"\.json$", ".md", path)) is not None


def note_path(record_path: str) -> str | None:
    return record_path.removesuffix(".md") + ".json" if _RECORD.fullmatch(record_path) else None


def read_note(data: bytes | None) -> Note:
    """A record still counts when its note is lost or damaged."""
    try:
        return msgspec.json.decode(data or b"{}", type=Note)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return Note()


def other_side(id: str, data: bytes, note: Note) -> Version:
    """The recorded version, at the place that it had."""
    placed = note.path and layout.id_at(note.path) == id
    return Version(note.path if note.path and placed else layout.live_path("project", id), data)


def describe(path: str, data: bytes, note: Note, vault: str) -> Conflict | None:
    """A record as callers see it; None if `path` is no record."""
    found = identify(path)
    if found is None:
        return None
    id, revision = found
    if note_path(path) is None:
        return Conflict(id=id, revision=revision, fields=[WHOLE_FILE], path=path)
    try:
        other = fields.load(other_side(id, data, note), vault)[1]
    except InvalidError:
        other = None
    return Conflict(
        id=id,
        revision=revision,
        fields=note.disputed,
        path=path,
        base=note.base,
        author=note.author,
        other=other,
    )

"""Where memories pass a filter, text leaves by no other way: copy, claim, proposal, subject."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from herdbook.git import trees
from herdbook.git.filters import ATTRIBUTES, Converter, FilterError, id_inside
from herdbook.git.trees import Entry
from herdbook.model import layout, records
from herdbook.model.memory import TYPES
from herdbook.system.bare import native

SUBJECT = "filter: forgotten memories and conflict records too"

LIVE = [layout.live_path(type, "any") for type in TYPES]
_COPIES = {
    layout.ARCHIVE: layout.archive_path("any"),
    layout.CONFLICTS: layout.record_paths("any", "0" * 40)[0],
    layout.PROPOSALS: f"{layout.PROPOSALS}/any/any.md",
}
# These may come from no memory's file, and so pass whichever filter the memories have.
_UNSOURCED = {f"{layout.CLAIMS}/": ".json", f"{layout.PROPOSALS}/": ".md"}
SAMPLES = [*LIVE, _COPIES[layout.ARCHIVE], _COPIES[layout.CONFLICTS]]


def filters_of(converter: Converter, tree: str | None) -> set[str]:
    if converter.is_plain(tree):
        return set()
    return {name for path in LIVE if (name := converter.filter_of(tree, path))}


def extension(converter: Converter, tree: str | None) -> dict[str, bytes | None]:
    """The files to commit so that the memories' filter covers the places to which they move."""
    names = filters_of(converter, tree)
    if len(names) != 1 or not converter.is_set_up(name := names.pop()):
        return {}
    changes = dict[str, bytes | None]()
    for folder, sample in _COPIES.items():
        # With the line in place, something stronger overrules it, and `check` refuses.
        if converter.filter_of(tree, sample) is None:
            changes |= _with_line(converter, tree, folder, "*.md", name)
    if changes:
        changes |= newly_covered(converter, tree, converter.edit(tree, changes), _COPIES)
    return changes


def _with_line(
    converter: Converter, tree: str | None, folder: str, pattern: str, name: str
) -> dict[str, bytes | None]:
    own, line = f"{folder}/{ATTRIBUTES}", native.fsencode(f"{pattern} filter={name} diff={name}\n")
    present = trees.lookup(converter.objects, tree, own)
    text = converter.objects.read(present.oid, "blob") if present else b""
    return {} if line in text else {own: (text.rstrip(b"\n") + b"\n" if text else b"") + line}


def newly_covered(
    converter: Converter, before: str | None, after: str, folders: Iterable[str]
) -> dict[str, bytes | None]:
    """The texts to store anew, as the attributes of `after` give them a filter."""
    objects, found = converter.objects, dict[str, bytes | None]()
    for folder in folders:
        for rest, entry in trees.files(objects, trees.subtree(objects, before, folder)).items():
            path = f"{folder}/{rest}"
            text = exposed(converter, before, after, path, entry) if entry.is_file else None
            if text is not None and converter.is_set_up(converter.filter_of(after, path) or ""):
                found[path] = text
    return found


def exposed(
    converter: Converter, tree: str | None, wanted: str, path: str, entry: Entry
) -> bytes | None:
    """The text of a file that `tree` stores without the filter which `wanted` gives it."""
    stored = converter.objects.read(entry.oid, "blob")
    if b"\0" in stored or not converter.may_rewrite(wanted, path):
        return None
    if id_inside(stored):
        return stored if converter.filter_of(wanted, path) else None
    if converter.filter_of(tree, path) or not converter.filter_of(wanted, path):
        return None
    with suppress(FilterError):  # It may have passed the filter before the line was lost.
        if id_inside(converter.to_file(wanted, path, entry.oid)):
            return None
    return converter.to_file(tree, path, entry.oid)


def check(
    converter: Converter, tree: str | None, sources: Iterable[str], target: str
) -> dict[str, bytes | None]:
    """Raise if text from a filtered file would be stored at `target` without that filter.

    A conflict record cannot be refused, so for one it returns the attributes that it needs.
    """
    for source in sources:
        name = converter.filter_of(tree, source)
        if not name or converter.filter_of(tree, target) == name:
            continue
        if record := records.identify(target):
            folder, pattern = f"{layout.CONFLICTS}/{record[0]}", "*.md"
            if records.note_path(target) is None:
                folder, pattern = layout.FILE_CONFLICTS, "/*/" + re.sub(r"[^\w./-]", "?", record[0])
            needed = _with_line(converter, tree, folder, pattern, name)
            if converter.filter_of(converter.edit(tree, needed), target) == name:
                return needed
        # Beside another filter, a line for the whole folder would take that one's files too.
        is_only = filters_of(converter, tree) <= {name}
        pattern = f"{target.partition('/')[0]}/**/*.md" if is_only else target
        raise FilterError(
            f"{source} passes git's filter `{name}` and {target} would not, so nothing was "
            f"saved. Add the line `/{pattern} filter={name}` to {ATTRIBUTES} in the "
            "vault, run `git add --renormalize .` and commit, then try again.",
            path=target,
        )
    return {}


def needed_by(
    converter: Converter, tree: str | None, changes: Mapping[str, bytes | None]
) -> dict[str, bytes | None]:
    """The attributes that the records, claims and proposals among these changes need."""
    needed: dict[str, bytes | None] = {}
    for folder, ending in _UNSOURCED.items():
        own = [path for path in changes if path.startswith(folder) and path.endswith(ending)]
        if own and (names := filters_of(converter, tree)) and not converter.filter_of(tree, own[0]):
            needed |= _with_line(converter, tree, folder[:-1], f"*{ending}", min(names))
    for path, data in changes.items():
        if data is not None and path.startswith(layout.CONFLICTS) and records.identify(path):
            now = converter.edit(tree, needed)
            present = trees.entries(converter.objects, now, sources_of(path))
            needed |= check(converter, now, present, path)
    return needed


def sources_of(path: str) -> Iterator[str]:
    """The places from which the text at `path` may have come."""
    record = records.identify(path)
    if record and records.note_path(path) is None:
        yield record[0]
    elif id := record[0] if record else layout.id_at(path):
        yield from layout.paths_of(id)


def fit_to_share(converter: Converter, tree: str, paths: Iterable[str], message: bytes) -> bytes:
    """No filter sees a commit's message, so there ids stand for the names of filtered memories."""
    if converter.is_plain(tree):
        return message
    places = dict.fromkeys(
        source
        for path in paths
        for source in (LIVE if path.startswith(tuple(_UNSOURCED)) else sources_of(path))
    )
    samples = {place.rpartition("/")[0]: place for place in places}.values()
    if message.startswith(SUBJECT.encode()) or not any(
        converter.filter_of(tree, path) for path in samples
    ):
        return message
    ids = re.findall(rb"(?m)^Memory-Id: (\S+)$", message)
    verb = re.match(rb"[a-z]+(?=: )", message)
    what = ids[0] if len(ids) == 1 else b"%d memories" % len(ids) if ids else b"files"
    trailers = re.findall(rb"(?m)^[A-Z][A-Za-z]+-Id: .*\n", message)
    subject = b"%b: %b\n" % (verb[0] if verb else b"edit", what)
    return b"".join([subject, b"\n" * bool(trailers), *trailers])

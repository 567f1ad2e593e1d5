"""Where memories pass a filter, their text leaves by no other way: archive, record or subject."""

import re
from collections.abc import Iterable, Iterator

from herdbook.model import layout, records
from herdbook.model.memory import TYPES
from herdbook.store import trees
from herdbook.store.filters import ATTRIBUTES, Converter, FilterError

SUBJECT = "filter: forgotten memories and conflict records too"

_LIVE = [layout.live_path(type, "any") for type in TYPES]
_COPIES = {
    layout.ARCHIVE: layout.archive_path("any"),
    layout.CONFLICTS: layout.record_paths("any", "0" * 40)[0],
}


def filters_of(converter: Converter, tree: str | None) -> set[str]:
    if converter.is_plain(tree):
        return set()
    return {name for path in _LIVE if (name := converter.filter_of(tree, path))}


def extension(converter: Converter, tree: str | None) -> dict[str, bytes | None]:
    """The files to commit so that the memories' filter covers the places to which they move."""
    names = filters_of(converter, tree)
    if len(names) != 1 or not converter.is_set_up(name := names.pop()):
        return {}
    objects, changes = converter.objects, dict[str, bytes | None]()
    for folder, sample in _COPIES.items():
        own, line = f"{folder}/{ATTRIBUTES}", f"*.md filter={name} diff={name}\n".encode()
        present = trees.lookup(objects, tree, own)
        text = objects.read(present.oid, "blob") if present else b""
        # With the line in place, something stronger overrules it, and `check` refuses.
        if converter.filter_of(tree, sample) is None and line not in text:
            changes[own] = (text.rstrip(b"\n") + b"\n" if text else b"") + line
            for rest, entry in trees.files(objects, trees.subtree(objects, tree, folder)).items():
                if entry.is_file and rest.endswith(".md"):
                    path = f"{folder}/{rest}"
                    changes[path] = converter.to_file(tree, path, entry.oid)
    return changes


def check(converter: Converter, tree: str | None, sources: Iterable[str], target: str) -> None:
    """Raise if text from a filtered file would be stored at `target` without that filter."""
    for source in sources:
        name = converter.filter_of(tree, source)
        if name and converter.filter_of(tree, target) != name:
            top = target.partition("/")[0]
            raise FilterError(
                f"{source} passes git's filter `{name}` and {target} would not, so nothing was "
                f"saved. Add the line `/{top}/**/*.md filter={name}` to {ATTRIBUTES} in the "
                "vault, run `git add --renormalize .` and commit, then try again.",
                path=target,
            )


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
    places = dict.fromkeys(source for path in paths for source in sources_of(path))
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

"""The sides of a dispute: what each choice would save, and which side was written here."""

from collections.abc import Mapping
from typing import Any

from herdbook.gitcli import git
from herdbook.model import arguments, fields
from herdbook.model.errors import InvalidError
from herdbook.model.merge import merge
from herdbook.operations import edits, reads
from herdbook.operations.actor import Actor
from herdbook.operations.book import locate, not_found
from herdbook.store.base import Store

_MOST_REPLAYED = 2000


def choices(actor: Actor, id: str, revision: str, given: Mapping[str, object]) -> dict[str, Any]:
    """An edit of an old revision, merged into `current` once with each side's disputed parts."""
    book, id = locate(actor.books(), arguments.memory_id("id", id))
    store = book.store
    if (current := store.find(id)) is None:
        raise not_found(id)
    now = fields.load(current, store.label)[1]
    if current.archived:
        raise reads.forgotten(now)
    base = reads.version_at(store, current, arguments.revision("base_revision", revision))
    if base is None:
        raise InvalidError(f"{revision} is no known revision of {id}.")
    base = edits.revived(base) if base.archived else base
    values = arguments.memory_fields(given)
    if "profile" in values:
        values["profile"] = actor.profile_to_write(values["profile"] or "global")
    typed = edits.changed(base, values)
    merged = {"theirs": merge(base, current, typed), "mine": merge(base, typed, current)}
    sides = {name: fields.load(side.version or current)[1] for name, side in merged.items()}
    return {"current": now, "fields": merged["theirs"].disputed, **sides}


def written_here(store: Store) -> set[str]:
    """The revisions in this clone's commits that a sync replayed. Authors cannot tell clones."""
    if store.label == "project":
        return set()
    flags = ("--format=", "--raw", "--no-abbrev", "--no-renames", f"--max-count={_MOST_REPLAYED}")
    try:
        paths = ("--", ":(exclude)conflicts")
        done = git("log", *flags, "--reflog", "--not", "HEAD", "--remotes", *paths, cwd=store.root)
    except OSError:
        return set()
    return {line.split()[3].decode() for line in done.stdout.splitlines() if line[:1] == b":"}

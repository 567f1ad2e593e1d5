"""What the newest commits of the standalone vaults tell."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice

from herdbook.analytics.figures import day
from herdbook.model import layout, records
from herdbook.store import commits, log, trees
from herdbook.store.commits import Commit
from herdbook.store.objects import Objects
from herdbook.store.standalone import StandaloneStore

WINDOW = 2000

_VERB = re.compile(rb"(?:- )?(remember|update|forget|restore|undo|resolve|import): ")


@dataclass(slots=True)
class Past:
    authors: Counter[str] = field(default_factory=Counter)
    dates: Counter[str] = field(default_factory=Counter)
    changes: Counter[str] = field(default_factory=Counter)
    truncated: bool = False
    opened: int = 0
    settled: int = 0
    settle_s: list[float] = field(default_factory=list)

    def add(self, store: StandaloneStore) -> None:
        found = [commit for _, commit in islice(log.walk(store.repository, store.head()), WINDOW)]
        self.truncated |= len(found) == WINDOW and bool(found[-1].parents)
        opened_at: dict[str, int] = {}
        for commit in reversed(found):
            changed = _record_changes(store.repository.objects, commit)
            for path, is_there in changed.items():
                if is_there:
                    self.opened += 1
                    opened_at[path] = commit.seconds
                else:
                    self.settled += 1
                    if path in opened_at:
                        self.settle_s.append(max(0, commit.seconds - opened_at.pop(path)))
            # The commit that starts a vault is nobody's change.
            if commit.parents or commits.ID_TRAILER.encode() in commit.message:
                self.authors[commit.author_name] += 1
                self.dates[day(commit.seconds)] += 1
                self.changes.update(_verbs(commit.message))


def _verbs(message: bytes) -> list[str]:
    lines = message.split(b"\n")
    subjects = lines if message.startswith(b"batch: ") else lines[:1]
    return [found[1].decode() for found in map(_VERB.match, subjects) if found] or ["other"]


def _record_changes(objects: Objects, commit: Commit) -> dict[str, bool]:
    """The conflict records that came or went. Only their folder is compared, which is quick."""
    if len(commit.parents) > 1:
        return {}  # The commits of each side have told.
    roots = (commits.tree_of(objects, next(iter(commit.parents), None)), commit.tree)
    old, new = (trees.subtree(objects, root, layout.CONFLICTS) for root in roots)
    return {
        path: now is not None
        for path, (was, now) in trees.diff(objects, old, new).items()
        if not (was and now) and records.identify(f"{layout.CONFLICTS}/{path}")
    }

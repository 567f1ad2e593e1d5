"""The log of changes, and differences between versions."""

import heapq
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import chain, dropwhile, islice, product

from herdbook.git import commits
from herdbook.git.commits import Commit
from herdbook.git.filters import Converter
from herdbook.model import arguments, diffs, fields, frontmatter, keys, layout
from herdbook.model.errors import InvalidError, NotFoundError, UnsupportedError
from herdbook.model.fields import Version
from herdbook.model.memory import MAX_NAME, MAX_RESULTS
from herdbook.model.results import Change, Diff, HistoryResult
from herdbook.model.text import folded
from herdbook.operations import reads
from herdbook.operations.caller import Caller
from herdbook.operations.open_vaults import IndexedStore
from herdbook.store import claims as stored_claims
from herdbook.store import log, skim
from herdbook.store.log import Touch
from herdbook.store.standalone import StandaloneStore
from herdbook.system import progress

ACCEPT = "accept: "
_CLAIM = "claim:"


def claims_in(converter: Converter, oid: str, commit: Commit) -> list[Change]:
    return [
        Change(
            commit=oid,
            id=_CLAIM + name,
            action=action,
            name=name,
            author=commit.author_name,
            at=log.time_of(commit),
            subject=_subject(commit),
            revision=None,
            previous_revision=None,
            cursor=oid,
        )
        for action, name in stored_claims.changes(converter, commit)
    ]


def _subject(commit: Commit) -> str:
    return commit.message.partition(b"\n")[0].decode(errors="replace")


def describe(touch: Touch) -> Change:
    before, after = touch.before, touch.after
    was_live = before is not None and not before.archived
    if before == after:
        action = "resolve"
    elif after is None:
        action = "delete"
    elif after.archived:
        action = "forget"
    else:
        action = "update" if was_live else "restore" if before else "remember"
    name = touch.id
    with suppress(InvalidError):
        name = fields.load(after or before or Version("", b""))[1].name
    return Change(
        commit=touch.oid,
        id=touch.id,
        action=action,
        name=name,
        author=touch.commit.author_name,
        at=log.time_of(touch.commit),
        subject=_subject(touch.commit),
        revision=after.revision if after else None,
        previous_revision=before.revision if before else None,
        cursor=touch.oid,
    )


@dataclass(frozen=True, slots=True)
class Selection:
    id: str | None = None
    author: str | None = None
    since: str | None = None
    # Whether the proposals that `author` accepted count as theirs.
    with_accepted: bool = False
    until: str | None = None

    @classmethod
    def of(cls, id: str | None, author: object, since: object) -> "Selection":
        return cls(
            id, arguments.optional("author", author, MAX_NAME), arguments.past("since", since)
        )

    def touches(
        self, store: StandaloneStore, tip: str | None = None, start: str | None = None
    ) -> Iterator[Touch]:
        """Newest first. With `start`, from that commit on, in the order that `tip` gives them."""
        converter = store.converter()
        for oid, commit in self._commits(store, self.id, tip, start):
            yield from log.each_touch(converter, oid, commit, self.id)

    def with_claims(self, store: StandaloneStore) -> Iterator[Change]:
        """Its `id` is a claim's, if it has one."""
        converter = store.converter()
        for oid, commit in self._commits(store, None):
            if self.id is None:
                yield from map(describe, log.each_touch(converter, oid, commit))
            yield from (
                one for one in claims_in(converter, oid, commit) if self.id in (None, one.id)
            )

    def _commits(
        self,
        store: StandaloneStore,
        id: str | None,
        tip: str | None = None,
        start: str | None = None,
    ) -> Iterator[tuple[str, Commit]]:
        is_meant = cache(lambda name: not self.author or folded(name) == folded(self.author))
        # Git keeps whole seconds. An older commit ends nothing: replays keep their times.
        since = datetime.fromisoformat(self.since).timestamp() // 1 if self.since else 0
        until = datetime.fromisoformat(self.until).timestamp() if self.until else math.inf
        lines = skim.lines(store.repository, tip or store.head())
        lines = dropwhile(lambda line: line.oid != start, lines) if start else lines
        for line in progress.over("Searching the history", lines):
            if not since <= line.seconds <= until or (id and line.ids and id not in line.ids):
                continue
            by_author = is_meant(line.author)
            if by_author or (self.with_accepted and is_meant(line.committer)):
                commit = commits.read(store.repository.objects, line.oid)
                if by_author or _subject(commit).startswith(ACCEPT):
                    yield line.oid, commit


def with_history(caller: Caller, id: str) -> tuple[IndexedStore[StandaloneStore], str]:
    """As `locate`, but a memory whose file was deleted is found too, by its full id."""
    id = arguments.memory_id("id", id)
    homes = caller.home.stores()
    try:
        indexed, id = caller.locate(id)
    except NotFoundError:
        for home, whole in product(homes, filter(layout.ID.fullmatch, caller.ids_for(id))):
            if next(Selection(whole).touches(home.store), None):
                return home, whole
        raise
    for home in homes:
        if home is indexed:
            return home, id
    raise UnsupportedError(f"{id} is in the project's repository. Use `git log` there.")


def history(
    caller: Caller, id: str | None, author: object, since: object, limit: int, claims: bool = False
) -> HistoryResult:
    limit = arguments.count("limit", limit, 1, MAX_RESULTS)
    stores = caller.home.stores()
    claims = arguments.flag("claims", claims)
    if isinstance(id, str) and id.startswith(_CLAIM):
        id, claims = _CLAIM + keys.check("id", id.removeprefix(_CLAIM)), True
    elif id is not None:
        indexed, id = with_history(caller, id)
        stores, claims = [indexed], False
    selection = Selection.of(id, author, since)
    # Between vaults only clocks can give an order; within one, ancestry's is kept.
    logs = (
        selection.with_claims(one.store) if claims else map(describe, selection.touches(one.store))
        for one in stores
    )
    found = heapq.merge(*logs, key=lambda change: change.at, reverse=True)
    return HistoryResult(changes=list(islice(found, limit)))


def version_named(store: StandaloneStore, id: str, field: str, revision: object) -> Version:
    """A version of a memory by its revision, or by the start of one that is in its log."""
    wanted = arguments.hash_prefix(field, revision)
    current = store.find(id)
    if current and len(wanted) == 40 and (found := reads.version_at(store, current, wanted)):
        return found
    for version in chain([current], (touch.after for touch in Selection(id).touches(store))):
        if version and version.revision.startswith(wanted):
            return version
    raise NotFoundError(f"{id} has no revision {wanted}. Its history lists them.", id=id)


def diff(caller: Caller, id: str, old: str | None, new: str | None) -> Diff:
    indexed, id = with_history(caller, id)
    store = indexed.store
    after = store.find(id) if new is None else version_named(store, id, "new", new)
    if old is not None:
        before: Version | None = version_named(store, id, "old", old)
    else:
        made = (
            touch for touch in Selection(id).touches(store) if touch.before != after == touch.after
        )
        # A version that no commit made is a hand edit of the last one.
        baseline = store.baseline()
        last = log.version_in(baseline.converter, baseline.tree, id)
        before = next((touch.before for touch in made), last) if new or after == last else last
    old_revision, new_revision = (side.revision if side else None for side in (before, after))
    return Diff(id=id, old=old_revision, new=new_revision, diff=unified(before, after))


def unified(before: Version | None, after: Version | None) -> str:
    texts = (side.data.decode("utf-8-sig", "replace") if side else "" for side in (before, after))
    old, new = (
        frontmatter.with_lf(text).removesuffix("\n").split("\n") if text else [] for text in texts
    )
    names = [side.path if side else "/dev/null" for side in (before, after)]
    return diffs.unified(old, new, names[0], names[1])

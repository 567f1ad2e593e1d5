"""Purge one vault: rewrite its history, have the remote take that, and only then change here."""

import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from herdbook.git import leftovers
from herdbook.git.refs import BRANCHES
from herdbook.git.rewrite import Changed, Rewriter
from herdbook.model.erasure import Eraser
from herdbook.model.errors import BusyError, OfflineError, RejectedError
from herdbook.store.standalone import StandaloneStore
from herdbook.sync import purge_intake
from herdbook.sync.purge_record import Record
from herdbook.sync.remote import Remote, redact
from herdbook.sync.syncer import Options, Run, origin, sync_lock
from herdbook.system import deadline

_MOST_TRIES = 30
_MOST_TRIES_IN_VAIN = 3


class Outcome(NamedTuple):
    """`pushed` says that the remote's history was replaced."""

    pushed: bool
    warnings: list[str]


def survey(store: StandaloneStore, eraser: Eraser, changes: dict[str, Changed]) -> Rewriter:
    """What this clone's commits hold. Raises if a file could not do without the text."""
    found = Rewriter(store.repository, eraser, changes, dry=True)
    for tip in filter(None, (store.head(), *leftovers.other_tips(store.repository))):
        found.run(tip)
    return found


def catch_up(store: StandaloneStore) -> None:
    """Take in what the remote has. Nothing is pushed: that might be the text itself."""
    with _turn(store) as purge:
        purge.pull()


def purge(
    store: StandaloneStore,
    record: Record,
    eraser: Eraser,
    changes: dict[str, Changed],
    decided: Callable[[], None],
) -> Outcome:
    """`decided` runs once the remote has agreed, while this clone still knows the text."""
    with _turn(store) as one:
        return one.run(record, eraser, changes, decided)


@contextmanager
def _turn(store: StandaloneStore) -> Iterator["_Purge"]:
    with sync_lock(store).held(deadline.CALL_S):
        yield _Purge(store)


class _Purge:
    def __init__(self, store: StandaloneStore) -> None:
        self._store = store
        self._run = Run(store, Options(), deadline.stop_event() or threading.Event())
        self._remote = Remote(store.git_dir, url) if (url := origin(store)) else None
        self._silence = store.config().sync.timeout_s
        self._branch = ""

    def pull(self) -> str | None:
        """Returns the remote's tip."""
        self._store.exclusively(lambda: None)  # This makes good what plain git did.
        if self._remote is None:
            purge_intake.finish(self._store)
            return None
        self._branch, tip = self._remote.probe(timeout=self._silence)
        tip = tip and self._remote.fetch(self._branch, timeout=self._silence)
        self._run.take_in(tip, self._branch)
        return tip

    def run(
        self,
        record: Record,
        eraser: Eraser,
        changes: dict[str, Changed],
        decided: Callable[[], None],
    ) -> Outcome:
        store, repo = self._store, self._store.repository
        tip = self.pull()
        rewriter = Rewriter(repo, eraser, changes)
        in_vain, taken = 0, purge_intake.taken(store)
        try:
            for lost in range(_MOST_TRIES):
                if not (tip and self._remote) or (twin := rewriter.run(tip)) == tip:
                    decided()
                    self._here_only(record, rewriter)
                    return Outcome(False, leftovers.out_of_reach(repo))
                new = record.add_on(repo, twin)
                if self._replace(self._remote, tip, new):
                    decided()
                    self._run.take_purge([record], rewriter, new, self._branch)
                    warnings = _beyond(self._remote, self._branch)
                    return Outcome(True, [*warnings, *leftovers.out_of_reach(repo)])
                deadline.pause(random.uniform(0, min(0.05 * lost, 1)))
                before, tip = tip, self.pull()
                if (in_vain := in_vain + 1 if tip == before else 0) == _MOST_TRIES_IN_VAIN:
                    raise _refused(self._remote, "Its branch is locked, or may not be rewritten.")
                if purge_intake.taken(store) != taken:  # A rival's purge dropped this one's work.
                    taken = purge_intake.taken(store)
                    rewriter = Rewriter(repo, eraser, changes)
        finally:
            rewriter.release()
        raise BusyError(
            f"Others kept moving the remote of {store.root}, so nothing was purged. Try again."
        )

    def _here_only(self, record: Record, rewriter: Rewriter) -> None:
        """No remote has the text. With none at all, this vault may be that of other clones."""
        store = self._store

        def onto(twin: str) -> str:
            is_news = self._remote is None and twin != store.head()
            return record.add_on(store.repository, twin) if is_news else twin

        purge_intake.move(store, [record], rewriter, onto)
        purge_intake.finish(store)

    def _replace(self, remote: Remote, tip: str, new: str) -> bool:
        try:
            return remote.push(new, self._branch, onto=tip, replace=True, timeout=self._silence)
        except RejectedError as error:
            raise _refused(remote, error.message.partition(" The commits are safe")[0]) from None
        except OfflineError:
            raise OfflineError(
                f"The push to {redact(remote.url)} got no answer, so it may or may not be purged. "
                "Nothing was changed here. Run the purge again once the remote can be reached."
            ) from None


def _refused(remote: Remote, why: str) -> RejectedError:
    return RejectedError(
        f"Nothing was purged: {redact(remote.url)} did not take the rewritten history. Allow a "
        f"forced push to its branch, and run the purge again. {why}"
    )


def _beyond(remote: Remote, branch: str) -> list[str]:
    where = redact(remote.url)
    found = [
        f"{where} keeps the old commits, unreachable, until it prunes them. On a server of your "
        "own, run `git reflog expire --expire=now --all && git gc --prune=now` there; on a host, "
        "ask its support. Forks, backups and clones that never sync again keep the text too."
    ]
    if others := sorted(remote.refs - {"HEAD", BRANCHES + branch}):
        named = ", ".join(others[:5]) + ", ..." * (len(others) > 5)
        found.append(f"{where} has other refs, which may keep the old history: {named}.")
    return found

"""One sync: commit hand edits, then fetch, replay, publish and push until upstream takes it."""

import math
import random
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Literal

from herdbook.git import commits, repository, trees
from herdbook.git.filters import FilterError
from herdbook.git.objects import DamagedError
from herdbook.git.refs import SYNCED, TRACKING
from herdbook.git.rewrite import Rewriter
from herdbook.model import layout, times
from herdbook.model.config import load_config
from herdbook.model.errors import (
    BusyError,
    DivergedError,
    HerdbookError,
    InvalidError,
    RejectedError,
)
from herdbook.model.results import SyncFailure
from herdbook.model.text import counted
from herdbook.store import activity, lapses
from herdbook.store.publish import blob_of
from herdbook.store.replay import Replay, Replayed, Unit, set_aside
from herdbook.store.standalone import StandaloneStore
from herdbook.sync import purge_intake, purge_record
from herdbook.sync import state as sync_state
from herdbook.sync.remote import Remote, is_network, redact
from herdbook.sync.state import SyncState
from herdbook.system import deadline, log
from herdbook.system.lock import Lock

WayOut = Literal["take-upstream", "keep-local"]

_MOST_TIMED = 100
# A ref that is locked for longer, and does not move, is not in another clone's hands.
_BLOCKED_S = 10
# After this many lost pushes, transfers spend time like any wait, so that the tries come to an end.
_FREE_TRIES = 3
# A rule may have been lifted, or have been an outage in words that we do not know.
_RETRY_REJECTED_S = 900
# For so long after a sync, a background one that may not push yet has nothing to do.
_FRESH_S = 20
# What a step gets that is reached with the time all but spent. An explicit timeout still holds.
LEAST_WAIT_S = 1
_SYNCING = "Another process is still syncing this vault, and will push what it finds. Try later."


@dataclass(slots=True)
class Report:
    """`push_in` is set when a background push was put off for that many seconds."""

    pulled: int = 0
    pushed: int = 0
    push_in: float | None = None
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Options:
    """`timeout` is a deadline for everything. Without it, a transfer may last while it flows."""

    timeout: float | None = None
    background: bool = False
    allow_deletes: bool = False
    allow_secrets: bool = False
    if_diverged: WayOut | None = None


def origin(store: StandaloneStore) -> str | None:
    return store.repository.setting("remote.origin.url")


def sync_lock(store: StandaloneStore, busy: str = _SYNCING) -> Lock:
    store.make_state()
    return Lock(store.state / "sync-lock", busy)


def check_is_vault(repo: repository.Repository, tip: str) -> None:
    tree = commits.tree_of(repo.objects, tip)
    if not repository.could_be_vault(trees.names(repo.objects, tree)):
        raise InvalidError(
            "The remote holds other files and is not a vault, so nothing was pulled or "
            "pushed. Run `herdbook init URL` with an empty repository or a vault's."
        )


def sync(store: StandaloneStore, options: Options, stop: threading.Event) -> Report:
    """Blocks. Raises `Stopped` soon after `stop` is set."""
    run = Run(store, options, stop)
    with (
        log.operation("background_sync", store.root),  # A caller's sync has its event already.
        deadline.within(options.timeout or math.inf, stop),
        sync_lock(store).held(run.lock_wait, stop),
    ):
        state = sync_state.load(store.state)
        if options.background and (delay := _wait_for_turn(store, state)):
            return Report(push_in=delay)
        try:
            run.go(state)
        except HerdbookError as error:
            state.failure = SyncFailure(code=error.code, message=error.message, at=times.now())
            raise
        finally:
            state.tried_at = time.time()
            sync_state.save(store.state, state)
    return run.report


def _wait_for_turn(store: StandaloneStore, state: SyncState) -> float:
    """Or each write would start a fetch and a replay, which the push then has to repeat."""
    fresh = state.was_tried_within(min(_FRESH_S, store.config().sync.poll_interval_s / 2))
    waits = fresh and is_network(origin(store) or "") and store.unpushed()
    return state.push_delay() if waits else 0


def _was_just_rejected(state: SyncState) -> bool:
    rejected = state.failure is not None and state.failure.code == RejectedError.code
    return rejected and any(0 <= time.time() - at < _RETRY_REJECTED_S for at in state.pushed_at)


class Run:
    def __init__(self, store: StandaloneStore, options: Options, stop: threading.Event) -> None:
        self.report = Report()
        self._store = store
        self._repo = store.repository
        self._options = options
        self._stop = stop
        self._timeout = options.timeout or store.config().sync.timeout_s
        self._started = time.monotonic()
        self._flowed = 0.0
        self._has_synced = store.synced() is not None
        self._has_rivals = False

    @property
    def _spent(self) -> float:
        return time.monotonic() - self._started - self._flowed

    @property
    def _left(self) -> float:
        return deadline.left(max(0, self._timeout - self._spent))

    @property
    def lock_wait(self) -> float:
        most = self._options.timeout or deadline.CALL_S
        return max(0, min(self._left, most - self._spent))

    def _locking(self, least: float = 0) -> AbstractContextManager[None]:
        return deadline.within(max(self.lock_wait, min(least, self._timeout)))

    @contextmanager
    def _filtering(self) -> Iterator[None]:
        """Filters spend none of the time for waits. Of a timeout, they leave half for the rest."""
        if self._options.timeout:
            with deadline.within(self._left / 2):
                yield
        else:
            started = time.monotonic()
            with deadline.suspended():
                yield
            self._started += time.monotonic() - started

    def go(self, state: SyncState) -> None:
        with self._filtering():
            self._store.publisher.fill_behind()
        with self._locking():
            edits = self._store.commit_hand_edits(
                allow_deletes=self._options.allow_deletes, allow_secrets=self._options.allow_secrets
            )
        self.report.warnings += [f"Not committed: {problem.message}" for problem in edits.held]
        url = origin(self._store)
        if url is None:
            purge_intake.finish(self._store)
            state.failure = None
            return
        remote = Remote(self._repo.git_dir, url)
        throttled = self._options.background and is_network(url)
        started = time.monotonic()
        branch, tip = self._look(remote, state)
        self._flowed = remote.flowed

        lost = 0
        # Since when pushes have been lost although the branch stood still.
        blocked_at: float | None = None
        while True:
            with self._locking(LEAST_WAIT_S):
                head = self.take_in(tip, branch)
            if not head or head == tip:
                break
            if self._options.background and _was_just_rejected(state):
                return  # It would be refused again; a person's sync tries anew.
            if throttled and (delay := state.push_delay()):
                self.report.push_in = delay
                return
            state.note_push()
            pushing = self._spent
            is_taken = remote.push(head, branch, onto=tip, timeout=self._timeout, stop=self._stop)
            state.note_exchange(self._spent - pushing)
            if is_taken:
                pushed = self._repo.graph.only_in(head, tip)
                self.report.pushed = len(pushed)
                self.mark(head, branch)
                self._note_delays("pushed", pushed)
                break
            lost += 1
            log.spent(retries=1)
            lost_at = time.monotonic()
            if lost <= _FREE_TRIES:
                self._flowed = remote.flowed
            if throttled:
                # The wait is outside the sync lock, which a command or an exit may need.
                state.note_lost_race()
                # A fetch now would be outdated by then, and only tells whether the branch is stuck.
                if (state.lost == 1 or self._has_rivals) and (delay := state.push_delay()):
                    self.report.push_in = delay
                    return
            else:
                self._back_off(remote, lost, lost_at - started, self._spent - pushing, blocked_at)
            started = time.monotonic()
            before, tip = tip, remote.fetch(branch, timeout=self._timeout, stop=self._stop)
            if lost <= _FREE_TRIES:
                self._flowed = remote.flowed
            blocked_at = (blocked_at or lost_at) if tip == before else None
            if throttled and blocked_at and remote.obstacle and state.lost > 1:
                raise remote.obstacle
        state.failure, state.last_sync, state.lost = None, times.now(), 0

    def _look(self, remote: Remote, state: SyncState) -> tuple[str, str | None]:
        """Upstream's branch and its tip, which is then here."""
        # The first answer is awaited with what the locks have left.
        patience = max(self._left, min(LEAST_WAIT_S, self._timeout))
        synced, branch, tip = self._repo.refs.read(SYNCED), state.branch, None
        # This goes on from a lost race, so there is something to fetch.
        if branch and self._options.background and state.lost and state.was_tried_within(_FRESH_S):
            tip = remote.fetch(branch, timeout=patience, stop=self._stop)
        if branch is None or tip in (None, synced):
            asked = time.monotonic()
            branch, tip = remote.probe(timeout=patience, stop=self._stop)
            state.branch = branch
            state.note_exchange(time.monotonic() - asked)
            if tip not in (None, synced):
                tip = remote.fetch(branch, timeout=self._timeout, stop=self._stop)
        self._has_rivals = tip != synced
        return branch, tip

    def _note_delays(self, kind: activity.Kind, oids: list[str]) -> None:
        # A first sync moves a whole history, whose age is no delay.
        if self._has_synced:
            made = (commits.read(self._repo.objects, oid).seconds for oid in oids[:_MOST_TIMED])
            with suppress(DamagedError):
                activity.note(self._store.state, kind, (time.time() - at for at in made if at))

    def _back_off(
        self, remote: Remote, lost: int, attempt: float, round_trip: float, blocked_at: float | None
    ) -> None:
        # In step with the remote's own pace, and at random so that rivals spread out. Pauses
        # shrink again near the deadline, so that whoever has waited longest tries most often.
        longest = min(max(attempt, 0.02) * 2 ** min(lost, 6), 3, self._left / 6)
        # With no rival to beat, haste gains nothing.
        blocked_for = time.monotonic() - blocked_at if blocked_at else 0
        pause = random.uniform(0, longest) + min(blocked_for, 2)
        if self._left < pause + 3 * round_trip or blocked_for >= _BLOCKED_S:
            if remote.obstacle and (blocked_at or (lost == 1 and self._stands_still(remote))):
                raise remote.obstacle
            raise BusyError(
                f"{redact(remote.url)} was moved by others during {counted(lost, 'try', 'tries')} "
                "to push. The commits are safe here, and the next sync tries again."
            )
        deadline.pause(pause)

    def _stands_still(self, remote: Remote) -> bool:
        tip = remote.probe(timeout=self._timeout, stop=self._stop).tip
        return tip == self._repo.refs.read(SYNCED)

    def take_in(self, tip: str | None, branch: str) -> str | None:
        """Make the local branch contain `tip`, and return the new head."""
        store, repo = self._store, self._repo
        head = store.head()
        known = repo.taken_in(head, TRACKING + branch)
        if tip and self._follow_purges(head, tip, known, branch):
            head, known = store.head(), tip
        purged = None
        if not repo.graph.contains(tip, known):
            if self._options.if_diverged is None:
                raise DivergedError(
                    "Upstream's history was rewritten, so nothing was pulled or pushed. "
                    "`herdbook sync --take-upstream` accepts that and keeps your unpushed "
                    "changes; `herdbook sync --keep-local` puts back all that upstream dropped."
                )
            purged = known if self._options.if_diverged == "take-upstream" else None
        if purged and tip is None:
            raise DivergedError(
                "Upstream's branch is gone, so there is nothing to take. Check the remote, or "
                "run `herdbook sync --keep-local` to push this vault there."
            )
        if tip and tip != known:
            self._check_upstream(tip, joining=known is None)

        replay = Replay(repo, tip, purged, may_pack=True)
        try:
            new = self._put_on(replay, head, tip, branch, purged)
        finally:
            replay.objects.release()
        purge_intake.finish(store)
        return new

    def _put_on(
        self, replay: Replay, head: str | None, tip: str | None, branch: str, purged: str | None
    ) -> str | None:
        store, repo = self._store, self._repo
        draft = self._draft(replay, head, tip)
        if draft.tip != head:
            before, after = (commits.tree_of(replay.objects, one) for one in (head, draft.tip))
            changes = trees.diff(replay.objects, before, after).items()
            moves = {path: (blob_of(was), blob_of(now)) for path, (was, now) in changes}
            with self._filtering():
                store.publisher.fill(replay.converter, (before, after), moves)
        pulled: list[str] = []
        merged: set[Unit] = set()
        replaced: list[str | None] = []

        def publish() -> str | None:
            old = store.head()
            final = draft if old == head else self._draft(replay, old, tip)
            deadline.check()
            if final.tip and final.tip != old:
                self.report.warnings += set_aside(repo, final.set_aside)
                store.publisher.publish(replay.converter, old, final.tip, "sync", pulled=True)
                pulled.extend(repo.graph.only_in(tip, old))
                merged.update(final.merged)
                if purged:
                    self._report_dropped(old, final.tip)
                else:
                    replaced.append(old)
            return final.tip

        new = store.exclusively(publish) if draft.tip != head else head
        self.report.pulled += len(pulled)
        if tip:
            self.mark(tip, branch)
        self._note_delays("pulled", pulled)
        if merged and replaced:
            ids = filter(None, (layout.id_at(unit[0]) for unit in merged))
            store.lineage.note_commits(replay.converter, repo.graph.only_in(replaced[0], new), ids)
        activity.note(store.state, "replayed", [1] * len(merged))
        return new

    def _follow_purges(self, head: str | None, tip: str, known: str | None, branch: str) -> bool:
        store = self._store
        with deadline.suspended():
            found = purge_record.recognise(self._repo, head, tip, known, purge_intake.taken(store))
            if found is None:
                return False
            self._check_upstream(tip, joining=False)
            twins = found.rewriter.twins
            self.report.pulled += len(self._repo.graph.only_in(tip, twins.get(known or "", known)))
            self.take_purge(found.records, found.rewriter, tip, branch)
        if twins:
            self.report.warnings.append(purge_intake.notice(found.rewriter))
        return True

    def take_purge(
        self, records: list[purge_record.Record], rewriter: Rewriter, tip: str, branch: str
    ) -> None:
        """Leave the old history for `tip`, and keep the unpushed commits without the text."""

        def onto(twin: str) -> str | None:
            replay = Replay(self._repo, tip, None)
            return self._draft(replay, twin, tip).tip

        purge_intake.move(self._store, records, rewriter, onto)
        self.mark(tip, branch)
        purge_intake.finish(self._store)

    def _draft(self, replay: Replay, head: str | None, tip: str | None) -> Replayed:
        """What the branch is to become. Memories that have lost their filter do not travel."""
        converter = replay.converter
        try:
            draft = replay.for_push(head)
        except FilterError as error:
            if lapse := lapses.before_sync(converter, tip):
                raise lapse.upstream() from None
            name = error.details.get("missing")
            if name is None:
                raise
            raise FilterError(
                f"This clone's unpushed changes have to pass git's filter `{name}`, which is not "
                f"set up in {self._store.root}, so nothing was pulled or pushed. They are safe. "
                "Set it up there (for git-crypt: `git-crypt unlock`), then run `herdbook sync`."
            ) from None
        if draft.tip != head:
            replay.write()
        if not head == tip == draft.tip and (lapse := lapses.before_sync(converter, draft.tip)):
            is_here = lapses.before_sync(converter, head)
            raise is_here.here() if is_here else lapse.upstream()
        return draft

    def _check_upstream(self, tip: str, *, joining: bool) -> None:
        objects = self._repo.objects
        tree = commits.tree_of(objects, tip)
        if joining:
            check_is_vault(self._repo, tip)
        if (entry := trees.lookup(objects, tree, layout.CONFIG)) and entry.is_file:
            # A newer format stops here; a typing mistake is reported once the file is in.
            load_config(
                layout.CONFIG, self._store.converter().to_file(tree, layout.CONFIG, entry.oid)
            )

    def mark(self, commit: str, branch: str) -> None:
        # The second ref is for people: `git status` and `git pull` go by it.
        for ref in (TRACKING + branch, SYNCED):
            if self._repo.refs.read(ref) != commit:
                self._repo.refs.set(ref, commit, self._store.scratch)

    def _report_dropped(self, old: str | None, new: str) -> None:
        objects = self._repo.objects
        changes = trees.diff(objects, commits.tree_of(objects, old), commits.tree_of(objects, new))
        kept = {layout.id_at(path) for path, (_, now) in changes.items() if now}
        if gone := sorted(filter(None, set(map(layout.id_at, changes)) - kept)):
            self.report.warnings.append(
                f"Upstream's rewrite dropped {counted(len(gone), 'memory', 'memories')}: "
                f"{', '.join(gone)}. This clone still has them in commit {old}."
            )

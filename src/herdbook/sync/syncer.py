"""One sync: commit hand edits, then fetch, replay, publish and push until upstream takes it."""

import math
import threading
import time
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from typing import Literal

from herdbook.git import commits, repository, trees
from herdbook.git.filters import FilterError
from herdbook.git.objects import DamagedError
from herdbook.git.refs import SYNCED, TRACKING
from herdbook.git.rewrite import Rewriter
from herdbook.model import layout, times
from herdbook.model.config import load_config
from herdbook.model.errors import DivergedError, HerdbookError, InvalidError
from herdbook.model.results import SyncFailure
from herdbook.model.text import counted
from herdbook.store import activity, lapses
from herdbook.store.publish import blob_of
from herdbook.store.replay import Replay, Replayed, Unit, set_aside
from herdbook.store.standalone import StandaloneStore
from herdbook.sync import purge_intake, purge_record
from herdbook.sync import state as sync_state
from herdbook.sync.pacing import Clock, Pace, is_early
from herdbook.sync.remote import Remote
from herdbook.sync.state import SyncState
from herdbook.system import deadline, log
from herdbook.system.lock import Lock

WayOut = Literal["take-upstream", "keep-local"]

_MOST_TIMED = 100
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
        if why := purge_intake.stuck(store):
            run.report.warnings.append(f"{why} Then run `herdbook sync`.")
    return run.report


def _wait_for_turn(store: StandaloneStore, state: SyncState) -> float:
    early = is_early(state, origin(store) or "", store.config().sync.poll_interval_s)
    return state.push_delay() if early and store.unpushed() else 0


class Run:
    def __init__(self, store: StandaloneStore, options: Options, stop: threading.Event) -> None:
        self.report = Report()
        self._store = store
        self._repo = store.repository
        self._options = options
        self._stop = stop
        self._timeout = options.timeout or store.config().sync.timeout_s
        self._clock = Clock(self._timeout)
        self._has_synced = store.synced() is not None
        self._may_retry_purge = False

    @property
    def lock_wait(self) -> float:
        most = self._options.timeout or deadline.CALL_S
        return max(0, min(self._clock.left, most - self._clock.spent))

    def _locking(self, least: float = 0) -> AbstractContextManager[None]:
        return deadline.within(max(self.lock_wait, min(least, self._timeout)))

    def _filtering(self) -> AbstractContextManager[None]:
        """Filters spend none of the time for waits. Of a timeout, they leave half for the rest."""
        clock = self._clock
        return deadline.within(clock.left / 2) if self._options.timeout else clock.stopped()

    def go(self, state: SyncState) -> None:
        self._may_retry_purge = not self._options.background
        with self._filtering():
            self._store.publisher.fill_behind()
        with self._locking():
            edits = self._store.commit_hand_edits(
                allow_deletes=self._options.allow_deletes, allow_secrets=self._options.allow_secrets
            )
        self.report.warnings += [f"Not committed: {problem.message}" for problem in edits.held]
        url = origin(self._store)
        if url is None:
            self._finish_purge()
            state.failure = None
            return
        remote = Remote(self._repo.git_dir, url)
        pace = Pace(remote, state, self._clock, background=self._options.background)
        branch, tip = self._look(remote, state, pace)
        while True:
            with self._locking(LEAST_WAIT_S):
                head = self.take_in(tip, branch)
            if not head or head == tip:
                break
            if pace.is_futile:
                return
            if not (delay := pace.delay()):
                if self._push(remote, pace, head, branch, tip):
                    break
                delay = pace.after_loss(lambda: self._stands_still(remote))
            if delay:
                self.report.push_in = delay
                return
            before, tip = tip, remote.fetch(branch, timeout=self._timeout, stop=self._stop)
            pace.note_fetch(moved=tip != before)
        state.failure, state.last_sync, state.lost = None, times.now(), 0

    def _look(self, remote: Remote, state: SyncState, pace: Pace) -> tuple[str, str | None]:
        """Upstream's branch and its tip, which is then here."""
        # The first answer is awaited with what the locks have left.
        patience = max(self._clock.left, min(LEAST_WAIT_S, self._timeout))
        synced, branch, tip = self._repo.refs.read(SYNCED), state.branch, None
        if branch and pace.follows_a_loss:  # Then there is something to fetch.
            tip = remote.fetch(branch, timeout=patience, stop=self._stop)
        if branch is None or tip in (None, synced):
            asked = time.monotonic()
            branch, tip = remote.probe(timeout=patience, stop=self._stop)
            state.branch = branch
            state.note_exchange(time.monotonic() - asked)
            if tip not in (None, synced):
                tip = remote.fetch(branch, timeout=self._timeout, stop=self._stop)
        pace.has_rivals = tip != synced
        pace.note_transfer()
        return branch, tip

    def _push(self, remote: Remote, pace: Pace, head: str, branch: str, tip: str | None) -> bool:
        with pace.pushing():
            is_taken = remote.push(head, branch, onto=tip, timeout=self._timeout, stop=self._stop)
        if is_taken:
            pushed = self._repo.graph.only_in(head, tip)
            self.report.pushed = len(pushed)
            self.mark(head, branch)
            self._note_delays("pushed", pushed)
        return is_taken

    def _note_delays(self, kind: activity.Kind, oids: list[str]) -> None:
        # A first sync moves a whole history, whose age is no delay.
        if self._has_synced:
            made = (commits.read(self._repo.objects, oid).seconds for oid in oids[:_MOST_TIMED])
            with suppress(DamagedError):
                activity.note(self._store.state, kind, (time.time() - at for at in made if at))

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
        self._finish_purge()
        return new

    def _finish_purge(self) -> None:
        purge_intake.finish(self._store, retry=self._may_retry_purge)
        self._may_retry_purge = False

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
        self._finish_purge()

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

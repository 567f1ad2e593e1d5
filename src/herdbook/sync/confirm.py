"""Confirmed changes: worked out on the remote's tip, and made only once the remote has them.

The commit is pushed before it is published, so a failure leaves nothing to be pushed later. A
fast-forward has one winner. Whoever loses works the change out again.
"""

import random
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from herdbook.git.refs import SYNCED
from herdbook.model import times
from herdbook.model.errors import (
    AuthError,
    BusyError,
    DivergedError,
    HerdbookError,
    OfflineError,
    RejectedError,
)
from herdbook.store.chain import Chain
from herdbook.store.draft import Draft
from herdbook.store.standalone import StandaloneStore
from herdbook.sync import state as sync_state
from herdbook.sync.remote import Remote, redact
from herdbook.sync.syncer import Options, Run, origin, sync_lock
from herdbook.system import deadline, log
from herdbook.system.files import storage_errors

T = TypeVar("T")

_LEAST_TRY_S = 0.02
_BLOCKED_S = 10
# After waiting for so many tries, a loser no longer pauses, and so goes ahead of newer calls.
_PATIENT_TRIES = 10
_NO_ANSWER = (OfflineError, AuthError, RejectedError, DivergedError)
# What is said to a sync would here suggest that one is yet to push the change.
_FOR_A_SYNC = re.compile(
    r"(?:(?<=then )|The next sync tries again, or )run `herdbook sync`\."
    r"(?: The commits are safe here\.)?"
)


def refresh(store: StandaloneStore, *, to_write: bool = False) -> None:
    """Take in what the remote has. A caller that means `to_write` waits for its turn first."""
    if url := origin(store):
        with _linked(store, url, "The latest state could not be fetched.") as link:
            _pause(link.state.courtesy() * to_write)
            link.take_in(link.fetch())


def poll(store: StandaloneStore) -> bool:
    """As `refresh`, if the remote's branch has moved. Returns whether it had."""
    if (url := origin(store)) is None:
        return False
    tip = Remote(store.git_dir, url).probe(timeout=store.config().sync.timeout_s).tip
    if moved := tip not in (None, store.repository.refs.read(SYNCED)):
        refresh(store)
    return moved


def change(
    store: StandaloneStore,
    author: str | None,
    build: Callable[[Draft], T],
    *,
    allow_secrets: bool,
    fetched: bool = False,
) -> T:
    """As `Store.change`, and decided by the remote. `fetched` says that this call just did so."""
    if (url := origin(store)) is None:
        return store.change(author, build, allow_secrets=allow_secrets)

    def propose() -> tuple[Draft, T, Chain]:
        draft, result = store.drafted(author, build, allow_secrets)
        chain = store.chain()
        chain.add(draft, store.may_prepare, unique=True)
        chain.hold_back()
        return draft, result, chain

    log.note(vault=store.root)
    with _linked(store, url, "Nothing was changed, and nothing waits to be pushed.") as link:
        tip = store.repository.refs.read(SYNCED) if fetched and link.state.branch else None
        if tip is None:
            _pause(link.state.courtesy())
            tip = link.fetch()
        while True:
            link.take_in(tip)
            with times.one_moment():
                draft, result, chain = store.exclusively(propose)
            try:
                # Even with no change of its own, the answer may rest on unpushed commits.
                taken, tip = link.push(chain.tip, tip) if chain.tip else (True, tip)
                if taken:
                    link.settle(tip)
                    store.published(draft)
                    return result
            finally:
                chain.baseline.converter.objects.release()
            log.spent(retries=1)


@contextmanager
def _linked(store: StandaloneStore, url: str, outcome: str) -> Iterator["_Link"]:
    """A failure is its caller's alone. As the clone's, it would hold back the background sync."""
    busy = (
        f"{outcome} Another call or sync kept this clone's turn at the remote until the time was "
        "up. Try again; if this lasts, look for a herdbook process that is suspended."
    )
    lock = sync_lock(store, busy)
    try:
        with ExitStack() as stack:
            try:
                stack.enter_context(lock.held(deadline.left(deadline.CALL_S) * 0.7))
            except BusyError:
                # The sync that is in the way may be waiting for a silent remote.
                Remote(store.git_dir, url).probe(timeout=store.config().sync.timeout_s)
                stack.enter_context(lock.held(deadline.left(deadline.CALL_S) * 0.7))
            link = _Link(store, url)
            try:
                yield link
            finally:
                sync_state.save(store.state, link.state)
    except _NO_ANSWER as error:
        if error.details.get("outcome_unknown"):
            raise
        raise type(error)(f"{outcome} {_reworded(error)}", **error.details) from None


def _reworded(error: HerdbookError) -> str:
    return _FOR_A_SYNC.sub(
        lambda found: "Try again." if found[0][0] == "T" else "try again.", error.message
    )


def _pause(seconds: float) -> None:
    """It leaves time for what is to follow."""
    deadline.pause(min(seconds, deadline.left() / 4))


class _Link:
    """For the holder of the clone's sync lock."""

    def __init__(self, store: StandaloneStore, url: str) -> None:
        self.state = sync_state.load(store.state)
        self._store = store
        self._remote = Remote(store.git_dir, url)
        self._run = Run(store, Options(), deadline.stop_event() or threading.Event())
        self._silence = store.config().sync.timeout_s
        self._began = time.monotonic()  # This try.
        self._push_s = 0.0  # The last push that was answered.

    @property
    def _branch(self) -> str:
        return self.state.branch or self.probe()

    def probe(self) -> str:
        self.state.branch = self._remote.probe(timeout=self._silence).branch
        return self.state.branch

    def fetch(self) -> str | None:
        """One exchange as a rule, which follows the remote's HEAD wherever that points."""
        self._began = time.monotonic()
        tip = self._remote.fetch(None, timeout=self._silence)
        if tip is None:
            tip = self._remote.fetch(self.probe(), timeout=self._silence)
        if self.state.has_just_won and tip != self._store.repository.refs.read(SYNCED):
            self.state.raced_at = time.time()
        return tip

    def take_in(self, tip: str | None) -> None:
        self._run.take_in(tip, self._branch)

    def push(self, commit: str, onto: str | None) -> tuple[bool, str | None]:
        """Whether the remote has `commit`, and its tip. If not, it never will: it has moved on."""
        if commit == onto:
            return True, onto
        doubt: OfflineError | None = None
        first_tried = time.monotonic()
        try:
            while True:
                self._check_time()
                try:
                    # Time is kept back to learn what became of a push that gets no answer.
                    silence = min(self._silence, deadline.left() / 3)
                    sent = time.monotonic()
                    is_taken = self._remote.push(commit, self._branch, onto=onto, timeout=silence)
                    self._push_s = time.monotonic() - sent
                    if is_taken:
                        tip: str | None = commit
                        break
                except OfflineError as error:
                    doubt = error
                tip = self._look_again(doubt, time.monotonic() - first_tried)
                if tip != onto:
                    break
                # The push may still be on its way. The same commit can safely be sent twice.
                if not doubt:
                    self._check_blocked(time.monotonic() - first_tried)
        except HerdbookError as error:
            if doubt is None:
                raise
            raise OfflineError(
                "The push of this change got no answer, so it may or may not have been made. Send "
                "the call again with the same `request_id` to settle that; with none, read first. "
                + _reworded(doubt if isinstance(error, BusyError) else error),
                outcome_unknown=True,
            ) from None
        if taken := self._store.repository.graph.contains(tip, commit):
            self.state.note_win(self._try_s)
        else:
            self.state.note_loss()
        return taken, tip

    @property
    def _try_s(self) -> float:
        return min(max(time.monotonic() - self._began, _LEAST_TRY_S), 3)

    def _check_blocked(self, seconds: float) -> None:
        """The push was lost though the branch stands still: it is locked, or has another name."""
        if self._remote.obstacle and seconds > _BLOCKED_S:
            raise BusyError(f"Nothing was changed. {_reworded(self._remote.obstacle)}")
        _pause(min(seconds / 4, 1))
        self.probe()

    def _check_time(self) -> None:
        """A push that is cut short would leave its outcome unknown. It gets a third of the time."""
        if deadline.left() < max(2 * self._try_s, 4 * self._push_s):
            raise BusyError(
                f"The time ran out before {redact(self._remote.url)} took the change: it is "
                "slow, or others keep moving it. Nothing was changed. Try again."
            )

    def _look_again(self, doubt: OfflineError | None, tried_for: float) -> str | None:
        took = self._try_s
        pause = took * random.uniform(0, 1) * max(0, 1 - deadline.age() / took / _PATIENT_TRIES)
        if doubt:  # A host that takes no pushes is asked less and less often.
            pause = min(max(0.1, tried_for / 4), 2)
        while True:
            _pause(pause)
            try:
                return self.fetch()
            except OfflineError:
                pause = min(2 * pause + 0.1, 2)
                if doubt is None or deadline.left() < pause:
                    raise

    def settle(self, tip: str | None) -> None:
        """The change is made, so what goes wrong here is no failure of the call."""
        self.state.failure, self.state.last_sync = None, times.now()
        if tip == self._store.head() == self._store.repository.refs.read(SYNCED):
            return
        try:
            with storage_errors():
                self.take_in(tip)
        except HerdbookError as error:
            self._store.notices.append(
                f"The remote has the change. This clone gets it at its next sync. {error.message}"
            )

"""Give a vault its remote."""

import os
import re
import threading
import time

from herdbook.git.command import require_version
from herdbook.git.refs import BRANCHES, TRACKING
from herdbook.model.errors import AuthError, InvalidError, OfflineError, UnsupportedError
from herdbook.store.standalone import StandaloneStore
from herdbook.sync import failures
from herdbook.sync.remote import Remote, is_network, redact
from herdbook.sync.syncer import LEAST_WAIT_S, check_is_vault, origin, sync_lock
from herdbook.system import deadline
from herdbook.system.bare import slashed


def address(url: str) -> str:
    """A remote's URL as it is stored. A path becomes absolute, as git would make it."""
    if url.startswith("-") or not url.isprintable():
        raise InvalidError("That is not a git URL. Give one such as git@host:team/memory.git.")
    if re.match(r"(?i)https?://([^/@]*:[^/@]*|[^/@]{32,})@", url):
        raise InvalidError(
            "The URL holds a password or token, which would be stored with the vault. Leave it "
            "out, and use a git credential helper or HERDBOOK_GITHUB_TOKEN."
        )
    if is_network(url) or url.startswith("file://"):
        return url
    return slashed(os.path.abspath(os.path.expanduser(url)))


def join(store: StandaloneStore, url: str, stop: threading.Event) -> None:
    """Set `origin`. A vault with no commit yet names its branch after the remote's.

    A remote that cannot be reached stays set, for a later sync. One that cannot serve does not.
    """
    repo = store.repository
    timeout = store.config().sync.timeout_s
    remote = Remote(repo.git_dir, url)
    ends = time.monotonic() + min(timeout, deadline.CALL_S)

    def left() -> float:
        return deadline.left(max(0, ends + remote.flowed - time.monotonic()))

    with deadline.within(stop=stop):
        try:
            require_version()
        except TimeoutError:
            raise failures.timed_out(url) from None
        with deadline.within(left()), store.locked():
            before = _set_origin(store, url)
        try:
            branch, tip = remote.probe(timeout=timeout)
            if tip and not store.synced():
                with sync_lock(store).held(left(), stop):
                    if tip := remote.fetch(branch, timeout=timeout):
                        check_is_vault(repo, tip)
        except (InvalidError, UnsupportedError):
            with deadline.within(max(left(), LEAST_WAIT_S)), store.locked():
                _restore_origin(store, before)
            raise
        except (AuthError, OfflineError) as error:
            if store.synced():
                raise
            hint = "If the address is wrong, run `herdbook init URL` with the right one."
            raise type(error)(f"{error.message} {hint}") from None
        with deadline.within(max(left(), LEAST_WAIT_S)), store.locked():
            theirs = BRANCHES + branch
            if store.head() is None:
                repo.name_branch(theirs)
            section = "branch." + repo.branch.removeprefix(BRANCHES)
            repo.configure({f"{section}.remote": "origin", f"{section}.merge": theirs})


def leave(store: StandaloneStore) -> None:
    with store.locked():
        _restore_origin(store, None)


def _set_origin(store: StandaloneStore, url: str) -> str | None:
    """Returns the address that it replaces."""
    repo, before = store.repository, origin(store)
    if before not in (None, url) and store.synced():
        raise InvalidError(
            f"This vault already syncs with {redact(before or '')}. To move it, run "
            f"`git remote set-url origin URL` in {store.root}, then `herdbook sync --keep-local`; "
            "for a second one, pass --vault."
        )
    if before not in (None, url):
        store.repository.unset("remote.origin.url")  # It may have several values.
    fetch = repo.setting("remote.origin.fetch") or f"+{BRANCHES}*:{TRACKING}*"
    repo.configure({"remote.origin.url": url, "remote.origin.fetch": fetch})
    return before


def _restore_origin(store: StandaloneStore, url: str | None) -> None:
    if url:
        store.repository.configure({"remote.origin.url": url})
    else:
        store.repository.unset("remote.origin.url")
        store.repository.unset("remote.origin.fetch")

"""Move a clone onto a purged history, and drop all that it kept of the old one.

The clone that purges and those that learn of it take the same steps. Each can be repeated, and a
note in the local state has the next sync finish them. The caller holds the sync lock.
"""

from collections.abc import Callable

from herdbook.git import commits, leftovers, trees
from herdbook.git.rewrite import LONGEST_S, Rewriter
from herdbook.model.erasure import Eraser
from herdbook.store import erasing
from herdbook.store.standalone import StandaloneStore
from herdbook.sync.purge_record import Record
from herdbook.system import deadline, files, staging
from herdbook.system.bare import native
from herdbook.system.lock import Lock

_UNFINISHED = "purging"
# Why the last try to finish fell short.
_STUCK = "purging-stuck"


def taken(store: StandaloneStore) -> set[bytes]:
    """The markers of the purges that this clone has been through, and the ids that went."""
    return set((files.read_if_present(store.repository.purges) or b"").split())


def move(
    store: StandaloneStore,
    records: list[Record],
    rewriter: Rewriter,
    onto: Callable[[str], str | None],
) -> None:
    """`onto` is given the branch without the text, and returns what the branch is to become."""
    repo, eraser = store.repository, rewriter.eraser
    note = b"".join(b"%b %b\n" % (one.marker, (one.id or "").encode()) for one in records)

    def step() -> None:
        files.unlink(store.state / _STUCK, missing_ok=True)
        earlier = files.read_if_present(store.state / _UNFINISHED) or b""
        staging.replace(store.state / _UNFINISHED, earlier + note, store.scratch)
        if head := store.head():
            new = onto(rewriter.run(head))
            leftovers.rewrite_refs(repo, rewriter)
            if new and new != head:
                store.publisher.publish(store.converter(), head, new, "purge", pulled=True)
            leftovers.unstage(repo, store.publisher.index.read().blobs(), eraser)
        erasing.erase_local(store, eraser, but=_saved_anew(store, eraser))

    try:
        if head := store.head():
            rewriter.run(head)  # Most of the work needs no lock.
        store.exclusively(step)
    finally:
        rewriter.release()


def _saved_anew(store: StandaloneStore, eraser: Eraser) -> set[str]:
    """What was committed after the purge, as under the same key, is no leftover."""
    converter = store.converter()
    tree = commits.tree_of(converter.objects, store.head())
    held = erasing.holding(store.root, eraser)
    return {
        path
        for path, entry in trees.entries(converter.objects, tree, held).items()
        if eraser.owner(path) or converter.stands_for(tree, path, entry.oid, held[path])
    }


def stuck(store: StandaloneStore) -> str | None:
    """Which old files could not be removed, if a purge waits for that."""
    return native.fsdecode(files.read_if_present(store.state / _STUCK) or b"") or None


def finish(store: StandaloneStore, *, retry: bool = False) -> None:
    """Drop the old objects and the caches, once no ref of ours names the old history.

    The caller has to ask `stuck`. A try packs the vault, so only a person's sync will `retry`.
    """
    unfinished, repo = store.state / _UNFINISHED, store.repository
    if (note := files.read_if_present(unfinished)) is None or (stuck(store) and not retry):
        return

    def step() -> None:
        left = leftovers.drop_unreachable(repo)
        if not (known := files.read_if_present(repo.purges) or b"").endswith(note):
            staging.replace(repo.purges, known + note, store.scratch)
        repo.forget_purged()
        if left := left + erasing.drop_caches(store):
            why = native.fsencode(erasing.not_erased(store.root, left))
            staging.replace(store.state / _STUCK, why, store.scratch)
        else:
            files.unlink(store.state / _STUCK, missing_ok=True)
            files.unlink(unfinished)

    packing = Lock(store.state / "pack-lock", "Another process is packing the vault. Try again.")
    with deadline.suspended(), packing.held(LONGEST_S):
        store.exclusively(step)


def notice(rewriter: Rewriter) -> str:
    """For a clone that has followed another's purge."""
    ids = sorted(rewriter.eraser.ids)
    what = " and ".join([*ids, *["a text"] * bool(rewriter.eraser.texts or not ids)])
    dropped = [path for path in rewriter.found_paths if rewriter.eraser.owner(path)]
    return (
        f"Upstream purged {what}, which is now erased from this clone too."
        + " Your unpushed changes to a purged memory went with it." * bool(dropped)
        + " A sync does not reach session files: `herdbook purge --text` in a checkout does."
    )

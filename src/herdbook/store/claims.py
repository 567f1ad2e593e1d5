"""A vault's claims. They are read from a commit, as only what is committed can be confirmed."""

from herdbook.git import commits, trees
from herdbook.git.commits import Commit
from herdbook.git.filters import Converter, FilterError
from herdbook.git.trees import Entry
from herdbook.model import claims, layout
from herdbook.model.claims import Held
from herdbook.store import log
from herdbook.store.standalone import StandaloneStore

_MOST_REMEMBERED = 20_000
# By blob, since every attempt looks at every claim.
_decoded: dict[str, Held] = {}


def held_in(store: StandaloneStore) -> dict[str, Held]:
    """By path, those that have expired too."""
    objects = store.repository.objects
    tree = commits.tree_of(objects, store.head())
    if (folder := trees.subtree(objects, tree, layout.CLAIMS)) is None:
        return {}
    converter = store.converter()
    entries = {f"{layout.CLAIMS}/{name}": e for name, e in trees.files(objects, folder).items()}
    found = ((path, read(converter, tree, path, entry)) for path, entry in entries.items())
    return {path: held for path, held in found if held}


def check_readable(store: StandaloneStore) -> None:
    """To a clone that cannot decrypt them, claims would look as if nobody had any."""
    converter = store.converter()
    tree = commits.tree_of(converter.objects, store.head())
    name = converter.filter_of(tree, claims.path_of(None, ""))
    if name and not converter.is_set_up(name):
        raise FilterError(
            f"Claims pass git's filter `{name}`, which is not set up in {store.root}, so they "
            "cannot be read. Set it up there (for git-crypt: `git-crypt unlock`), then try again."
        )


def read(converter: Converter, tree: str | None, path: str, entry: Entry | None) -> Held | None:
    if not (entry and entry.is_file and path.endswith(".json") and path.count("/") == 1):
        return None
    held = _decoded.get(entry.oid) or claims.decode(converter.to_file(tree, path, entry.oid))
    if held:
        if len(_decoded) > _MOST_REMEMBERED:
            _decoded.clear()
        _decoded[entry.oid] = held
    return held


def changes(converter: Converter, commit: Commit) -> list[tuple[str, str]]:
    """The action and the name for each claim that a commit changed. Ends come first."""
    parent = commits.tree_of(converter.objects, next(iter(commit.parents), None))
    before, after = (
        trees.subtree(converter.objects, tree, layout.CLAIMS) for tree in (parent, commit.tree)
    )
    if before == after:
        return []
    found = []
    for path, (was, now) in sorted(log.changed_paths(converter.objects, commit).items()):
        if path.startswith(f"{layout.CLAIMS}/"):
            old = read(converter, parent, path, was)
            if new := read(converter, commit.tree, path, now):
                found.append(("renew" if old and old.fence == new.fence else "claim", new.name))
            elif old:
                found.append(("release", old.name))
    return sorted(found, key=lambda change: change[0] != "release")


def last_fence(store: StandaloneStore) -> int:
    converter, head = store.converter(), store.head()
    tree = commits.tree_of(converter.objects, head)
    entry = trees.lookup(converter.objects, tree, layout.FENCE)
    if entry and entry.is_file:
        text = converter.to_file(tree, layout.FENCE, entry.oid).strip()
        if text.isdigit() and len(text) < 16:
            return int(text)
    elif trees.subtree(converter.objects, tree, layout.CLAIMS) is None:
        return 0
    # The file was damaged or removed. Each new holder made a commit, so no fence was higher.
    return len(store.repository.graph.only_in(head))

"""Go through a folder, and account for what is in it."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from herdbook.git.command import git
from herdbook.interop import clients, items
from herdbook.interop.items import Item, Reason
from herdbook.local import checkout
from herdbook.system.bare import is_link, native

NOT_MARKDOWN = "Only Markdown files come in from a folder."
IGNORED = "Git ignores it. To import it, give its path."

_OURS = (".git", ".herdbook")
_VENDORED = ("vendor", "vendored", "third_party", "third-party", "bower_components", "Pods")
_INSTALLED = ("node_modules", "site-packages")
_MOST_FOLDERS = 5_000


def is_markdown(path: Path) -> bool:
    return path.name.lower().endswith((".md", ".markdown", ".mdx", ".mdc"))


def ignored(top: Path, paths: list[Path]) -> set[Path]:
    """Those that git ignores, of paths below `top`."""
    if not paths:
        return set()
    asked = b"".join(
        b"./%b\0" % native.fsencode(path.relative_to(top).as_posix()) for path in paths
    )
    answer = git("check-ignore", "--stdin", "-z", cwd=top, input=asked).stdout
    return {top / native.fsdecode(name) for name in answer.split(b"\0") if name}


def files(top: Path, *, only_instructions: bool = False) -> Iterator[Path | Item]:
    """The files to read, and an item with the reason for each file or folder that is left."""

    def is_wanted(path: Path) -> bool:
        found = clients.instructions(path.absolute())
        if only_instructions:
            return bool(found) and (path.parent == top or not clients.is_page(path))
        return bool(found) or is_markdown(path)

    place = checkout.find(top)
    is_code = only_instructions or place is not None
    # Whoever names an ignored folder means it.
    asks_git = place is not None and not ignored(
        place.root, [top.resolve()][: place.root != top.resolve()]
    )
    level = [top]
    while level:
        folders, found = [], []
        for folder in level:
            try:
                with os.scandir(folder) as listing:
                    entries = sorted(listing, key=lambda entry: entry.name)
            except OSError as error:
                yield items.skipped(folder, "unreadable", f"It cannot be read: {error.strerror}.")
                continue
            for entry in entries:
                path = folder / entry.name
                if entry.name in _OURS:
                    continue
                if os.path.isdir(path):
                    folders.append(path)
                elif is_wanted(path):
                    found.append(path)
                elif not only_instructions and entry.name[0] != ".":
                    yield items.skipped(path, "not_markdown", NOT_MARKDOWN)
        unseen = ignored(top, [*folders, *found]) if asks_git else set()
        for path in found:
            # People have git ignore their own instructions, and clients still load them.
            if clients.instructions(path.absolute()):
                yield path
            elif _is_hidden(path, top):
                yield items.skipped(path, "left_out", "It is hidden. To import it, give its path.")
            else:
                yield items.skipped(path, "left_out", IGNORED) if path in unseen else path
        level = []
        for path in folders:
            is_clients = not clients.FOLDERS.isdisjoint(path.relative_to(top).parts)
            if not (why := _why_not(path, is_code, path in unseen and not is_clients)):
                level.append(path)
            elif _may_hold(path, is_wanted):
                yield items.skipped(path, *why)


def _is_hidden(path: Path, top: Path) -> bool:
    return any(part[0] == "." for part in path.relative_to(top).parts)


def _why_not(folder: Path, is_code: bool, is_ignored: bool) -> tuple[Reason, str] | None:
    name = folder.name
    if name == checkout.FOLDER:
        return "generated", "It is a project's vault."
    if is_link(folder):
        what = "a link to a folder"
    elif name in _INSTALLED or (is_code and name in _VENDORED):
        what = "a folder of other people's code"
    elif os.path.exists(folder / "pyvenv.cfg"):
        what = "a virtual environment"
    elif is_code and os.path.lexists(folder / ".git"):
        what = "a checkout of its own"
    elif name[0] == "." and name not in clients.FOLDERS:
        what = "a hidden folder"
    else:
        return ("left_out", IGNORED) if is_ignored else None
    return "left_out", f"It is {what}. To import it, give its path."


def _may_hold(folder: Path, is_wanted: Callable[[Path], bool]) -> bool:
    """A folder with nothing to import needs no mention. One too large to search gets one."""
    walk = os.walk(folder)
    with suppress(OSError):
        for parent, _, names in islice(walk, _MOST_FOLDERS):
            likely = (
                one for one in names if one[0] == "." or ".md" in one.lower() or ".mark" in one
            )
            if any(is_wanted(Path(parent, name)) for name in likely):
                return True
    return next(walk, None) is not None

"""Claude Code's auto-memory: `projects/SLUG/memory/*.md`, with one fact in each file."""

import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path

import yaml

from herdbook.interop import items, notes
from herdbook.interop.items import Item, Request
from herdbook.model import frontmatter
from herdbook.model.errors import InvalidError
from herdbook.model.fields import Version

_INDEX = "memory.md"
_SLUG = re.compile(r"-|[A-Za-z]--")  # From `/` or `C:\`.
_LINK_LINE = re.compile(r"\s*(#.*|[-*+] *\[.*\]\(.*\.md\).*)?", re.I)


def find(request: Request) -> list[Item]:
    home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()
    top = (request.path or home).absolute()
    folders = [*top.glob("projects/*/memory"), *top.glob("*/memory"), *top.glob("memory")]
    if not folders and request.path and not (top / "projects").is_dir():
        folders = [top]
    found = []
    for folder in sorted(folders):
        if paths := list(items.walk(folder)) if folder.is_dir() else [folder]:
            profile, scope = _project(request, folder if folder.is_dir() else folder.parent)
            found += [Item(str(path), partial(_load, path, profile, scope)) for path in paths]
    return found


def _project(request: Request, folder: Path) -> tuple[str | None, str | None]:
    """The profile of a folder's memories, and a name for it that outlasts the checkout."""
    slug, own = folder.parent.name, request.caller.profile_to_write(None)
    if folder.name != "memory" or not _SLUG.match(slug):
        return own, slug if folder.name == "memory" else own
    if request.pinned:
        return own, slug
    if (checkout := _folder_of(slug, Path("/"))) is None:
        request.warnings.append(
            f"The project folder behind {slug} is gone, so that is its memories' profile. To "
            "choose another, import that folder alone, with --project."
        )
        return slug, slug
    return request.caller.derive(None, checkout).profile_to_write(None), slug


def _folder_of(slug: str, parent: Path) -> Path | None:
    """A slug has `-` for all but letters and digits, so only the disk can tell its path."""
    if slug in ("", "-"):
        return parent
    with suppress(OSError):
        for name in sorted(os.listdir(parent)):
            part = "-" + re.sub(r"[^A-Za-z0-9]", "-", name)
            fits = f"{slug}-".startswith(f"{part}-") and os.path.isdir(parent / name)
            if fits and (found := _folder_of(slug[len(part) :], parent / name)):
                return found
    return None


def _load(path: Path, profile: str | None, scope: str | None) -> list[Version]:
    document = frontmatter.parse(items.read(path))
    if path.name.lower() == _INDEX and all(map(_LINK_LINE.fullmatch, document.body.split("\n"))):
        return []
    try:
        nested = document.blocks["metadata"].load() if "metadata" in document.blocks else None
    except yaml.YAMLError:
        raise InvalidError("`metadata` is not valid YAML. Quote its values.") from None
    for key, value in nested.items() if isinstance(nested, dict) else ():
        if key.lower() in ("type", "modified") and isinstance(value, str):
            document.set(key.lower(), value)
    if "author" not in document.blocks:
        document.set("author", "claude-code")
    return [notes.note(path, document, profile, scope)]

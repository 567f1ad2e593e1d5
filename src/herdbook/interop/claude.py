"""Claude Code's auto-memory: `projects/SLUG/memory/*.md`, with one fact in each file."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import yaml

from herdbook.interop import header, items, notes, sweep
from herdbook.interop.items import Entry, Item, Request, Scopes, Skip
from herdbook.model.errors import HerdbookError, InvalidError

_INDEX = "memory.md"
_SLUG = re.compile(r"-|[A-Za-z]--")  # From `/` or `C:\`.
_LONGEST_SLUG = 200  # A longer one is cut, and ends in a hash.
_LINK_LINE = re.compile(r"\s*(#.*|[-*+] *\[.*\]\(.*\.md\).*)?", re.I)
_CWD = re.compile(rb'"cwd": ?("(?:[^"\\]|\\.)*+")')
_FIRST_LINES = 200
_SETTING = "autoMemoryDirectory"


def find(request: Request) -> list[Item]:
    home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()
    top = (request.path or home).absolute()
    is_home = not request.path or (top / "projects").is_dir() or (top / "settings.json").is_file()
    folders = [*top.glob("projects/*/memory"), *top.glob("*/memory"), *top.glob("memory")]
    found, chosen = _elsewhere(request, top) if is_home else ([], {})
    for folder in sorted({*folders, *chosen} if folders or is_home else [top]):
        if not (paths := list(sweep.files(folder)) if folder.is_dir() else [folder]):
            continue
        try:
            profile, scopes = _project(request, folder if folder.is_dir() else folder.parent)
        except Skip as skip:
            request.warnings.append(skip.message)
            wheres = (path.where if isinstance(path, Item) else path for path in paths)
            found += [
                items.skipped(where, skip.reason, "Its project is not known.") for where in wheres
            ]
            continue
        if not request.pinned:
            profile = chosen.get(folder, profile)
        found += [
            Item(str(path), partial(_load, request, path, profile, scopes))
            if isinstance(path, Path)
            else path
            for path in paths
        ]
    return found


def _elsewhere(request: Request, home: Path) -> tuple[list[Item], dict[Path, str | None]]:
    """What else Claude Code loads, by name; and the folder of memories that the user has set."""
    found, chosen = [], dict[Path, str | None]()
    ours = [
        request.checkout / ".claude" / name for name in ("settings.json", "settings.local.json")
    ]
    for path in dict.fromkeys([home / "settings.json", *([] if request.path else ours)]):
        try:
            settings = items.whole_json(path) if path.exists() else {}
        except HerdbookError as error:
            found.append(
                items.skipped(path, "unreadable", f"It may set {_SETTING}. {error.message}")
            )
            continue
        if not (
            isinstance(settings, dict)
            and isinstance(typed := settings.get(_SETTING), str)
            and typed
        ):
            continue
        folder = path.parent / os.path.expanduser(typed)
        if not os.path.isdir(folder):
            found.append(
                items.skipped(folder, "unreadable", f"{path} names it, and it is no folder.")
            )
        elif path.parent == home:
            chosen[folder] = None  # Every project writes to it.
        else:
            # A checkout's settings may be a stranger's, and must not choose what is read.
            found.append(
                items.skipped(folder, "left_out", f"{path} names it. To import it, give its path.")
            )
    for path in (home / "CLAUDE.md", home / "rules", *sorted(home.glob("agent-memory/*/"))):
        if path.exists():
            advice = "To import it, give its path with `--from markdown --project global`."
            found.append(items.skipped(path, "left_out", f"It is not auto-memory. {advice}"))
    return found, chosen


def _project(request: Request, folder: Path) -> tuple[str | None, Scopes]:
    """The profile of a folder's memories, and names for it that outlast the checkout."""
    slug, own = folder.parent.name, request.profile_at(None)
    if folder.name != "memory":
        return own, (None, *request.scopes(own)) if _is_shared(folder) else request.scopes(own)
    if request.pinned or not _SLUG.match(slug):
        return own, (slug,)
    places = _worked_in(folder.parent) or set(_folders_from_top(slug))
    profiles = {
        request.caller.derive(None, place).profile_to_write(None) if os.path.isdir(place) else slug
        for place in places
    }
    if len(profiles) > 1:
        raise Skip(
            "ambiguous",
            f"{slug} may stand for {' or '.join(sorted(map(str, places)))}, and its transcripts "
            f"do not tell which. Import {folder.parent} alone, with --project.",
        )
    if (profile := next(iter(profiles), slug)) == slug:
        request.warnings.append(
            f"The project folder behind {slug} is gone, so that is its memories' profile. To "
            "choose another, import that folder alone, with --project."
        )
    return profile, (slug,)


def _is_shared(folder: Path) -> bool:
    """Whether the user's settings name it, so that its ids must not depend on where one stands."""
    home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()
    with suppress(HerdbookError, OSError, KeyError, TypeError, ValueError):
        typed = items.whole_json(home / "settings.json")[_SETTING]
        return folder.samefile(home / os.path.expanduser(typed))
    return False


def _slug(text: str) -> str:
    # Claude Code counts as JavaScript does, where an emoji is two characters.
    return re.sub(r"[^A-Za-z0-9]", lambda char: "-" * (1 + (ord(char[0]) > 0xFFFF)), text)


def _worked_in(project: Path) -> set[Path]:
    """The folders with this slug that its transcripts name. A session may be in a subfolder."""
    found = set()
    for transcript in filter(os.path.isfile, project.glob("*.jsonl")):
        with suppress(OSError, ValueError), open(transcript, "rb") as lines:
            for cwd in filter(None, map(_CWD.search, islice(lines, _FIRST_LINES))):
                start = Path(json.loads(cwd[1]))
                slug = project.name[:_LONGEST_SLUG]
                fits = [p for p in (start, *start.parents) if _slug(str(p))[:_LONGEST_SLUG] == slug]
                if fits:
                    found.add(fits[0])
                    break
    return found


def _folders_from_top(slug: str) -> Iterator[Path]:
    if slug.startswith("-"):
        yield from _folders_of(slug, Path("/"))
    elif (drive := Path(f"{slug[0]}:/")).is_absolute():
        yield from _folders_of(slug[2:], drive)


def _folders_of(slug: str, parent: Path) -> Iterator[Path]:
    """A slug has `-` for all but letters and digits, so several paths may fit it."""
    if not slug or (slug == "-" and parent == parent.parent):
        yield parent
        return
    with suppress(OSError):
        for name in sorted(os.listdir(parent)):
            part = f"-{_slug(name)}"
            if f"{slug}-".startswith(f"{part}-") and os.path.isdir(parent / name):
                yield from _folders_of(slug[len(part) :], parent / name)


def _load(request: Request, path: Path, profile: str | None, scopes: Scopes) -> list[Entry]:
    document = header.parse(data := items.read(path))
    if path.name.lower() == _INDEX and all(map(_LINK_LINE.fullmatch, document.body.split("\n"))):
        raise Skip("empty", "It is only an index of the other files.")
    with suppress(yaml.YAMLError):
        nested = document.blocks["metadata"].load() if "metadata" in document.blocks else None
        for key, value in nested.items() if isinstance(nested, dict) else ():
            is_new = key.lower() not in document.blocks
            if key.lower() in ("type", "modified") and isinstance(value, str) and is_new:
                document.set(key.lower(), value)
    head = header.read(document.blocks, request.checkout)
    if not (document.body or document.blocks):
        raise InvalidError("It has no text.")
    head.values.setdefault("author", "claude-code")
    one = notes.note(path, head, document.body, profile, scopes, "")
    return [one.also(notes.first_ids(path, data, scopes, ""))]

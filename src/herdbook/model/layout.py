"""Where things live in a vault. Paths are relative, with forward slashes."""

import re

from herdbook.model.memory import TYPES

FORMAT = 1
CONFIG = ".herdbook/config.yaml"
ELEFANTE_CONFIG = ".elefante/config.yaml"
ELEFANTE_INDEX = "index/"
MEMORIES = "memories"
ARCHIVE = "_archive"
CONFLICTS = "conflicts"
FILE_CONFLICTS = "conflicts/_files"
PROFILES = "profiles"
PROPOSALS = "proposals"
CLAIMS = "claims"
FENCE = "claims/fence"

# Wider than the ids we mint, so that a file saved as `notes.md` is a memory too.
ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
REVISION = re.compile(r"[0-9a-f]{40}")
_MEMORY_PATH = re.compile(rf"(?:{MEMORIES}/(?:{'|'.join(TYPES)})|{ARCHIVE})/({ID.pattern})\.md")
_FOLDERS = {
    *(MEMORIES, ARCHIVE, CONFLICTS, PROFILES, PROPOSALS, CLAIMS, CONFIG.partition("/")[0]),
    *(f"{MEMORIES}/{type}" for type in TYPES),
}


def live_path(type: str, id: str) -> str:
    return f"{MEMORIES}/{type}/{id}.md"


def archive_path(id: str) -> str:
    return f"{ARCHIVE}/{id}.md"


def paths_of(id: str) -> list[str]:
    """Everywhere a memory may be. Should it be in two places, the first one counts."""
    return [*(live_path(type, id) for type in TYPES), archive_path(id)]


def id_at(path: str) -> str | None:
    match = _MEMORY_PATH.fullmatch(path)
    return match[1] if match else None


def is_meant_as_memory(path: str) -> bool:
    """False for an editor's swap, backup or lock file."""
    return "/." not in path and (
        path.lower().endswith((".md", ".markdown", ".txt")) or "." not in path
    )


def case_clash(path: str, other: str) -> str:
    return (
        f"{path} has the id {other} in other letter case, and on macOS and Windows the two would "
        "be one file. Rename it."
    )


def one_file(path: str, other: str) -> str:
    return (
        f"this file system takes {path} and {other} for one name. Rename {path}, "
        "with `git mv` if it is committed"
    )


def mistaken_folder(folder: str) -> str | None:
    """The vault's own folder, if this is its name in other letter case."""
    return folder.lower() if folder not in _FOLDERS and folder.lower() in _FOLDERS else None


def is_archived(path: str) -> bool:
    return path.startswith(ARCHIVE + "/")


def record_paths(id: str, revision: str) -> tuple[str, str]:
    """A conflict record: the version that was set aside, and the note beside it."""
    stem = f"{CONFLICTS}/{id}/{revision}"
    return stem + ".md", stem + ".json"


def file_record_path(path: str, revision: str) -> str:
    return f"{FILE_CONFLICTS}/{revision}/{path}"


def is_safe(path: str) -> bool:
    """False for a path that would leave the work tree or enter git's own folder."""
    if _MEMORY_PATH.fullmatch(path):
        return True
    for part in path.replace("\\", "/").split("/"):
        # Some file systems ignore case, trailing dots and invisible characters.
        seen = "".join(filter(str.isprintable, part)).lower().rstrip(". ")
        # After a colon, NTFS reads the name of a stream in what stands before it.
        if not seen or seen.partition(":")[0].rstrip(". ") in (".git", "git~1"):
            return False
    return True

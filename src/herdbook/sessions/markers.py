"""Which sessions are live. Each has a file in `.active/`, whose mtime is its last sign of life."""

import json
import os
import time

from herdbook.local.finder import branch
from herdbook.sessions import folder as folders
from herdbook.system.bare import make_way, native, read_text, write_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A client that is killed never says that its session ended.
STALE_SECONDS = 3600


def touch(folder: str, sid: str, cwd: str) -> None:
    """Record that the session is alive, and where it works."""
    path = _path(folder, sid)
    text = json.dumps({"branch": branch(cwd), "cwd": cwd})
    if read_text(path) == text:
        os.utime(path)
    else:
        write_text(path, text)


def remove(folder: str, sid: str) -> None:
    make_way(path := _path(folder, sid))
    if os.path.lexists(path):
        native.unlink(path)


def live(folder: str) -> "list[dict[str, Any]]":
    """`session_id`, `branch` ("" if none), `cwd` and `seen` (epoch seconds), most recent first."""
    try:
        names = os.listdir(os.path.join(folder, ".active"))
    except OSError:
        return []
    found: list[dict[str, Any]] = []
    for name in (name for name in names if name[0] != "."):
        sid, path = folders.id_in(name), os.path.join(folder, ".active", name)
        try:
            seen = os.stat(path).st_mtime
            if time.time() - seen > STALE_SECONDS or folders.is_opted_out(folder, sid):
                continue
            marker = json.loads(read_text(path))
            place = {key: str(marker[key]) for key in ("branch", "cwd")}
        except (OSError, ValueError, LookupError, TypeError):
            continue  # It has just ended, or the file is another tool's.
        found.append({"session_id": sid, **place, "seen": seen})
    return sorted(found, key=lambda marker: -marker["seen"])


def _path(folder: str, sid: str) -> str:
    return os.path.join(folder, ".active", folders.file_name(folders.clean_id(sid)))

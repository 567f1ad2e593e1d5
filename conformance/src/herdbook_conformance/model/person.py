"""Hand edits. They are made under the lock, or the person would be the one who loses a write."""

import fcntl
import time
from collections.abc import Callable
from pathlib import Path

from herdbook_conformance.model.stage import id_of

_STRAY = b"---\noops\n"
_PATIENCE_S = 2


def add_line(word: str, data: bytes) -> bytes:
    return data.rstrip(b"\n") + f"\n- {word}\n".encode()


def spoil(word: str, data: bytes) -> bytes:
    """Add a line, and leave the frontmatter unreadable."""
    return add_line(word, mend(word, data)).replace(b"---\n", _STRAY, 1)


def mend(word: str, data: bytes) -> bytes:
    return data.replace(_STRAY, b"---\n", 1)


def mend_all(vault: Path) -> None:
    """For when no server is at work."""
    for path in vault.glob("memories/*/*.md"):
        if _STRAY in (data := path.read_bytes()):
            path.write_bytes(mend("", data))


def edit(vault: Path, name: str, change: Callable[[bytes], bytes]) -> bool:
    """False if the memory is forgotten, or a publish is under way or was cut short."""
    state = vault / ".git/herdbook"
    state.mkdir(exist_ok=True)
    until = time.monotonic() + _PATIENCE_S
    with (state / "lock").open("a") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > until:
                    return False
                time.sleep(0.005)
        try:
            path = next(vault.glob(f"memories/*/{id_of(name)}.md"), None)
            if not path or (state / "intent").exists():
                return False
            draft = vault.with_name(f"{vault.name}.draft")
            draft.write_bytes(change(path.read_bytes()))
            draft.replace(path)
            return True
        finally:
            # Closing would not do while a process that is being started has the descriptor too.
            fcntl.flock(lock, fcntl.LOCK_UN)

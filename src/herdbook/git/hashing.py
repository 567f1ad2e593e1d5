"""SHA-1 of a wide tree or a large index, going on from where it differs from the last like it.

Both begin with their size, so a new row changes the first bytes. That start can be foreseen, and
hashed in a lull together with the rows as they are.
"""

import hashlib
import threading
from collections import deque
from collections.abc import Sequence

# Fewer parts are hashed as quickly as they are looked up.
FEW_PARTS = 4
_MOST_KEPT = 10

# By first part: each part, with the state of the hash after it.
_kept: dict[bytes, list[tuple[bytes, "hashlib._Hash"]]] = {}
_kept_lock = threading.Lock()
_expected: deque[Sequence[bytes]] = deque(maxlen=2)


def sha1(parts: Sequence[bytes]) -> bytes:
    state = hashlib.sha1(usedforsecurity=False)
    if len(parts) <= FEW_PARTS:
        for part in parts:
            state.update(part)
        return state.digest()
    steps = []
    for part, (known, after) in zip(parts, _kept.get(parts[0], ()), strict=False):
        if part != known:
            break
        steps.append((part, state := after))
    for part in parts[len(steps) :]:
        state = state.copy()
        state.update(part)
        steps.append((part, state))
    with _kept_lock:
        _kept.pop(parts[0], None)
        _kept[parts[0]] = steps
        if len(_kept) > _MOST_KEPT:
            del _kept[next(iter(_kept))]
    return state.digest()


def expect(parts: Sequence[bytes]) -> None:
    """Something that begins like this is likely to be hashed next."""
    if len(parts) > FEW_PARTS:
        _expected.append(parts)


def look_ahead() -> None:
    while True:
        try:
            parts = _expected.pop()
        except IndexError:
            return
        sha1(parts)

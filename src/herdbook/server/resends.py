"""Tell an update that a connection sends again, with no request id, from a new one."""

import hashlib
import json
import threading
from collections.abc import Hashable, Mapping
from typing import Any

from herdbook.operations.senders import Attempt
from herdbook.server.pieces import edits_stand, pieces

_MOST_UPDATES = 4096


def digest(arguments: Mapping[str, Any]) -> bytes:
    # Without the id, which may be shortened one time and not the next.
    return hashlib.sha256(json.dumps({**arguments, "id": None}, sort_keys=True).encode()).digest()


class Resends:
    """Asked and told under a vault's lock, so a copy cannot overtake the first."""

    def __init__(self) -> None:
        self._applied: dict[Hashable, object] = {}
        self._guard = threading.Lock()

    def repeats(self, connection: str, call: bytes, attempt: Attempt) -> bool:
        last_append = self._applied.get((connection, attempt.id))
        if attempt.body is None and attempt.append_stands and last_append == hash(attempt.append):
            return True
        if (connection, attempt.id, call, attempt.base) not in self._applied:
            return False
        sent = pieces(attempt.body or attempt.base_body, attempt.append)
        return edits_stand(pieces(attempt.base_body), sent, pieces(attempt.current_body))

    def applied(self, connection: str, call: bytes, attempt: Attempt) -> None:
        if attempt.append:
            self._note((connection, attempt.id), hash(attempt.append))
        if attempt.base:
            self._note((connection, attempt.id, call, attempt.base), None)

    def _note(self, key: Hashable, value: object) -> None:
        with self._guard:
            self._applied.pop(key, None)
            self._applied[key] = value
            if len(self._applied) > _MOST_UPDATES:
                del self._applied[next(iter(self._applied))]

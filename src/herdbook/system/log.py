"""The log: one event for each operation, and a few for faults that no caller is told of.

No event holds an argument, a result or an error's message, as any of them may quote a memory or a
credential. Worker threads inherit their caller's operation, so nothing has to pass it down.
"""

import errno
import logging
import os
import sys
import time
from collections.abc import Iterable, Iterator, MutableMapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from logging import DEBUG as DEBUG
from logging import ERROR as ERROR
from logging import INFO as INFO
from logging import WARNING as WARNING
from typing import Any

from herdbook.model.errors import HerdbookError
from herdbook.model.secrets import redact
from herdbook.system.deadline import Stopped

_MOST_IDS = 20

_logger = logging.getLogger("herdbook")
_logger.addHandler(_nowhere := logging.NullHandler())


@dataclass(slots=True)
class _Facts:
    fields: dict[str, object]
    memories: dict[str, None] = field(default_factory=dict)
    retries: int = 0
    lock_wait: float = 0


_facts: ContextVar[_Facts | None] = ContextVar("facts", default=None)


def operation(
    name: str, vault: object, author: str | None = None, *, bind: bool = True
) -> AbstractContextManager[None]:
    """One event when the block ends. Inside another operation, it counts as part of that.

    A generator must not `bind`: its consumer's calls would become part of it.
    """
    if not _is_wanted(INFO) or _facts.get():
        return nullcontext()
    fields = {"operation": name, "outcome": "ok", "vault": vault, "author": author, "request": None}
    return _timed(_Facts(fields), bind)


@contextmanager
def _timed(facts: _Facts, bind: bool) -> Iterator[None]:
    started = time.monotonic()
    token = _facts.set(facts) if bind else None
    try:
        yield
    except BaseException as error:
        if not isinstance(error, GeneratorExit):
            facts.fields.update(_ending(error))
        raise
    finally:
        if token:
            _facts.reset(token)
        event(
            INFO,
            "operation",
            **facts.fields,
            memories=list(facts.memories)[:_MOST_IDS],
            memory_count=len(facts.memories),
            retries=facts.retries,
            lock_wait_ms=round(facts.lock_wait * 1000, 1),
            duration_ms=round((time.monotonic() - started) * 1000, 1),
        )


def note(memories: Iterable[str] = (), **fields: object) -> None:
    """Add to the event of the operation under way. `memories` are ids that a vault gave."""
    if facts := _facts.get():
        facts.memories.update(dict.fromkeys(memories))
        facts.fields.update(fields)


def spent(*, retries: int = 0, lock_wait: float = 0) -> None:
    if facts := _facts.get():
        facts.retries += retries
        facts.lock_wait += lock_wait


def fault(level: int, name: str, error: BaseException) -> None:
    """An error that nobody foresaw comes with its traceback."""
    if _is_wanted(level):
        trace = {} if isinstance(error, HerdbookError) else {"traceback": _traceback(error)}
        event(level, name, **_ending(error), **trace)


def event(level: int, name: str, **fields: object) -> None:
    """A record's message is `key=value` pairs, and its attribute `fields` is the same as a dict."""
    if _is_wanted(level):
        # Imported late: it takes longer to load than most commands take to run.
        import structlog

        logger = structlog.stdlib.BoundLogger(_logger, [_redacted, _as_record], {})
        logger.log(level, name, **fields)


def _is_wanted(level: int) -> bool:
    # An application that sets the root logger to INFO has not asked for a line for every call.
    return _logger.isEnabledFor(level) and bool(
        level >= WARNING or _logger.level or _logger.handlers != [_nowhere]
    )


def _ending(error: BaseException) -> dict[str, str]:
    if isinstance(error, Stopped) or not isinstance(error, Exception):
        return {"outcome": "cancelled"}
    if not isinstance(error, HerdbookError):
        return {"outcome": "unexpected", "cause": _kind(error)}
    cause = {"cause": _kind(error.__cause__)} if error.__cause__ else {}
    return {"outcome": error.code, **cause}


def _kind(error: BaseException) -> str:
    number = errno.errorcode.get(error.errno or 0) if isinstance(error, OSError) else None
    detail = number or getattr(error, "sqlite_errorname", None)
    return type(error).__name__ + (f" ({detail})" if detail else "")


def _traceback(error: BaseException) -> str:
    """As Python prints it, with each error's kind in the place of its message."""
    import traceback

    errors = [error]
    for one in errors:
        members = one.exceptions if isinstance(one, BaseExceptionGroup) else ()
        errors += [e for e in (one.__cause__ or one.__context__, *members) if e and e not in errors]
    return "\n".join(
        f"Traceback (most recent call last):\n{''.join(traceback.format_tb(one.__traceback__))}"
        + _kind(one)
        for one in reversed(errors)
    )


def _redacted(_logger: object, _level: str, fields: MutableMapping[str, Any]) -> dict[str, Any]:
    """An author and a vault's path are whatever a caller typed."""
    return {
        key: redact(str(value)) if isinstance(value, str | os.PathLike) else value
        for key, value in {"event": None, **fields}.items()
    }


def _as_record(_logger: Any, level: str, fields: MutableMapping[str, Any]) -> Any:
    from structlog.processors import KeyValueRenderer

    return (KeyValueRenderer()(_logger, level, fields),), {"extra": {"fields": fields}}


class _Lines(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        from structlog.processors import JSONRenderer, KeyValueRenderer, TimeStamper

        level = record.levelname.lower()
        if record.name == _logger.name and hasattr(record, "fields"):
            fields = record.fields
        else:
            # Another library may quote the request that it could not handle.
            place = f"{record.pathname}:{record.lineno}"
            fields = {"event": "library_message", "logger": record.name, "at": place}
            if record.exc_info and (error := record.exc_info[1]):
                fields["traceback"] = _traceback(error)
        if self._as_json:
            stamp = TimeStamper("iso", key="time")(None, level, {})
            return str(JSONRenderer()(None, level, {**stamp, "level": level, **fields}))
        pairs = KeyValueRenderer()(None, level, fields)
        return f"{self.formatTime(record)} herdbook {record.levelname} {pairs}"


def to_stderr(level: int | None = None) -> list[str]:
    """Set up a program's log as the environment asks, or at `level`. Returns what is wrong."""
    problems = []
    form = os.environ.get("HERDBOOK_LOG_FORMAT", "").strip()
    level = INFO if form.lower() == "json" else level
    if asked := os.environ.get("HERDBOOK_LOG", "").strip():
        if (number := logging.getLevelNamesMapping().get(asked.upper())) is None:
            problems.append(f"HERDBOOK_LOG must be debug, info, warning or error, not {asked!r}.")
        level = number or level
    if form.lower() not in ("", "text", "json"):
        problems.append(f"HERDBOOK_LOG_FORMAT must be text or json, not {form!r}.")
    if level:
        handler = logging.StreamHandler(sys.stderr)
        handler.setFormatter(_Lines(form.lower() == "json"))
        handler.setLevel(level)
        logging.basicConfig(handlers=[handler])
        _logger.setLevel(level)
    return problems

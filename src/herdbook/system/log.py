"""The library's logger. It is silent until an application configures `logging`."""

import logging
from typing import Any

_logger = logging.getLogger("herdbook")
_logger.addHandler(logging.NullHandler())


def log(level: int, event: str, **fields: Any) -> None:
    if _logger.isEnabledFor(level):
        # Imported late: it takes longer to load than most commands take to run.
        import structlog

        renderer = structlog.processors.KeyValueRenderer(key_order=["event"])
        structlog.wrap_logger(_logger, processors=[renderer]).log(level, event, **fields)

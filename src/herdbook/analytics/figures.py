"""The arithmetic that the figures share."""

from collections.abc import Collection
from datetime import UTC, datetime

TOP = 10


def percent(part: float, whole: float) -> float:
    return round(100 * part / whole, 1) if whole else 0.0


def mean(values: Collection[float], digits: int = 1) -> float:
    return round(sum(values) / len(values), digits) if values else 0.0


def percentile(values: Collection[float], share: float) -> float | None:
    """Always one of the values, never a point between two."""
    return round(sorted(values)[round(share * (len(values) - 1))], 1) if values else None


def seconds(stamp: object) -> float | None:
    """An ISO time as seconds since 1970. One without a zone is UTC."""
    try:
        moment = datetime.fromisoformat(stamp) if isinstance(stamp, str) else None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None
    except (ValueError, OverflowError):
        return None


def day(moment: float) -> str:
    """The local date, as session files have it."""
    try:
        return datetime.fromtimestamp(moment).date().isoformat()
    except (ValueError, OverflowError, OSError):
        return ""


def span(length: float | None) -> str:
    """Seconds, in the unit that suits them."""
    if length is None:
        return "n/a"
    units = ((86400, "d"), (3600, "h"), (60, "min"))
    size, unit = next((pair for pair in units if length >= 1.5 * pair[0]), (1, "s"))
    return f"{round(length / size, 1):g} {unit}"

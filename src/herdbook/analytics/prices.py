"""What a model's tokens cost, and how many of them its context holds."""

import re
from typing import Annotated

import msgspec

from herdbook.local import settings
from herdbook.model.errors import InvalidError
from herdbook.sessions.parser import read_text

DATE = "2026-12-25"
WINDOW, LONG_WINDOW = 200_000, 1_000_000

_Dollars = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
# Around the name: a cloud's prefix, and a date, a version or `[1m]`.
_WRAPPING = re.compile(r"^.*anthropic[./]|[-@]\d{8}|-v\d+(:\d+)?|-latest|\[\w*\]")


class Price(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """USD for a million tokens. A cache price that is left out is the usual multiple of `input`."""

    input: _Dollars
    output: _Dollars
    cache_read: _Dollars | None = None
    cache_write: _Dollars | None = None
    cache_write_1h: _Dollars | None = None
    window: Annotated[int, msgspec.Meta(gt=0)] | None = None
    # A request whose prompt is longer than `long_after` costs `long_factor` times as much.
    long_after: Annotated[int, msgspec.Meta(gt=0)] = WINDOW
    long_factor: Annotated[float, msgspec.Meta(gt=0, le=1000)] = 1

    def of(self, input: int, output: int, read: int, write: int, write_1h: int) -> float:
        cached = (
            (read, self.cache_read, 0.1),
            (write, self.cache_write, 1.25),
            (write_1h, self.cache_write_1h, 2),
        )
        rest = sum(n * (self.input * usual if own is None else own) for n, own, usual in cached)
        factor = self.long_factor if input + read + write + write_1h > self.long_after else 1
        return factor * (input * self.input + output * self.output + rest) / 1e6


# docs/analytics.md gives the sources. A window is the one that Claude Code uses unasked.
TABLE = {
    "claude-fable-5-2": Price(8, 40, 0.2, window=LONG_WINDOW),
    "claude-fable-5-1": Price(10, 50, 0.25, window=LONG_WINDOW),
    "claude-fable-5": Price(10, 50, window=LONG_WINDOW),
    "claude-mythos-5-2": Price(8, 40, 0.2, window=LONG_WINDOW),
    "claude-mythos-5-1": Price(10, 50, 0.25, window=LONG_WINDOW),
    "claude-mythos-5": Price(10, 50, window=LONG_WINDOW),
    "claude-opus-5-5": Price(4, 20, 0.2, window=LONG_WINDOW),
    "claude-opus-5": Price(5, 25, window=LONG_WINDOW),
    "claude-opus-4-8": Price(5, 25, window=LONG_WINDOW),
    "claude-opus-4-7": Price(5, 25, window=LONG_WINDOW),
    "claude-opus-4-6": Price(5, 25),
    "claude-opus-4-5": Price(5, 25),
    "claude-opus-4-1": Price(15, 75),
    "claude-opus-4": Price(15, 75),
    "claude-sonnet-5-5": Price(2, 10, 0.1, window=LONG_WINDOW),
    "claude-sonnet-5": Price(2, 10, window=LONG_WINDOW),
    "claude-sonnet-4-6": Price(3, 15),
    "claude-sonnet-4-5": Price(3, 15),
    "claude-sonnet-4": Price(3, 15),
    "claude-3-7-sonnet": Price(3, 15),
    "claude-haiku-5-5": Price(0.1, 0.5, window=LONG_WINDOW, long_after=100_000, long_factor=5),
    "claude-haiku-4-5": Price(1, 5),
    "claude-3-5-haiku": Price(0.8, 4),
}


def model_name(model: str) -> str:
    return _WRAPPING.sub("", model.strip().lower())


def own() -> dict[str, Price]:
    """The user's prices. Raises `InvalidError` if their file cannot be used."""
    path = settings.home() / "prices.json"
    try:
        found = msgspec.json.decode(read_text(path).strip() or "{}", type=dict[str, Price])
    except (OSError, InvalidError, msgspec.DecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else str(error).rstrip(".")
        raise InvalidError(f"{path} cannot be used ({cause}). Correct or delete it.") from None
    return {model_name(model): price for model, price in found.items()}

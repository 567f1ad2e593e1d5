"""Check receipts against a checkout. Everything here blocks."""

import heapq
import math
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from herdbook.local.checkout import Checkout
from herdbook.model.errors import InvalidError
from herdbook.model.receipt import Receipt, anchor_of, digest, parse
from herdbook.receipts import approvals, grep, places, renames, turns
from herdbook.system import deadline, process, progress
from herdbook.system.bare import native, relative

Commands = Literal["approved", "all", "none"]
COMMAND_SECONDS = 30.0
# The most for one receipt that looks at files, and its first try, which comes before any slow one.
SEARCH_SECONDS = 30.0
_GLANCE_S = 0.05
_MOST_HASHED = 8 << 20
_NO_TIME = "Not checked: the call's time ran out. Run `herdbook doctor` to check it."
# Set for a command, so that one which runs `herdbook doctor` does not run itself.
_NESTED = "HERDBOOK_IN_RECEIPT"


@dataclass(frozen=True, slots=True)
class Outcome:
    """`kind` is the receipt's, or `invalid` if it cannot be parsed.

    `fingerprint` is empty unless it passed. `fix` is a receipt to put in its place, which passes.
    """

    kind: str
    status: Literal["pass", "fail", "skip"]
    detail: str
    fingerprint: str = ""
    fix: str | None = None


def check_all(
    texts: Iterable[str],
    checkout: Checkout,
    *,
    commands: Commands = "approved",
    stop: threading.Event | None = None,
) -> dict[str, Outcome]:
    """The outcome of each text, in the order given. Raises `Stopped` once `stop` is set.

    It spends from the call's deadline, quick receipts first. What is left undecided is skipped.
    """
    checkout = replace(checkout, root=checkout.root.resolve())
    parsed = {text: _parsed(text) for text in texts}
    receipts = dict.fromkeys(r for r in parsed.values() if isinstance(r, Receipt))
    barred = {r: _barred(r.command, checkout, commands) for r in receipts if r.command}
    to_run = [receipt for receipt, outcome in barred.items() if outcome is None]
    with deadline.within(stop=stop):
        outcomes, missing, slow = _glance([r for r in receipts if not r.command], checkout)
        with turns.part(1 / 3 if slow or to_run else 1):
            outcomes |= _renamed(missing, checkout)
        with turns.part(1 / 2 if to_run else 1):
            outcomes |= _at_length(slow, checkout)
        # Last, because a command may change files.
        for done, receipt in enumerate(progress.over("Running commands", to_run, every=1), 1):
            seconds = turns.turn(len(to_run) - done, COMMAND_SECONDS)
            outcomes[receipt] = _command(receipt.command, checkout, seconds)
    outcomes |= {receipt: outcome for receipt, outcome in barred.items() if outcome}
    return {text: outcomes[r] if isinstance(r, Receipt) else r for text, r in parsed.items()}


def _parsed(text: str) -> Receipt | Outcome:
    try:
        return parse(text)
    except InvalidError as error:
        return Outcome("invalid", "fail", error.message)


def _glance(
    receipts: Iterable[Receipt], checkout: Checkout
) -> tuple[dict[Receipt, Outcome], list[Receipt], list[Receipt]]:
    """The outcomes that come at once, the receipts whose path is gone, and those to go on with."""
    outcomes, missing, slow = {}, [], []
    for receipt in progress.over("Checking receipts", receipts):
        if turns.is_over():
            outcomes[receipt] = Outcome(receipt.kind, "skip", _NO_TIME)
        elif outcome := _look(receipt, checkout, _GLANCE_S):
            outcomes[receipt] = outcome
            if outcome == _gone(receipt):
                missing.append(receipt)
        else:
            slow.append(receipt)
    return outcomes, missing, slow


def _look(receipt: Receipt, checkout: Checkout, seconds: float) -> Outcome | None:
    """None if it takes longer, and for a grep that has only its search left."""
    try:
        real = places.resolve(checkout, receipt)
        real.stat()
        if receipt.kind == "grep":
            grep.compiled(receipt)
            return None
        if receipt.kind == "path":
            return Outcome("path", "pass", f"{receipt.path} exists.", _hash(real))
        with deadline.within(seconds):
            return _lines(receipt, places.lines_of(checkout, receipt))
    except InvalidError as error:
        return Outcome(receipt.kind, "fail", error.message)
    except (FileNotFoundError, NotADirectoryError):
        return _gone(receipt)
    except OSError as error:
        return Outcome(receipt.kind, "fail", f"{receipt.path} cannot be read: {error.strerror}.")


def _gone(receipt: Receipt) -> Outcome:
    return Outcome(receipt.kind, "fail", f"{receipt.path} does not exist.")


def _renamed(missing: Sequence[Receipt], checkout: Checkout) -> dict[Receipt, Outcome]:
    moved = renames.follow(checkout, {receipt.path for receipt in missing})
    proposed = {r: replace(r, path=moved[r.path]) for r in missing if r.path in moved}
    tried, _, slow = _glance(proposed.values(), checkout)
    tried |= _at_length(slow, checkout)
    return {
        old: Outcome(
            old.kind,
            "fail",
            f"{old.path} was renamed to {new.path}.",
            fix=tried[new].fix or str(new),
        )
        for old, new in proposed.items()
        if tried[new].status == "pass"
    }


def _at_length(receipts: Sequence[Receipt], checkout: Checkout) -> dict[Receipt, Outcome]:
    detail = _NO_TIME
    if math.isinf(deadline.left()):
        detail = (
            f"Not checked: it takes over {SEARCH_SECONDS:g} s. "
            "Use a simpler pattern, or name a smaller file or folder."
        )
    outcomes = {receipt: Outcome(receipt.kind, "skip", detail) for receipt in receipts}
    others = [receipt for receipt in receipts if receipt.kind != "grep"]
    scopes = {
        r: relative(os.path.realpath(checkout.root / r.path), checkout.root)
        for r in receipts
        if r.kind == "grep"
    }
    with turns.part(1 / 2 if others else 1):
        found = grep.search(checkout, scopes, SEARCH_SECONDS)
    for receipt, match in found.items():
        if match:
            shown = native.fsencode(match.path).decode(errors="replace")
            outcomes[receipt] = Outcome("grep", "pass", f"Found in {shown}.", match.fingerprint)
        else:
            where = "the checkout" if scopes[receipt] == "." else receipt.path
            detail = f"No match in {where} (ignored and binary files are left out)."
            outcomes[receipt] = Outcome("grep", "fail", detail)
    for done, receipt in enumerate(others, 1):
        seconds = turns.turn(len(others) - done, SEARCH_SECONDS)
        if not turns.is_over() and (outcome := _look(receipt, checkout, seconds)):
            outcomes[receipt] = outcome
    return outcomes


def _hash(path: os.PathLike[str]) -> str:
    """A large file is known by its start and its size."""
    if not os.path.isfile(path):
        return "present"
    size = os.path.getsize(path)
    with open(path, "rb") as file:
        start = file.read(min(size, _MOST_HASHED))
    return digest(start + b"%d" % size if size > _MOST_HASHED else start)


def _lines(receipt: Receipt, lines: list[bytes]) -> Outcome | None:
    """None if the time runs out."""
    size, was = receipt.last - receipt.first + 1, receipt.first - 1
    span = f"Lines {receipt.first}-{receipt.last} of {receipt.path}"
    if not receipt.anchor:  # Written into the file by hand.
        if receipt.last > len(lines):
            return Outcome("lines", "fail", f"{span} are past its end.")
        fix = replace(receipt, anchor=anchor_of(lines[was : receipt.last]))
        return Outcome("lines", "pass", f"{span} exist, but have no anchor.", fix.anchor, str(fix))
    if receipt.last <= len(lines) and anchor_of(lines[was : receipt.last]) == receipt.anchor:
        return Outcome("lines", "pass", f"{span} are unchanged.", receipt.anchor)
    if turns.is_over():
        return None
    # Trimmed once, and not for each window.
    trimmed = list(map(bytes.rstrip, lines))
    for start in _outwards(was, len(lines) - size):
        if turns.is_over():
            return None
        if digest(b"\n".join(trimmed[start : start + size]) + b"\n") != receipt.anchor:
            continue
        fix = replace(receipt, first=start + 1, last=start + size)
        detail = f"{span} moved to {fix.first}-{fix.last}."
        return Outcome("lines", "pass", detail, receipt.anchor, str(fix))
    return Outcome("lines", "fail", f"{span} have changed.")


def _outwards(middle: int, last: int) -> Iterator[int]:
    """The numbers from 0 to `last`, the nearest to `middle` first."""
    below, above = range(min(middle, last), -1, -1), range(middle + 1, last + 1)
    return heapq.merge(below, above, key=lambda number: abs(number - middle))


def _barred(command: str, checkout: Checkout, commands: Commands) -> Outcome | None:
    if commands == "none" or _NESTED in os.environ:
        return Outcome("command", "skip", "Commands were skipped.")
    if commands != "all" and not approvals.is_approved(checkout, command):
        detail = "Not approved on this machine. A person can run `herdbook approve`."
        return Outcome("command", "skip", detail)
    return None


def _command(command: str, checkout: Checkout, seconds: float) -> Outcome:
    # Under a git hook, these would aim the command's own git calls at the hook's repository.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    # Output is dropped: it has no bound, and may hold file content.
    argv = process.silenced(command)
    try:
        status = process.run(
            argv, cwd=checkout.root, env=env | {_NESTED: "1"}, timeout=seconds
        ).returncode
    except TimeoutError:
        if seconds < COMMAND_SECONDS:
            return Outcome("command", "skip", _NO_TIME)
        return Outcome("command", "fail", f"It did not finish in {COMMAND_SECONDS:g} s.")
    except OSError as error:
        return Outcome("command", "fail", f"It could not start: {error.strerror}.")
    if status:
        return Outcome("command", "fail", f"It exited with {status}. Run it to see why.")
    return Outcome("command", "pass", "It exited with 0.", digest(native.fsencode(command)))

"""Search for all patterns in one pass over the checkout. Costly searches go to a child."""

import json
import os
import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import re2

from herdbook.git.command import git
from herdbook.local.checkout import Checkout
from herdbook.model.errors import StorageError
from herdbook.model.receipt import Receipt, invalid
from herdbook.receipts import scanner, turns
from herdbook.receipts.scanner import Found
from herdbook.system import deadline, process
from herdbook.system.bare import is_link, native

# Matching is linear in the text times this, at worst.
_MAX_PROGRAM = 5000
_SET_SIZE = 500
# The most text times program size that is searched in this process, where nothing can stop it.
_MAX_STEPS = 10_000_000
# A pattern that has used this much of the shared pass leaves it.
_QUICK_S = 0.1
# The child times itself, and this allows for its start.
_START_S = 0.3
# A memory quotes its receipts, which would then prove themselves.
_OWN_FILES = re.compile(
    rb"(?:^|/)(?:\.memory/|\.claude/skills/herdbook/|\.cursor/rules/herdbook\.mdc$)"
)
_JAVASCRIPT = re.compile(r"\\u([0-9A-Fa-f]{4})|\\.|\[\^\]")


def compiled(receipt: Receipt) -> Any:
    """Raises `InvalidError` for a pattern that cannot be used."""
    try:
        pattern = re2.compile(_source(receipt), scanner.options())
    except re2.error as error:
        raise invalid(
            receipt,
            f"has a bad pattern ({native.fsdecode(error.args[0])}). Put a backslash before "
            "punctuation that is meant as text; look-around and back-references are not supported",
        ) from None
    if pattern.programsize > _MAX_PROGRAM:
        raise invalid(receipt, "has too large a pattern. Use smaller counts in {}")
    return pattern


def search(
    checkout: Checkout, scopes: Mapping[Receipt, str], most: float
) -> dict[Receipt, Found | None]:
    """Each receipt's first match, or None. Its scope is a real path from the root, or `.`.

    A receipt is left out if the time ran out, or if it alone took `most` seconds.
    """
    if not scopes:
        return {}
    prefixes = {r: b"" if s == "." else native.fsencode(s) + b"/" for r, s in scopes.items()}
    try:
        files = _files(checkout, deadline.left(most))
    except TimeoutError:
        return {}
    found: dict[Receipt, Found | None] = {}
    put_off: dict[Receipt, list[int]] = defaultdict(list)
    for receipts, matcher in matchers(list(scopes)):
        with turns.part(1 / 2), deadline.within(most):
            found |= _together(
                checkout, {r: prefixes[r] for r in receipts}, matcher, files, put_off
            )
    found |= {r: None for r in scopes if r not in found and r not in put_off}
    return found | _apart(checkout, files, put_off, most)


def _together(
    checkout: Checkout,
    prefixes: Mapping[Receipt, bytes],
    matcher: Any,
    files: list[bytes],
    put_off: dict[Receipt, list[int]],
) -> dict[Receipt, Found]:
    """The quick matches. `put_off` gets, by their numbers, the files still to be searched."""
    found = {}
    receipts, root = list(prefixes), native.fsencode(checkout.root) + b"/"
    waiting = dict(enumerate(prefixes.values()))
    wanted = tuple(set(waiting.values()))
    spent = [0.0] * len(receipts)
    for at, path in enumerate(files):
        if not (within := path + b"/").startswith(wanted):
            continue
        for text in scanner.texts(root + path):
            for number in waiting.keys() & (matcher.Match(text, potential=True) or ()):
                if not within.startswith(waiting[number]):
                    continue
                receipt, pattern = receipts[number], matcher.re(number)
                is_costly = spent[number] > _QUICK_S or len(text) * pattern.programsize > _MAX_STEPS
                if is_costly or receipt in put_off or turns.is_over():
                    if put_off[receipt][-1:] != [at]:
                        put_off[receipt].append(at)
                    continue
                start = time.monotonic()
                if match := scanner.find(pattern, path, text):
                    found[receipt] = match
                    del waiting[number]
                    wanted = tuple(set(waiting.values()))
                spent[number] += time.monotonic() - start
            if not within.startswith(wanted) or turns.is_over():
                break
        if turns.is_over():
            for number, prefix in waiting.items():
                deadline.check()
                rest = (n for n in range(at, len(files)) if (files[n] + b"/").startswith(prefix))
                put_off[receipts[number]] += rest
            break
    return found


def _apart(
    checkout: Checkout, files: list[bytes], put_off: Mapping[Receipt, list[int]], most: float
) -> dict[Receipt, Found | None]:
    """One child runs the searches in turn. When one of them ends it, another takes the rest."""
    found: dict[Receipt, Found | None] = {}
    waiting = sorted(put_off, key=lambda receipt: (compiled(receipt).programsize, str(receipt)))
    while waiting and not turns.is_over():
        seconds = deadline.left(most * (len(waiting) + 1))
        request = {
            "root": str(checkout.root),
            "files": [native.fsdecode(path) for path in files],
            "searches": [(native.fsdecode(_source(r)), put_off[r]) for r in waiting],
            "seconds": seconds,
            "most": most,
        }
        try:
            done = process.run(
                # -P, and not in the checkout: none of its files may be imported.
                [sys.executable, "-P", "-m", scanner.__name__],
                cwd="/",
                env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                input=json.dumps(request).encode(),
                timeout=seconds + _START_S,
            )
        except TimeoutError:
            break
        answers = [json.loads(line) for line in done.stdout.split(b"\n")[:-1]]
        found |= {r: one and Found(*one) for r, one in zip(waiting, answers, strict=False)}
        if len(answers) < len(waiting) and b"Timeout (" not in done.stderr:
            why = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise StorageError(f"A search ended with {done.returncode}. Try again. {why}".strip())
        waiting = waiting[len(answers) + 1 :]
    return found


def _source(receipt: Receipt) -> bytes:
    def translate(part: re.Match[str]) -> str:
        return rf"\x{{{part[1]}}}" if part[1] else r"[\s\S]" if part[0] == "[^]" else part[0]

    return b"(?im)" + native.fsencode(_JAVASCRIPT.sub(translate, receipt.pattern))


def matchers(receipts: list[Receipt]) -> Iterator[tuple[list[Receipt], Any]]:
    """Filters that tell, from the words that a pattern needs, whether a text can match it.

    One automaton for the patterns themselves would grow exponentially with each `.*`.
    """
    if len(receipts) <= _SET_SIZE:
        matcher = re2.Filter()
        for receipt in receipts:
            deadline.check()
            matcher.Add(_source(receipt), scanner.options())
        try:
            matcher.Compile()
        except re2.error:
            if len(receipts) == 1:
                raise
        else:
            yield receipts, matcher
            return
    yield from matchers(receipts[::2])
    yield from matchers(receipts[1::2])


def _files(checkout: Checkout, seconds: float) -> list[bytes]:
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    done = git(*listing, cwd=checkout.root, timeout=seconds)
    if done.returncode:
        why = done.stderr.decode(errors="replace").strip()
        raise StorageError(f"git cannot list this checkout's files. Mend that first: {why}")
    return searched(checkout.root, done.stdout.split(b"\0"))


def searched(top: str | os.PathLike[str], paths: Iterable[bytes]) -> list[bytes]:
    """Those of git's paths that a search covers."""
    root = native.fsencode(top)

    @cache
    def is_real(folder: bytes) -> bool:
        """The index may still list files in a folder that has become a symlink."""
        return not folder or (
            is_real(folder.rpartition(b"/")[0]) and not is_link(root + b"/" + folder)
        )

    return [
        path
        for path in sorted(paths)
        if path and is_real(path.rpartition(b"/")[0]) and not _OWN_FILES.search(path)
    ]

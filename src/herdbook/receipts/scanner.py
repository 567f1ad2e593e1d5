"""Read and search files. As a program, it runs the searches that might take long.

RE2 cannot be interrupted, so only a process of its own lets such a search be ended.
"""

import codecs
import faulthandler
import json
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import re2

from herdbook.model.receipt import digest
from herdbook.receipts import turns
from herdbook.system import bare, deadline
from herdbook.system.bare import native

_CHUNK = 4 << 20
_BEGIN = b"<!-- herdbook:begin"
_BLOCK = re.compile(rb"(?ms)^[ \t]*" + _BEGIN + rb".*?(?:<!-- herdbook:end[^\n]*|\Z)")


class Found(NamedTuple):
    path: str
    fingerprint: str


def options() -> Any:
    chosen = re2.Options()
    chosen.log_errors = False
    chosen.never_capture = True
    chosen.max_mem = 1 << 20
    return chosen


def find(pattern: Any, path: bytes, text: bytes) -> Found | None:
    if not (match := pattern.search(text)):
        return None
    line = text[text.rfind(b"\n", 0, match.start()) + 1 :].partition(b"\n")[0].strip()
    return Found(native.fsdecode(path), digest(line))


def unquoted(text: bytes) -> bytes:
    """With blank lines where memories were compiled into it."""
    if _BEGIN not in text:
        return text
    return _BLOCK.sub(lambda block: b"\n" * block[0].count(b"\n"), text)


def texts(file: bytes) -> Iterator[bytes]:
    """A text file in pieces that end with a line. Nothing for any other kind of file."""
    with suppress(OSError):
        descriptor = bare.open_no_follow(file)
        try:
            status = os.fstat(descriptor)
            left = status.st_size if stat.S_ISREG(status.st_mode) else 0
            rest = b""
            while left > 0 and (data := os.read(descriptor, min(left, _CHUNK))):
                if left == status.st_size and b"\0" in data[:8000]:  # Git's test for binary.
                    return
                left -= len(data)
                text = rest + data.removeprefix(codecs.BOM_UTF8)
                end = (text.rfind(b"\n") + 1 if left else 0) or len(text)
                text, rest = text[:end], text[end:]
                if b"\r" in text:
                    text = text.replace(b"\r\n", b"\n")
                yield unquoted(text)
        finally:
            os.close(descriptor)


def main() -> None:
    """Answer each search with a line. One that outlasts its turn ends the process."""
    request = json.load(sys.stdin)
    root, searches = native.fsencode(request["root"]) + b"/", request["searches"]
    files = [native.fsencode(path) for path in request["files"]]
    with deadline.within(request["seconds"]):
        for done, (source, numbers) in enumerate(searches, 1):
            seconds = turns.turn(len(searches) - done, request["most"])
            faulthandler.dump_traceback_later(max(seconds, 0.001), exit=True)
            pattern = re2.compile(native.fsencode(source), options())
            paths = (files[number] for number in numbers)
            tried = (find(pattern, path, text) for path in paths for text in texts(root + path))
            sys.stdout.write(json.dumps(next(filter(None, tried), None)) + "\n")
            sys.stdout.flush()


if __name__ == "__main__":
    main()

"""The files that a receipt may look at."""

import codecs
import os
from pathlib import Path

from herdbook.local.checkout import Checkout
from herdbook.model.receipt import Receipt, invalid
from herdbook.system import spelling
from herdbook.system.bare import relative

MAX_LINES_BYTES = 8 << 20


def resolve(checkout: Checkout, receipt: Receipt) -> Path:
    """Where the receipt's path leads. Raises `InvalidError` if that is out of bounds."""
    root = os.path.realpath(checkout.root)
    real = os.path.realpath(os.path.join(root, receipt.path))
    inside = relative(real, root).lower().split("/")
    if inside[0] == ".." or ".git" in inside:
        where = "out of the checkout" if inside[0] == ".." else "into .git"
        raise invalid(receipt, f"leads {where} through a symlink. Name a file of the project")
    # It would hold here, and fail for whoever works on Linux.
    if stored := spelling.misspelled(root, receipt.path):
        raise invalid(receipt, f"names a file that is spelled {stored}. Give that path")
    return Path(real)


def lines_of(checkout: Checkout, receipt: Receipt) -> list[bytes]:
    file = resolve(checkout, receipt)
    if not os.path.isfile(file):
        raise invalid(receipt, "names no file. Give a path from the checkout's root")
    if file.stat().st_size > MAX_LINES_BYTES:
        raise invalid(receipt, f"names a file of over {MAX_LINES_BYTES >> 20} MiB. Use grep:")
    return file.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines()

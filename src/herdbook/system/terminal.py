"""The standard streams of a command, and the person behind them."""

import errno
import sys

# To read an answer from, when standard input is taken.
DEVICE = "CONIN$" if sys.platform == "win32" else "/dev/tty"
# The editor of a person who has named none.
EDITOR = "notepad" if sys.platform == "win32" else "vi"


def prepare() -> None:
    """Before anything is read or written."""
    if sys.platform == "win32":
        from herdbook.system.windows import console

        console.prepare()


def has_no_reader(error: OSError) -> bool:
    return isinstance(error, BrokenPipeError) or (
        sys.platform == "win32" and error.errno == errno.EINVAL
    )

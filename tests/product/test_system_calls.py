"""What differs between operating systems stays in `system/`."""

import ast
import re
from pathlib import Path

import pytest

import herdbook

SOURCE = Path(herdbook.__file__).parent
MODULES = re.compile(
    r"fcntl|termios|tty|pty|pwd|grp|resource|select|selectors|signal|subprocess|ctypes|msvcrt|winreg"
    r"|inotify_simple"
)
CALLS = re.compile(
    r"os\.(fork|kill|killpg|pread|pwrite|f(data)?sync|fchmod|l?chown|get(e?[ug]id|pgid)|setsid|nice"
    r"|uname|link|replace|mkfifo|[gs]et_blocking|sched_\w+|posix_\w+|system"
    r"|O_(NOFOLLOW|NONBLOCK|DIRECTORY|CLOEXEC))"
    r"|anyio\.open_signal_receiver"
)
KEYWORDS = {"dir_fd", "pass_fds", "start_new_session", "effective_ids", "preexec_fn"}
PATHS = re.compile(r"/bin/sh|/dev/tty|/proc(/.*)?")
# On Windows these give the time of creation for `st_ctime`.
PLAIN_STATS = re.compile(r"(?!native\.).*\.[lf]?stat")


def offences(text):
    for node in ast.walk(ast.parse(text)):
        match node:
            case ast.Import(names=names):
                yield from (one.name for one in names if MODULES.fullmatch(one.name))
            case ast.ImportFrom(module=str(module), names=names):
                found = (f"{module}.{one.name}" for one in names)
                yield from (n for n in found if MODULES.fullmatch(module) or CALLS.fullmatch(n))
            case ast.Attribute() if CALLS.fullmatch(ast.unparse(node)):
                yield ast.unparse(node)
            case ast.keyword(arg=name) if name in KEYWORDS:
                yield name
            case ast.Constant(value=str(value)) if PATHS.fullmatch(value):
                yield value
            case ast.Call(func=function):
                name = ast.unparse(function)
                # `os.open` gives a descriptor that changes line ends.
                if name == "os.open" or ("st_ctime" in text and PLAIN_STATS.fullmatch(name)):
                    yield name


def test_only_the_system_package_makes_calls_that_differ():
    paths = [path for path in SOURCE.rglob("*.py") if path.relative_to(SOURCE).parts[0] != "system"]
    assert len(paths) > 100
    assert [(p.name, one) for p in paths for one in offences(p.read_text("utf-8"))] == []


@pytest.mark.parametrize(
    "text",
    [
        "def late():\n    import fcntl",
        "from os import killpg",
        "flags = os.O_NOFOLLOW",
        "os.open(path, 0)",
        "os.lstat(name, dir_fd=3)",
        "run(['/bin/sh'])",
        "path.stat().st_ctime",
    ],
)
def test_such_a_call_is_noticed(text):
    assert list(offences(text))

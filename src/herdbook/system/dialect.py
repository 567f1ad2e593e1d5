"""How other programs on this system write paths, commands and variables.

Hooks load this, so it imports nothing slow.
"""

import sys

IS_WINDOWS = sys.platform == "win32"

_WINDOWS_BASICS = """
    PATH PATHEXT SYSTEMROOT SYSTEMDRIVE USERPROFILE HOMEDRIVE HOMEPATH USERNAME APPDATA LOCALAPPDATA
    TEMP
"""


def basic_variables() -> list[str]:
    """Those without which a program finds neither its user nor the system."""
    return _WINDOWS_BASICS.split() if IS_WINDOWS else ["HOME", "PATH"]


def program_file(name: str) -> str:
    return f"{name}.exe" if IS_WINDOWS else name


def is_program(path: str, name: str) -> bool:
    last = slashed(path).rpartition("/")[2]
    return (last.lower().removesuffix(".exe") if IS_WINDOWS else last) == name


def slashed(path: str) -> str:
    """With forward slashes, which Windows takes too, and which no shell takes for escapes."""
    return path.replace("\\", "/") if IS_WINDOWS else path


def local_path(given: str) -> str:
    """A path from another program. For `C:\\a`, Cursor writes `/c:/a`, and Git Bash `/c/a`."""
    if not IS_WINDOWS:
        return given
    path = slashed(given).removeprefix("//?/") if given[5:6] == ":" else slashed(given)
    first, _, rest = path.removeprefix("/").partition("/")
    is_drive = first[1:] == ":" or (len(first) == 1 and path[0] == "/")
    if is_drive and first[0].isascii() and first[0].isalpha():
        return f"{first[0].upper()}:/{rest}"
    return path

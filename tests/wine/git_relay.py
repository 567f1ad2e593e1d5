"""The git.exe of `make wine`, where there is no Git for Windows. It runs Linux's git.

Wine gives a Linux program none of its pipes, so the streams go through files.
"""

import ctypes
import os
import sys


def linux(text):
    """Wine's drive Z: is Linux's root, and C: is a folder of its own."""
    text = text.replace("C:\\", f"{os.environ['RELAY_FOLDER']}/../prefix/drive_c/")
    before, drive, path = text.replace("Z:\\", "Z:/").partition("Z:/")
    return before + "/" + path.replace("\\", "/") if drive else text


def quoted(word):
    return "'" + word.replace("'", "'\\''") + "'"


def main():
    scratch = f"{os.environ['RELAY_FOLDER']}/{os.urandom(8).hex()}"
    words = [linux(word) for word in sys.argv[1:]]
    names = [n for n in os.environ if n.startswith(("GIT_", "HERDBOOK_", "XDG_", "LC_", "LANG"))]
    env = {name: linux(os.environ[name]) for name in names}
    # Wine keeps HOME from Windows programs. To Linux's git, `Z:` would be the name of a host.
    env |= {"HOME": linux(os.environ["USERPROFILE"]), "GIT_ALLOW_PROTOCOL": "file"}
    settings = ["-c", "url./.insteadOf=Z:/", "-c", "core.fileMode=false"]
    command = ["env", "-i", "PATH=/usr/local/bin:/usr/bin:/bin", *map("=".join, env.items())]
    # To Git for Windows, any script may be run.
    hooks = [word.partition("=")[2] for word in words if word.startswith("core.hooksPath=")]
    script = "".join(f"chmod -f +x {quoted(folder)}/*; " for folder in hooks)
    script += f"cd {quoted(linux(os.getcwd()))} && "
    script += " ".join(map(quoted, [*command, "git", *settings, *words]))
    script += " <{0}.0 >{0}.1 2>{0}.2".format(quoted(linux(scratch)))
    with open(f"{scratch}.0", "wb") as file:
        file.write(b"" if sys.stdin.isatty() else sys.stdin.buffer.read())
    argv = (ctypes.c_char_p * 4)(b"/bin/sh", b"-c", script.encode(), None)
    status = ctypes.WinDLL("ntdll")["__wine_unix_spawnvp"](argv, 1)
    for number, stream in ((1, sys.stdout), (2, sys.stderr)):
        with open(f"{scratch}.{number}", "rb") as file:
            stream.buffer.write(file.read())
    for number in range(3):
        os.unlink(f"{scratch}.{number}")
    return status


sys.exit(main())

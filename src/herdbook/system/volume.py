"""Flush all files of a file system in one step, where that is as sure as flushing each."""

import os
import re
import sys

# ext4, XFS, Btrfs, F2FS and tmpfs. Others, such as FUSE's, may answer without having done it.
_TRUSTED = frozenset({0xEF53, 0x58465342, 0x9123683E, 0xF2F52010, 0x01021994})
# Earlier kernels do not tell of a write that failed.
_REPORTS_SINCE = [5, 8]


def flush_all(folder: str | os.PathLike[str]) -> bool:
    """False if it cannot be done here. It waits for other programs' files too."""
    if sys.platform == "linux":
        import ctypes  # Late: few calls have so many files.

        if [*map(int, re.findall(r"\d+", os.uname().release)[:2])] < _REPORTS_SINCE:
            return False
        library, facts = ctypes.CDLL(None, use_errno=True), (ctypes.c_long * 64)()
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            if library.fstatfs(descriptor, facts) or facts[0] & 0xFFFF_FFFF not in _TRUSTED:
                return False
            if library.syncfs(descriptor):
                number = ctypes.get_errno()
                raise OSError(number, os.strerror(number), os.fspath(folder))
        finally:
            os.close(descriptor)
    return sys.platform == "linux"

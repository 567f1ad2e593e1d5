"""A home folder as one file that can be unpacked anywhere."""

import io
import os
import sys
import tarfile
from pathlib import Path

ARCHIVE = Path(__file__).with_name("stored.tar.xz")


def _places(home):
    return {b"@HOME@": os.fsencode(home), b"@PYTHON@": os.fsencode(sys.executable)}


def portable(data, home):
    for mark, path in _places(home).items():
        data = data.replace(path, mark)
    return data


def pack(home):
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for path in sorted(home.rglob("*")):
            # Made afresh, so that it names no owner.
            entry = tarfile.TarInfo(str(path.relative_to(home)))
            entry.mode, entry.mtime = path.stat().st_mode & 0o777, int(path.stat().st_mtime)
            if path.is_dir():
                entry.type, data = tarfile.DIRTYPE, b""
            else:
                data = portable(path.read_bytes(), home)
                assert b"\0" not in data or data == path.read_bytes(), f"{path} holds a path"
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))


def unpack(home):
    with tarfile.open(ARCHIVE) as archive:
        for entry in archive:
            path = home / entry.name
            if entry.isdir():
                path.mkdir(entry.mode)
                continue
            data = archive.extractfile(entry).read()
            for mark, place in _places(home).items():
                data = data.replace(mark, place)
            path.write_bytes(data)
            path.chmod(entry.mode)
            os.utime(path, (entry.mtime, entry.mtime))

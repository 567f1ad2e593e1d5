"""Stands in for `os`, with the meaning that these calls have on POSIX.

Python's own open files as text, keep others from replacing them, follow every link, and give the
time of a file's creation for that of its last change. Hooks load this, so it imports little.
"""

from __future__ import annotations

import ctypes
import errno
import msvcrt
import os
import sys
import time
from stat import FILE_ATTRIBUTE_DIRECTORY, FILE_ATTRIBUTE_REPARSE_POINT, S_IFLNK, S_ISREG, S_IWRITE

assert sys.platform == "win32"

from herdbook.system.windows.kernel import NO_HANDLE, dll, failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    T = TypeVar("T")
    AnyPath = str | bytes | os.PathLike[str]

O_NOFOLLOW = 1 << 30
O_NONBLOCK = 0  # Whatever is not on a disk is refused.

# For an indexer, a virus scanner or an editor to let go of a file.
_PATIENCE_S = 2.0
# Opening is also denied, for a moment, while a file is being replaced.
_MOMENT_S = 0.1
_DENIED, _IN_USE, _BAD_NAME, _LOOP = 5, (32, 33), 123, 1921
_UNSUPPORTED = (1, 50, 87)

_READ, _WRITE, _DELETE, _APPEND, _LOOK = 0x8000_0000, 0x4000_0000, 0x1_0000, 0x4, 0x80
_SHARE_ALL = 7
_NEW, _EXISTING, _EITHER = 1, 3, 4
_FOLDERS_TOO, _LINK_ITSELF, _WRITE_THROUGH = 0x0200_0000, 0x0020_0000, 0x8000_0000
_BASIC_INFO, _TAG_INFO, _RENAME_INFO_EX = 0, 9, 22
_ON_DISK = 1
# In the tags of symlinks and junctions, and not in those of files that a cloud drive keeps.
_NAMES_ANOTHER = 0x2000_0000
_TICKS_TO_1970 = 116_444_736_000_000_000
# A lock keeps readers from its bytes, so it lies far past the file's end. PROTOCOL.md has it too.
_LOCKED_BYTE = 1 << 62


def open(path: AnyPath, flags: int, mode: int = 0o777) -> int:
    """No file is made read-only, as it could then be neither flushed nor removed."""
    writes = flags & (os.O_WRONLY | os.O_RDWR)
    # With the right to append alone, each write lands whole at the end.
    access = (_APPEND | _LOOK if flags & os.O_APPEND else _WRITE | _LOOK) if writes else 0
    access |= 0 if flags & os.O_WRONLY else _READ
    creation = _NEW if flags & os.O_EXCL else _EITHER if flags & os.O_CREAT else _EXISTING
    descriptor = _descriptor(path, access, creation, _LINK_ITSELF if flags & O_NOFOLLOW else 0)
    try:
        attributes, tag = _kind(descriptor)
        if flags & O_NOFOLLOW and tag & _NAMES_ANOTHER:
            raise _error(errno.ELOOP, path)
        if attributes & FILE_ATTRIBUTE_DIRECTORY and (writes or not flags & O_NOFOLLOW):
            raise _error(errno.EISDIR, path)
        if flags & O_NOFOLLOW and tag:  # Its driver has to supply the content.
            descriptor, bare = _descriptor(path, access, creation, 0), descriptor
            os.close(bare)
        if flags & os.O_TRUNC:
            os.ftruncate(descriptor, 0)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


def fsdecode(name: AnyPath) -> str:
    """Python's own raises at bytes that are not UTF-8, which git and damaged files may give."""
    given = os.fspath(name)
    return given if isinstance(given, str) else given.decode("utf-8", "surrogateescape")


def fsencode(name: AnyPath) -> bytes:
    given = os.fspath(name)
    try:
        return given if isinstance(given, bytes) else given.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:  # Half of a pair, which Windows allows in a name.
        return os.fsencode(given)


def fchmod(descriptor: int, mode: int) -> None:
    """A file's rights come from its folder."""


def pread(descriptor: int, size: int, offset: int) -> bytes:
    os.lseek(descriptor, offset, os.SEEK_SET)
    return os.read(descriptor, size)


def fstat(descriptor: int) -> os.stat_result:
    """`st_ctime` is the last change. A junction counts as a symlink."""
    found, basic = os.fstat(descriptor), (ctypes.c_int64 * 5)()
    dll.GetFileInformationByHandleEx(msvcrt.get_osfhandle(descriptor), _BASIC_INFO, basic, 40)
    # FAT keeps no such time.
    changed = (basic[3] - _TICKS_TO_1970) * 100 if basic[3] > 0 else found.st_mtime_ns
    is_special = found.st_file_attributes & FILE_ATTRIBUTE_REPARSE_POINT
    is_link = is_special and _kind(descriptor)[1] & _NAMES_ANOTHER
    times = {"st_atime": found.st_atime, "st_mtime": found.st_mtime, "st_ctime": changed / 1e9}
    exact = {"st_atime_ns": found.st_atime_ns, "st_mtime_ns": found.st_mtime_ns}
    return os.stat_result(
        (S_IFLNK | 0o777 if is_link else found.st_mode, *found[1:9], changed // 10**9),
        {**times, **exact, "st_ctime_ns": changed},
    )


def stat(path: AnyPath, *, follow_symlinks: bool = True) -> os.stat_result:
    descriptor = _descriptor(path, _LOOK, _EXISTING, 0 if follow_symlinks else _LINK_ITSELF)
    try:
        return fstat(descriptor)
    finally:
        os.close(descriptor)


def lstat(path: AnyPath) -> os.stat_result:
    return stat(path, follow_symlinks=False)


def link(existing: AnyPath, name: AnyPath) -> None:
    _patiently(lambda: os.link(_long(existing), _long(name)), _MOMENT_S)


def unlink(path: AnyPath) -> None:
    def remove() -> None:
        try:
            os.unlink(_long(path))
        except PermissionError:
            _make_removable(path)
            os.unlink(_long(path))

    _patiently(remove)


def rename(source: AnyPath, target: AnyPath) -> None:
    """For a folder, which cannot be moved while any file in it is open."""
    _patiently(lambda: os.rename(_long(source), _long(target)))


def replace(source: AnyPath, target: AnyPath) -> None:
    """The new name is on the disk when this returns."""

    def move() -> None:
        if dll.MoveFileExW(_long(source), _long(target), 0x1 | 0x8):  # Replace; write through.
            return
        error = failure(os.fsdecode(source), os.fsdecode(target))
        if not isinstance(error, PermissionError):
            raise error
        if _make_removable(target):
            move()
        elif not _replace_under_readers(source, target):
            raise error

    _patiently(move)


def flush(path: AnyPath) -> None:
    """Only a handle that may write can flush."""
    is_folder = os.path.isdir(_long(path))
    try:
        descriptor = _descriptor(path, _APPEND, _EXISTING, 0, denied_s=0)
        try:
            if not dll.FlushFileBuffers(msvcrt.get_osfhandle(descriptor)):
                raise failure(os.fsdecode(path))
        finally:
            os.close(descriptor)
    except OSError as error:
        # Not every file system flushes a folder. `replace` does not rest on that.
        if not (is_folder and error.winerror in (_DENIED, *_IN_USE, *_UNSUPPORTED)):
            raise


def try_lock(descriptor: int) -> bool:
    handle = msvcrt.get_osfhandle(descriptor)
    if dll.LockFileEx(handle, 0x2 | 0x1, 0, 1, 0, _locked_byte()):  # Exclusive; do not wait.
        return True
    if (error := failure()).winerror not in _IN_USE:
        raise error
    return False


def unlock(descriptor: int) -> None:
    """Closing frees a lock too, but Windows does not say how soon."""
    dll.UnlockFileEx(msvcrt.get_osfhandle(descriptor), 0, 1, 0, _locked_byte())


def _locked_byte() -> ctypes.Array[ctypes.c_char]:
    """As an OVERLAPPED, which the system writes to."""
    word = bytes(ctypes.sizeof(ctypes.c_void_p))
    fields = 2 * word + _LOCKED_BYTE.to_bytes(8, "little") + word
    return ctypes.create_string_buffer(fields)


def _descriptor(
    path: AnyPath, access: int, creation: int, options: int, denied_s: float = _MOMENT_S
) -> int:
    def create() -> int:
        handle = dll.CreateFileW(
            _long(path), access, _SHARE_ALL, None, creation, options | _FOLDERS_TOO, None
        )
        if handle == NO_HANDLE:
            error = failure(os.fsdecode(path))
            if error.winerror == _BAD_NAME and creation == _EXISTING:
                raise _error(errno.ENOENT, path)
            if error.winerror == _DENIED and access != _APPEND and os.path.isdir(path):
                raise _error(errno.EISDIR if creation != _EXISTING else errno.EACCES, path)
            raise _error(errno.ELOOP, path) if error.winerror == _LOOP else error
        try:
            if dll.GetFileType(handle) != _ON_DISK:
                raise _error(errno.ENXIO, path)
            return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)  # Binary, for want of O_TEXT.
        except OSError:
            dll.CloseHandle(handle)
            raise

    return _patiently(create, denied_s)


def _kind(descriptor: int) -> tuple[int, int]:
    """A file's attributes, and its tag if it is a reparse point."""
    found = (ctypes.c_uint32 * 2)()
    if not dll.GetFileInformationByHandleEx(msvcrt.get_osfhandle(descriptor), _TAG_INFO, found, 8):
        return os.fstat(descriptor).st_file_attributes, 0  # This file system has none.
    return found[0], found[1] if found[0] & FILE_ATTRIBUTE_REPARSE_POINT else 0


def _make_removable(path: AnyPath) -> bool:
    """Whether it was read-only, as git's objects are, which on POSIX protects no name."""
    try:
        mode = os.lstat(_long(path)).st_mode
    except OSError:
        return False
    if os.path.isdir(_long(path)) and not is_link(path):
        raise _error(errno.EISDIR, path)
    if mode & S_IWRITE or not S_ISREG(mode):
        return False
    os.chmod(_long(path), S_IWRITE)
    return bool(os.lstat(_long(path)).st_mode & S_IWRITE)


def is_link(path: AnyPath) -> bool:
    try:
        return lstat(path).st_mode & S_IFLNK == S_IFLNK
    except (OSError, ValueError):
        return False


def _replace_under_readers(source: AnyPath, target: AnyPath) -> bool:
    """NTFS can do this, if they opened the target as we do. `MoveFileEx` never asks it to."""
    name = os.path.abspath(_long(target)).encode("utf-16-le", "surrogatepass")
    word = ctypes.sizeof(ctypes.c_void_p)
    # A FILE_RENAME_INFO that says: replace, with POSIX's meaning.
    request = (0x1 | 0x2).to_bytes(2 * word, "little") + len(name).to_bytes(4, "little") + name
    request += bytes(word)
    descriptor = _descriptor(source, _DELETE | _APPEND, _EXISTING, _WRITE_THROUGH | _LINK_ITSELF)
    try:
        handle = msvcrt.get_osfhandle(descriptor)
        if not dll.SetFileInformationByHandle(handle, _RENAME_INFO_EX, request, len(request)):
            return False
        if not dll.FlushFileBuffers(handle):
            raise failure(os.fsdecode(target))
        return True
    finally:
        os.close(descriptor)


def _patiently(call: Callable[[], T], denied_s: float = _PATIENCE_S) -> T:
    started, pause = time.monotonic(), 0.001
    while True:
        try:
            return call()
        except PermissionError as error:
            most = _PATIENCE_S if error.winerror in _IN_USE else denied_s
            if time.monotonic() - started >= most:
                raise
        time.sleep(pause)
        pause = min(2 * pause, 0.05)


def _long(path: AnyPath) -> str:
    """A form that may pass 260 characters. Otherwise such a file would seem not to be there."""
    name = os.fsdecode(path)
    if "\0" in name:
        raise ValueError("embedded null character")
    if len(whole := os.path.abspath(name)) < 240 or whole.startswith(("\\\\?\\", "\\\\.\\")):
        return name
    return f"\\\\?\\UNC{whole[1:]}" if whole.startswith("\\\\") else f"\\\\?\\{whole}"


def _error(number: int, path: AnyPath) -> OSError:
    return OSError(number, os.strerror(number), os.fsdecode(path))

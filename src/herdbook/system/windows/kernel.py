"""The functions of Windows that Python does not wrap."""

import ctypes
import sys
from ctypes import c_int, c_void_p, c_wchar_p
from ctypes import c_uint32 as dword

assert sys.platform == "win32"

NO_HANDLE = c_void_p(-1).value

# Our own instances: the types that are set below must not reach other users of `ctypes.windll`.
dll = ctypes.WinDLL("kernel32", use_last_error=True)
nt = ctypes.WinDLL("ntdll")

for _name, _takes in {
    "AssignProcessToJobObject": (c_void_p, c_void_p),
    "CloseHandle": (c_void_p,),
    "CreateFileW": (c_wchar_p, dword, dword, c_void_p, dword, dword, c_void_p),
    "CreateJobObjectW": (c_void_p, c_wchar_p),
    "FlushFileBuffers": (c_void_p,),
    "GetConsoleMode": (c_void_p, c_void_p),
    "GetFileInformationByHandleEx": (c_void_p, c_int, c_void_p, dword),
    "GetFileType": (c_void_p,),
    "LockFileEx": (c_void_p, dword, dword, dword, dword, c_void_p),
    "MoveFileExW": (c_wchar_p, c_wchar_p, dword),
    "OpenProcess": (dword, c_int, dword),
    "QueryInformationJobObject": (c_void_p, c_int, c_void_p, dword, c_void_p),
    "SetConsoleMode": (c_void_p, dword),
    "SetFileInformationByHandle": (c_void_p, c_int, c_void_p, dword),
    "SetInformationJobObject": (c_void_p, c_int, c_void_p, dword),
    "TerminateJobObject": (c_void_p, dword),
    "UnlockFileEx": (c_void_p, dword, dword, dword, c_void_p),
    "WaitForSingleObject": (c_void_p, dword),
}.items():
    getattr(dll, _name).argtypes = _takes
dll.CreateFileW.restype = dll.CreateJobObjectW.restype = dll.OpenProcess.restype = c_void_p
nt.NtResumeProcess.argtypes = (c_void_p,)


def failure(path: str | None = None, other: str | None = None) -> OSError:
    """The error of this thread's last call, as `os` would raise it."""
    code = ctypes.get_last_error()
    return OSError(0, ctypes.FormatError(code).rstrip(". "), path, code, other)

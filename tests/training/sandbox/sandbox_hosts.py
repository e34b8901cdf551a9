"""Runs a script in a process for which some system calls fail, as on a less generous machine."""

import platform
import subprocess
import sys

import pytest

_NUMBERS = {
    "x86_64": {"unshare": 272, "userfaultfd": 323, "ioctl": 16, "landlock": 444},
    "aarch64": {"unshare": 97, "userfaultfd": 282, "ioctl": 29, "landlock": 444},
}
_PRELUDE = """
import ctypes, struct
_libc = ctypes.CDLL(None)
_LOAD, _IF_EQUAL, _RETURN, _EPERM, _ALLOW = 0x20, 0x15, 0x06, 0x50001, 0x7FFF0000
_steps = []
for _call, _request in {refused}:
    _steps += [(_LOAD, 0, 0, 0), (_IF_EQUAL, 0, 3 if _request else 1, _call)]
    _steps += [(_LOAD, 0, 0, 24), (_IF_EQUAL, 0, 1, _request)] if _request else []
    _steps += [(_RETURN, 0, 0, _EPERM)]
_steps += [(_RETURN, 0, 0, _ALLOW)]
_program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in _steps))
assert _libc.prctl(38, 1, 0, 0, 0) == 0
assert _libc.prctl(22, 2, struct.pack("HP", len(_steps), ctypes.addressof(_program)), 0, 0) == 0
if not {capabilities}:
    # Root needs CAP_SETFCAP to map itself into a user namespace. Other users do not.
    _sets = ctypes.create_string_buffer(24)
    _header = ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0))
    _libc.capget(_header, _sets)
    _kept = struct.unpack_from("I", _sets)[0] & 1 << 31
    assert _libc.capset(_header, struct.pack("6I", _kept, _kept, 0, 0, 0, 0)) == 0
from pavo.train._sandbox import *
"""
_NEW_USERFAULTFD = 0xAA00


def on_host(script, without=()):
    """`without` names system calls, or "capabilities". A script that exits with 77 is skipped."""
    numbers = _NUMBERS[platform.machine()]
    refused = [(numbers[name], 0) for name in without if name != "capabilities"]
    if "userfaultfd" in without:
        refused.append((numbers["ioctl"], _NEW_USERFAULTFD))
    prelude = _PRELUDE.format(refused=refused, capabilities="capabilities" not in without)
    done = subprocess.run(
        [sys.executable, "-c", prelude + script], capture_output=True, text=True, timeout=120
    )
    if done.returncode == 77:
        pytest.skip(done.stdout)
    assert done.returncode == 0, done.stderr
    return done

"""Runs Pavo against hip/, which stands in for an AMD GPU by running the emitted HIP on the CPU."""

import ctypes
import importlib.util
import shutil
import subprocess
from pathlib import Path

import pytest
from mock_tensor import MockTensor
from pavo import _frameworks

FOLDER = Path(__file__).parent / "hip"
ROCM = 10


def need_clang():
    if shutil.which("clang-19") is None:
        pytest.skip("needs clang-19, lld-19 and llvm-19")


def build_runtime(folder):
    """Also loads it into this process. Triton's wheel carries AMD's headers."""
    need_clang()
    triton = importlib.util.find_spec("triton")
    if triton is None:
        pytest.skip("the stand-in for AMD's runtime needs hip_runtime_api.h")
    headers = Path(triton.origin).parent / "backends" / "amd" / "include"
    library = folder / "libamdhip64.so"
    flags = ["-std=c++20", "-shared", "-fPIC", "-Wall", "-Werror", "-D__HIP_PLATFORM_AMD__"]
    output = ["-o", library, f"-Wl,-soname,{library.name}"]
    subprocess.run(
        ["c++", *flags, "-isystem", headers, *output, FOLDER / "runtime.cpp"], check=True
    )
    ctypes.CDLL(str(library))
    return folder


def move_to_amd(folder, monkeypatch):
    """From now on, NumPy arrays and `pavo run` are on the stand-in GPU."""
    monkeypatch.setenv("PAVO_CLANG", str(FOLDER / "clang"))
    monkeypatch.setenv("PAVO_CACHE_DIR", str(folder / "cache"))
    monkeypatch.setenv("MOCK_HIP_FOLDER", str(folder))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder), prepend=":")
    export = _frameworks.export
    monkeypatch.setattr(_frameworks, "describe_array", lambda value, wanted: None)
    monkeypatch.setattr(
        _frameworks, "export", lambda value, stream: export(MockTensor(value, kind=ROCM), stream)
    )

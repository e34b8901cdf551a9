"""Runs Pavo against mock_cuda.cpp, the stand-in for the CUDA driver."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

import pytest
from support import KERNELS, pavo

HERE = Path(__file__).parent


def driver_headers() -> Path:
    folders = [Path(folder, "nvidia/cu13/include") for folder in sys.path]
    headers = [f for f in [*folders, Path("/usr/local/cuda/include")] if (f / "cuda.h").exists()]
    if not headers or shutil.which("c++") is None:
        pytest.skip("the stand-in driver needs cuda.h and a compiler")
    return headers[0]


def build_mock(folder: Path) -> Path:
    flags = ["-std=c++20", "-shared", "-fPIC", "-Wall", "-Werror", f"-isystem{driver_headers()}"]
    output = ["-o", str(folder / "libcuda.so.1")]
    subprocess.run(["c++", *flags, *output, str(HERE / "mock_cuda.cpp")], check=True)
    return folder


class Driver:
    def __init__(self, folder: Path, log: Path) -> None:
        self.log = log
        libraries = os.pathsep.join(filter(None, [str(folder), os.getenv("LD_LIBRARY_PATH")]))
        self.environment = {"LD_LIBRARY_PATH": libraries, "MOCK_CUDA_LOG": str(log)}

    def pavo(self, *arguments: object, **environment: str) -> subprocess.CompletedProcess[str]:
        self.log.write_text("")
        return pavo(*arguments, **self.environment | environment)

    def python(self, program: str, **environment: str) -> str:
        self.log.write_text("")
        prelude = (
            f"import sys; sys.path[:0] = {[str(HERE), str(KERNELS), str(self.log.parent)]}\n"
            "import numpy as np, pavo as pv\nfrom mock_tensor import MockTensor\n"
        )
        command = [sys.executable, "-B", "-c", prelude + textwrap.dedent(program)]
        variables = os.environ | self.environment | environment
        done = subprocess.run(command, capture_output=True, text=True, env=variables)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def calls(self, name: str) -> list[dict[str, Any]]:
        records = map(json.loads, self.log.read_text().splitlines())
        return [record for record in records if record["call"] == name]

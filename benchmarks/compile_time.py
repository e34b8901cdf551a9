"""gemm_hopper's cold check and compile, and its cached load: python benchmarks/compile_time.py

The command is timed whole, with its start-up. With a GPU, so is a first call from Python, from the
import of the kernel's file to the queued launch.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from common import KERNELS, sample


def report(label: str, action: Callable[[], object]) -> None:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["PAVO_CACHE_DIR"] = cache
        times = []
        for _ in range(6):
            start = time.perf_counter()
            action()
            times.append(time.perf_counter() - start)
    cold, *cached = times
    print(f"{label}: cold {cold:.2f} s, cached {1000 * sorted(cached)[2]:.1f} ms")


def main() -> None:
    pavo = shutil.which("pavo") or Path(sys.executable).with_name("pavo")
    command = [str(pavo), "compile", str(KERNELS / "gemm_hopper.py"), "--emit", "cubin"]
    report("pavo compile", lambda: subprocess.run([*command, "-o", os.devnull], check=True))
    try:
        import torch
    except ImportError:
        return
    if torch.cuda.is_available():
        a, b, c = torch.randn(3, 256, 256, device="cuda", dtype=torch.bfloat16)
        report("first call", lambda: sample("gemm_hopper")(a, b, c))


if __name__ == "__main__":
    main()

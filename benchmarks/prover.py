"""The time and memory of `pavo check`, and how they grow: python benchmarks/prover.py

A kernel is lengthened by repeating the lines that do its work, each time for a tensor of its own.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from common import KERNELS

PAVO = shutil.which("pavo") or Path(sys.executable).with_name("pavo")
# For each sample: its output, and the first words of the stretches of its body to repeat.
LENGTHENED = {
    "softmax": ("y", ["cols = pv.arange"]),
    "matmul": ("c", ["acc = pv.zeros"]),
    "transpose": ("y", ["lane, warp ="]),
    "gemm_staged": ("c", ["for early in"]),
    "gemm_hopper": ("c", ["for fill in", "acc = pv.zeros"]),
    "attention": ("o", ["pv.tma_load(queries", "row = first"]),
    "expert_matmul": ("y", ["rows = pv.load"]),
}


def check(path: Path) -> tuple[float, float]:
    """The least CPU seconds of three runs, and the peak megabytes."""
    runs = []
    for _ in range(3):
        process = subprocess.Popen([PAVO, "check", path], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, f"{path} is not proved"
        runs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return min(runs)


def lengthened(name: str, times: int) -> str:
    source = (KERNELS / f"{name}.py").read_text()
    output, starts = LENGTHENED[name]

    def repeat(pattern: str, separator: str = "") -> None:
        nonlocal source

        def copies(found: re.Match[str]) -> str:
            use = rf"(?<=[( ]){output}(?=:\spv.Out|\[|\.tile)|(?<=ensures\()\s*{output}\b"
            between = separator.format(*found.groups())
            return between.join(re.sub(use, f"{output}{i}", found[0]) for i in range(times))

        source = re.sub(pattern, copies, source, flags=re.MULTILINE)

    repeat(rf" {output}: pv\.Out\[.*?\]", ",")
    repeat(r"^    pv\.ensures\((?:.+\n|\n(?:     .*\n)+    \)\n)")
    needs_barrier = "pv.shared" in source and "pv.role" not in source
    for start in starts:
        repeat(rf"^( +){re.escape(start)}.*\n(?:\n*\1.*\n)*", "{}pv.sync()\n" * needs_barrier)
    return source


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in LENGTHENED:
            seconds, megabytes = check(KERNELS / f"{name}.py")
            path = Path(folder) / f"{name}.py"
            path.write_text(lengthened(name, 10))
            long_seconds, long_megabytes = check(path)
            print(
                f"{name}: {seconds:.2f} s, {megabytes:.0f} MB; ten times as long: "
                f"{long_seconds:.2f} s ({long_seconds / seconds:.1f}x), {long_megabytes:.0f} MB"
            )


if __name__ == "__main__":
    main()

"""A broken GEMM's counterexample; then the right one checked, optimised, run and compared.

It uses a Hopper GPU if there is one, and the simulator otherwise.
"""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

PAVO = Path(sys.executable).with_name("pavo")
SOURCE = (Path(__file__).parent / "kernels" / "matmul.py").read_text()


def pavo(folder: Path, arguments: str, expect: int = 0) -> None:
    print(f"$ pavo {arguments}", flush=True)
    status = subprocess.run([PAVO, *shlex.split(arguments)], cwd=folder).returncode
    if status != expect:
        sys.exit(f"the exit status was {status}, not {expect}")


def edited(old: str, new: str) -> str:
    assert old in SOURCE
    return SOURCE.replace(old, new)


def main(folder: Path) -> None:
    doctor = subprocess.run([PAVO, "doctor"], capture_output=True, text=True).stdout
    hopper = any(line.startswith("cuda:0") and "sm_90a" in line for line in doctor.splitlines())
    device = "cuda" if hopper else "cpu"

    print("1. This GEMM never moves along k in `b`. A test with K <= 32 would pass.\n")
    (folder / "broken.py").write_text(edited("(j * BN, k)", "(j * BN, 0)"))
    pavo(folder, "check broken.py", expect=1)

    print("\n2. The right one is proved for every shape.\n")
    (folder / "gemm.py").write_text(SOURCE)
    pavo(folder, "check gemm.py")

    print("\n3. The optimiser rewrites it for Hopper, and proves each step.\n")
    flags = f"--shape M=4096,N=4096,K=4096 --device {device} --budget 60 --archive runs.db"
    pavo(folder, f"optimize gemm.py {flags} -o fast.py")

    print("\n4. The winner runs at a ragged shape, and NumPy checks it.\n")
    outputs = " ".join(f"--output {name}={name}.npy" for name in "abc")
    pavo(folder, f"run fast.py --shape M=300,N=264,K=136 --device {device} {outputs}")
    a, b, c = (np.load(folder / f"{name}.npy") for name in "abc")
    error = np.linalg.norm(c - a @ b.T) / np.linalg.norm(a @ b.T)
    print(f"relative error against float32: {error:.1e} (rounding to bf16 alone gives 1.7e-03)")
    if not error < 4e-3:
        sys.exit("the result is wrong")

    print("\n5. What the optimiser gained.\n")
    pavo(folder, "report --list --archive runs.db")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

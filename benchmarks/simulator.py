"""The simulator's time and memory for a 512^3 GEMM: python benchmarks/simulator.py"""

import resource
import time
from typing import Any

import numpy as np
from common import sample

SIZE = 512


def from_bits(bits: Any) -> Any:
    return (bits.astype(np.uint32) << 16).view(np.float32)


def main() -> None:
    normal = np.random.default_rng(0).standard_normal((2, SIZE, SIZE), np.float32)
    a, b = (normal.view(np.uint32) >> 16).astype(np.uint16)
    reference = from_bits(a) @ from_bits(b).T
    for name in "gemm_hopper", "matmul":
        kernel = sample(name)
        kernel(a[:1], b[:1])  # The proof is not the simulator's time.
        start = time.process_time()
        c = from_bits(kernel(a, b))
        seconds = time.process_time() - start
        assert np.linalg.norm(c - reference) < 4e-3 * np.linalg.norm(reference), "wrong result"
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{name} {SIZE}^3: {seconds:.2f} s of CPU, {megabytes:.0f} MB at the process's peak")


if __name__ == "__main__":
    main()

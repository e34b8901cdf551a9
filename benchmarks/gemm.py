"""gemm_hopper against cuBLAS: python benchmarks/gemm.py [SIZE ...]"""

import itertools
import sys

import torch
from common import race, sample

COPIES = 3  # Inputs take turns, so that no launch finds its own in L2.


def measure(size: int) -> None:
    gemm = sample("gemm_hopper")
    tensors = torch.randn(COPIES, 3, size, size, device="cuda", dtype=torch.bfloat16)
    turns = itertools.cycle([tuple(copy) for copy in tensors])

    def cublas() -> None:
        a, b, c = next(turns)
        torch.mm(a, b.T, out=c)

    ratio, ours, peer = race(lambda: gemm(*next(turns)), cublas)
    a, b, c = next(turns)
    gemm(a, b, c.fill_(float("nan")))
    reference = a.float() @ b.float().T
    error = float((c.float() - reference).norm() / reference.norm())
    assert error < 4e-3, f"wrong result: relative error {error}"
    teraflops = 2e-12 * size**3
    print(
        f"gemm_hopper {size}^3: {ratio:.3f}x cuBLAS "
        f"({teraflops / ours:.0f} against {teraflops / peer:.0f} TFLOP/s, error {error:.1e})"
    )


if __name__ == "__main__":
    print(torch.cuda.get_device_name())
    for argument in sys.argv[1:] or ["4096", "8192"]:
        measure(int(argument))

"""Each step of docs/tutorial.md against cuBLAS: python benchmarks/tutorial.py [SIZE]"""

import itertools
import sys

import torch
from common import KERNELS, kernel_in, race

TUTORIAL = KERNELS.parent / "tutorial"
STEPS = {
    "plain tiles": KERNELS / "matmul.py",
    "a ring in shared memory": KERNELS / "gemm_staged.py",
    "wgmma": TUTORIAL / "gemm_wgmma.py",
    "TMA, roles and a pipe": TUTORIAL / "gemm_tma.py",
    "overlap": TUTORIAL / "gemm_persistent.py",
    "multicast": KERNELS / "gemm_hopper.py",
}
COPIES = 3  # Inputs take turns, so that no launch finds its own in L2.
BURST_SECONDS = 0.04  # Of cuBLAS. The first steps take several times as long.


def main(size: int) -> None:
    tensors = torch.randn(COPIES, 3, size, size, device="cuda", dtype=torch.bfloat16)
    turns = itertools.cycle([tuple(copy) for copy in tensors])
    a, b, c = tensors[0]
    reference = a.float() @ b.float().T
    teraflops = 2e-12 * size**3

    def cublas() -> None:
        a, b, c = next(turns)
        torch.mm(a, b.T, out=c)

    print(f"{torch.cuda.get_device_name()}, {size}^3 in bf16\n")
    print("| step | kernel | against cuBLAS | TFLOP/s | cuBLAS's TFLOP/s | relative error |")
    print("| --- | --- | --- | --- | --- | --- |")
    for number, (idea, path) in enumerate(STEPS.items(), 1):
        gemm = kernel_in(path, path.stem)
        ratio, ours, peer = race(lambda: gemm(*next(turns)), cublas, BURST_SECONDS)  # noqa: B023
        gemm(a, b, c.fill_(float("nan")))
        error = float((c.float() - reference).norm() / reference.norm())
        assert error < 4e-3, f"{path.stem} is wrong: relative error {error}"
        print(
            f"| {number}. {idea} | `{path.stem}` | {ratio:.2f}× | {teraflops / ours:.0f} "
            f"| {teraflops / peer:.0f} | {error:.1e} |",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 4096)

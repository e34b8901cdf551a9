"""What `pavo optimize` makes of plain kernels, with no model, against the vendor's libraries.

python benchmarks/optimize.py [SECONDS [CASE ...]]

Each case has an empty archive and an empty cache, so it learns nothing from the others.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from common import KERNELS, kernel_in, race
from torch.nn.attention import SDPBackend, sdpa_kernel

PLAIN = KERNELS.parent / "plain"
COPIES = 3  # Inputs take turns, so that no launch finds its own in L2.

# Ours and the peer, then what ours last wrote and what it should be.
Contest = tuple[Callable[[], object], Callable[[], object], Callable[[], tuple[Any, Any]]]


def normal(*shape: int) -> Any:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def matmul(kernel: Any) -> Contest:
    turns = itertools.cycle([tuple(normal(3, 4096, 4096)) for _ in range(COPIES)])

    def cublas() -> None:
        a, b, c = next(turns)
        torch.mm(a, b.T, out=c)

    def results() -> tuple[Any, Any]:
        a, b, c = next(turns)
        kernel(a, b, c.fill_(float("nan")))
        return c, a.float() @ b.float().T

    return lambda: kernel(*next(turns)), cublas, results


def gathered_linear(kernel: Any) -> Contest:
    """The peer multiplies as many rows, with no gather, bias or activation."""
    index = torch.randint(8192, (4096,), device="cuda", dtype=torch.int32)
    turns = itertools.cycle(
        [
            (normal(8192, 4096), index, normal(4096, 4096) / 64, normal(4096), normal(4096, 4096))
            for _ in range(COPIES)
        ]
    )

    def cublas() -> None:
        x, _, w, _, y = next(turns)
        torch.mm(x[:4096], w.T, out=y)

    def results() -> tuple[Any, Any]:
        x, _, w, bias, y = next(turns)
        kernel(x, index, w, bias, y.fill_(float("nan")))
        return y, torch.nn.functional.silu(x[index].float() @ w.float().T + bias)

    return lambda: kernel(*next(turns)), cublas, results


def attention(kernel: Any, causal: bool = True) -> Contest:
    q, k, v, o = (normal(8, 4096, heads, 128) for heads in (32, 8, 8, 32))

    def cudnn() -> Any:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return torch.nn.functional.scaled_dot_product_attention(
                *(x.transpose(1, 2) for x in (q, k, v)), is_causal=causal, enable_gqa=True
            )

    def results() -> tuple[Any, Any]:
        kernel(q, k, v, o.fill_(float("nan")))
        return o, cudnn().transpose(1, 2).float()

    return lambda: kernel(q, k, v, o), cudnn, results


CUBE, HEADS = "--shape=M=4096,N=4096,K=4096", "--shape=B=8,S=4096,H=8,G=4"
CASES: dict[str, tuple[Path, list[str], Callable[[Any], Contest], str]] = {
    "matmul": (KERNELS / "matmul.py", [CUBE], matmul, "cuBLAS"),
    "gathered": (PLAIN / "gathered_linear.py", [CUBE + ",T=8192"], gathered_linear, "dense cuBLAS"),
    "causal": (PLAIN / "attention.py", [HEADS], attention, "cuDNN"),
    "full": (PLAIN / "attention.py", [HEADS, "-DCAUSAL=0"], lambda k: attention(k, False), "cuDNN"),
}


def measure(name: str, seconds: str, folder: Path) -> None:
    path, flags, contest, peer = CASES[name]
    output = folder / f"{name}.py"
    command = [
        "pavo",
        "optimize",
        str(path),
        *flags,
        f"--budget={seconds}",
        f"-o{output}",
        "--json",
    ]
    own = {"PAVO_CACHE_DIR": str(folder / name), "PAVO_ARCHIVE": str(folder / f"{name}.db")}
    run = json.loads(subprocess.check_output(command, env=os.environ | own))

    ours, theirs, results = contest(kernel_in(output, path.stem))
    ratio, _, _ = race(ours, theirs)
    actual, expected = results()
    error = float((actual.float() - expected).norm() / expected.norm())
    assert error < 5e-3, f"wrong result: relative error {error}"
    print(
        f"{name}: {ratio:.3f}x {peer}, {run['original_microseconds'] / run['microseconds']:.1f}x "
        f"the original, after {run['attempts']} attempts in {run['seconds']:.0f} s "
        f"(error {error:.1e})\n  {run['plan']}",
        flush=True,
    )


if __name__ == "__main__":
    print(torch.cuda.get_device_name())
    with tempfile.TemporaryDirectory() as scratch:
        for case in sys.argv[2:] or CASES:
            measure(case, sys.argv[1] if sys.argv[1:] else "300", Path(scratch))

"""`NativeSparseAttention` against a dense layer on cuDNN: python benchmarks/sparse_layer.py

Both have the same projections and rotations, and run forward and backward on one sequence. If the
package `fsa` can be imported, this also compares the peak memory of selected attention with its.
"""

import functools
from collections.abc import Callable

import torch
from common import race
from pavo import ops
from pavo._bench import sparse
from pavo.nn import NativeSparseAttention
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

HIDDEN, HEADS, KV_HEADS, SIZE = 4096, 32, 8, 128
LENGTHS = (4096, 8192, 12288, 16384, 24576, 32768, 65536)


def dense(layer: NativeSparseAttention, turns: Tensor, x: Tensor) -> Tensor:
    q, k, v = (p(x).unflatten(-1, (-1, SIZE)) for p in (layer.q_proj, layer.k_proj, layer.v_proj))
    by_head = (y.transpose(1, 2) for y in (ops.rope(q, *turns), ops.rope(k, *turns), v))
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        o = torch.nn.functional.scaled_dot_product_attention(
            *by_head, is_causal=True, enable_gqa=True
        )
    return layer.o_proj(o.transpose(1, 2).flatten(2))


def step(forward: Callable[[Tensor], Tensor], x: Tensor) -> None:
    forward(x).backward(x.detach())


def compare_layers() -> None:
    layer = NativeSparseAttention(
        HIDDEN, HEADS, KV_HEADS, SIZE, device="cuda", dtype=torch.bfloat16
    )
    for length in LENGTHS:
        x = torch.randn(1, length, HIDDEN, device="cuda", dtype=torch.bfloat16, requires_grad=True)
        turns = torch.rand(2, length, SIZE // 2, device="cuda")
        step(layer, x)
        assert x.grad.isfinite().all()
        peer = functools.partial(dense, layer, turns)
        ratio, ours, theirs = race(
            functools.partial(step, layer, x), functools.partial(step, peer, x)
        )
        print(
            f"{length} tokens: {ratio:.2f}x dense ({ours * 1e3:.1f} against {theirs * 1e3:.1f} ms)"
        )


def peak_bytes(launch: Callable[[], object]) -> int:
    """Beyond the inputs."""
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    launch()
    return int(torch.cuda.max_memory_allocated() - before)


def compare_memory() -> None:
    for group in (1, 2, 4, 8, 16):
        case = sparse.selected(65536, group)
        inputs = case.inputs("cuda")
        ours = peak_bytes(case.ours(*inputs)) / 2**30
        try:
            theirs = f"{peak_bytes(case.peers['FSA'](*inputs)) / 2**30:.2f} GiB"
        except RuntimeError as error:
            theirs = f"not run: {error}"
        print(f"{case.name}: peak {ours:.2f} GiB; FSA {theirs}")


if __name__ == "__main__":
    print(torch.cuda.get_device_name())
    compare_layers()
    compare_memory()

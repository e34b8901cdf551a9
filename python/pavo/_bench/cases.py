"""One case for each kind of operator, at any shape: its inputs, its peers and the exact answer."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from pavo import ops
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

Launch = Callable[[], Any]
Contender = Callable[..., Launch]
"""Takes the inputs, and does what is not to be timed. The launch returns a tensor or several."""

_SDPA = {"cuDNN": SDPBackend.CUDNN_ATTENTION, "FlashAttention-2": SDPBackend.FLASH_ATTENTION}


@dataclass(frozen=True)
class Case:
    name: str
    group: str  # Cases of one group share a geometric mean.
    flops: int
    bytes: int  # Each input and output once.
    inputs: Callable[[str], Sequence[Tensor]]  # Takes the device.
    ours: Contender
    peers: Mapping[str, Contender]
    exact: Callable[..., Sequence[Tensor]]  # From the inputs, `part` of each output in float64.
    part: Callable[..., Sequence[Tensor]] = lambda *outputs: outputs
    baseline: Contender | None = None  # It bounds the error; by default the fastest peer does.
    asides: Mapping[str, Contender] = field(default_factory=dict)  # Timed, but no true peers.
    bits: int = 16  # Of the factors on the tensor cores.
    rounding: float = 0  # The error that is allowed for rounding more coarsely than the baseline.
    graphs: bool = True  # False if a peer waits for the GPU, and so cannot be captured.


def timed(function: Callable[..., Any]) -> Contender:
    return lambda *inputs: functools.partial(function, *inputs)


def normal(device: str, *shapes: Sequence[int]) -> list[Tensor]:
    return [torch.randn(shape, device=device, dtype=torch.bfloat16) for shape in shapes]


def _with_blas(library: str, a: Tensor, b: Tensor) -> Tensor:
    before = torch.backends.cuda.preferred_blas_library()
    torch.backends.cuda.preferred_blas_library(library)
    try:
        return a @ b.T
    finally:
        torch.backends.cuda.preferred_blas_library(before)


def gemm(m: int, n: int, k: int) -> Case:
    return Case(
        f"bf16 {m}x{n}x{k}",
        "bf16 GEMM",
        flops=2 * m * n * k,
        bytes=2 * (m * k + n * k + m * n),
        inputs=lambda device: normal(device, (m, k), (n, k)),
        ours=timed(lambda a, b: ops.matmul(a, b.T)),
        peers={
            "cuBLAS": timed(lambda a, b: a @ b.T),
            "cuBLASLt": timed(functools.partial(_with_blas, "cublaslt")),
        },
        exact=lambda a, b: [a[-1024:].double() @ b.double().T],
        part=lambda c: [c[-1024:]],
    )


def fp8_gemm(m: int, n: int, k: int) -> Case:
    def inputs(device: str) -> list[Tensor]:
        factors = [x.to(torch.float8_e4m3fn) for x in normal(device, (m, k), (n, k))]
        return [*factors, *(torch.tensor(scale, device=device) for scale in (0.75, 0.3))]

    def cublas(fast: bool) -> Contender:
        options = {"out_dtype": torch.bfloat16, "use_fast_accum": fast}
        return timed(lambda a, b, *scales: torch._scaled_mm(a, b.T, *scales, **options))

    return Case(
        f"fp8 {m}x{n}x{k}",
        "FP8 GEMM",
        flops=2 * m * n * k,
        bytes=m * k + n * k + 2 * m * n,
        inputs=inputs,
        ours=timed(lambda a, b, *scales: ops.scaled_matmul(a, b.T, *scales)),
        peers={"cuBLASLt": cublas(False)},
        asides={"cuBLASLt with fast accumulation": cublas(True)},
        exact=lambda a, b, x, y: [(a[-1024:].double() * x) @ (b.double() * y).T],
        part=lambda c: [c[-1024:]],
        bits=8,
    )


def _sdpa(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    """On [batch, seq, heads, dim]."""
    with sdpa_kernel(backend):
        by_head = (x.transpose(1, 2) for x in (q, k, v))
        output = functional.scaled_dot_product_attention(
            *by_head, is_causal=causal, enable_gqa=True
        )
    return output.transpose(1, 2)


def _exact_attention(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    return _sdpa(SDPBackend.MATH, q.double(), k.double(), v.double(), causal)


def _gradients(forward: Callable[..., Tensor]) -> Contender:
    def record(grad: Tensor, *inputs: Tensor) -> Launch:
        leaves = [x.detach().requires_grad_() for x in inputs]
        output = forward(*leaves)
        return lambda: torch.autograd.grad(output, leaves, grad, retain_graph=True)

    return record


def attention(
    batch: int, length: int, heads: int, kv_heads: int, size: int, causal: bool, backward: bool
) -> Case:
    name = f"{'causal' if causal else 'full'} {batch}x{length}, {heads}/{kv_heads} heads of {size}"
    flops = (2 if causal else 4) * batch * heads * length**2 * size
    moved = 4 * batch * length * (heads + kv_heads) * size
    q, kv = (batch, length, heads, size), (batch, length, kv_heads, size)
    peers = {name: functools.partial(_sdpa, each, causal=causal) for name, each in _SDPA.items()}
    exact = functools.partial(_exact_attention, causal=causal)

    def ours(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return ops.attention(q, k, v, causal=causal)

    def last_head(*tensors: Tensor) -> list[Tensor]:
        return [x[-1:, :, -1:] for x in tensors]

    def last_group(*tensors: Tensor) -> list[Tensor]:
        return [x[-1:, :, -(x.shape[2] // kv_heads) :] for x in tensors]

    if not backward:
        return Case(
            f"forward {name}",
            "attention forward",
            flops,
            moved,
            inputs=lambda device: normal(device, q, kv, kv),
            ours=timed(ours),
            peers={name: timed(peer) for name, peer in peers.items()},
            exact=lambda *inputs: [exact(*last_head(*inputs))],
            part=last_head,
        )
    return Case(
        f"backward {name}",
        "attention backward",
        flops * 5 // 2,
        2 * moved,
        inputs=lambda device: normal(device, q, q, kv, kv),
        ours=_gradients(ours),
        peers={name: _gradients(peer) for name, peer in peers.items()},
        exact=lambda *inputs: _gradients(exact)(*(x.double() for x in last_group(*inputs)))(),
        part=last_group,
    )


def decode(batch: int, keys: int, page: int, heads: int, kv_heads: int, size: int) -> Case:
    """Our pages lie in random order. The peers read the same keys from one dense tensor."""
    pages = batch * keys // page

    def inputs(device: str) -> list[Tensor]:
        cache = (pages, page, kv_heads, size)
        table = torch.randperm(pages, device=device, dtype=torch.int32).view(batch, -1)
        lengths = torch.full((batch,), keys, device=device, dtype=torch.int32)
        return [*normal(device, (batch, heads, size), cache, cache), table, lengths]

    def dense(backend: SDPBackend, packed: bool) -> Contender:
        """With `packed`, the heads of a group are given as the rows of one head."""

        def gather(q: Tensor, k: Tensor, v: Tensor, table: Tensor, _: Tensor) -> Launch:
            k, v = (x[table].flatten(1, 2).transpose(1, 2).contiguous() for x in (k, v))
            rows = q.view(batch, kv_heads if packed else heads, -1, size)
            operands = [x.transpose(1, 2) for x in (rows, k, v)]
            return lambda: _sdpa(backend, *operands).transpose(1, 2).reshape(q.shape)

        return gather

    def exact(q: Tensor, k: Tensor, v: Tensor, table: Tensor, _: Tensor) -> list[Tensor]:
        k, v = (x[table[-4:]].flatten(1, 2) for x in (k, v))
        return [_exact_attention(q[-4:, None], k, v)[:, 0]]

    return Case(
        f"decode {batch}x{keys}, pages of {page}",
        "paged decode",
        flops=4 * batch * heads * keys * size,
        bytes=4 * batch * (keys * kv_heads + heads) * size,
        inputs=inputs,
        ours=timed(lambda *inputs: ops.paged_attention(*inputs)),
        peers={
            name + suffix: dense(backend, packed)
            for name, backend in _SDPA.items()
            for suffix, packed in (("", False), (", packed", True))
        },
        exact=exact,
        part=lambda output: [output[-4:]],
    )


def _copy(size: int) -> Contender:
    """A copy that reads and writes `size` bytes in all."""

    def allocate(like: Tensor, *_: Tensor) -> Launch:
        source, target = like.new_empty((2, size // 2 // like.itemsize))
        return functools.partial(target.copy_, source.normal_())

    return allocate


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    (low, high), cos, sin = x.chunk(2, -1), cos[..., None, :], sin[..., None, :]
    return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)


def memory_bound(name: str, rows: int, columns: int) -> Case:
    """For `rope` a row is a token, with heads of 128."""
    matrix, row, angles = (rows, columns), (columns,), (rows, 64)
    shapes: Sequence[Sequence[int]]
    reference: Callable[..., Tensor]
    if name == "softmax":
        shapes, reference = [matrix], lambda x: x.softmax(-1)
    elif name == "rms_norm":
        shapes, reference = [matrix, row], lambda x, w: functional.rms_norm(x, row, w, 1e-6)
    elif name == "layer_norm":
        shapes, reference = (
            [matrix, row, row],
            lambda x, *rest: functional.layer_norm(x, row, *rest),
        )
    elif name == "rope":
        shapes, reference = [(1, rows, columns // 128, 128), angles, angles], _rotate
    else:
        shapes, reference = [matrix, matrix], lambda gate, up: functional.silu(gate) * up
    moved = 2 * sum(math.prod(shape) for shape in [*shapes, matrix])
    return Case(
        f"{name} {rows}x{columns}",
        "memory-bound",
        flops=0,
        bytes=moved,
        inputs=lambda device: normal(device, *shapes),
        ours=timed(lambda *inputs: getattr(ops, name)(*inputs)),
        peers={"device copy": _copy(moved)},
        baseline=timed(reference),
        exact=lambda *inputs: [reference(*(x.double() for x in inputs))],
    )

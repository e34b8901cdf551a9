"""Launches the 16-bit products: finds how the factors lie, and asks the cost model for a tiling."""

import functools
from typing import NamedTuple

import torch
from pavo import _native
from pavo.ops._operands import aligned, is_aligned, processors, unit_stride
from pavo.ops.kernels import activations, products
from pavo.ops.kernels import matmul as kernels
from torch import Tensor

_ALIGNMENT = 16  # In bytes, of what TMA touches.
# Cycles that a multiprocessor spends on each activation of an element.
_ACTIVATION_CYCLES = (0.0, 0.01, 0.2, 0.13, 0.13)


class _Plan(NamedTuple):
    tiling: int
    parts: int
    span: int


@functools.lru_cache(maxsize=1024)
def _plan(
    batch: int, m: int, n: int, k: int, processors: int, b_across: bool, activation: int
) -> _Plan:
    # A factor that lies across is read in panels of 64 columns.
    tilings = [t for t in products.TILINGS if not b_across or t[1] % 64 == 0]
    index, parts, span = _native.choose_product(
        tilings, batch, m, n, 2 * k, processors, _ACTIVATION_CYCLES[activation], batch == 1
    )
    return _Plan(products.TILINGS.index(tilings[index]), parts, span)


def _factor(x: Tensor) -> tuple[Tensor, bool]:
    """`x` or its transpose, as TMA can read it, and whether it is the transpose."""
    *leading, last = x.stride()
    across = last != 1 and leading[-1] == 1
    return aligned(x.mT if across else x), across


def multiply(
    a: Tensor,
    b: Tensor,
    c: Tensor,
    bias: Tensor | None = None,
    activation: int = activations.NONE,
    sums: Tensor | None = None,
) -> None:
    """Sets `sums` to `a @ b.T + bias` and `c` to its activation. Both are new matrices."""
    (m, k), n = a.shape, b.shape[0]
    if m == 0 or n == 0:
        return
    if bias is not None:
        bias = unit_stride(bias)
    if k == 0:
        parts = c.new_zeros((1, m, n), dtype=torch.float32)
    else:
        (a, a_across), (b, b_across) = _factor(a), _factor(b)
        tiling, count, span = _plan(1, m, n, k, processors(c), b_across, activation)
        if count == 1:
            kernels.product(
                a, b, c, bias, sums, TILING=tiling, A_ACROSS=a_across, B_ACROSS=b_across,
                ALIGNED=n % 8 == 0, ACTIVATION=activation,
            )
            return
        parts = c.new_empty((count, m, n), dtype=torch.float32)
        kernels.partial_products(a, b, parts, span, TILING=tiling, A_ACROSS=a_across, B_ACROSS=b_across)
    kernels.add_parts(parts, c, bias, sums, ACTIVATION=activation)


def multiply_batches(a: Tensor, b: Tensor, c: Tensor) -> None:
    """Sets `c`, a new tensor, to `a @ b.mT`, broadcasting the batch axes."""
    *batch, m, n = c.shape
    k = a.shape[-1]
    if c.numel() == 0 or k == 0:
        c.zero_()
        return
    (a, a_across), (b, b_across) = _factor(a), _factor(b)
    a, b, c = _with_two_batch_axes(a.expand(*batch, -1, -1), b.expand(*batch, -1, -1), c)
    tiling = _plan(c.shape[0] * c.shape[1], m, n, k, processors(c), b_across, 0).tiling
    kernels.batched_product(
        a, b, c, TILING=tiling, A_ACROSS=a_across, B_ACROSS=b_across, ALIGNED=n % 8 == 0
    )

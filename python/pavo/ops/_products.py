"""Launches the 16-bit products: finds how the factors lie, and asks the cost model for a tiling."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from pavo import _native
from pavo.ops._operands import aligned, processors, unit_stride
from pavo.ops.kernels import activations, products
from pavo.ops.kernels import matmul as kernels
from torch import Tensor

# Estimates of the cycles that a multiprocessor spends on each activation of an element.
_ACTIVATION_CYCLES = (0.0, 0.01, 0.2, 0.13, 0.13)
_PANEL = 64  # A factor that lies across is read in panels of so many columns.


class Plan(NamedTuple):
    tiling: int
    parts: int
    span: int


def choose(
    table: Sequence[Any],
    usable: Sequence[int],
    shape: tuple[int, int, int, int, float, bool],
    processors: int,
) -> Plan:
    """Among the `usable` rows of a table of tilings. `shape` is a `search::ProductShape`."""
    fields = [
        (*products.tile_shape(table[i]), table[i][2], table[i][4], *table[i][5]) for i in usable
    ]
    index, parts, span = _native.choose_product(fields, shape, processors)
    return Plan(usable[index], parts, span)


@functools.lru_cache(maxsize=1024)
def _plan(
    batch: int | None,
    m: int,
    n: int,
    k: int,
    processors: int,
    a_across: bool,
    b_across: bool,
    activation: int,
) -> Plan:
    usable = [
        i
        for i, (rows, columns, *_) in enumerate(products.TILINGS)
        if not (a_across and rows % _PANEL) and not (b_across and columns % _PANEL)
    ]
    shape = batch or 1, m, n, 2 * k, _ACTIVATION_CYCLES[activation], batch is None
    return choose(products.TILINGS, usable, shape, processors)


def _factor(x: Tensor) -> tuple[Tensor, bool]:
    """`x` or its transpose, as TMA can read it, and whether it is the transpose."""
    *leading, last = x.stride()
    across = last != 1 and leading[-1] == 1
    return aligned(x.mT if across else x), across


def has_aligned_rows(c: Tensor) -> bool:
    """Whether TMA can store to `c`, which is contiguous and has 16-bit elements."""
    return bool(c.shape[-1] % 8 == 0)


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
        tiling, count, span = _plan(None, m, n, k, processors(c), a_across, b_across, activation)
        layout = {"TILING": tiling, "A_ACROSS": a_across, "B_ACROSS": b_across}
        if count == 1:
            kernels.product(
                a, b, c, bias, sums, ALIGNED=has_aligned_rows(c), ACTIVATION=activation, **layout
            )
            return
        parts = c.new_empty((count, m, n), dtype=torch.float32)
        kernels.partial_products(a, b, parts, span, **layout)
    kernels.add_parts(parts, c, bias, sums, ACTIVATION=activation)


def multiply_batches(a: Tensor, b: Tensor, c: Tensor) -> None:
    """Sets `c`, a new tensor, to `a @ b.mT`, broadcasting the batch axes."""
    *batch, m, n = c.shape
    k = a.shape[-1]
    if c.numel() == 0 or k == 0:
        c.zero_()
        return
    (a, a_across), (b, b_across) = _factor(a), _factor(b)
    # The kernel has two batch axes. More are joined, which may need a copy.
    a, b, c = (x.expand(*batch, -1, -1).reshape(-1, batch[-1], *x.shape[-2:]) for x in (a, b, c))
    plan = _plan(c.shape[0] * c.shape[1], m, n, k, processors(c), a_across, b_across, 0)
    layout = {"TILING": plan.tiling, "A_ACROSS": a_across, "B_ACROSS": b_across}
    kernels.batched_product(aligned(a), aligned(b), c, ALIGNED=has_aligned_rows(c), **layout)

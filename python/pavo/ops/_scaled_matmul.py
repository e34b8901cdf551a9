"""`scaled_matmul`: products of 8-bit matrices."""

import functools

import torch
from pavo.language import cdiv
from pavo.ops._library import operator
from pavo.ops._operands import (
    HALVES,
    aligned,
    check_alike,
    check_beside,
    check_shape,
    processors,
    refuse,
    unit_stride,
)
from pavo.ops._products import choose, has_aligned_rows
from pavo.ops.kernels import scaled_matmul as kernels
from pavo.ops.kernels.scaled_matmul import BLOCK, TILINGS
from torch import Tensor

_BYTES = (torch.float8_e4m3fn, torch.float8_e5m2)


def scaled_matmul(
    a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, out_dtype: torch.dtype = torch.bfloat16
) -> Tensor:
    """`(a * scale_a) @ (b * scale_b)` for 8-bit matrices of [M, K] and [K, N].

    The scales are f32. Both have one element, or they are those of blocks: [M, K / 128] and
    [K / 128, N / 128], rounded up.
    """
    check_alike(_BYTES, a=a, b=b)
    check_alike((torch.float32,), scale_a=scale_a, scale_b=scale_b)
    check_beside(a, (torch.float32,), scale_a=scale_a)
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
        refuse(
            f"`a` has shape {tuple(a.shape)} and `b` {tuple(b.shape)}",
            "they must be [M, K] and [K, N]",
        )
    if out_dtype not in HALVES:
        refuse(f"`out_dtype` must be torch.bfloat16 or torch.float16, but is {out_dtype}")
    if not _are_scalars(scale_a, scale_b):
        blocks = cdiv(a.shape[1], BLOCK)
        check_shape("scale_a", scale_a, (a.shape[0], blocks))
        check_shape("scale_b", scale_b, (blocks, cdiv(b.shape[1], BLOCK)))
    result: Tensor = _scaled_matmul(a, b, scale_a, scale_b, out_dtype)
    return result


def _are_scalars(scale_a: Tensor, scale_b: Tensor) -> bool:
    return bool(scale_a.numel() == 1 and scale_b.numel() == 1)


@functools.lru_cache(maxsize=1024)
def _tiling(m: int, n: int, k: int, processors: int, by_blocks: bool) -> int:
    usable = range(1 if by_blocks else 0, len(TILINGS))
    return choose(TILINGS, usable, (1, m, n, k, 0.0, False), processors).tiling


def _new_product(
    a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, out_dtype: torch.dtype
) -> Tensor:
    return a.new_empty((a.shape[0], b.shape[1]), dtype=out_dtype)


@operator("scaled_matmul")
def _scaled_matmul(
    a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, out_dtype: torch.dtype
) -> Tensor:
    c, k = _new_product(a, b, scale_a, scale_b, out_dtype), a.shape[1]
    if c.numel() == 0 or k == 0:
        return c.zero_()
    by_blocks = not _are_scalars(scale_a, scale_b)
    if by_blocks:
        kernel, scales = kernels.block_scaled, (aligned(scale_a.t()), unit_stride(scale_b.t()))
    else:
        kernel, scales = kernels.tensor_scaled, (scale_a.view(1), scale_b.view(1))
    tiling = _tiling(*c.shape, k, processors(c), by_blocks)
    kernel(aligned(a), aligned(b.t()), *scales, c, TILING=tiling, ALIGNED=has_aligned_rows(c))
    return c


_scaled_matmul.fake(_new_product)

"""`rope` and its gradient."""

import functools
from typing import Any

from pavo.ops._library import needs_gradient, operator
from pavo.ops._operands import (
    FLOATS,
    check_alike,
    check_beside,
    check_shape,
    empty_like,
    refuse,
    unit_stride,
)
from pavo.ops._rows import power_of_two
from pavo.ops.kernels import rope as kernels
from torch import Tensor

_BLOCK_PAIRS = 1024


def rope(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool = False) -> Tensor:
    """Turns the pairs of features of `x`, which is [batch, seq, heads, dim] or [seq, heads, dim].

    `cos` and `sin` are [seq, dim / 2] or [batch, seq, dim / 2]. Feature i is paired with
    i + dim / 2, or if `interleaved` with its neighbour.
    """
    check_alike(FLOATS, x=x)
    check_alike(FLOATS, cos=cos, sin=sin)
    check_beside(x, FLOATS, cos=cos)
    if x.ndim not in (3, 4) or x.shape[-1] % 2 != 0:
        refuse(
            f"`x` has shape {tuple(x.shape)}",
            "it must be [batch, seq, heads, dim] or [seq, heads, dim], with an even dim",
        )
    batch = x.shape[0] if x.ndim == 4 and cos.shape[:-2] != (1,) else 1
    check_shape("cos", cos, (batch, x.shape[-3], x.shape[-1] // 2)[-3 if cos.ndim > 2 else -2 :])
    check_shape("sin", sin, cos.shape)
    if needs_gradient(cos, sin):
        refuse("`rope` has no gradient for `cos` and `sin`", "detach them")
    result: Tensor = _rope(x, cos, sin, interleaved, False)
    return result


@functools.lru_cache(maxsize=256)
def _tiling(heads: int, pairs: int) -> dict[str, int]:
    pairs = min(max(power_of_two(pairs), 16), 128)
    heads = min(heads & -heads, _BLOCK_PAIRS // pairs)
    return {"TOKENS": _BLOCK_PAIRS // (heads * pairs), "HEADS": heads, "PAIRS": pairs}


@operator("rope")
def _rope(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool, reverse: bool) -> Tensor:
    y = empty_like(x)
    if y.numel() > 0:
        source, target = (x, y) if x.ndim == 4 else (x[None], y[None])
        tables = [unit_stride(table).expand(len(source), -1, -1) for table in (cos, sin)]
        tiling = _tiling(x.shape[-2], cos.shape[-1])
        kernels.rope(
            unit_stride(source), *tables, target, INTERLEAVED=interleaved, REVERSE=reverse, **tiling
        )
    return y


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    _, cos, sin, ctx.interleaved, ctx.reverse = inputs
    ctx.save_for_backward(cos, sin)


def _backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
    return _rope(dy, *ctx.saved_tensors, ctx.interleaved, not ctx.reverse), None, None, None, None


_rope.fake(empty_like)
_rope.differentiate(_backward, _save)

"""`rms_norm`, `layer_norm` and their gradients."""

from typing import Any

import torch
from pavo.language import cdiv
from pavo.ops._library import operator
from pavo.ops._operands import (
    FLOATS,
    as_matrix,
    check_alike,
    check_beside,
    check_number,
    check_shape,
    empty_like,
    processors,
    refuse,
)
from pavo.ops._rows import rows_of, whole_rows
from pavo.ops.kernels import norm as kernels
from pavo.ops.kernels import norm_backward as backward_kernels
from torch import Tensor

# The longest rows that a block holds in its registers.
_LONGEST = 32768
_LONGEST_BACKWARD = 8192
_RESIDENT_WARPS = 16  # Of `norm_backward`, on one multiprocessor.
_WIDE_PARTS = 16


def rms_norm(x: Tensor, weight: Tensor | None = None, eps: float = 1e-6) -> Tensor:
    """`x * rsqrt(mean(x * x) + eps) * weight` along the last axis, rounded once."""
    return _checked_norm(x, weight, None, eps, False)


def layer_norm(
    x: Tensor, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """`rms_norm` of `x` less its mean along the last axis, plus `bias`."""
    return _checked_norm(x, weight, bias, eps, True)


def _checked_norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, centred: bool
) -> Tensor:
    check_alike(FLOATS, x=x)
    if x.ndim == 0:
        refuse("`x` must have at least one axis")
    check_beside(x, FLOATS, weight=weight, bias=bias)
    check_shape("weight", weight, x.shape[-1:])
    check_shape("bias", bias, x.shape[-1:])
    check_number("eps", eps)
    result: Tensor = _norm(x, weight, bias, eps, centred)
    return result


def _dense(vector: Tensor | None) -> Tensor | None:
    return None if vector is None else vector.contiguous()


@operator("norm")
def _norm(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, centred: bool
) -> Tensor:
    y, columns = empty_like(x), x.shape[-1]
    if y.numel() == 0:
        return y
    arguments = rows_of(x), _dense(weight), _dense(bias), as_matrix(y), eps
    if columns > _LONGEST:
        kernels.norm_wide(*arguments, CENTRED=centred)
    else:
        kernels.norm(*arguments, CENTRED=centred, **whole_rows(columns, 32))
    return y


def _new_gradients(
    dy: Tensor, x: Tensor, weight: Tensor | None, bias: Tensor | None, *_: Any
) -> tuple[Tensor, Tensor, Tensor]:
    """Empty for a parameter that is not there."""
    dweight, dbias = (x.new_empty(0) if p is None else empty_like(p) for p in (weight, bias))
    return empty_like(x), dweight, dbias


@operator("norm_backward")
def _norm_backward(
    dy: Tensor, x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, centred: bool
) -> tuple[Tensor, Tensor, Tensor]:
    gradients = _new_gradients(dy, x, weight, bias)
    if x.numel() == 0:
        return gradients[0], gradients[1].zero_(), gradients[2].zero_()
    dy, x, dx = rows_of(dy), rows_of(x), as_matrix(gradients[0])
    rows, columns = x.shape

    def new_parts(most: int, step_rows: int) -> tuple[list[Tensor | None], int]:
        steps = cdiv(rows, most * step_rows)
        shape = cdiv(rows, steps * step_rows), columns
        wanted = weight is not None, bias is not None
        return [x.new_empty(shape, dtype=torch.float32) if each else None for each in wanted], steps

    if columns <= _LONGEST_BACKWARD:
        tiling = whole_rows(columns, 16)
        parts, steps = new_parts(processors(x) * _RESIDENT_WARPS // tiling["WARPS"], tiling["ROWS"])
        backward_kernels.norm_backward(
            dy, x, _dense(weight), dx, *parts, eps, steps, CENTRED=centred, **tiling
        )
    else:
        parts, steps = new_parts(_WIDE_PARTS, backward_kernels.STEP_ROWS)
        stats = x.new_empty((rows, 2), dtype=torch.float32)
        backward_kernels.norm_backward_wide(dy, x, _dense(weight), dx, stats, eps, CENTRED=centred)
        if weight is not None or bias is not None:
            backward_kernels.parameter_parts(dy, x, stats, *parts, steps)
    for sums, gradient in zip(parts, gradients[1:], strict=True):
        if sums is not None:
            backward_kernels.column_sums(sums, gradient)
    return gradients


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    *tensors, ctx.eps, ctx.centred = inputs
    ctx.save_for_backward(*tensors)


def _backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
    inputs = ctx.saved_tensors
    gradients = zip(inputs, _norm_backward(dy, *inputs, ctx.eps, ctx.centred), strict=True)
    return *(None if x is None else gradient for x, gradient in gradients), None, None


_norm.fake(empty_like)
_norm.differentiate(_backward, _save)
_norm_backward.fake(_new_gradients)

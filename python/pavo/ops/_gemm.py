"""`matmul` and `linear`: their arguments, shapes and gradients."""

import math
from itertools import pairwise
from typing import Any

import torch
from pavo.ops._library import needs_gradient, operator
from pavo.ops._operands import (
    HALVES,
    as_matrix,
    autocast,
    check_alike,
    check_beside,
    check_shape,
    refuse,
    unit_stride,
)
from pavo.ops._products import multiply, multiply_batches
from pavo.ops.kernels.activations import ACTIVATIONS, activation_gradient
from torch import Tensor


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """`torch.matmul` of two bf16 or f16 tensors, summed in f32."""
    a, b = autocast(a, b)
    check_alike(HALVES, a=a, b=b)
    left, right = a.shape, b.shape
    if not left or not right:
        refuse("`a` and `b` must each have at least one axis", "multiply by a scalar with `*`")
    if left[-1] != right[-2 if len(right) > 1 else 0]:
        refuse(f"cannot multiply `a` of shape {tuple(left)} by `b` of shape {tuple(right)}")
    if len(right) == 1:
        return matmul(a, b.unsqueeze(1)).squeeze(-1)
    if len(left) == 1:
        return matmul(a.unsqueeze(0), b).squeeze(-2)
    if len(left) > 2 and len(right) > 2:
        for x, y in zip(left[-3::-1], right[-3::-1], strict=False):
            if x != y and x != 1 and y != 1:
                refuse(
                    f"the batch axes of shapes {tuple(left)} and {tuple(right)} do not broadcast"
                )
    result: Tensor = _matmul(a, b)
    return result


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, activation: str | None = None
) -> Tensor:
    """`activation(x @ weight.T + bias)`, rounded once.

    `activation` is None, "relu", "gelu", "gelu_tanh" or "silu".
    """
    x, weight, bias = autocast(x, weight, bias)
    check_alike(HALVES, x=x, weight=weight)
    check_beside(x, (x.dtype,), bias=bias)
    if weight.ndim != 2 or x.ndim == 0 or x.shape[-1] != weight.shape[1]:
        refuse(
            f"`x` has shape {tuple(x.shape)} and `weight` {tuple(weight.shape)}",
            "they must be (..., inputs) and (outputs, inputs)",
        )
    check_shape("bias", bias, weight.shape[:1])
    if activation not in ACTIVATIONS:
        refuse(f"there is no activation {activation!r}", f"use one of {ACTIVATIONS}")
    result: Tensor
    if activation is not None and needs_gradient(x, weight, bias):
        result, _ = _linear_with_sums(x, weight, bias, activation)
    else:
        result = _linear(x, weight, bias, activation)
    return result


def _has_even_rows(x: Tensor) -> bool:
    """Whether `as_matrix(x)` is a view."""
    axes = [axis for axis in range(x.ndim - 1) if x.shape[axis] != 1]
    return all(x.stride(i) == x.stride(j) * x.shape[j] for i, j in pairwise(axes))


def _new_product(a: Tensor, b: Tensor) -> Tensor:
    batch = a.shape[:-2]
    if b.ndim > 2 and b.shape[:-2] != batch:
        batch = torch.broadcast_shapes(batch, b.shape[:-2])
    return a.new_empty((*batch, a.shape[-2], b.shape[-1]))


@operator("matmul")
def _matmul(a: Tensor, b: Tensor) -> Tensor:
    if a.ndim == b.ndim == 2:
        c = a.new_empty((a.shape[0], b.shape[1]))
        multiply(a, b.t(), c)
        return c
    c = _new_product(a, b)
    if b.ndim == 2 and _has_even_rows(a):
        multiply(as_matrix(a), b.t(), as_matrix(c))
    else:
        multiply_batches(a, b.mT, c)
    return c


def _save_factors(ctx: Any, inputs: Any, output: Any) -> None:
    ctx.save_for_backward(*inputs)


def _matmul_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
    a, b = ctx.saved_tensors
    return (
        _summed_product(grad, b.mT, a) if ctx.needs_input_grad[0] else None,
        _summed_product(a.mT, grad, b) if ctx.needs_input_grad[1] else None,
    )


def _summed_product(left: Tensor, right: Tensor, like: Tensor) -> Tensor:
    """`left @ right`, summed over the batch axes along which `like` was broadcast.

    Those axes join k, so the sum is made in f32 and no product is stored for each of them.
    """
    batch = torch.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    own = (1,) * (len(batch) + 2 - like.ndim) + like.shape[:-2]
    summed = [axis for axis in range(len(batch)) if own[axis] != batch[axis]]
    if summed:
        kept = [axis for axis in range(len(batch)) if axis not in summed]
        length = math.prod([batch[axis] for axis in summed]) * left.shape[-1]

        def joined(x: Tensor) -> Tensor:
            x = x.expand(*batch, -1, -1).permute(*kept, *summed, -2, -1)
            return x.reshape(*x.shape[: len(kept)], length, x.shape[-1])

        left, right = joined(left.mT).mT, joined(right)
    product: Tensor = _matmul(left, right)
    return product.view(like.shape)


_matmul.fake(_new_product)
_matmul.differentiate(_matmul_backward, _save_factors)


def _new_output(x: Tensor, weight: Tensor, *_: Any) -> Tensor:
    return x.new_empty((*x.shape[:-1], weight.shape[0]))


@operator("linear")
def _linear(x: Tensor, weight: Tensor, bias: Tensor | None, activation: str | None) -> Tensor:
    y = _new_output(x, weight)
    multiply(as_matrix(x), weight, as_matrix(y), bias, ACTIVATIONS.index(activation))
    return y


@operator("linear_with_sums")
def _linear_with_sums(
    x: Tensor, weight: Tensor, bias: Tensor | None, activation: str
) -> tuple[Tensor, Tensor]:
    """Also returns what the activation was given, which its gradient needs."""
    y, sums = _new_output(x, weight), _new_output(x, weight)
    multiply(
        as_matrix(x), weight, as_matrix(y), bias, ACTIVATIONS.index(activation), as_matrix(sums)
    )
    return y, sums


@operator("activation_backward")
def _activation_backward(grad: Tensor, sums: Tensor, activation: str) -> Tensor:
    result = sums.new_empty(sums.shape)
    if result.numel() > 0:
        matrices = unit_stride(as_matrix(grad)), unit_stride(as_matrix(sums)), as_matrix(result)
        activation_gradient(*matrices, ACTIVATION=ACTIVATIONS.index(activation))
    return result


def _save_linear(ctx: Any, inputs: Any, output: Any) -> None:
    x, weight, bias, ctx.activation = inputs
    sums = None
    if isinstance(output, tuple):
        sums = output[1]
        ctx.mark_non_differentiable(sums)
        ctx.set_materialize_grads(False)
    ctx.save_for_backward(x, weight, bias, sums)


def _linear_backward(ctx: Any, grad: Tensor | None, *_: Any) -> tuple[Tensor | None, ...]:
    if grad is None:
        return (None,) * 4
    x, weight, bias, sums = ctx.saved_tensors
    if ctx.activation is not None:
        # The saved sums have no history, and would drop a second derivative unnoticed.
        if sums is None or torch.is_grad_enabled():
            sums = _linear(x, weight, bias, None)
        grad = _activation_backward(grad, sums, ctx.activation)
    rows = as_matrix(grad)
    for_x, for_weight, for_bias = ctx.needs_input_grad[:3]
    return (
        _matmul(rows, weight).view(x.shape) if for_x else None,
        _matmul(rows.t(), as_matrix(x)) if for_weight else None,
        _matmul(rows.new_ones((1, rows.shape[0])), rows).squeeze(0) if for_bias else None,
        None,
    )


_linear.fake(_new_output)
_linear.differentiate(_linear_backward, _save_linear)
_linear_with_sums.fake(lambda *inputs: (_new_output(*inputs), _new_output(*inputs)))
_linear_with_sums.differentiate(_linear_backward, _save_linear)
_activation_backward.fake(lambda grad, sums, activation: sums.new_empty(sums.shape))

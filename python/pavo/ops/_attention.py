"""`attention`: its arguments, shapes and gradients."""

import math
from typing import Any

import torch
from pavo.ops import _attention_launches as launches
from pavo.ops._attention_launches import EVERYTHING, Problem
from pavo.ops._library import needs_gradient, operator
from pavo.ops._operands import (
    HALVES,
    HEAD_SIZES,
    autocast,
    check_alike,
    check_beside,
    check_number,
    check_shape,
    empty_like,
    refuse,
)
from torch import Tensor
from torch.nn.functional import pad


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    causal: bool = False,
    scale: float | None = None,
    window: int | tuple[int | None, int | None] | None = None,
    *,
    cu_seqlens: Tensor | None = None,
    cu_seqlens_k: Tensor | None = None,
    return_lse: bool = False,
) -> Any:
    """`softmax(scale * q @ k.T) @ v` on [batch, seq, heads, dim].

    With `cu_seqlens` the tensors are [tokens, heads, dim]. Masks align the last query with the last
    key. A `window` of w admits keys less than w away, and (left, right) so many on each side.
    """
    q, k, v = autocast(q, k, v)
    if cu_seqlens_k is None:
        cu_seqlens_k = cu_seqlens
    check_operands(q, k, v, cu_seqlens, cu_seqlens_k)
    if not isinstance(causal, int):
        refuse(f"`causal` must be a bool, but is a `{type(causal).__name__}`")
    left, right = _reach(window)
    size = q.shape[-1]
    scale = 1 / math.sqrt(size) if scale is None else scale
    check_number("scale", scale)
    if scale <= 0:
        # The kernels take a row's maximum before they scale it.
        q, scale = (-q, -scale) if scale < 0 else (q * 0, 1.0)
    q, k, v = padded_heads(q, k, v)

    keep_lse = return_lse or needs_gradient(q, k, v)
    o, lse = _attention(
        q, k, v, cu_seqlens, cu_seqlens_k, scale, left, 0 if causal else right, keep_lse
    )
    if q.shape[-1] > size:
        o = o[..., :size]
    return (o, lse) if return_lse else o


def padded_heads(q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """With zeros up to the next head size that has a kernel."""
    padding = min(each for each in HEAD_SIZES if each >= q.shape[-1]) - q.shape[-1]
    if padding == 0:
        return q, k, v
    return pad(q, (0, padding)), pad(k, (0, padding)), pad(v, (0, padding))


def check_operands(
    q: Tensor, k: Tensor, v: Tensor, cu_q: Tensor | None, cu_k: Tensor | None
) -> None:
    check_alike(HALVES, q=q, k=k, v=v)
    layout = (
        "[batch, seq, heads, dim]" if cu_q is None else "[tokens, heads, dim] with `cu_seqlens`"
    )
    if not q.ndim == k.ndim == (4 if cu_q is None else 3):
        refuse(f"`q` has shape {tuple(q.shape)} and `k` {tuple(k.shape)}", f"they must be {layout}")
    check_shape("k", k, (*q.shape[:-3], *k.shape[-3:-1], q.shape[-1]))
    check_shape("v", v, k.shape)
    if k.shape[-2] == 0 or q.shape[-2] % k.shape[-2] != 0:
        refuse(
            f"`q` has {q.shape[-2]} heads, which is not a multiple of the {k.shape[-2]} of `k`",
            f"the tensors are {layout}",
        )
    if not 0 < q.shape[-1] <= HEAD_SIZES[-1]:
        refuse(f"the head size must be from 1 to {HEAD_SIZES[-1]}, but is {q.shape[-1]}")
    if cu_q is not None:
        check_beside(q, (torch.int32,), cu_seqlens=cu_q, cu_seqlens_k=cu_k)
        if cu_q.ndim != 1 or cu_q.shape[0] < (2 if len(q) > 0 else 1):
            refuse(f"`cu_seqlens` must have shape (batch + 1,), but has {tuple(cu_q.shape)}")
        check_shape("cu_seqlens_k", cu_k, cu_q.shape)
    elif cu_k is not None:
        refuse("`cu_seqlens_k` needs `cu_seqlens`")


def _reach(window: Any) -> tuple[int, int]:
    """How many keys a query may see before its own, and after."""
    if window is None:
        return EVERYTHING, EVERYTHING
    sides = window if isinstance(window, (tuple, list)) else (window, window)
    least = 0 if sides is window else 1
    if len(sides) != 2 or not all(n is None or (isinstance(n, int) and n >= least) for n in sides):
        refuse(
            f"`window` cannot be {window!r}",
            "give a positive integer, or (left, right) with each at least 0 or None",
        )
    left, right = (EVERYTHING if n is None else min(n - least, EVERYTHING) for n in sides)
    return left, right


def _new_results(q: Tensor, *arguments: Any) -> tuple[Tensor, Tensor]:
    keep_lse = arguments[-1]
    shape = (*q.shape[:-3], q.shape[-2], q.shape[-3]) if keep_lse else (0,)
    return empty_like(q), q.new_empty(shape, dtype=torch.float32)


@operator("attention")
def _attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_q: Tensor | None,
    cu_k: Tensor | None,
    scale: float,
    left: int,
    right: int,
    keep_lse: bool,
) -> tuple[Tensor, Tensor]:
    o, lse = _new_results(q, keep_lse)
    if q.numel() == 0 or k.numel() == 0:
        return o.zero_(), lse.fill_(-math.inf)
    launches.forward(Problem(q, k, v, cu_q, cu_k, scale, left, right), o, lse if keep_lse else None)
    return o, lse


@operator("attention_backward")
def _attention_backward(
    do: Tensor,
    dlse: Tensor | None,
    o: Tensor,
    lse: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_q: Tensor | None,
    cu_k: Tensor | None,
    scale: float,
    left: int,
    right: int,
) -> tuple[Tensor, Tensor, Tensor]:
    dq, dk, dv = empty_like(q), empty_like(k), empty_like(v)
    if q.numel() == 0 or k.numel() == 0:
        return dq.zero_(), dk.zero_(), dv.zero_()
    problem = Problem(q, k, v, cu_q, cu_k, scale, left, right)
    launches.backward(problem, o, lse, do, dlse, dq, dk, dv)
    return dq, dk, dv


def _save(ctx: Any, inputs: Any, output: tuple[Tensor, Tensor]) -> None:
    *tensors, scale, left, right, _ = inputs
    ctx.scalars = scale, left, right
    ctx.save_for_backward(*output, *tensors)
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, do: Tensor | None, dlse: Tensor | None) -> tuple[Tensor | None, ...]:
    o, *rest = ctx.saved_tensors
    do = torch.zeros_like(o) if do is None else do
    return *_attention_backward(do, dlse, o, *rest, *ctx.scalars), *(None,) * 6


_attention.fake(_new_results)
_attention.differentiate(_backward, _save)
_attention_backward.fake(lambda do, dlse, o, lse, q, k, v, *_: tuple(map(empty_like, (q, k, v))))

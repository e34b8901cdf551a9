"""`selected_attention`: its arguments, shapes and gradients."""

import math
from typing import Any, Literal

import torch
from pavo.ops import _selected_launches as launches
from pavo.ops._attention import check_operands, padded_heads
from pavo.ops._library import operator
from pavo.ops._operands import (
    autocast,
    check_alike,
    check_beside,
    check_number,
    check_shape,
    empty_like,
    refuse,
)
from pavo.ops._selected_launches import Problem
from torch import Tensor


def selected_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    topk_idx: Tensor,
    block_size: int,
    cu_seqlens: Tensor,
    softmax_scale: float | None = None,
    *,
    order: Literal["query", "key"] | None = None,
) -> Tensor:
    """Causal attention of [tokens, heads, dim] over the blocks of keys that each token chose.

    `topk_idx` is int32 [kv_heads, tokens, top]. It numbers the blocks within the token's sequence,
    and -1 chooses none. `order` says whose loop is outermost; by default the cheaper's is.
    """
    q, k, v = autocast(q, k, v)
    check_alike((torch.int32,), topk_idx=topk_idx, cu_seqlens=cu_seqlens)
    check_operands(q, k, v, cu_seqlens, cu_seqlens)
    check_beside(q, (torch.int32,), topk_idx=topk_idx)
    check_shape("k", k, (q.shape[0], *k.shape[1:]))
    if topk_idx.ndim != 3:
        refuse(f"`topk_idx` must be [kv_heads, tokens, top], but has shape {tuple(topk_idx.shape)}")
    check_shape("topk_idx", topk_idx, (k.shape[1], q.shape[0], topk_idx.shape[2]))
    check_block_size(block_size)
    if order not in ("query", "key", None):
        refuse(f'`order` must be "query", "key" or None, but is {order!r}')
    size = q.shape[-1]
    scale = 1 / math.sqrt(size) if softmax_scale is None else softmax_scale
    check_number("softmax_scale", scale)
    q, k, v = padded_heads(q, k, v)
    o: Tensor = _forward(q, k, v, topk_idx, cu_seqlens, block_size, scale, order)[0]
    return o[..., :size] if q.shape[-1] > size else o


def check_block_size(size: int) -> None:
    if not isinstance(size, int) or not 32 <= size <= 256 or size % 16 != 0:
        refuse(f"`block_size` must be a multiple of 16 from 32 to 256, but is {size!r}")


def _new_results(q: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return empty_like(q), q.new_empty((q.shape[1], q.shape[0]), dtype=torch.float32)


@operator("selected_attention")
def _forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    chosen: Tensor,
    cu: Tensor,
    block: int,
    scale: float,
    order: str | None,
) -> tuple[Tensor, Tensor]:
    o, lse = _new_results(q)
    if q.numel() == 0 or chosen.numel() == 0:
        return o.zero_(), lse.zero_()
    launches.forward(Problem(q, k, v, chosen, cu, block, scale, order), o, lse)
    return o, lse


@operator("selected_attention_backward")
def _backward(
    do: Tensor,
    o: Tensor,
    lse: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    chosen: Tensor,
    cu: Tensor,
    block: int,
    scale: float,
    order: str | None,
) -> tuple[Tensor, Tensor, Tensor]:
    dq, dk, dv = empty_like(q), empty_like(k), empty_like(v)
    if q.numel() == 0 or chosen.numel() == 0:
        return dq.zero_(), dk.zero_(), dv.zero_()
    launches.backward(Problem(q, k, v, chosen, cu, block, scale, order), o, lse, do, dq, dk, dv)
    return dq, dk, dv


def _save(ctx: Any, inputs: Any, output: tuple[Tensor, Tensor]) -> None:
    ctx.options = inputs[5:]
    ctx.save_for_backward(*output, *inputs[:5])
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)


def _differentiate(ctx: Any, do: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if do is None:
        return (None,) * 8
    return *_backward(do, *ctx.saved_tensors, *ctx.options), *(None,) * 5


_forward.fake(_new_results)
_forward.differentiate(_differentiate, _save)
_backward.fake(lambda do, o, lse, q, k, v, *_: tuple(map(empty_like, (q, k, v))))

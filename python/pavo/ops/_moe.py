"""`fused_moe`: its arguments, and the tiles that suit the routes."""

import torch
from pavo.language import cdiv
from pavo.ops._library import operator
from pavo.ops._operands import (
    FLOATS,
    HALVES,
    aligned,
    check_alike,
    check_beside,
    check_shape,
    empty_like,
    processors,
    refuse,
    unit_stride,
)
from pavo.ops.kernels.moe import moe
from pavo.ops.kernels.scaled_experts import BLOCK
from pavo.ops.kernels.scaled_moe import scaled_moe
from torch import Tensor

_FEW_ROWS = 48  # Of an expert, on average.


def fused_moe(
    x: Tensor,
    w1: Tensor,
    w2: Tensor,
    topk_weights: Tensor,
    topk_ids: Tensor,
    w1_scale: Tensor | None = None,
    w2_scale: Tensor | None = None,
) -> Tensor:
    """For each token, the weighted sum of its experts' `(silu(x @ gate.T) * (x @ up.T)) @ w2.T`.

    `x` is [tokens, hidden], `w1` [experts, 2 * inter, hidden] with the gate half first, and `w2`
    [experts, hidden, inter]. An id that names no expert, such as -1, adds nothing. Weights in
    `float8_e4m3fn` need f32 scales for their blocks of 128 x 128.
    """
    check_alike(HALVES, x=x)
    check_alike((x.dtype, torch.float8_e4m3fn), w1=w1, w2=w2)
    check_alike(FLOATS, topk_weights=topk_weights)
    check_alike((torch.int32, torch.int64), topk_ids=topk_ids)
    for name, tensor in (("w1", w1), ("topk_weights", topk_weights), ("topk_ids", topk_ids)):
        check_beside(x, (tensor.dtype,), **{name: tensor})
    if x.ndim != 2 or w2.ndim != 3 or topk_ids.ndim != 2:
        refuse(
            f"`x` has {x.ndim} axes, `w2` {w2.ndim} and `topk_ids` {topk_ids.ndim}",
            "they must be [tokens, hidden], [experts, hidden, inter] and [tokens, top]",
        )
    (tokens, hidden), (experts, _, inter) = x.shape, w2.shape
    check_shape("w2", w2, (experts, hidden, inter))
    check_shape("w1", w1, (experts, 2 * inter, hidden))
    check_shape("topk_ids", topk_ids, (tokens, topk_ids.shape[1]))
    check_shape("topk_weights", topk_weights, topk_ids.shape)
    _check_scales(w1, w2, w1_scale, w2_scale)
    result: Tensor = _fused_moe(x, w1, w2, topk_weights, topk_ids, w1_scale, w2_scale)
    return result


def _check_scales(w1: Tensor, w2: Tensor, w1_scale: Tensor | None, w2_scale: Tensor | None) -> None:
    if w1.dtype in HALVES:
        if w1_scale is not None or w2_scale is not None:
            refuse(f"weights of {w1.dtype} take no scales", "only torch.float8_e4m3fn has them")
        return
    if w1_scale is None or w2_scale is None:
        refuse(f"weights of {w1.dtype} need `w1_scale` and `w2_scale`")
    check_beside(w1, (torch.float32,), w1_scale=w1_scale, w2_scale=w2_scale)
    for name, scale, w in (("w1_scale", w1_scale, w1), ("w2_scale", w2_scale, w2)):
        check_shape(name, scale, (w.shape[0], cdiv(w.shape[1], BLOCK), cdiv(w.shape[2], BLOCK)))


def tilings(
    routes: int, experts: int, hidden: int, is_scaled: bool, processors: int
) -> dict[str, int]:
    """Short tiles if experts have few rows, and narrow ones if they would not fill the GPU."""
    if routes > _FEW_ROWS * experts:
        return {"UP": 0, "DOWN": 0, "PAD": 128}
    is_full = min(routes, experts) * cdiv(hidden, 128) >= processors
    return {"UP": 1, "DOWN": 1 if is_full and not is_scaled else 2, "PAD": 64}


@operator("fused_moe")
def _fused_moe(
    x: Tensor,
    w1: Tensor,
    w2: Tensor,
    weights: Tensor,
    ids: Tensor,
    w1_scale: Tensor | None,
    w2_scale: Tensor | None,
) -> Tensor:
    y = empty_like(x)
    if y.numel() == 0 or w2.numel() == 0 or ids.numel() == 0:
        return y.zero_()
    experts, hidden, inter = w2.shape
    if ids.dtype != torch.int32:
        ids = ids.clamp(-1, experts).int()
    operands = aligned(x), aligned(w1), aligned(w2)
    routing = unit_stride(weights.float()), unit_stride(ids)
    constants = tilings(ids.numel(), experts, hidden, w1_scale is not None, processors(x))
    if w1_scale is None or w2_scale is None:
        moe(*operands, *routing, y, **constants)
    else:
        scales = unit_stride(w1_scale), unit_stride(w2_scale)
        scaled_moe(*operands, *scales, *routing, y, RAGGED=inter % BLOCK != 0, **constants)
    return y


_fused_moe.fake(empty_like)

"""`paged_attention`: its arguments, and how the keys are split among blocks."""

import math

import torch
from pavo.language import cdiv
from pavo.ops._library import operator
from pavo.ops._operands import (
    HALVES,
    HEAD_SIZES,
    aligned,
    check_alike,
    check_beside,
    check_number,
    check_shape,
    empty_like,
    processors,
    refuse,
    unit_stride,
)
from pavo.ops.kernels import paged_attention as kernels
from torch import Tensor

_WARP_HEADS = 16
_MOST_WARPS = 4
# So many blocks with heads of 1 on a multiprocessor would keep memory busy.
_RESIDENT_FEATURES = 512
_SHORTEST_SPLIT = 64
# Planning costs a launch, and its splits are a third of the length so that the last wave is short.
_PLANNED_BYTES = 256 << 20
_PLANNED_WAVES = 3
_FEW_SPLITS = {"SPLITS": 8, "COLUMNS": 64, "WARPS": 1}
_MANY_SPLITS = {"SPLITS": 128, "COLUMNS": 32, "WARPS": 8}


def paged_attention(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    block_table: Tensor,
    lengths: Tensor,
    scale: float | None = None,
) -> Tensor:
    """One query of [batch, heads, dim] a sequence, over caches of [pages, slots, kv_heads, dim].

    Key j < lengths[b] of sequence b is in page block_table[b, j // slots]. Both are int32.
    """
    check_alike(HALVES, q=q, k_cache=k_cache, v_cache=v_cache)
    check_alike((torch.int32,), block_table=block_table, lengths=lengths)
    check_beside(q, (torch.int32,), block_table=block_table)
    if q.ndim != 3 or k_cache.ndim != 4 or block_table.ndim != 2:
        refuse(
            f"`q` has {q.ndim} axes, `k_cache` {k_cache.ndim} and `block_table` {block_table.ndim}",
            "they must be [batch, heads, dim], [pages, slots, kv_heads, dim] and [batch, entries]",
        )
    batch, heads, size = q.shape
    if size not in HEAD_SIZES:
        refuse(f"the head size must be one of {HEAD_SIZES}, but is {size}")
    check_shape("k_cache", k_cache, (*k_cache.shape[:3], size))
    check_shape("v_cache", v_cache, k_cache.shape)
    check_shape("block_table", block_table, (batch, block_table.shape[1]))
    check_shape("lengths", lengths, (batch,))
    if k_cache.shape[2] == 0 or heads % k_cache.shape[2] != 0:
        refuse(f"`q` has {heads} heads, which is not a multiple of the cache's {k_cache.shape[2]}")
    scale = 1 / math.sqrt(size) if scale is None else scale
    check_number("scale", scale)
    result: Tensor = _paged_attention(q, k_cache, v_cache, block_table, lengths, scale)
    return result


@operator("paged_attention")
def _paged_attention(
    q: Tensor, k: Tensor, v: Tensor, table: Tensor, lengths: Tensor, scale: float
) -> Tensor:
    o = empty_like(q)
    if o.numel() == 0 or k.numel() == 0 or table.numel() == 0:
        return o.zero_()
    (batch, heads, size), (_, page, kv_heads, _) = q.shape, k.shape
    group, lengths = heads // kv_heads, unit_stride(lengths)
    warps = min(cdiv(group, _WARP_HEADS), _MOST_WARPS)
    inputs = unit_stride(q), aligned(k), aligned(v), unit_stride(table), lengths

    # The lengths are on the device, so only the table's width says how long a sequence may be.
    longest = table.shape[1] * page
    wave = max(1, processors(q) * _RESIDENT_FEATURES // (size * kv_heads))
    splits = max(1, min(wave // batch, longest // _SHORTEST_SPLIT))
    count, first, plan = batch * splits, None, None
    if (
        1 < batch < _PLANNED_WAVES * wave
        and 4 * batch * longest * kv_heads * size >= _PLANNED_BYTES
    ):
        count = max(_PLANNED_WAVES * wave, 2 * batch)
        first, plan = lengths.new_empty(batch + 1), lengths.new_empty((count, 3))
        kernels.plan_splits(lengths, first, plan)
    elif splits == 1:
        kernels.attend_split(*inputs, None, o, None, scale, PAGE=page, WARPS=warps)
        return o

    parts = q.new_empty((count, heads, size), dtype=torch.float32)
    lse = parts.new_empty((count, heads))
    kernels.attend_split(*inputs, plan, parts, lse, scale, splits, PAGE=page, WARPS=warps)
    merging = _MANY_SPLITS if count > 16 * batch else _FEW_SPLITS
    kernels.merge_splits(parts, lse, first, o, splits, **merging)
    return o


_paged_attention.fake(empty_like)

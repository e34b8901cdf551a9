"""The mixture-of-experts cases. Routing is part of what is timed."""

import functools
from typing import NamedTuple

import torch
from pavo import ops
from pavo._bench.cases import Case, Launch, normal, timed
from pavo.language import cdiv
from torch import Tensor
from torch.nn import functional

_BLOCK = 128
_SAMPLE = 64  # The tokens whose results are checked in float64.


class Layer(NamedTuple):
    experts: int
    top: int
    hidden: int
    inter: int


def _inputs(layer: Layer, tokens: int, device: str) -> list[Tensor]:
    experts, top, hidden, inter = layer
    x, w1, w2 = normal(
        device, (tokens, hidden), (experts, 2 * inter, hidden), (experts, hidden, inter)
    )
    scores, ids = torch.randn(tokens, experts, device=device).topk(top)
    return [x, w1.mul_(hidden**-0.5), w2.mul_(inter**-0.5), scores.softmax(-1), ids.int()]


def _grouped_mm(x: Tensor, w1: Tensor, w2: Tensor, weights: Tensor, ids: Tensor) -> Tensor:
    keys, order = ids.flatten().sort()
    experts = torch.arange(len(w1), device=x.device, dtype=keys.dtype)
    ends = torch.searchsorted(keys, experts, right=True, out_int32=True)
    gate, up = torch._grouped_mm(x[order // ids.shape[1]], w1.mT, offs=ends).chunk(2, dim=1)
    parts = torch._grouped_mm(functional.silu(gate) * up, w2.mT, offs=ends)
    routed = torch.empty_like(parts).index_copy_(0, order, parts).unflatten(0, ids.shape)
    return torch.bmm(weights.to(x.dtype)[:, None], routed)[:, 0]


def _dense(x: Tensor, w1: Tensor, w2: Tensor, weights: Tensor, ids: Tensor) -> Launch:
    """The two products alone, with as many rows as there are routes and one expert's weights."""
    rows = x.repeat_interleave(ids.shape[1], dim=0)
    gated = torch.randn(len(rows), w2.shape[2], device=x.device, dtype=x.dtype)
    return lambda: (rows @ w1[0].T, gated @ w2[0].T)


def _exact(
    x: Tensor, w1: Tensor, w2: Tensor, weights: Tensor, ids: Tensor, *scales: Tensor
) -> list[Tensor]:
    x, weights, ids = x[-_SAMPLE:].double(), weights[-_SAMPLE:].double(), ids[-_SAMPLE:]
    y = torch.zeros_like(x)
    for e in ids.unique().tolist():
        first, second = w1[e].double(), w2[e].double()
        if scales:
            first, second = _scaled(first, scales[0][e]), _scaled(second, scales[1][e])
        gate, up = (x @ first.T).chunk(2, dim=1)
        y += (weights * (ids == e)).sum(1, keepdim=True) * (functional.silu(gate) * up @ second.T)
    return [y]


def _scaled(w: Tensor, scale: Tensor) -> Tensor:
    spread = scale.repeat_interleave(_BLOCK, -2).repeat_interleave(_BLOCK, -1)
    return w * spread[..., : w.shape[-2], : w.shape[-1]].to(w.dtype)


def _sizes(layer: Layer, tokens: int, weight_bytes: int) -> tuple[int, int]:
    """The FLOPs, and the bytes of the tokens and of as many experts as are expected to have one."""
    experts, top, hidden, inter = layer
    busy = experts * (1 - (1 - top / experts) ** tokens)
    moved = round(3 * busy * hidden * inter * weight_bytes) + 4 * tokens * hidden
    return 6 * tokens * top * hidden * inter, moved


def _title(layer: Layer, tokens: int) -> str:
    return f"{tokens} tokens, {layer.top} of {layer.experts} x {layer.hidden}x{layer.inter}"


def moe(layer: Layer, tokens: int, with_dense: bool = False) -> Case:
    return Case(
        f"moe {_title(layer, tokens)}",
        "bf16 MoE",
        *_sizes(layer, tokens, 2),
        inputs=functools.partial(_inputs, layer, tokens),
        ours=timed(ops.fused_moe),
        peers={"torch._grouped_mm": timed(_grouped_mm)},
        asides={"dense cuBLAS": _dense} if with_dense else {},
        exact=_exact,
        part=lambda y: [y[-_SAMPLE:]],
    )


def fp8_moe(layer: Layer, tokens: int) -> Case:
    """The peer is Pavo's own layer in bf16, on the same weights."""

    def inputs(device: str) -> list[Tensor]:
        x, w1, w2, *routing = _inputs(layer, tokens, device)
        rounded, scales = [], []
        for w in (w1, w2):
            shape = len(w), cdiv(w.shape[1], _BLOCK), cdiv(w.shape[2], _BLOCK)
            rounded.append(w.mul_(w.shape[2] ** 0.5).to(torch.float8_e4m3fn))
            scales.append((0.5 + torch.rand(shape, device=device)) * w.shape[2] ** -0.5)
        return [x, *rounded, *routing, *scales]

    def in_bf16(x: Tensor, w1: Tensor, w2: Tensor, *rest: Tensor) -> Launch:
        weights, ids, *scales = rest
        wide = [_scaled(w.to(x.dtype), scale) for w, scale in zip((w1, w2), scales, strict=True)]
        return lambda: ops.fused_moe(x, wide[0], wide[1], weights, ids)

    return Case(
        f"fp8 moe {_title(layer, tokens)}",
        "FP8 MoE" if tokens >= 8192 else "FP8 MoE, few tokens",
        *_sizes(layer, tokens, 1),
        inputs=inputs,
        ours=timed(ops.fused_moe),
        peers={"Pavo in bf16": in_bf16},
        exact=_exact,
        part=lambda y: [y[-_SAMPLE:]],
        bits=8,
        rounding=0.06,
    )

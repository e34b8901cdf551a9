"""The operators in plain PyTorch, at the precision of their inputs."""

import math
from itertools import pairwise

import torch


def attention(q, k, v, causal=False, scale=None, left=None, right=None):
    """The output and the log-sum-exp, on [batch, seq, heads, dim]."""
    k, v = (x.repeat_interleave(q.shape[2] // k.shape[2], 2) for x in (k, v))
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    scores = torch.einsum("bihd,bjhd->bhij", q, k) * scale
    queries, keys = (torch.arange(-x.shape[1], 0, device=q.device) for x in (q, k))
    ahead = keys[None, :] - queries[:, None]
    right = 0 if causal else right
    visible = torch.ones_like(ahead, dtype=torch.bool)
    visible &= (left is None or ahead >= -left) & (right is None or ahead <= right)
    blind = ~visible.any(-1, keepdim=True)
    scores = scores.masked_fill(~visible & ~blind, -math.inf)
    weights = scores.softmax(-1).masked_fill(blind, 0)
    lse = scores.to(torch.promote_types(q.dtype, torch.float32)).logsumexp(-1)
    return torch.einsum("bhij,bjhd->bihd", weights, v), lse.masked_fill(blind[:, 0], -math.inf)


def packed_attention(q, k, v, cu_q, cu_k, **options):
    results = [
        attention(q[None, q0:q1], k[None, k0:k1], v[None, k0:k1], **options)
        for (q0, q1), (k0, k1) in zip(pairwise(cu_q.tolist()), pairwise(cu_k.tolist()), strict=True)
    ]
    return torch.cat([o[0] for o, _ in results]), torch.cat([lse[0] for _, lse in results], 1)


def paged_attention(q, k_cache, v_cache, table, lengths):
    rows = []
    for query, pages, length in zip(q, table, lengths.tolist(), strict=True):
        used = pages[: -(-length // k_cache.shape[1])]
        k, v = (cache[used].flatten(0, 1)[None, :length] for cache in (k_cache, v_cache))
        rows.append(attention(query[None, None], k, v)[0][0, 0])
    return torch.stack(rows)


def rope(x, cos, sin, interleaved=False):
    low, high = (x[..., 0::2], x[..., 1::2]) if interleaved else x.chunk(2, -1)
    cos, sin = cos[..., None, :], sin[..., None, :]
    turned = low * cos - high * sin, high * cos + low * sin
    return (torch.stack(turned, -1).flatten(-2) if interleaved else torch.cat(turned, -1)).to(
        x.dtype
    )


def selected_attention(q, k, v, chosen, block, cu, softmax_scale=None):
    """A block that is chosen twice counts twice, and a query that sees no key gives 0."""
    scale = q.shape[-1] ** -0.5 if softmax_scale is None else softmax_scale
    group, outputs = q.shape[1] // k.shape[1], []
    for start, stop in pairwise(cu.tolist()):
        own = torch.arange(stop - start, device=q.device)
        times = sum(choice[..., None] == own // block for choice in chosen[:, start:stop].unbind(2))
        times = (times * (own <= own[:, None])).repeat_interleave(group, 0)
        keys, values = (x[start:stop].repeat_interleave(group, 1).transpose(0, 1) for x in (k, v))
        scores = q[start:stop].transpose(0, 1) @ keys.mT * scale
        is_empty = times.sum(-1, keepdim=True) == 0
        wide = torch.promote_types(q.dtype, torch.float32)
        weights = (scores + (times + is_empty).to(wide).log()).softmax(-1) * ~is_empty
        outputs.append((weights.to(q.dtype) @ values).transpose(0, 1))
    return torch.cat(outputs)

"""The compressed branch of Native Sparse Attention on packed sequences, and its choice of blocks.

A query sees an entry once the entry's whole window is past. So the `stride` queries from the end of
window e on see entries 0 to e. Taken as further heads of row e, they need only a causal mask.
"""

from typing import NamedTuple

import torch
from pavo import ops
from pavo.language import cdiv
from pavo.ops._library import operator
from pavo.ops._operands import unit_stride
from pavo.ops.kernels.block_choice import choose_blocks
from torch import Tensor

_SCORES_BYTES = 1 << 29  # What the scores of a chunk of heads may take.


class Sizes(NamedTuple):
    window: int
    stride: int
    block: int
    top: int
    first_blocks: int
    last_blocks: int


class Entries:
    """Where the entries lie. Their number is on the device, so a last sequence has the spares."""

    def __init__(self, cu: Tensor, tokens: int, sizes: Sizes) -> None:
        window, stride = sizes.window, sizes.stride
        self.count = max(tokens // stride, 1)
        counts = ((cu.diff() - window) // stride + 1).clamp(min=0)
        self.cu = torch.cat(
            [cu[:1], counts.cumsum(0, dtype=cu.dtype), cu.new_full((1,), self.count)]
        )

        entry = torch.arange(self.count, device=cu.device, dtype=cu.dtype)
        sequence = torch.searchsorted(self.cu[1:-1], entry, right=True)
        self.starts = (entry - self.cu[sequence]) * stride  # Within their sequences.
        spans = (cu[sequence] + self.starts)[:, None] + torch.arange(
            window + stride - 1, device=cu.device
        )
        spans = spans.clamp(max=tokens - 1)
        self.windows, self.queries = spans[:, :window], spans[:, window - 1 :]

        token = torch.arange(tokens, device=cu.device, dtype=cu.dtype)
        sequence = torch.searchsorted(cu[1:], token, right=True)
        self.positions = token - cu[sequence]
        past = self.positions - (window - 1)
        self.sees_any = past >= 0
        # Each token's place among `queries`.
        self.places = (self.cu[sequence] * stride + past) * self.sees_any


def attend(q: Tensor, keys: Tensor, values: Tensor, entries: Entries) -> tuple[Tensor, Tensor]:
    """The output and the log-sum-exp. Both mean nothing for a token that sees no entry."""
    heads, stride = q.shape[1], entries.queries.shape[1]
    rows = q.index_select(0, entries.queries.flatten()).view(entries.count, stride * heads, -1)
    keys, values = keys.repeat(1, stride, 1), values.repeat(1, stride, 1)
    o, lse = ops.attention(rows, keys, values, causal=True, cu_seqlens=entries.cu, return_lse=True)
    o, lse = o.reshape(-1, *q.shape[1:]), lse.detach().T.reshape(-1, heads)
    return o.index_select(0, entries.places), lse[entries.places]


def choose(
    q: Tensor, keys: Tensor, lse: Tensor, cu: Tensor, entries: Entries, longest: int, sizes: Sizes
) -> Tensor:
    """The `topk_idx` of `ops.selected_attention`."""
    chosen: Tensor = _choose(q.detach(), keys.detach(), lse, cu, entries.cu[:-2], longest, sizes)
    return chosen


def _new_choices(q: Tensor, keys: Tensor, lse: Tensor, cu: Tensor, *rest: object) -> Tensor:
    sizes = rest[-1]
    assert isinstance(sizes, (list, tuple))
    return cu.new_empty((keys.shape[1], len(q), Sizes(*sizes).top))


@operator("choose_blocks")
def _choose(
    q: Tensor, keys: Tensor, lse: Tensor, cu: Tensor, starts: Tensor, longest: int, sizes: list[int]
) -> Tensor:
    window, stride, block, _, *forced = sizes
    chosen, heads = _new_choices(q, keys, lse, cu, sizes), keys.shape[1]
    q, lse = (unit_stride(x).unflatten(1, (heads, -1)) for x in (q, lse))
    blocks = cu.new_empty(cdiv(longest, block), dtype=torch.uint8)
    together = max(1, _SCORES_BYTES // (4 * len(q) * len(blocks)))
    for first in range(0, heads, together):
        h = slice(first, first + together)
        inputs = q[:, h], unit_stride(keys)[:, h], lse[:, h], unit_stride(cu), starts, blocks
        constants = {"WINDOW": window, "STRIDE": stride, "BLOCK": block}
        choose_blocks(*inputs, chosen[h], q.shape[-1] ** -0.5, *forced, **constants)
    return chosen


_choose.fake(_new_choices)

"""Native Sparse Attention for one new token a sequence, over a cache."""

from dataclasses import dataclass

import torch
from pavo import ops
from pavo.language import cdiv
from pavo.nn._compressed import Sizes
from torch import Tensor
from torch.nn.functional import pad


@dataclass
class Cache:
    """The keys and values of equally long sequences, as [batch, heads, capacity, dim]."""

    keys: Tensor
    values: Tensor
    compressed_keys: Tensor
    compressed_values: Tensor
    unrotated_keys: Tensor  # Of the last window, as [batch, window, heads, dim].
    sizes: Sizes
    capacity: int
    length: int = 0


def entries_in(length: int, sizes: Sizes) -> int:
    return max((length - sizes.window) // sizes.stride + 1, 0)


def attend(q: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """`q` is [batch, heads, group, dim], and sees all the keys. A group's heads fill the rows."""
    o: Tensor = ops.attention(*(x.transpose(1, 2) for x in (q, keys, values)))
    return o.transpose(1, 2)


def choose(q: Tensor, compressed_keys: Tensor, length: int, sizes: Sizes) -> Tensor:
    """The blocks in rising order, as [batch, heads, top]. The last is the token's own."""
    blocks = cdiv(length, sizes.block)
    in_window, in_block = sizes.window // sizes.stride, sizes.block // sizes.stride
    logits = q.float() @ compressed_keys.float().mT * q.shape[-1] ** -0.5
    paid = logits.softmax(-1).sum(2)
    paid = pad(paid, (in_window - 1, blocks * in_block - paid.shape[-1]))
    scores = paid.unfold(-1, in_window, 1).sum(-1).unflatten(-1, (blocks, in_block)).sum(-1)
    scores[..., : sizes.first_blocks] = scores[..., -sizes.last_blocks :] = torch.inf
    return scores.topk(min(sizes.top, blocks)).indices.sort().values


def attend_to_blocks(q: Tensor, cache: Cache, chosen: Tensor, block: int) -> Tensor:
    """Each head of keys is a sequence for `paged_attention`, and each block a page."""
    (batch, heads, top), size = chosen.shape, q.shape[-1]
    pages = torch.arange(batch * heads, device=q.device)[:, None] * (cache.keys.shape[2] // block)
    table = (pages + chosen.flatten(0, 1)).int()
    lengths = table.new_full((batch * heads,), (top - 1) * block + (cache.length - 1) % block + 1)
    keys, values = (x.view(-1, block, 1, size) for x in (cache.keys, cache.values))
    return ops.paged_attention(q.flatten(0, 1), keys, values, table, lengths).view(q.shape)

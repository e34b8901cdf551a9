"""The programs of `selected_attention`: which loop order runs, and on how many heads at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from pavo.language import cdiv
from pavo.ops._operands import aligned, unit_stride
from pavo.ops.kernels import key_major, query_major, selected_backward
from pavo.ops.kernels.selection import WIDTH
from torch import Tensor

# The scratch for a chunk of heads may take this, or a multiple of the queries if that is more.
SCRATCH_BYTES = 3 << 29
QUERY_MULTIPLE = 2

_WARP_HEADS = 16
_MOST_WARPS = 4


class Problem(NamedTuple):
    q: Tensor
    k: Tensor
    v: Tensor
    chosen: Tensor
    cu: Tensor
    block: int
    scale: float
    order: str | None

    @property
    def group(self) -> int:
        return int(self.q.shape[1] // self.k.shape[1])

    @property
    def warps(self) -> int:
        return int(min(cdiv(self.group, _WARP_HEADS), _MOST_WARPS))

    @property
    def pad(self) -> int:
        """About a piece's tokens. Longer tiles would leave most of the scratch unused."""
        return 1024 if self.chosen.shape[2] * self.block >= 768 else 256

    def scratch_bytes(self, with_parts: bool, with_shares: bool) -> int:
        """For one head of queries."""
        tokens, _, size = self.q.shape
        per_block = cdiv(self.block, WIDTH)
        parts = tokens * self.chosen.shape[2] * per_block
        pieces = (tokens // self.block + len(self.cu)) * per_block
        tiles = min(parts, parts // self.pad + pieces)
        rows = self.pad * with_parts + 4 * WIDTH * with_shares
        return int(tiles * rows * size * self.q.itemsize)

    def by_group(self, x: Tensor, axis: int = 1) -> Tensor:
        """The kernels have an axis for the heads of keys, and one for each one's heads of queries."""
        return x.unflatten(axis, (-1, self.group))

    def inputs(self) -> tuple[Tensor, ...]:
        q, k, v = map(aligned, self[:3])
        return self.by_group(q), k, v, unit_stride(self.chosen), unit_stride(self.cu)


def is_query_major(problem: Problem, backward: bool) -> bool:
    if problem.order is not None:
        return problem.order == "query"
    return problem.group > (48 if backward else 24)


def _chunks(problem: Problem, bytes_each: int) -> Iterator[tuple[slice, slice]]:
    """Heads of keys, and members of their groups: whole groups, or else even shares of one."""
    heads, group = problem.k.shape[1], problem.group
    fitting = max(1, max(SCRATCH_BYTES, QUERY_MULTIPLE * problem.q.nbytes) // bytes_each)
    together = cdiv(heads, cdiv(heads, max(1, fitting // group)))
    members = cdiv(group, cdiv(group, fitting))
    for head in range(0, heads, together):
        for member in range(0, group, members):
            yield slice(head, head + together), slice(member, min(member + members, group))


def forward(problem: Problem, o: Tensor, lse: Tensor) -> None:
    q, k, v, chosen, cu = problem.inputs()
    o, lse, scale = problem.by_group(o), problem.by_group(lse, 0), problem.scale
    if is_query_major(problem, backward=False):
        constants = {"BLOCK": problem.block, "WARPS": problem.warps}
        query_major.forward(q, k, v, chosen, cu, o, lse, scale, **constants)
        return
    constants = {"BLOCK": problem.block, "PAD": problem.pad}
    for h, g in _chunks(problem, problem.scratch_bytes(True, False)):
        inputs = q[:, h, g], k[:, h], v[:, h], chosen[h], cu
        key_major.forward(*inputs, o[:, h, g], lse[h, g], scale, **constants)


def backward(
    problem: Problem, o: Tensor, lse: Tensor, do: Tensor, dq: Tensor, dk: Tensor, dv: Tensor
) -> None:
    q, k, v, chosen, cu = problem.inputs()
    o, do, dq = map(problem.by_group, (o, aligned(do), dq))
    lse, scale = problem.by_group(lse, 0), problem.scale
    warps = problem.warps if is_query_major(problem, backward=True) else 0
    constants = {"BLOCK": problem.block, "PAD": problem.pad, "WARPS": warps}
    for h, g in _chunks(problem, problem.scratch_bytes(not warps, True)):
        inputs = q[:, h, g], k[:, h], v[:, h], chosen[h], cu
        given = *inputs, o[:, h, g], lse[h, g], do[:, h, g], dq[:, h, g]
        if g == slice(0, problem.group):
            selected_backward.backward(*given, dk[:, h], dv[:, h], scale, **constants)
            continue
        shares = k.new_empty((2, *dk[:, h].shape))
        selected_backward.backward(*given, *shares, scale, **constants)
        if g.start == 0:
            totals = torch.zeros_like(shares, dtype=torch.float32)
        totals += shares
        if g.stop == problem.group:
            dk[:, h], dv[:, h] = totals

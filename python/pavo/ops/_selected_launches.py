"""The programs of `selected_attention`: which loop order runs, and on how many heads at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from pavo.language import cdiv
from pavo.ops._operands import aligned, unit_stride
from pavo.ops.kernels import key_major, query_major, selected_backward
from pavo.ops.kernels.selection import WIDTH
from torch import Tensor

PARTS_BYTES = 1 << 30  # What the partial results of one chunk of heads may take.

_WARP_HEADS = 16
_MOST_WARPS = 4
_SHORT_LISTS = 16384  # Up to so many tokens, shorter tiles keep more blocks busy.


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
    def parts(self) -> int:
        """Of all the tokens, for one head."""
        return int(self.chosen[0].numel() * cdiv(self.block, WIDTH))

    @property
    def warps(self) -> int:
        return int(min(cdiv(self.group, _WARP_HEADS), _MOST_WARPS))

    @property
    def pad(self) -> int:
        return 512 if len(self.q) <= _SHORT_LISTS else 2048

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


def _chunks(problem: Problem) -> Iterator[tuple[slice, slice]]:
    """Heads of keys, and members of their groups: whole groups, or else even shares of one."""
    heads, group = problem.k.shape[1], problem.group
    fitting = max(1, PARTS_BYTES // (problem.parts * problem.q.shape[2] * problem.q.itemsize))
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
    for h, g in _chunks(problem):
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
    for h, g in _chunks(problem):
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

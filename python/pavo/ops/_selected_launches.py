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

    def laid_out(self) -> "Problem":
        q, k, v, chosen, cu, *rest = self
        return Problem(*map(aligned, (q, k, v)), unit_stride(chosen), unit_stride(cu), *rest)


def is_query_major(problem: Problem, backward: bool) -> bool:
    if problem.order is not None:
        return problem.order == "query"
    return problem.group > (48 if backward else 24)


def _chunks(problem: Problem) -> Iterator[tuple[slice, slice]]:
    """Heads of queries, and their heads of keys: whole groups, or else even shares of one."""
    heads, group = problem.k.shape[1], problem.group
    fitting = max(1, PARTS_BYTES // (problem.parts * problem.q.shape[2] * problem.q.itemsize))
    together = cdiv(heads, cdiv(heads, max(1, fitting // group)))
    members = cdiv(group, cdiv(group, fitting))
    for first in range(0, heads, together):
        last = min(first + together, heads)
        for member in range(0, group, members):
            stop = (last - 1) * group + min(member + members, group)
            yield slice(first * group + member, stop), slice(first, last)


def forward(problem: Problem, o: Tensor, lse: Tensor) -> None:
    q, k, v, chosen, cu, block, scale, _ = problem.laid_out()
    if is_query_major(problem, backward=False):
        query_major.forward(q, k, v, chosen, cu, o, lse, scale, BLOCK=block, WARPS=problem.warps)
        return
    for own, shared in _chunks(problem):
        inputs = q[:, own], k[:, shared], v[:, shared], chosen[shared], cu
        key_major.forward(*inputs, o[:, own], lse[own], scale, BLOCK=block, PAD=problem.pad)


def backward(
    problem: Problem, o: Tensor, lse: Tensor, do: Tensor, dq: Tensor, dk: Tensor, dv: Tensor
) -> None:
    q, k, v, chosen, cu, block, scale, _ = problem.laid_out()
    do, group = aligned(do), problem.group
    warps = problem.warps if is_query_major(problem, backward=True) else 0
    constants = {"BLOCK": block, "PAD": problem.pad, "WARPS": warps}
    for own, shared in _chunks(problem):
        inputs = q[:, own], k[:, shared], v[:, shared], chosen[shared], cu
        given = *inputs, o[:, own], lse[own], do[:, own], dq[:, own]
        if own.stop - own.start >= group:
            selected_backward.backward(*given, dk[:, shared], dv[:, shared], scale, **constants)
            continue
        shares = k.new_empty((2, *dk[:, shared].shape))
        selected_backward.backward(*given, *shares, scale, **constants)
        if own.start % group == 0:
            totals = torch.zeros_like(shares, dtype=torch.float32)
        totals += shares
        if own.stop % group == 0:
            dk[:, shared], dv[:, shared] = totals

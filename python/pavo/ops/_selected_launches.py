"""The programs of `selected_attention`: which loop order runs, and on how many heads at a time."""

import functools
import itertools
from typing import NamedTuple

import torch
from pavo.language import cdiv
from pavo.ops._operands import aligned, unit_stride
from pavo.ops.kernels import key_major, query_major, selected_backward
from pavo.ops.kernels.selection import WIDTH
from torch import Tensor

SCRATCH_BYTES = 17 << 27  # What the partial results of a chunk of heads may take.

_WARP_HEADS = 16
_MOST_WARPS = 4


class _Costs(NamedTuple):
    """In nanoseconds for a part of 64 keys of size 128, fitted on an H200."""

    key_major_head: float
    inversion: float
    query_major_block: float
    query_major_warp: float


_FORWARD = _Costs(0.19, 0.1, 2.0, 1.87)
# Only for `dq`, since `dk` and `dv` need the inversion in either order.
_BACKWARD = _Costs(0.135, 0.0, 1.0, 2.7)
_INVERSION_LAUNCHES = 20_000  # Nanoseconds, however little there is to invert.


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
        """The kernels have an axis for the heads of keys, and one for a group's members."""
        return x.unflatten(axis, (-1, self.group))

    def inputs(self) -> tuple[Tensor, ...]:
        q, k, v = map(aligned, self[:3])
        return self.by_group(q), k, v, unit_stride(self.chosen), unit_stride(self.cu)


def is_query_major(problem: Problem, backward: bool) -> bool:
    """Key-major order pays for each head, and query-major order for each 16."""
    if problem.order is not None:
        return problem.order == "query"
    costs, group = _BACKWARD if backward else _FORWARD, problem.group
    choices = problem.chosen.numel() * problem.q.shape[2] / 128
    by_keys = (
        choices * cdiv(problem.block, WIDTH) * (group * costs.key_major_head + costs.inversion)
    )
    each = cdiv(group, _WARP_HEADS * problem.warps) * (
        costs.query_major_block + problem.warps * costs.query_major_warp
    )
    by_queries = choices * problem.block / WIDTH * each
    return bool(by_queries < by_keys + (0 if backward else _INVERSION_LAUNCHES))


def _even_slices(count: int, most: int) -> list[slice]:
    size = cdiv(count, cdiv(count, max(most, 1)))
    return [slice(first, first + size) for first in range(0, count, size)]


def _chunks(problem: Problem, bytes_each: int) -> tuple[list[slice], list[slice]]:
    """Of the heads of keys, and of their groups' members. A group is cut only if need be."""
    fitting, group = SCRATCH_BYTES // bytes_each, problem.group
    return _even_slices(problem.k.shape[1], fitting // group), _even_slices(group, fitting)


def forward(problem: Problem, o: Tensor, lse: Tensor) -> None:
    q, k, v, chosen, cu = problem.inputs()
    o, lse, scale = problem.by_group(o), problem.by_group(lse, 0), problem.scale
    if is_query_major(problem, backward=False):
        constants = {"BLOCK": problem.block, "WARPS": problem.warps}
        query_major.forward(q, k, v, chosen, cu, o, lse, scale, **constants)
        return
    run = functools.partial(key_major.forward, scale=scale, BLOCK=problem.block, PAD=problem.pad)
    heads, members = _chunks(problem, problem.scratch_bytes(with_parts=True, with_shares=False))
    if len(heads) == len(members) == 1:
        run(q, k, v, chosen, cu, o, lse)
        return
    for h, g in itertools.product(heads, members):
        run(q[:, h, g], k[:, h], v[:, h], chosen[h], cu, o[:, h, g], lse[h, g])


def backward(
    problem: Problem, o: Tensor, lse: Tensor, do: Tensor, dq: Tensor, dk: Tensor, dv: Tensor
) -> None:
    q, k, v, chosen, cu = problem.inputs()
    o, do, dq = map(problem.by_group, (o, aligned(do), dq))
    lse = problem.by_group(lse, 0)
    warps = problem.warps if is_query_major(problem, backward=True) else 0
    constants = {"BLOCK": problem.block, "PAD": problem.pad, "WARPS": warps}
    run = functools.partial(selected_backward.backward, scale=problem.scale, **constants)
    heads, members = _chunks(problem, problem.scratch_bytes(with_parts=not warps, with_shares=True))
    if len(heads) == len(members) == 1:
        run(q, k, v, chosen, cu, o, lse, do, dq, dk, dv)
        return
    for h in heads:
        totals = dk[:, h], dv[:, h]
        is_cut = len(members) > 1
        shares = [x.new_empty((len(members), *x.shape)) if is_cut else x[None] for x in totals]
        for g, k_share, v_share in zip(members, *shares, strict=True):
            inputs = q[:, h, g], k[:, h], v[:, h], chosen[h], cu, o[:, h, g], lse[h, g], do[:, h, g]
            run(*inputs, dq[:, h, g], k_share, v_share)
        for total, share in zip(totals, shares, strict=True):
            if is_cut:
                torch.sum(share, 0, out=total)

"""Launches attention's kernels: chooses how blocks share keys, and in what order they run."""

from typing import NamedTuple

import torch
from pavo.ops._operands import aligned, unit_stride
from pavo.ops.kernels import attention, attention_backward, attention_packed
from pavo.ops.kernels.gradient_sums import STATS
from torch import Tensor

EVERYTHING = 2**31 - 1  # As `left` or `right`.
_SECTION_BYTES = 16 << 20  # Of the tensors that are streamed: a third of L2.


class Problem(NamedTuple):
    """No tensor is empty."""

    q: Tensor
    k: Tensor
    v: Tensor
    cu_q: Tensor | None
    cu_k: Tensor | None
    scale: float
    left: int
    right: int

    def inputs(self) -> list[Tensor]:
        offsets = [unit_stride(cu) for cu in (self.cu_q, self.cu_k) if cu is not None]
        return [aligned(self.q), aligned(self.k), aligned(self.v), *offsets]

    def scalars(self) -> tuple[float, int, int]:
        return self.scale, self.left, self.right

    def is_windowed(self) -> bool:
        return self.left != EVERYTHING

    def group(self) -> int:
        return int(self.q.shape[-2] // self.k.shape[-2])


def _heads_in_section(x: Tensor, group: int = 1) -> int:
    """For how many heads two dense tensors like `x` fit, if `group` of its heads count as one."""
    return max(1, int(_SECTION_BYTES // (2 * group * x.shape[1] * x.shape[3] * x.itemsize)))


def forward(problem: Problem, o: Tensor, lse: Tensor | None) -> None:
    arguments = *problem.inputs(), o, lse, *problem.scalars()
    q, group, windowed = problem.q, problem.group(), problem.is_windowed()
    # The smallest heads are bound by the softmax, and gain nothing from multicast.
    heads = 2 if q.shape[-1] > 64 and group % 2 == 0 else 1
    if problem.cu_q is not None:
        attention_packed.forward(*arguments, WINDOW=windowed, HEADS=heads)
        return
    section = _heads_in_section(problem.k) * group // heads
    attention.forward(*arguments, section, WINDOW=windowed, HEADS=heads)


def backward(
    problem: Problem,
    o: Tensor,
    lse: Tensor,
    do: Tensor,
    dlse: Tensor | None,
    dq: Tensor,
    dk: Tensor,
    dv: Tensor,
) -> None:
    packed, group, windowed = problem.cu_q is not None, problem.group(), problem.is_windowed()
    do, stats = aligned(do), o.new_empty((*o.shape[:-1], STATS), dtype=torch.float32)
    rows = [x if x is None else unit_stride(x) for x in (o, do, lse, dlse, stats)]
    attention_backward.query_statistics(*(x[None] if packed and x is not None else x for x in rows))

    kernels = attention_packed if packed else attention_backward
    inputs, scalars = (*problem.inputs(), do, stats), problem.scalars()
    section = () if packed else (_heads_in_section(problem.k) * group,)
    kernels.query_gradients(*inputs, dq, *scalars, *section, WINDOW=windowed)
    section = () if packed else (_heads_in_section(problem.q, group),)
    for outputs in [(dk, dv)] if o.shape[-1] < 256 else [(dk, None), (None, dv)]:
        kernels.key_gradients(*inputs, *outputs, *scalars, *section, WINDOW=windowed)

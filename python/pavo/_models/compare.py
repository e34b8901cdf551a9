"""Whether an output is as good as eager PyTorch's, both against a wider type's."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

_CHUNK = 1 << 25
_SLACK = {torch.bfloat16: 2**-7, torch.float16: 2**-10, torch.float32: 2**-16}


def _chunks(x: Tensor) -> Iterator[Tensor]:
    return (part.double() for part in x.reshape(-1).split(_CHUNK))


def is_finite(x: Tensor) -> bool:
    return math.isfinite(x.min()) and math.isfinite(x.max())


def _errors(found: Tensor, exact: Tensor) -> tuple[float, float]:
    """Relative to the tensor's size, and the worst relative to that plus the element's."""
    energy = sum(float(part.square().sum()) for part in _chunks(exact))
    typical = math.sqrt(energy / exact.numel()) or 1e-6
    squares = worst = 0.0
    for ours, right in zip(_chunks(found), _chunks(exact), strict=True):
        error = (ours - right).abs_()
        squares += float(error.square().sum())
        worst = max(worst, float((error / (right.abs() + typical)).max()))
    return math.sqrt(squares / exact.numel()) / typical, worst


def difference(ours: Tensor, eager: Tensor, exact: Tensor) -> str | None:
    if (ours.shape, ours.dtype) != (eager.shape, eager.dtype):
        return f"it is {ours.dtype} of {list(ours.shape)}, not {eager.dtype} of {list(eager.shape)}"
    if not ours.is_floating_point():
        return None if torch.equal(ours, eager) or torch.equal(ours, exact) else "integers differ"
    if not is_finite(ours):
        return "it is not finite"
    # An eager result that overflows excuses nothing.
    excused = _errors(eager, exact) if is_finite(eager) else (0, 0)
    for what, mine, theirs in zip(
        ("overall", "at worst"), _errors(ours, exact), excused, strict=True
    ):
        if mine > 2 * theirs + _SLACK[ours.dtype]:
            return f"it errs by {mine:.2g} {what}, and eager PyTorch by {theirs:.2g}"
    return None

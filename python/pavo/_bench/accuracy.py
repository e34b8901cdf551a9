"""Checks the output of what is timed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from pavo._bench.cases import Case, Contender
from torch import Tensor

_LARGEST_DIFFERENCE = 0.02  # From the baseline's whole output, of which `Case.part` is a sample.


@dataclass(frozen=True)
class Accuracy:
    """Errors relative to float64, in the 2-norm, of the output in which ours does worst."""

    error: float
    baseline_error: float
    fault: str | None


def _distance(actual: Tensor, expected: Tensor) -> float:
    return float((actual - expected).norm(dtype=torch.float64) / expected.norm(dtype=torch.float64))


def _outputs(contender: Contender, inputs: Sequence[Tensor]) -> Any:
    outputs = contender(*inputs)()
    return (outputs,) if isinstance(outputs, Tensor) else outputs


def judge(case: Case, baseline: Contender, inputs: Sequence[Tensor]) -> Accuracy:
    # In this mode new tensors are full of NaN, so that an element that is never written shows.
    torch._C._set_deterministic_algorithms(True, warn_only=True)
    try:
        ours = _outputs(case.ours, inputs)
    finally:
        torch._C._set_deterministic_algorithms(False)
    theirs = _outputs(baseline, inputs)
    parts = zip(case.part(*ours), case.part(*theirs), case.exact(*inputs), strict=True)
    errors = [(_distance(mine, exact), _distance(other, exact)) for mine, other, exact in parts]
    error, bound = max(errors, key=lambda pair: pair[0] - 2 * pair[1])

    fault = None
    if not all(output.isfinite().all() for output in ours):
        fault = "the output is not finite"
    elif not error <= 2 * bound + case.rounding:
        fault = f"the error is {error:.2e}, and the peer's {bound:.2e}"
    elif not all(
        _distance(*pair) <= _LARGEST_DIFFERENCE + case.rounding
        for pair in zip(ours, theirs, strict=True)
    ):
        fault = "the output differs from the peer's"
    return Accuracy(error, bound, fault)

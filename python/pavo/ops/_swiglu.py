"""`swiglu` and its gradients."""

from typing import Any

from pavo.ops._library import operator
from pavo.ops._operands import FLOATS, check_alike, check_shape, empty_like
from pavo.ops._rows import rows_of, whole_rows
from pavo.ops.kernels import swiglu as kernels
from torch import Tensor

_WIDEST_BLOCK = 1024
_LONGEST_ROW = 2**29  # Well within a dim.


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    """`silu(gate) * up`, rounded once."""
    check_alike(FLOATS, gate=gate, up=up)
    check_shape("up", up, gate.shape)
    result: Tensor = _swiglu(gate, up)
    return result


def _launch(kernel: Any, *tensors: Tensor) -> None:
    if tensors[0].numel() == 0:
        return
    matrices = [rows_of(x if x.ndim > 0 else x[None]) for x in tensors]
    if matrices[0].shape[1] > _LONGEST_ROW:
        for pieces in zip(*(x.split(_LONGEST_ROW, 1) for x in matrices), strict=True):
            _launch(kernel, *pieces)
    else:
        kernel(*matrices, **whole_rows(min(matrices[0].shape[1], _WIDEST_BLOCK), 8))


@operator("swiglu")
def _swiglu(gate: Tensor, up: Tensor) -> Tensor:
    y = empty_like(gate)
    _launch(kernels.swiglu, gate, up, y)
    return y


@operator("swiglu_backward")
def _swiglu_backward(dy: Tensor, gate: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
    dgate, dup = empty_like(gate), empty_like(up)
    _launch(kernels.swiglu_backward, dy, gate, up, dgate, dup)
    return dgate, dup


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


_swiglu.fake(empty_like)
_swiglu.differentiate(lambda ctx, dy: _swiglu_backward(dy, *ctx.saved_tensors), _save)
_swiglu_backward.fake(lambda dy, gate, up: (empty_like(gate), empty_like(up)))

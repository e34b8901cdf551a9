"""`softmax` and its gradient."""

from typing import Any

from pavo.ops._library import operator
from pavo.ops._operands import FLOATS, as_matrix, check_alike, empty_like, refuse
from pavo.ops._rows import rows_of, whole_rows
from pavo.ops.kernels import softmax as kernels
from torch import Tensor

# The longest rows that a block holds in its registers.
_LONGEST = 32768
_LONGEST_BACKWARD = 16384


def softmax(x: Tensor, dim: int = -1) -> Tensor:
    """`torch.softmax`, computed in f32."""
    check_alike(FLOATS, x=x)
    axes = max(x.ndim, 1)
    if not isinstance(dim, int) or not -axes <= dim < axes:
        refuse(f"`x` of shape {tuple(x.shape)} has no axis {dim!r}")
    if x.ndim == 0:
        return softmax(x[None])[0]
    result: Tensor
    if dim in (-1, x.ndim - 1):
        result = _softmax(x)
    else:
        result = _softmax(x.transpose(dim, -1)).transpose(dim, -1)
    return result


@operator("softmax")
def _softmax(x: Tensor) -> Tensor:
    y, columns = empty_like(x), x.shape[-1]
    if y.numel() == 0:
        return y
    if columns > _LONGEST:
        kernels.softmax_wide(rows_of(x), as_matrix(y))
    else:
        kernels.softmax(rows_of(x), as_matrix(y), **whole_rows(columns, 32))
    return y


@operator("softmax_backward")
def _softmax_backward(dy: Tensor, y: Tensor) -> Tensor:
    dx, columns = empty_like(y), y.shape[-1]
    if dx.numel() == 0:
        return dx
    matrices = rows_of(dy), rows_of(y), as_matrix(dx)
    if columns > _LONGEST_BACKWARD:
        kernels.softmax_backward_wide(*matrices)
    else:
        kernels.softmax_backward(*matrices, **whole_rows(columns, 16))
    return dx


def _save(ctx: Any, inputs: Any, output: Tensor) -> None:
    ctx.save_for_backward(output)


_softmax.fake(empty_like)
_softmax.differentiate(lambda ctx, dy: _softmax_backward(dy, *ctx.saved_tensors), _save)
_softmax_backward.fake(lambda dy, y: empty_like(y))

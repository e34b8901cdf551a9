"""Checks an operator's tensors, and gives them the layouts that kernels take."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from pavo.errors import ArgumentError
from torch import Tensor

HALVES = (torch.bfloat16, torch.float16)
FLOATS = (*HALVES, torch.float32)
HEAD_SIZES = (64, 128, 256)

_COPY_ALIGNMENT = 16  # In bytes, of what TMA and `copy_async` touch.
_SIMULATED_PROCESSORS = 132  # An H100's, so that the simulator runs the configurations it would.


def refuse(message: str, hint: str = "") -> NoReturn:
    raise ArgumentError(f"error[usage]: {message}" + (f"\n   = hint: {hint}" if hint else ""))


def check_alike(dtypes: Sequence[torch.dtype], /, **tensors: Tensor | None) -> None:
    """The first tensor has one of `dtypes`, and the others are like it."""
    first, first_name = None, ""
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            refuse(f"`{name}` must be a PyTorch tensor, but is a `{type(tensor).__name__}`")
        if first is None:
            first, first_name = tensor, name
            if tensor.dtype not in dtypes:
                allowed = " or ".join(str(dtype) for dtype in dtypes)
                refuse(f"`{name}` must be {allowed}, but is {tensor.dtype}")
        elif tensor.dtype != first.dtype:
            refuse(f"`{name}` must be {first.dtype} like `{first_name}`, but is {tensor.dtype}")
        elif tensor.device != first.device:
            refuse(
                f"`{name}` must be on {first.device} like `{first_name}`, but is on {tensor.device}"
            )


def autocast(*tensors: Any) -> Sequence[Any]:
    """Under `torch.autocast`, casts floats as PyTorch does for its own matrix products."""
    device = "cuda" if getattr(tensors[0], "is_cuda", False) else "cpu"
    if not torch.is_autocast_enabled(device):
        return tensors
    dtype = torch.get_autocast_dtype(device)
    return [
        each.to(dtype) if isinstance(each, Tensor) and each.dtype in FLOATS else each
        for each in tensors
    ]


def check_beside(first: Tensor, dtypes: Sequence[torch.dtype], /, **tensors: Tensor | None) -> None:
    """Those of `tensors` that are not None share one of `dtypes`, and the device of `first`."""
    given = {name: tensor for name, tensor in tensors.items() if tensor is not None}
    check_alike(dtypes, **given)
    for name, tensor in given.items():
        if tensor.device != first.device:
            refuse(f"`{name}` must be on {first.device} like the rest, but is on {tensor.device}")


def check_number(name: str, value: Any) -> None:
    if not isinstance(value, (int, float, torch.SymInt, torch.SymFloat)):
        refuse(f"`{name}` must be a number, but is a `{type(value).__name__}`")


def check_shape(name: str, x: Tensor | None, shape: Sequence[int]) -> None:
    if x is not None and x.shape != tuple(shape):
        refuse(f"`{name}` must have shape {tuple(shape)}, but has {tuple(x.shape)}")


def empty_like(x: Tensor, *_: Any) -> Tensor:
    """Contiguous, whatever the strides of `x`."""
    return x.new_empty(x.shape)


def as_matrix(x: Tensor) -> Tensor:
    """All axes but the last as one, even if `x` is empty."""
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def unit_stride(x: Tensor) -> Tensor:
    """`x`, or a copy if its last axis is strided."""
    return x if x.is_contiguous() or x.stride(-1) == 1 or x.shape[-1] == 1 else x.contiguous()


def is_aligned(x: Tensor) -> bool:
    """Whether TMA and `copy_async` can read `x`, which has at least one axis."""
    *leading, last = x.stride()
    if (last != 1 and x.shape[-1] != 1) or x.data_ptr() % _COPY_ALIGNMENT:
        return False
    unit = _COPY_ALIGNMENT // x.itemsize
    for axis, stride in enumerate(leading):
        if stride % unit and x.shape[axis] != 1:
            return False
    return True


def empty_aligned(like: Tensor, shape: Sequence[int], dtype: torch.dtype | None = None) -> Tensor:
    """An uninitialised tensor on the device of `like`, with each row padded for TMA to read."""
    dtype = dtype or like.dtype
    padding = -shape[-1] % (_COPY_ALIGNMENT // dtype.itemsize)
    whole = like.new_empty((*shape[:-1], shape[-1] + padding), dtype=dtype)
    return whole[..., : shape[-1]] if padding else whole


def aligned(x: Tensor) -> Tensor:
    """`x`, or a copy with padded rows if TMA cannot read it."""
    return x if is_aligned(x) else empty_aligned(x, x.shape).copy_(x)


def processors(x: Tensor) -> int:
    """How many multiprocessors the device of `x` has."""
    return _processors_of(x.get_device())


@functools.cache
def _processors_of(device: int) -> int:
    if device < 0:
        return _SIMULATED_PROCESSORS
    return int(torch.cuda.get_device_properties(device).multi_processor_count)

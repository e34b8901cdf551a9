"""What the memory-bound operators share: their operands as rows, and a block's share of them."""

import functools

from pavo.ops._operands import as_matrix, unit_stride
from torch import Tensor

_NARROWEST = 64
_WARP = 32


def rows_of(x: Tensor) -> Tensor:
    return unit_stride(as_matrix(x))


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


@functools.cache
def _tiling(block: int, each_thread: int, least_warps: int) -> dict[str, int]:
    rows = max(1, least_warps * _WARP * each_thread // block)
    return {"ROWS": rows, "BLOCK": block, "WARPS": rows * block // (_WARP * each_thread)}


def whole_rows(columns: int, each_thread: int, least_warps: int = 4) -> dict[str, int]:
    """The constants of a kernel whose blocks hold whole rows, with so many elements a thread."""
    return _tiling(max(_NARROWEST, power_of_two(columns)), each_thread, least_warps)

"""The names of the kernel language, for editors and so that a kernel file can be imported.

Kernels are compiled from their text. Only `dims`, `dtypes`, `cdiv`, `inline` and the types do
anything in Python; docs/language.md says what the rest mean.
"""

import builtins
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, TypeVar

from pavo._values import (
    Dim,
    DType,
    Groups,
    Mbarrier,
    NamedBarrier,
    Operand,
    Pipe,
    Sequences,
    Shape,
    Tile,
    View,
)

__all__ = [
    "bool", "u8", "i32", "i64", "f16", "bf16", "f32", "f8e4m3", "f8e5m2", "In", "Out", "InOut",
    "Const", "dims", "cdiv", "inline", "inf", "garbage", "requires", "handles", "Tag", "tag",
    "ensures", "assert_tags", "grid", "static_range", "arange", "zeros", "full", "load", "store",
    "atomic_add", "atomic_max", "atomic_min", "mma", "where", "maximum", "minimum", "sum", "max",
    "min", "cumsum", "abs", "exp", "exp2", "log", "log2", "sqrt", "rsqrt", "sin", "cos", "tanh",
    "erf", "sigmoid", "floor", "ceil", "print", "shared", "sync", "role", "pipe", "copy_async",
    "copy_commit", "copy_wait", "tma_load", "tma_store", "tma_store_wait", "wgmma", "wgmma_wait",
    "mbarrier", "named_barrier", "thread_id", "shuffle_xor", "with_layout", "dtypes", "offsets",
    "writes", "launch", "scratch", "group_by", "f8e4m3fnuz", "f8e5m2fnuz", "priority",
    "schedule_group", "schedule_barrier",
]  # fmt: skip

_Function = TypeVar("_Function", bound=Callable[..., object])

inf: float = math.inf
garbage: Any = object()
"""The tag of elements that may hold anything, NaN included."""


def _outside(name: str) -> RuntimeError:
    return RuntimeError(
        f"pavo.{name} runs only inside a kernel: call it from a function under @pavo.kernel, "
        "or from a @pavo.inline helper that a kernel calls"
    )


# Types.


class bool(Tile):
    """True or False, stored in one byte."""


class u8(Tile):
    """An unsigned 8-bit integer."""


class i32(Tile):
    """A signed 32-bit integer."""


class i64(Tile):
    """A signed 64-bit integer."""


class f16(Tile):
    """IEEE half precision."""


class bf16(Tile):
    """The upper 16 bits of an f32."""


class f32(Tile):
    """IEEE single precision."""


class f8e4m3(Tile):
    """An 8-bit float without infinities, up to 448."""


class f8e5m2(Tile):
    """An 8-bit float with f16's exponent."""


class f8e4m3fnuz(Tile):
    """AMD's 8-bit float without infinities or -0, up to 240."""


class f8e5m2fnuz(Tile):
    """AMD's 8-bit float without infinities or -0, up to 57344."""


class In(View):
    """`In[dtype, dims...]`: a tensor that the kernel only reads."""


class Out(View):
    """`Out[dtype, dims...]`: a tensor whose every element the kernel writes once."""


class InOut(View):
    """`InOut[dtype, dims...]`: a tensor that the kernel updates in place."""


class Const(int):
    """A compile-time integer or bool. `Const[64, 128]` lists the values that a search may try."""

    def __class_getitem__(cls, choices: object) -> "type[Const]":
        return cls


# The top level of a file.


def dims(*names: str, min: int = 1, values: Sequence[int] | None = None) -> Any:
    """Declares symbolic sizes: one for one name, else a tuple.

    With `values`, each is a constant that a call's tensors choose. Python sees the first value.
    """
    declared = tuple(values[0] if values else Dim(name) for name in names)
    return declared[0] if len(declared) == 1 else declared


def dtypes(name: str, *dtypes: DType) -> Any:
    """Declares a dtype that a call's tensors choose. Python sees the first."""
    return dtypes[0] if dtypes else None


def cdiv(a: Any, b: Any) -> Any:
    """`a / b`, rounded up."""
    return -(-a // b)


def inline(function: _Function) -> _Function:
    """Marks a helper, whose body is substituted at each call in a kernel."""
    return function


# Contracts.


def requires(condition: object) -> None:
    """States a fact about dims, integer parameters or, with `all(...)`, integer inputs."""
    raise _outside("requires")


def handles(condition: object) -> None:
    """In a kernel with a `fallback`: launches that break the condition run that kernel instead."""
    raise _outside("handles")


def offsets(tensor: View, total: int) -> Sequences:
    """Requires that an input rises from 0 to `total`, cutting that many rows into sequences."""
    raise _outside("offsets")


def writes(tensor: View, function: Callable[..., object]) -> None:
    """Of an output, exactly the elements for which `function` is true are written."""
    raise _outside("writes")


def Tag(**fields: Operand) -> Any:
    """Named integer fields that an element carries."""
    raise _outside("Tag")


def tag(tensor: View, function: Callable[..., object]) -> None:
    """Gives each element of an input the `Tag`, constant or `garbage` that `function` returns."""
    raise _outside("tag")


def ensures(
    tensor: object,
    function: Callable[..., object] | None = None,
    *,
    over: Literal["sum", "max", "min"] = "sum",
    inner: builtins.bool = False,
) -> None:
    """Promises each output element's `Tag` or, with a list, the terms that it is made of.

    With no `function`, the first argument is a condition that integer outputs end up meeting.
    """
    raise _outside("ensures")


def assert_tags(predicate: Callable[..., object], *tiles: Tile | View) -> None:
    """Asserts a relation between the tags of the tiles' elements, at every position."""
    raise _outside("assert_tags")


# Tiles.


def grid(
    *extents: int,
    persistent: builtins.bool = False,
    schedule: Literal["dynamic"] | None = None,
    group: int = 1,
    cluster: Shape | None = None,
) -> Iterable[Any]:
    """The items of a launch. Each runs once, on one block, in no promised order."""
    raise _outside("grid")


def static_range(*bounds: int) -> Iterable[int]:
    """As `range`, but unrolled, so that the loop's variable is a constant."""
    raise _outside("static_range")


def arange(start: int, stop: int | None = None) -> Tile:
    """The integers from 0 up to `start`, or from `start` up to `stop`."""
    raise _outside("arange")


def zeros(shape: Shape, dtype: DType = f32) -> Tile:
    """A tile of zeros."""
    raise _outside("zeros")


def full(shape: Shape, value: Operand, dtype: DType | None = None) -> Tile:
    """A tile filled with `value`."""
    raise _outside("full")


def load(source: View, mask: Operand | None = None, other: Operand = 0) -> Tile:
    """Reads a box or a gather. Masked and clipped elements are `other`."""
    raise _outside("load")


def store(target: View, value: Operand, mask: Operand | None = None) -> None:
    """Writes a box or a scatter, except for masked and clipped elements."""
    raise _outside("store")


def atomic_add(target: View, value: Operand, mask: Operand | None = None) -> None:
    """Adds to each element atomically."""
    raise _outside("atomic_add")


def atomic_max(target: View, value: Operand, mask: Operand | None = None) -> None:
    """Raises each element to `value` atomically."""
    raise _outside("atomic_max")


def atomic_min(target: View, value: Operand, mask: Operand | None = None) -> None:
    """Lowers each element to `value` atomically."""
    raise _outside("atomic_min")


def mma(x: Tile, y: Tile, acc: Operand | None = None) -> Tile:
    """`acc + x @ y` in f32, on tensor cores."""
    raise _outside("mma")


def where(condition: Operand, x: Operand, y: Operand) -> Tile:
    """`x` where the condition holds, else `y`."""
    raise _outside("where")


def maximum(x: Operand, y: Operand) -> Tile:
    """The greater at each position; NaN if either is."""
    raise _outside("maximum")


def minimum(x: Operand, y: Operand) -> Tile:
    """The lesser at each position; NaN if either is."""
    raise _outside("minimum")


def sum(x: Tile, axis: int | None = None, keepdims: builtins.bool = False) -> Tile:
    """The sum along an axis, or of everything. Floats are summed in f32."""
    raise _outside("sum")


def max(x: Tile, axis: int | None = None, keepdims: builtins.bool = False) -> Tile:
    """The greatest element along an axis, or of all."""
    raise _outside("max")


def min(x: Tile, axis: int | None = None, keepdims: builtins.bool = False) -> Tile:
    """The least element along an axis, or of all."""
    raise _outside("min")


def cumsum(x: Tile, axis: int = 0) -> Tile:
    """The inclusive running sum along an axis."""
    raise _outside("cumsum")


def abs(x: Operand) -> Tile:
    """The magnitude."""
    raise _outside("abs")


def exp(x: Operand) -> Tile:
    """`e ** x`."""
    raise _outside("exp")


def exp2(x: Operand) -> Tile:
    """`2 ** x`."""
    raise _outside("exp2")


def log(x: Operand) -> Tile:
    """The natural logarithm."""
    raise _outside("log")


def log2(x: Operand) -> Tile:
    """The logarithm to base 2."""
    raise _outside("log2")


def sqrt(x: Operand) -> Tile:
    """The square root."""
    raise _outside("sqrt")


def rsqrt(x: Operand) -> Tile:
    """`1 / sqrt(x)`."""
    raise _outside("rsqrt")


def sin(x: Operand) -> Tile:
    """The sine."""
    raise _outside("sin")


def cos(x: Operand) -> Tile:
    """The cosine."""
    raise _outside("cos")


def tanh(x: Operand) -> Tile:
    """The hyperbolic tangent."""
    raise _outside("tanh")


def erf(x: Operand) -> Tile:
    """The error function."""
    raise _outside("erf")


def sigmoid(x: Operand) -> Tile:
    """`1 / (1 + exp(-x))`."""
    raise _outside("sigmoid")


def floor(x: Operand) -> Tile:
    """Rounds down, to a float."""
    raise _outside("floor")


def ceil(x: Operand) -> Tile:
    """Rounds up, to a float."""
    raise _outside("ceil")


def print(*values: str | Operand) -> None:
    """Prints an optional label, then scalars, and tiles with a line for each element."""
    raise _outside("print")


# Programs.


def launch(name: str, warps: int = 4) -> AbstractContextManager[None]:
    """Makes a `with` block, which holds one grid loop, the program's next launch."""
    raise _outside("launch")


def scratch(dtype: DType, shape: Shape) -> View:
    """A tensor that one launch writes, and later ones read."""
    raise _outside("scratch")


def group_by(keys: View, count: int, pad: int = 1) -> Groups:
    """Sorts the entries of a matrix by their keys below `count`, into tiles of `pad`."""
    raise _outside("group_by")


# Hardware.


def shared(dtype: DType, shape: Shape, swizzle: Literal[32, 64, 128] | None = None) -> View:
    """A buffer in shared memory, uninitialised at the start of each item."""
    raise _outside("shared")


def with_layout(x: Tile, layout: str) -> Tile:
    """The same tile, with its elements pinned to these threads and registers."""
    raise _outside("with_layout")


def sync() -> None:
    """A barrier over the enclosing role copy, or the block."""
    raise _outside("sync")


def role(
    name: str,
    warps: int = 4,
    copies: int = 1,
    registers: int | None = None,
    alternate: builtins.bool = False,
) -> AbstractContextManager[int]:
    """Runs a `with` block on warps of its own. `as` gives the copy's number."""
    raise _outside("role")


def pipe(stages: int, **buffers: View) -> Pipe:
    """A ring whose every slot has these buffers."""
    raise _outside("pipe")


def copy_async(target: View, source: View, mask: Operand | None = None) -> None:
    """Starts a copy from a tensor to a buffer. Masked and clipped elements arrive as 0."""
    raise _outside("copy_async")


def priority(level: int) -> None:
    """On AMD, this wave goes before those of a lower level, from 0 to 3."""
    raise _outside("priority")


def schedule_group(kind: str, count: int) -> None:
    """On AMD, asks for `count` instructions of this kind to come next."""
    raise _outside("schedule_group")


def schedule_barrier() -> None:
    """On AMD, no instruction is moved across this."""
    raise _outside("schedule_barrier")


def copy_commit() -> None:
    """Closes a group of the `copy_async` calls since the last."""
    raise _outside("copy_commit")


def copy_wait(n: int = 0) -> None:
    """Waits for all but this thread's newest `n` groups of copies."""
    raise _outside("copy_wait")


def tma_load(
    target: View,
    source: View,
    multicast: int | None = None,
    barrier: Mbarrier | None = None,
    streaming: builtins.bool = False,
) -> None:
    """Starts a TMA copy of a box into a pipe's slot, or one that completes on `barrier`.

    `streaming` tells L2 that nothing will read the box again.
    """
    raise _outside("tma_load")


def tma_store(target: View, source: View) -> None:
    """Starts a TMA copy from a buffer to a box of a tensor."""
    raise _outside("tma_store")


def tma_store_wait(n: int = 0) -> None:
    """Waits, in the issuing thread, until all but `n` TMA stores have read their source."""
    raise _outside("tma_store_wait")


def wgmma(x: Tile | View, y: View, acc: Operand | None = None) -> Tile:
    """Starts `acc + x @ y` as one asynchronous group."""
    raise _outside("wgmma")


def wgmma_wait(n: int = 0) -> None:
    """Retires all but this warpgroup's newest `n` wgmma groups."""
    raise _outside("wgmma_wait")


def mbarrier(n: int, arrivals: int = 1) -> Sequence[Mbarrier]:
    """`n` mbarriers, each of whose phases ends after `arrivals` arrivals."""
    raise _outside("mbarrier")


def named_barrier(n: int, threads: int) -> Sequence[NamedBarrier]:
    """`n` barriers, at each of which `threads` threads meet."""
    raise _outside("named_barrier")


# Threads.


def thread_id() -> int:
    """This thread's number in its block."""
    raise _outside("thread_id")


def shuffle_xor(x: Operand, mask: int) -> Tile:
    """The scalar `x` of the thread whose number is this one's `^ mask`."""
    raise _outside("shuffle_xor")

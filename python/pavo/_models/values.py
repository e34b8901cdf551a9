"""A node of the compiler's graph, with the arithmetic of a tensor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from pavo._native import Combine, DType, Graph

FLOATS = DType.float16, DType.bfloat16, DType.float32
EXACT_INTEGERS = 1 << 24  # In f32, which every reduction computes in.

_GIVES_BOOL = "eq", "ne", "lt", "le", "gt", "ge"


class Unsupported(Exception):
    """An operator cannot be written as kernels with these arguments. The message says why."""


def dtype_of(dtype: torch.dtype) -> DType:
    try:
        return DType[str(dtype).removeprefix("torch.")]
    except KeyError:
        raise Unsupported(f"kernels have no {dtype}") from None


@dataclass(frozen=True)
class Foreign:
    """What no kernel can take, and so only PyTorch can use."""

    spelling: str
    reason: str


@dataclass(frozen=True, eq=False)
class Value:
    graph: Graph
    id: int

    @property
    def shape(self) -> list[int]:
        return self.graph.shape(self.id)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> DType:
        return self.graph.dtype(self.id)

    def node(self, id: int) -> Value:
        return Value(self.graph, id)

    def lift(self, x: Value | float) -> Value:
        if isinstance(x, Value):
            return x
        dtype = {bool: DType.bool, int: DType.int64}.get(type(x), DType.float32)
        if dtype == DType.int64 and self.dtype in FLOATS:
            dtype = DType.float32
        if math.isnan(x):
            raise Unsupported("it makes a NaN, which no kernel may write")
        return self.node(self.graph.constant(float(x), [], dtype))

    def apply(self, function: str, *others: Value | float, dtype: DType | None = None) -> Value:
        operands = [self, *map(self.lift, others)]
        if dtype is None:
            dtype = DType.bool if function in _GIVES_BOOL else DType.float32
        return self.node(self.graph.map(function, [x.id for x in operands], dtype))

    def to(self, dtype: DType) -> Value:
        """Between floats this rounds only if the result is stored."""
        if dtype == self.dtype:
            return self
        if dtype == DType.bool:
            return self.apply("ne", 0)
        if dtype in FLOATS:
            return self.apply("same" if self.dtype in FLOATS else "to_float", dtype=dtype)
        if dtype != DType.int64 and self.dtype != DType.bool:
            raise Unsupported("it narrows to an integer type other than int64")
        return self.apply("to_integer", dtype=dtype)

    def as_float(self) -> Value:
        return self if self.dtype in FLOATS else self.to(DType.float32)

    def reshape(self, shape: Sequence[int]) -> Value:
        return self.node(self.graph.reshape(self.id, list(shape)))

    def broadcast(self, shape: Sequence[int]) -> Value:
        return self.node(self.graph.broadcast(self.id, list(shape)))

    def permute(self, order: Sequence[int]) -> Value:
        return self.node(self.graph.permute(self.id, [axis % self.rank for axis in order]))

    def slice(self, axis: int, first: int, step: int, length: int) -> Value:
        return self.node(self.graph.slice(self.id, axis % self.rank, first, step, length))

    def axes(self, axes: int | Sequence[int] | None) -> list[int]:
        """As PyTorch reads a reduction's `dim`."""
        listed = [axes] if isinstance(axes, int) else axes or range(self.rank)
        return sorted(axis % self.rank for axis in listed) if self.rank else []

    def terms(self, axes: int | Sequence[int] | None) -> int:
        return math.prod(self.shape[axis] for axis in self.axes(axes))

    def reduce(self, combine: Combine, axes: int | Sequence[int] | None) -> Value:
        """In f32, and keeping the axes."""
        if self.dtype not in FLOATS and (
            self.dtype != DType.bool or self.terms(axes) > EXACT_INTEGERS
        ):
            raise Unsupported("it reduces integers")
        listed = self.axes(axes)
        result = self.graph.reduce(combine, self.as_float().id, listed, DType.float32)
        return self.node(result).reshape(
            [1 if axis in listed else extent for axis, extent in enumerate(self.shape)]
        )

    def sum(self, axes: int | Sequence[int] | None) -> Value:
        return self.reduce(Combine.SUM, axes)

    def mean(self, axes: int | Sequence[int] | None) -> Value:
        return self.sum(axes) * (1 / self.terms(axes))

    def where(self, then: Value | float, otherwise: Value | float) -> Value:
        return self.apply("where", then, otherwise)

    def clamp(self, low: Value | float | None, high: Value | float | None) -> Value:
        x = self if low is None else self.apply("maximum", low, dtype=self.dtype)
        return x if high is None else x.apply("minimum", high, dtype=self.dtype)

    def __add__(self, other: Value | float) -> Value:
        return self.apply("add", other)

    def __sub__(self, other: Value | float) -> Value:
        return self.apply("sub", other)

    def __mul__(self, other: Value | float) -> Value:
        return self.apply("mul", other)

    def __truediv__(self, other: Value | float) -> Value:
        return self.apply("div", other)

"""The operators that only move elements."""

from collections.abc import Sequence
from typing import Any

from pavo._models.table import Result, rule
from pavo._models.values import Unsupported, Value
from pavo._native import DType


@rule("view.default", "_unsafe_view", "squeeze", "unsqueeze")
def _reshape(result: Result, x: Value, *_: Any) -> Value:
    return x


@rule("permute")
def _permute(result: Result, x: Value, order: Sequence[int]) -> Value:
    return x.permute(order)


@rule("expand")
def _expand(result: Result, x: Value, size: Sequence[int], implicit: bool) -> Value:
    return x.broadcast(result.shape)


@rule("slice")
def _slice(result: Result, x: Value, axis: int, start: int | None, end: Any, step: int) -> Value:
    first = range(x.shape[axis])[start:].start
    return x.slice(axis, first, step, result.shape[axis])


@rule("select.int")
def _select(result: Result, x: Value, axis: int, index: int) -> Value:
    return x.slice(axis, index % x.shape[axis], 1, 1)


@rule("split_with_sizes")
def _split(result: Result, x: Value, sizes: Sequence[int], axis: int) -> list[Value]:
    return [x.slice(axis, sum(sizes[:part]), 1, size) for part, size in enumerate(sizes)]


@rule("flip")
def _flip(result: Result, x: Value, axes: Sequence[int]) -> Value:
    for axis in axes:
        x = x.slice(axis, x.shape[axis] - 1, -1, x.shape[axis])
    return x


@rule("cat")
def _cat(result: Result, parts: Sequence[Value], axis: int) -> Value:
    return _joined([part.to(result.dtype) for part in parts], axis % len(result.shape))


@rule("constant_pad_nd")
def _pad(result: Result, x: Value, amounts: Sequence[int], fill: float) -> Value:
    before = [0] * (x.rank - len(amounts) // 2) + list(amounts[-2::-2])
    return x.node(x.graph.pad(x.id, result.shape, before, fill))


@rule("triu")
def _triu(result: Result, x: Value, diagonal: int) -> Value:
    return x.node(x.graph.triangle(x.id, diagonal, True, 0))


@rule("tril")
def _tril(result: Result, x: Value, diagonal: int) -> Value:
    return x.node(x.graph.triangle(x.id, diagonal, False, 0))


@rule("gather")
def _gather(result: Result, x: Value, axis: int, indices: Value, sparse_grad: bool) -> Value:
    if not x.rank or indices.rank != x.rank:
        raise Unsupported("a tensor has no axes")
    return x.node(x.graph.gather(x.id, axis % x.rank, indices.id))


@rule("index_select")
def _index_select(result: Result, x: Value, axis: int, indices: Value) -> Value:
    return x.node(x.graph.take(x.id, axis % x.rank, indices.id))


@rule("embedding")
def _embedding(result: Result, table: Value, indices: Value, *_: Any) -> Value:
    return _index_select(result, table, 0, indices)


@rule("repeat")
def _repeat(result: Result, x: Value, times: Sequence[int]) -> Value:
    shape = [1] * (len(times) - x.rank) + x.shape
    spread = x.reshape([each for extent in shape for each in (1, extent)])
    pairs = [each for pair in zip(times, shape, strict=True) for each in pair]
    return spread.broadcast(pairs)


def _joined(parts: Sequence[Value], axis: int) -> Value:
    return parts[0].node(parts[0].graph.concatenate([part.id for part in parts], axis))


@rule("roll")
def _roll(result: Result, x: Value, shifts: Sequence[int], axes: Sequence[int]) -> Value:
    x = x if axes else x.reshape([x.terms(None)])
    for shift, axis in zip(shifts, axes or [0], strict=True):
        if staying := -shift % x.shape[axis]:
            moved = x.slice(axis, staying, 1, x.shape[axis] - staying)
            x = _joined([moved, x.slice(axis, 0, 1, staying)], axis % x.rank)
    return x


@rule("slice_scatter")
def _slice_scatter(result: Result, x: Value, part: Value, axis: int, *bounds: Any) -> Value:
    places = range(x.shape[axis])[slice(*bounds)]
    if places.step != 1:
        raise Unsupported("it assigns to a slice with a step")
    after = x.shape[axis] - places.stop
    before = [x.slice(axis, 0, 1, places.start)] if places.start else []
    rest = [x.slice(axis, places.stop, 1, after)] if after else []
    return _joined([*before, part.to(x.dtype), *rest], axis % x.rank)


@rule("index.Tensor", "_unsafe_index.Tensor")
def _index(result: Result, x: Value, indices: Sequence[Value | None]) -> Value:
    """The indexed axes become one. As in NumPy, it comes first unless they are neighbours."""
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    flat = None
    for axis, index in given.items():
        if index.dtype not in (DType.int32, DType.int64):
            raise Unsupported("it indexes by a mask")
        extent = x.shape[axis]
        wrapped = index.apply("add", extent, dtype=DType.int64)
        index = index.apply("lt", 0).apply("where", wrapped, index, dtype=DType.int64)
        if flat is not None:
            rows = flat.apply("mul", extent, dtype=DType.int64)
            index = index.apply("add", rows, dtype=DType.int64)
        flat = index
    assert flat is not None
    others = [axis for axis in range(x.rank) if axis not in given]
    place = min(given) if max(given) - min(given) < len(given) else 0
    shape = [x.shape[axis] for axis in others]
    shape.insert(place, x.terms(list(given)))
    x = x.permute([*others[:place], *given, *others[place:]]).reshape(shape)
    return _index_select(result, x, place, flat)

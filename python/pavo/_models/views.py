"""The operators that only move elements."""

from collections.abc import Sequence
from typing import Any

from pavo._models.table import Result, rule
from pavo._models.values import Unsupported, Value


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
    ids = [part.to(result.dtype).id for part in parts]
    return parts[0].node(result.graph.concatenate(ids, axis % len(result.shape)))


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

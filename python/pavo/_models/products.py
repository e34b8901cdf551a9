"""Matrix products, convolutions, pooling and attention."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from pavo._models.maps import dropped
from pavo._models.reductions import softmax
from pavo._models.table import Result, rule
from pavo._models.values import FLOATS, Unsupported, Value
from pavo._native import Combine, DType, Window

Sizes = Sequence[int]


def _floats(*operands: Value) -> None:
    if any(x.dtype not in FLOATS for x in operands):
        raise Unsupported("its operands are integers")


def _product(a: Value, b: Value) -> Value:
    _floats(a, b)
    return a.node(a.graph.matrix_product(a.id, b.id))


@rule("mm", "bmm")
def _mm(result: Result, a: Value, b: Value) -> Value:
    return _product(a, b)


@rule("addmm.default")
def _addmm(result: Result, bias: Value, a: Value, b: Value, beta: float, alpha: float) -> Value:
    y = _product(a, b) if alpha == 1 else _product(a, b) * alpha
    return y if beta == 0 else y + (bias if beta == 1 else bias * beta)


def _window(rank: int, size: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes) -> Window:
    lists = (size, stride or size, padding, dilation)
    return Window(*(list(each) * (rank // len(each)) for each in lists))


@rule("convolution")
def _convolution(result: Result, x: Value, weight: Value, bias: Value | None, *rest: Any) -> Value:
    stride, padding, dilation, is_transposed, _, groups = rest
    _floats(x, weight)
    rank = weight.rank - 2
    window = _window(rank, weight.shape[2:], stride, padding, dilation)
    convolve = x.graph.transposed_convolution if is_transposed else x.graph.convolution
    y = x.node(convolve(x.id, weight.id, result.shape, window, groups))
    return y if bias is None else y + bias.reshape(bias.shape + [1] * (y.rank - 2))


def _max_pool(rank: int, result: Result, x: Value, *options: Any) -> list[Value | None]:
    _floats(x)
    window = _window(rank, *options[:4])
    return [x.node(x.graph.pool(Combine.MAX, x.id, result.shape, window)), None]


def _average_pool(rank: int, result: Result, x: Value, *options: Any) -> Value:
    size, stride, padding, _, counts_padding, divisor = options
    _floats(x)
    window = _window(rank, size, stride, padding, [1])
    sums = x.node(x.graph.pool(Combine.SUM, x.id, result.shape, window))
    if divisor is not None:
        return sums * (1 / int(divisor))
    margin = list(padding) * (rank // len(padding)) if counts_padding else [0] * rank
    counts = x.graph.window_counts(x.shape[-rank:], result.shape[-rank:], window, margin)
    return sums / x.node(counts).as_float()


def _adaptive_average_pool(rank: int, result: Result, x: Value, size: Sizes) -> Value:
    _floats(x)
    sums = x.node(x.graph.adaptive_pool(Combine.SUM, x.id, result.shape, rank))
    return sums / x.node(x.graph.adaptive_counts(x.shape[-rank:], result.shape[-rank:])).as_float()


def _adaptive_max_pool(rank: int, result: Result, x: Value, size: Sizes) -> list[Value | None]:
    _floats(x)
    return [x.node(x.graph.adaptive_pool(Combine.MAX, x.id, result.shape, rank)), None]


for _rank in (2, 3):
    rule(f"max_pool{_rank}d_with_indices")(functools.partial(_max_pool, _rank))
    rule(f"avg_pool{_rank}d")(functools.partial(_average_pool, _rank))
    rule(f"_adaptive_avg_pool{_rank}d")(functools.partial(_adaptive_average_pool, _rank))
    rule(f"adaptive_max_pool{_rank}d")(functools.partial(_adaptive_max_pool, _rank))


def _for_each_query(x: Value, q: Value) -> Value:
    """Keys or values with the batch axes of `q`, whose heads may share them in groups."""
    x = x.reshape([1] * (q.rank - x.rank) + x.shape)
    if x.rank > 2 and 1 < x.shape[-3] < q.shape[-3]:
        *batch, heads, length, size = x.shape
        apart = x.reshape([*batch, heads, 1, length, size])
        x = apart.broadcast([*batch, heads, q.shape[-3] // heads, length, size])
        x = x.reshape([*batch, q.shape[-3], length, size])
    return x.broadcast(q.shape[:-2] + x.shape[-2:])


@rule("scaled_dot_product_attention")
def _attention(
    result: Result, q: Value, k: Value, v: Value, *options: Any, scale: float | None, **_: Any
) -> Value:
    """The scores pass through memory."""
    mask, dropout, is_causal = options
    q = q.broadcast(result.shape[:-1] + q.shape[-1:])
    keys = _for_each_query(k, q).permute([*range(q.rank - 2), -1, -2])
    scores = _product(q, keys) * (q.shape[-1] ** -0.5 if scale is None else scale)
    if is_causal:
        scores = q.node(q.graph.triangle(scores.id, 0, False, -math.inf))
    if mask is None:
        weights = softmax(scores, -1)
    else:
        scores = mask.where(scores, -math.inf) if mask.dtype == DType.bool else scores + mask
        # As in PyTorch, a row with no visible key gives zeros.
        powers = (scores - scores.reduce(Combine.MAX, -1).clamp(-3e38, None)).apply("exp")
        weights = powers / powers.sum(-1).clamp(1e-30, None)
    return _product(dropped(result, weights, dropout).to(v.dtype), _for_each_query(v, q))

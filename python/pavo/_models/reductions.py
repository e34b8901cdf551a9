"""Reductions, scans, and the normalisations that are made of them."""

import math
from collections.abc import Sequence
from typing import Any

from pavo._models.table import Result, rule
from pavo._models.values import EXACT_INTEGERS, FLOATS, Unsupported, Value
from pavo._native import Combine, DType

Axes = int | Sequence[int] | None

_SAMPLE_PERIOD = 16
_LONG_ROW = 1 << 12
_BEYOND_CACHE = 1 << 25


def _as_asked(result: Result, x: Value) -> Value:
    return x.as_float() if result.dtype in FLOATS else x


@rule("sum.dim_IntList")
def _sum(result: Result, x: Value, axes: Axes, *_: Any, **__: Any) -> Value:
    return _as_asked(result, x).sum(axes)


@rule("mean")
def _mean(result: Result, x: Value, axes: Axes = None, *_: Any, **__: Any) -> Value:
    return x.as_float().mean(axes)


@rule("amax", "max.default")
def _amax(result: Result, x: Value, axes: Axes = None, *_: Any) -> Value:
    return x.reduce(Combine.MAX, axes)


@rule("amin", "min.default")
def _amin(result: Result, x: Value, axes: Axes = None, *_: Any) -> Value:
    return x.reduce(Combine.MIN, axes)


@rule("linalg_vector_norm")
def _norm(result: Result, x: Value, order: float, axes: Axes, *_: Any, **__: Any) -> Value:
    if order == 2:
        return (x * x).sum(axes).apply("sqrt")
    if order == 0:
        return x.apply("ne", 0).sum(axes)
    sizes = x.apply("abs")
    if math.isinf(order):
        return sizes.reduce(Combine.MAX if order > 0 else Combine.MIN, axes)
    return (
        sizes.sum(axes)
        if order == 1
        else sizes.apply("power", order).sum(axes).apply("power", 1 / order)
    )


@rule("any.default", "any.dim", "any.dims")
def _any(result: Result, x: Value, axes: Axes = None, *_: Any) -> Value:
    return x.to(DType.bool).reduce(Combine.MAX, axes)


def _extreme_and_place(combine: Combine, x: Value, axis: int | None) -> list[Value]:
    """The first place that has it. A NaN is the extreme, as in PyTorch."""
    if axis is None or not x.rank:
        x, axis = x.reshape([x.terms(None)]), 0
    extent = x.shape[axis]
    if extent > EXACT_INTEGERS:
        raise Unsupported(f"its axis is longer than {EXACT_INTEGERS}")
    best = x.reduce(combine, axis)
    places = x.node(x.graph.arange(extent)).reshape([extent] + [1] * (~axis % x.rank))
    is_other = x.apply("ne", best).apply("and", x.apply("eq", x), dtype=DType.bool)
    ranks = is_other.as_float() * float(extent) + places.as_float()
    return [best, ranks.reduce(Combine.MIN, axis)]


@rule("max.dim")
def _max(result: Result, x: Value, axis: int, keepdim: bool) -> list[Value]:
    return _extreme_and_place(Combine.MAX, x, axis)


@rule("min.dim")
def _min(result: Result, x: Value, axis: int, keepdim: bool) -> list[Value]:
    return _extreme_and_place(Combine.MIN, x, axis)


@rule("argmax")
def _argmax(result: Result, x: Value, axis: int | None, keepdim: bool) -> Value:
    return _extreme_and_place(Combine.MAX, x, axis)[1]


@rule("argmin")
def _argmin(result: Result, x: Value, axis: int | None, keepdim: bool) -> Value:
    return _extreme_and_place(Combine.MIN, x, axis)[1]


def _moments(x: Value, axes: Axes) -> tuple[Value, Value]:
    """The mean, and the sum of the squared distances from it."""
    terms = x.terms(axes)
    sampled = [axis for axis in x.axes(axes) if x.shape[axis] >= _SAMPLE_PERIOD]
    if not sampled or terms < _LONG_ROW or x.terms(None) < _BEYOND_CACHE:
        mean = x.mean(axes)
        distance = x - mean
        return mean, (distance * distance).sum(axes)
    # One pass sums the distances from a guess, and their squares. The mean of one nth of a row is
    # within sqrt(n) deviations of the whole's, so little cancels whatever the data.
    guess = x.slice(sampled[0], 0, 1, x.shape[sampled[0]] // _SAMPLE_PERIOD).mean(axes)
    distance = (x - guess).reshape([*x.shape, 1])
    is_square = x.node(x.graph.arange(2)).as_float()
    both = (distance * (distance * is_square + (is_square * -1 + 1))).sum(x.axes(axes))
    first, second = (both.slice(-1, place, 1, 1).reshape(guess.shape) for place in (0, 1))
    error = first * (1 / terms)
    return guess + error, (second - first * error).clamp(0, None)


@rule("var.correction")
def _var(result: Result, x: Value, axes: Axes, correction: float | None, keepdim: bool) -> Value:
    degrees = x.terms(axes) - (1 if correction is None else correction)
    if degrees <= 0:
        raise Unsupported("it has no degrees of freedom")
    return _moments(x, axes)[1] * (1 / degrees)


@rule("var_mean.correction")
def _var_mean(result: Result, x: Value, axes: Axes, **options: Any) -> list[Value]:
    return [_var(result, x, axes, **options), x.mean(axes)]


def softmax(x: Value, axis: int) -> Value:
    powers = (x - x.reduce(Combine.MAX, axis)).apply("exp")
    return powers / powers.sum(axis)


@rule("_softmax")
def _softmax(result: Result, x: Value, axis: int, half_to_float: bool) -> Value:
    return softmax(x, axis)


@rule("_log_softmax")
def _log_softmax(result: Result, x: Value, axis: int, half_to_float: bool) -> Value:
    shifted = x - x.reduce(Combine.MAX, axis)
    return shifted - shifted.apply("exp").sum(axis).apply("log")


@rule("logsumexp")
def _logsumexp(result: Result, x: Value, axes: Axes, keepdim: bool) -> Value:
    # An infinite maximum must not be subtracted from itself.
    top = x.as_float().reduce(Combine.MAX, axes).clamp(-3e38, 3e38)
    return (x - top).apply("exp").sum(axes).apply("log") + top


def _running_sum(x: Value, axis: int) -> Value:
    return x.node(x.graph.scan(x.id, axis % x.rank, DType.float32)) if x.rank else x


@rule("cumsum")
def _cumsum(result: Result, x: Value, axis: int, **_: Any) -> Value:
    if result.dtype not in FLOATS:
        raise Unsupported("it sums integers")
    return _running_sum(x.as_float(), axis)


@rule("cumprod")
def _cumprod(result: Result, x: Value, axis: int, **_: Any) -> Value:
    if result.dtype not in FLOATS:
        raise Unsupported("it multiplies integers")
    x = x.as_float()
    flips = _running_sum(x.apply("lt", 0).as_float(), axis) * 0.5
    sign = (flips - flips.apply("floor")) * -4 + 1
    return _running_sum(x.apply("abs").apply("log2"), axis).apply("exp2") * sign


def _normalised(x: Value, axes: Axes, eps: float) -> Value:
    mean, squares = _moments(x, axes)
    return (x - mean) * (squares * (1 / x.terms(axes)) + eps).apply("rsqrt")


def _affine(x: Value, weight: Value | None, bias: Value | None, shape: Sequence[int]) -> Value:
    x = x if weight is None else x * weight.reshape(shape)
    return x if bias is None else x + bias.reshape(shape)


def _by_channel(x: Value) -> list[int]:
    return [x.shape[1]] + [1] * (x.rank - 2)


@rule("native_layer_norm")
def _layer_norm(
    result: Result, x: Value, shape: list[int], weight: Value | None, bias: Value | None, eps: float
) -> list[Value | None]:
    return [_affine(_normalised(x, range(-len(shape), 0), eps), weight, bias, shape), None, None]


@rule("native_group_norm")
def _group_norm(
    result: Result, x: Value, weight: Value | None, bias: Value | None, *sizes: Any
) -> list[Value | None]:
    images, channels, _, groups, eps = sizes
    grouped = x.reshape([images, groups, channels // groups, *x.shape[2:]])
    y = _normalised(grouped, range(2, grouped.rank), eps)
    return [_affine(y, weight, bias, grouped.shape[1:3] + [1] * (x.rank - 2)), None, None]


def _all_but_channels(x: Value) -> list[int]:
    return [0, *range(2, x.rank)]


@rule("_native_batch_norm_legit.no_stats")
def _batch_norm_without_statistics(
    result: Result, x: Value, weight: Value | None, bias: Value | None, *options: Any
) -> list[Value | None]:
    y = _normalised(x, _all_but_channels(x), eps=options[-1])
    return [_affine(y, weight, bias, _by_channel(x)), None, None]


@rule("_native_batch_norm_legit_no_training")
def _batch_norm_by_statistics(
    result: Result, x: Value, weight: Value | None, bias: Value | None, *rest: Any
) -> list[Value | None]:
    mean, variance, _, eps = rest
    shape = _by_channel(x)
    y = (x - mean.reshape(shape)) * (variance.reshape(shape) + eps).apply("rsqrt")
    return [_affine(y, weight, bias, shape), None, None]


@rule("_native_batch_norm_legit_functional")
def _batch_norm(
    result: Result, x: Value, weight: Value | None, bias: Value | None, *rest: Any
) -> list[Value | None]:
    old_mean, old_variance, is_training, momentum, eps = rest
    if not is_training:
        results = _batch_norm_by_statistics(result, x, weight, bias, *rest[:2], momentum, eps)
        return [*results, old_mean, old_variance]
    terms = math.prod(x.shape) // x.shape[1]
    mean, squares = _moments(x, _all_but_channels(x))
    y = (x - mean) * (squares * (1 / terms) + eps).apply("rsqrt")
    return [
        _affine(y, weight, bias, _by_channel(x)),
        None,
        None,
        old_mean * (1 - momentum) + mean.reshape(old_mean.shape) * momentum,
        old_variance * (1 - momentum) + squares.reshape(old_mean.shape) * (momentum / (terms - 1)),
    ]

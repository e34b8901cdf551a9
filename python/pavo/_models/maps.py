"""The elementwise operators.

The activations avoid `where` with a constant branch, through which a contract loses its fields.
"""

import functools
import math
from typing import Any

import torch
from pavo._models.table import Result, rule
from pavo._models.values import FLOATS, Unsupported, Value
from pavo._native import DType

Operand = Value | float

_NORMAL_TAIL = [
    each / math.sqrt(2 * math.pi)
    for each in (1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530)
]


def _as_result(result: Result, x: Operand) -> Value:
    if isinstance(x, Value):
        return x.as_float() if result.dtype in FLOATS else x
    return Value(result.graph, result.graph.constant(float(x), [], _computed_in(result)))


def _computed_in(result: Result) -> DType:
    return DType.float32 if result.dtype in FLOATS else result.dtype


def _plain(function: str, result: Result, *operands: Operand) -> Value:
    if result.dtype in (DType.bool, DType.uint8):
        raise Unsupported(f"it does arithmetic in {result.dtype.name}")
    first, *rest = (_as_result(result, x) for x in operands)
    return first.apply(function, *rest, dtype=_computed_in(result))


def _compare(function: str, result: Result, x: Value, y: Operand) -> Value:
    if x.dtype in FLOATS and not isinstance(y, Value):
        y = _rounded(y, x.dtype)
    return x.apply(function, y)


def _rounded(number: float, dtype: DType) -> float:
    return float(torch.tensor(number, dtype=getattr(torch, dtype.name)))


def _logical(function: str, result: Result, *operands: Value) -> Value:
    if result.dtype != DType.bool:
        raise Unsupported("it works on the bits of integers")
    first, *rest = (operands[0].lift(x).to(DType.bool) for x in operands)
    return first.apply(function, *rest, dtype=DType.bool)


_UNARY = "abs neg exp exp2 log log2 sqrt rsqrt sin cos tanh erf sigmoid floor ceil"
for _name in (*_UNARY.split(), "mul", "div.Tensor", "div.Scalar", "maximum", "minimum"):
    rule(_name)(functools.partial(_plain, _name.partition(".")[0]))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    rule(_name)(functools.partial(_compare, _name))
for _name in ("and", "or", "not"):
    rule(f"logical_{_name}", f"bitwise_{_name}")(functools.partial(_logical, _name))


@rule("add")
def _add(result: Result, x: Operand, y: Operand, alpha: float = 1) -> Value:
    return _plain("add", result, x, y if alpha == 1 else _plain("mul", result, y, alpha))


@rule("sub")
def _sub(result: Result, x: Operand, y: Operand, alpha: float = 1) -> Value:
    return _plain("sub", result, x, y if alpha == 1 else _plain("mul", result, y, alpha))


@rule("reciprocal")
def _reciprocal(result: Result, x: Value) -> Value:
    return _plain("div", result, 1.0, x)


@rule("pow.Tensor_Scalar")
def _power(result: Result, x: Value, exponent: float) -> Value:
    if exponent == 0:
        return _filled(result, 1)
    if exponent == 2:
        return _plain("mul", result, x, x)
    return _plain("power", result, x, exponent)


@rule("pow.Scalar")
def _exponential(result: Result, base: float, x: Value) -> Value:
    if base <= 0 or result.dtype not in FLOATS:
        raise Unsupported("its base is not positive, or its result is an integer")
    return (x.as_float() * math.log2(base)).apply("exp2")


@rule("where")
def _where(result: Result, condition: Value, x: Operand, y: Operand) -> Value:
    x, y = _as_result(result, x), _as_result(result, y)
    return condition.apply("where", x, y, dtype=_computed_in(result))


@rule("clamp", "hardtanh")
def _clamp(result: Result, x: Value, low: Operand | None, high: Operand | None) -> Value:
    return _as_result(result, x).clamp(low, high)


@rule("relu")
def _relu(result: Result, x: Value) -> Value:
    return x.clamp(0, None)


@rule("leaky_relu")
def _leaky_relu(result: Result, x: Value, slope: float) -> Value:
    return x.apply("gt", 0).where(x, x * slope) if slope else x.clamp(0, None)


@rule("expm1")
def _expm1(result: Result, x: Value) -> Value:
    x = x.as_float()
    series = x * (x * (x * (x * (1 / 24) + 1 / 6) + 0.5) + 1)
    return x.apply("abs").apply("lt", 0.05).where(series, x.apply("exp") - 1)


@rule("log1p")
def _log1p(result: Result, x: Value) -> Value:
    x = x.as_float()
    series = x * (x * (x * (x * -0.25 + 1 / 3) - 0.5) + 1)
    return x.apply("abs").apply("lt", 0.03).where(series, (x + 1).apply("log"))


@rule("sign")
def _sign(result: Result, x: Value) -> Value:
    return x.apply("gt", 0).as_float() - x.apply("lt", 0).as_float()


@rule("isnan")
def _isnan(result: Result, x: Value) -> Value:
    return x.apply("ne", x)


@rule("xlogy.Tensor")
def _xlogy(result: Result, x: Value, y: Value) -> Value:
    x, y = x.as_float(), y.as_float()
    is_zero = x.apply("eq", 0).apply("and", y.apply("eq", y), dtype=DType.bool)
    return is_zero.where(x, x * y.apply("log"))


@rule("elu")
def _elu(result: Result, x: Value, alpha: float, scale: float, input_scale: float) -> Value:
    return x.apply("gt", 0).where(x, _expm1(result, x * input_scale) * alpha) * scale


@rule("gelu")
def _gelu(result: Result, x: Value, approximate: str) -> Value:
    if approximate == "tanh":
        return x * (x * (x * x * 0.044715 + 1) * math.sqrt(8 / math.pi)).apply("sigmoid")
    # The normal tail, by Abramowitz and Stegun's 26.2.17, to 7.5e-8. `erf` takes twice as long.
    size = x.as_float().apply("abs")
    t = _reciprocal(result, size * 0.2316419 + 1)
    series = t * _NORMAL_TAIL[0]
    for coefficient in _NORMAL_TAIL[1:]:
        series = (series + coefficient) * t
    tail = series * (size * size * (-0.5 / math.log(2))).apply("exp2")
    return x.clamp(0, None) - size.clamp(None, 30) * tail


@rule("mish")
def _mish(result: Result, x: Value) -> Value:
    """tanh(log(1 + e)) is n / (n + 2), for n = e (e + 2). It is 1 long before n overflows."""
    power = x.as_float().clamp(None, 20).apply("exp")
    n = power * (power + 2)
    return x * (n / (n + 2))


@rule("bernoulli.p")
def _bernoulli(result: Result, like: Value, chance: float, **_: Any) -> Value:
    places = like.node(like.graph.arange(like.terms(None))).reshape(like.shape)
    return (places.apply("uniform", result.draw_seed()) - (1 - chance)).apply("floor") + 1


def dropped(result: Result, x: Value, share: float) -> Value:
    if share == 0:
        return x
    return x * _bernoulli(result, x, 1 - share) * (1 / (1 - share) if share < 1 else 0.0)


@rule("native_dropout")
def _dropout(result: Result, x: Value, share: float, train: bool | None) -> list[Value | None]:
    return [x if train is False else dropped(result, x, share), None]


@rule("_to_copy", "clone", "alias", "detach", "lift_fresh_copy")
def _same(result: Result, x: Value, *_: Any, **__: Any) -> Value:
    return x


@rule("copy")
def _copy(result: Result, target: Value, source: Value, non_blocking: bool) -> Value:
    return source.broadcast(result.shape)


def _filled(result: Result, value: float) -> Value:
    return Value(result.graph, result.graph.constant(float(value), result.shape, result.dtype))


@rule("full", "full_like")
def _full(result: Result, like: Any, value: float, **_: Any) -> Value:
    return _filled(result, value)


@rule("empty", "empty_like", "empty_permuted", "empty_strided", "new_empty")
def _empty(result: Result, *_: Any, **__: Any) -> Value:
    return _filled(result, 0)


@rule("scalar_tensor")
def _scalar_tensor(result: Result, value: float, **_: Any) -> Value:
    return _filled(result, value)


@rule("arange.start_step")
def _arange(result: Result, start: float, end: float, step: float, **_: Any) -> Value:
    steps = Value(result.graph, result.graph.arange(result.shape[0]))
    return _add(result, start, steps, step)

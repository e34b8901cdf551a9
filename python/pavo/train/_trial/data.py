"""The values that are copied between the tests and the candidate.

A copy is built afresh from JSON, so it has the standard behaviour whatever the original's was.
"""

import collections
import datetime
import decimal
import fractions
import importlib
import pathlib
import sys
import uuid
from collections.abc import Callable
from typing import Any


def _pairs(mapping: Any) -> list[Any]:
    return [part for pair in mapping.items() for part in pair]


def _mapping(kind: Any) -> Callable[..., Any]:
    return lambda *parts: kind(dict(zip(parts[::2], parts[1::2], strict=True)))


def _collection(kind: Any) -> Callable[..., Any]:
    return lambda *items: kind(items)


def _spelt(value: Any) -> list[Any]:
    return [str(value)]


def _iso(value: Any) -> list[Any]:
    return [value.isoformat()]


def _named_tuple(name: str, fields: tuple[str, ...], *items: Any) -> Any:
    make: Any = collections.namedtuple
    return make(name, fields)(*items)


def _array(items: Any, dtype: str, shape: tuple[int, ...]) -> Any:
    return importlib.import_module("numpy").array(items, dtype).reshape(shape)


def _tensor(items: Any, dtype: str, shape: tuple[int, ...]) -> Any:
    torch = importlib.import_module("torch")
    return torch.tensor(items, dtype=getattr(torch, dtype.removeprefix("torch."))).reshape(shape)


# For each type, how to take a value apart and how to put it together.
_TYPES: dict[type, tuple[Callable[[Any], Any], Callable[..., Any]]] = {
    **{
        kind: (list, _collection(kind)) for kind in (list, tuple, set, frozenset, collections.deque)
    },
    **{
        kind: (_pairs, _mapping(kind))
        for kind in (dict, collections.OrderedDict, collections.Counter)
    },
    collections.defaultdict: (_pairs, _mapping(dict)),
    int: (lambda value: [hex(value)], lambda digits: int(digits, 16)),
    complex: (lambda value: [value.real, value.imag], complex),
    bytes: (lambda value: [value.hex()], bytes.fromhex),
    bytearray: (lambda value: [value.hex()], bytearray.fromhex),
    range: (lambda value: [value.start, value.stop, value.step], range),
    slice: (lambda value: [value.start, value.stop, value.step], slice),
    datetime.timedelta: (
        lambda span: [span.days, span.seconds, span.microseconds],
        datetime.timedelta,
    ),
    **{
        kind: (_iso, kind.fromisoformat)
        for kind in (datetime.datetime, datetime.date, datetime.time)
    },
    **{
        kind: (_spelt, kind)
        for kind in (decimal.Decimal, fractions.Fraction, uuid.UUID, pathlib.PosixPath)
    },
}
_BUILDERS: dict[str, Callable[..., Any]] = {
    kind.__name__: build for kind, (_, build) in _TYPES.items()
} | {
    "namedtuple": _named_tuple,
    "ndarray": _array,
    "Tensor": _tensor,
}


def _is_a(value: Any, module: str, name: str) -> bool:
    """Without importing the module."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def take_apart(value: Any) -> tuple[str, list[Any]] | None:
    """The name of its type and its parts, or None if it is not data."""
    kind = type(value)
    if kind in _TYPES:
        return kind.__name__, _TYPES[kind][0](value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return "namedtuple", [kind.__name__, value._fields, *value]
    for module, name in (("numpy", "ndarray"), ("torch", "Tensor")):
        if _is_a(value, module, name):
            return name, [value.tolist(), str(value.dtype), tuple(value.shape)]
    return None


def put_together(name: str, parts: list[Any]) -> Any:
    return _BUILDERS[name](*parts)


def as_builtin(value: Any) -> Any:
    """A NumPy scalar, or an instance of a subclass of `str`, `int` or `float`, as a plain one."""
    if _is_a(value, "numpy", "generic"):
        return value.item()
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float):
        return float.__float__(value)
    return int.__int__(value) if isinstance(value, int) and type(value) is not bool else value


def is_mutable(value: Any) -> bool:
    return isinstance(value, list | dict | set | bytearray) or type(value).__name__ in (
        "ndarray",
        "Tensor",
    )


def overwrite(original: Any, changed: Any) -> None:
    """Gives an argument the contents that the other side left in its copy."""
    if isinstance(original, dict | set):
        original.clear()
        original.update(changed)
    else:
        original[slice(None) if isinstance(original, list | bytearray) else ...] = changed

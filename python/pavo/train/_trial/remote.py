"""The stand-in for an object that lives in the other process."""

import asyncio
import operator
from collections.abc import Callable, Generator
from typing import Any, Protocol


class Asker(Protocol):
    def ask(self, operation: str, target: "Remote", /, *operands: Any, **keywords: Any) -> Any: ...


async def _awaited(awaitable: Any) -> Any:
    return await awaitable


def _equal(own: Any, other: Any) -> bool:
    """An object that equals anything is taken to equal nothing."""
    return bool(own == other) and not own == object()


_ORDERS = ("lt", "le", "gt", "ge")
_ARITHMETIC = (
    "add",
    "sub",
    "mul",
    "matmul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "and",
    "or",
    "xor",
)
_PLAIN: dict[str, Callable[..., Any]] = {
    **{each.__name__: each for each in (len, iter, next, bool, str, repr, hash, reversed, abs)},
    **{name: getattr(operator, name) for name in ("getitem", "setitem", "delitem", "neg")},
    "int": int,
    "float": float,
    "call": lambda function, /, *operands, **keywords: function(*operands, **keywords),
    "enter": lambda manager: manager.__enter__(),
    "instancecheck": lambda kind, value: isinstance(value, kind),
    "getattr": getattr,
    "setattr": setattr,
    "delattr": delattr,
}
OPERATIONS: dict[str, Callable[..., Any]] = {
    **_PLAIN,
    **{name: getattr(operator, f"__{name}__") for name in (*_ORDERS, *_ARITHMETIC)},
    "eq": _equal,
    "contains": lambda own, item: item in own and object() not in own,
    "exit": lambda manager, error: manager.__exit__(error and type(error), error, None),
    "await": lambda awaitable: asyncio.run(_awaited(awaitable)),
}


class Remote:
    """It never lets its owner compare it with data, for that would let a candidate judge itself."""

    __slots__ = ("_peer", "_number")
    _peer: Asker
    _number: int

    def __init__(self, peer: Asker, number: int) -> None:
        object.__setattr__(self, "_peer", peer)
        object.__setattr__(self, "_number", number)

    def __eq__(self, other: object) -> bool:
        return self is other or (
            type(other) is Remote and self._peer.ask("eq", self, other) is True
        )

    def __contains__(self, item: object) -> bool:
        try:
            items = self._peer.ask("iter", self)
        except TypeError:
            return self._peer.ask("contains", self, item) is True
        return any(each == item for each in items)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        # It may not swallow a failed assertion, or the news that it has itself failed.
        is_own = isinstance(error, Exception) and not isinstance(error, AssertionError)
        return bool(self._peer.ask("exit", self, error if is_own else None)) and is_own

    def __await__(self) -> Generator[None, None, Any]:
        yield
        return self._peer.ask("await", self)


def _forwarded(name: str) -> Callable[..., Any]:
    def forward(self: Remote, /, *operands: Any, **keywords: Any) -> Any:
        # pytest and NumPy look for such attributes, and must not be told what the object is.
        if (
            name == "getattr"
            and operands[0].startswith(("__", "_pytest"))
            and operands[0] != "__name__"
        ):
            raise AttributeError(operands[0])
        is_mixed = name not in _PLAIN and type(operands[0]) is not Remote
        # A vector may be scaled, but `result - expected` must not be the candidate's to work out.
        if is_mixed and name in (*_ORDERS, "add", "sub"):
            return NotImplemented
        result = self._peer.ask(name, self, *operands, **keywords)
        return NotImplemented if is_mixed and type(result) is not Remote else result

    return forward


for _name in (*_PLAIN, *_ORDERS, *_ARITHMETIC):
    setattr(Remote, f"__{_name}__", _forwarded(_name))

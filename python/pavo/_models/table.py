"""How each ATen operator becomes nodes. The rules are in the modules that `lower` imports."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from pavo._models.values import Value
from pavo._native import DType, Graph


class Result(NamedTuple):
    """What PyTorch says of an operator's first result. The caller gives it this shape and dtype."""

    graph: Graph
    shape: list[int]
    dtype: DType
    draw_seed: Callable[[], Value]
    """An integer that is new in each call of the model."""


Rule = TypeVar("Rule", bound=Callable[..., Any])

RULES: dict[str, Callable[..., Any]] = {}


def rule(*names: str) -> Callable[[Rule], Rule]:
    """The function takes a `Result`, and then the operator's arguments.

    A name with no overload stands for all of them. Of several results, one that is None must not
    be used by the model.
    """

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register

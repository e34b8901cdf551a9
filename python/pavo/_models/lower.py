"""From a graph of ATen operators to the compiler's graph."""

import operator
import re
from typing import Any, Protocol

import torch
from pavo._models import maps, products, reductions, views  # noqa: F401  They fill in `RULES`.
from pavo._models.table import RULES, Result
from pavo._models.values import Foreign, Unsupported, Value, dtype_of
from pavo._native import Graph
from torch import fx
from torch.utils._pytree import tree_leaves

# Their rules are better than PyTorch's decompositions of them.
_KEPT_WHOLE = "triu tril logsumexp mish roll xlogy.Tensor scaled_dot_product_attention".split()
# PyTorch leaves these whole, though it can make them of indexing.
_RESAMPLINGS = "nearest1d nearest2d nearest3d linear1d bilinear2d trilinear3d".split()
_ONLY_CHECKS = "_assert_tensor_metadata"


class Host(Protocol):
    """The Python code around the kernels."""

    def draw_seed(self) -> Value: ...

    def leave_in_pytorch(self, node: fx.Node, values: dict[fx.Node, Any], complaint: str) -> Any:
        """Returns the operator's results, or raises an error with the complaint."""


def decompositions() -> Any:
    table = torch.export.default_decompositions()
    for name in _KEPT_WHOLE:
        packet, _, overload = name.partition(".")
        table.pop(getattr(getattr(torch.ops.aten, packet), overload or "default"), None)
    resamplings = [getattr(torch.ops.aten, f"upsample_{name}") for name in _RESAMPLINGS]
    table.update(torch._decomp.get_decompositions(resamplings))
    return table


def _line_of(node: fx.Node) -> str:
    """The innermost line that is not PyTorch's own."""
    frames = re.findall(r'File "(.*)", line (\d+), in .*\n *(.*)', node.stack_trace or "")
    own = [frame for frame in frames if not frame[0].startswith(torch.__path__[0])]
    return "\n  --> {}:{}\n   | {}".format(*own[-1]) if own else ""


def _complaint(node: fx.Node, reason: str) -> str:
    original = node.meta.get("original_aten", node.target)
    return f"`{original}` is not supported: {reason}{_line_of(node)}"


def _all_arguments(node: fx.Node) -> tuple[list[Any], dict[str, Any]]:
    """With the defaults, and by position unless they are keyword-only."""
    positional, keywords = list(node.args), {}
    for each in node.target._schema.arguments[len(positional) :]:
        value = node.kwargs.get(each.name, each.default_value)
        if each.kwarg_only:
            keywords[each.name] = value
        else:
            positional.append(value)
    return positional, keywords


def _as_declared(value: Value | None, declared: torch.Tensor) -> Value | None:
    return value and value.reshape(declared.shape).to(dtype_of(declared.dtype))


def _apply(graph: Graph, node: fx.Node, values: dict[fx.Node, Any], host: Host) -> Any:
    if node.target is operator.getitem:
        return values[node.args[0]][node.args[1]]
    name = str(node.target).removeprefix("aten.")
    if name.startswith(_ONLY_CHECKS):
        return None
    rule = RULES.get(name) or RULES.get(name.partition(".")[0])
    if rule is None:
        raise Unsupported(f"there is no kernel for `{node.target}`")
    declared = node.meta["val"]
    is_single = isinstance(declared, torch.Tensor)
    first = declared if is_single else declared[0]
    positional, keywords = fx.node.map_arg(_all_arguments(node), values.__getitem__)
    for each in tree_leaves([positional, keywords]):
        if isinstance(each, Foreign):
            raise Unsupported(each.reason)
    result = Result(graph, list(first.shape), dtype_of(first.dtype), host.draw_seed)
    found = rule(result, *positional, **keywords)
    if is_single:
        return _as_declared(found, declared)
    for user in node.users:
        if found[user.args[1]] is None:
            raise Unsupported(f"result {user.args[1]} of `{node.target}` is used")
    return [_as_declared(*pair) for pair in zip(found, declared, strict=True)]


def lower(graph: Graph, model: fx.Graph, values: dict[fx.Node, Any], host: Host) -> list[Any]:
    """Returns the outputs. `values` has the placeholders; the others are added to it."""
    for node in model.nodes:
        if node.op != "call_function":
            continue
        try:
            values[node] = _apply(graph, node, values, host)
        except (Unsupported, ValueError) as error:
            values[node] = host.leave_in_pytorch(node, values, _complaint(node, str(error)))
    return list(fx.node.map_arg(model.output_node().args[0], values.__getitem__))

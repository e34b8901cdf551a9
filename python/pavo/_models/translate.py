"""From a module and example inputs to kernels, and the statements that launch them."""

import keyword
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from pavo._models import refusal
from pavo._models.capture import export
from pavo._models.lower import lower
from pavo._models.values import Foreign, Unsupported, Value, dtype_of
from pavo._native import DType, Graph, Launch, helpers
from torch.export.graph_signature import InputKind, InputSpec, OutputKind
from torch.utils import _pytree as pytree


@dataclass
class Translation:
    launches: list[Launch] = field(default_factory=list)
    """Of kernels, and so without those that are only views."""
    kernels: dict[str, str] = field(default_factory=dict)
    """The definition of each."""
    plans: dict[str, str] = field(default_factory=dict)
    """For each kernel that the optimiser has changed."""
    statements: list[str] = field(default_factory=list)
    """The body of `forward`."""
    fallbacks: list[str] = field(default_factory=list)
    """Why each operator that stays in PyTorch does."""
    is_random: bool = False

    def definitions(self) -> list[str]:
        kernels = list(self.kernels.values())
        return used_helpers("".join(kernels)) + kernels


def used_helpers(source: str) -> list[str]:
    return [text for name, text in helpers.items() if f"{name}(" in source]


class _Name(str):
    def __repr__(self) -> str:
        return str(self)


def _attribute(path: str) -> str:
    spelling = "self"
    for name in path.split("."):
        is_plain = name.isidentifier() and not keyword.iskeyword(name)
        spelling = f"{spelling}.{name}" if is_plain else f"getattr({spelling}, {name!r})"
    return spelling


def _view(shape: list[int], wanted: list[int]) -> str:
    return "" if shape == wanted else f".view({tuple(wanted)})"


def _is_attribute(model: torch.nn.Module, path: str) -> bool:
    owner, _, name = path.rpartition(".")
    return hasattr(model.get_submodule(owner), name)


def _literal(graph: Graph, spec: InputSpec, tensor: torch.Tensor) -> Value:
    if tensor.numel() != 1:
        raise Unsupported("`forward` makes a tensor from a list; register it as a buffer")
    with torch._subclasses.fake_tensor.unset_fake_temporarily():
        number = float(getattr(tensor, "constant", tensor))
    return Value(graph, graph.constant(number, list(tensor.shape), dtype_of(tensor.dtype)))


class _Translator:
    def __init__(
        self, model: torch.nn.Module, arguments: dict[str, Any], allows_fallback: bool
    ) -> None:
        self._model, self._graph = model, Graph()
        self._exported = export(model, list(arguments.values()))
        self._arguments, self._allows_fallback = arguments, allows_fallback
        self._result = Translation()
        self._names: dict[int, str] = {}
        self._targets: dict[str, str] = {}
        self._inputs: set[int] = set()
        self._variables = 0
        self._device = ""
        self._calls_of_pytorch: list[tuple[int, str, torch.fx.Node, Any]] = []
        """Each with a node that is later than its operands, and earlier than its results."""

    def translate(self, first_number: int) -> Translation:
        result = self._result
        outputs = lower(self._graph, self._exported.graph, self._placeholders(), self)
        needed = pytree.tree_leaves([outputs, [call[-1] for call in self._calls_of_pytorch]])
        ids = [x.id for x in needed if isinstance(x, Value)]
        launches = self._graph.write_kernels(ids, first_number)
        last_use = {id: launch for launch in launches for id in launch.inputs}
        for launch in launches:
            self._call_pytorch(before=launch.output)
            result.statements += self._call(launch)
            dead = {id for id in launch.inputs if last_use[id] is launch} - {*ids, *self._inputs}
            if dead:
                result.statements.append("del " + ", ".join(self._names[id] for id in sorted(dead)))
        self._call_pytorch(before=math.inf)
        result.statements += self._ending(outputs)
        result.launches = [launch for launch in launches if launch.kernel]
        result.kernels = {launch.kernel: launch.source for launch in launches if launch.source}
        return result

    def draw_seed(self) -> Value:
        id = self._graph.input([1], DType.int64)
        self._names[id] = self._new_variable()
        self._result.is_random = True
        self._result.statements.append(
            f"{self._names[id]} = torch.randint(1 << 32, (1,), device={self._device})"
        )
        return Value(self._graph, id)

    def leave_in_pytorch(
        self, node: torch.fx.Node, values: dict[torch.fx.Node, Any], complaint: str
    ) -> Any:
        if not isinstance(node.target, torch._ops.OpOverload):
            raise refusal(complaint)
        if not self._allows_fallback:
            raise refusal(f"{complaint}\n   = hint: --allow-fallback leaves it in PyTorch")
        self._result.fallbacks.append(complaint)
        name, place = self._new_variable(), self._graph.constant(0, [], DType.bool)
        operands = torch.fx.node.map_arg((node.args, node.kwargs), values.__getitem__)
        self._calls_of_pytorch.append((place, name, node, operands))
        declared = node.meta.get("val")
        if isinstance(declared, list | tuple):
            return [self._receive(f"{name}[{number}]", x) for number, x in enumerate(declared)]
        return self._receive(name, declared)

    def _receive(self, spelling: str, example: Any) -> Value | Foreign:
        """What PyTorch holds in this variable."""
        try:
            if not isinstance(example, torch.Tensor) or not all(
                isinstance(extent, int) and extent > 0 for extent in example.shape
            ):
                raise Unsupported("an operand is empty, or its size depends on data")
            id = self._graph.input(list(example.shape), dtype_of(example.dtype))
        except Unsupported as error:
            return Foreign(spelling, str(error))
        self._names[id] = spelling
        self._inputs.add(id)
        return Value(self._graph, id)

    def _spelt(self, x: Any) -> Any:
        """Something whose `repr` is the code for it."""
        if isinstance(x, Value | Foreign):
            return _Name(self._names[x.id] if isinstance(x, Value) else x.spelling)
        if isinstance(x, torch.device):
            return _Name(self._device)
        if isinstance(x, list | tuple):
            return [self._spelt(each) for each in x]
        return _Name(f"float('{x}')") if isinstance(x, float) and not math.isfinite(x) else x

    def _call_pytorch(self, before: float) -> None:
        while self._calls_of_pytorch and self._calls_of_pytorch[0][0] < before:
            _, name, node, (positional, keywords) = self._calls_of_pytorch.pop(0)
            operands = [repr(self._spelt(x)) for x in positional]
            operands += [f"{key}={self._spelt(x)!r}" for key, x in keywords.items()]
            self._result.statements += [
                "with torch.no_grad():",
                f"    {name} = torch.ops.{node.target}({', '.join(operands)})",
            ]

    def _placeholders(self) -> dict[torch.fx.Node, Any]:
        values: dict[torch.fx.Node, Any] = {}
        arguments = iter(self._arguments.items())
        nodes = self._exported.graph.find_nodes(op="placeholder")
        for node, spec in zip(nodes, self._exported.graph_signature.input_specs, strict=True):
            if spec.kind == InputKind.USER_INPUT:
                name, example = next(arguments)
                self._targets[node.name] = name
            elif spec.kind != InputKind.CONSTANT_TENSOR or _is_attribute(self._model, spec.target):
                name, example = _attribute(spec.target), node.meta["val"]
                self._targets[spec.target] = name
            else:
                values[node] = _literal(self._graph, spec, self._exported.constants[spec.target])
                continue
            if isinstance(example, torch.Tensor) and node.users:
                values[node] = self._receive(name, example)
                self._device = self._device or f"{name}.device"
        if not self._device:
            raise Unsupported("it reads no tensor")
        return values

    def _new_variable(self) -> str:
        name = f"t{self._variables}"
        self._variables += 1
        while name in self._arguments:
            name += "_"
        return name

    def _call(self, launch: Launch) -> list[str]:
        operands = []
        for id, taken_as in zip(launch.inputs, launch.input_shapes, strict=True):
            operand = self._names[id] + (".detach().contiguous()" if id in self._inputs else "")
            operands.append(operand + _view(self._graph.shape(id), taken_as))
        name = self._names[launch.output] = self._new_variable()
        shape = self._graph.shape(launch.output)
        if not launch.kernel:
            return [f"{name} = {operands[0]}"]
        if not operands:
            dtype = self._graph.dtype(launch.output).name
            return [
                f"{name} = torch.empty({tuple(shape)}, dtype=torch.{dtype}, device={self._device})",
                f"{launch.kernel}({name}.view({launch.shape}))",
            ]
        return [f"{name} = {launch.kernel}({', '.join(operands)}){_view(launch.shape, shape)}"]

    def _ending(self, outputs: Sequence[Any]) -> list[str]:
        statements, returned = [], []
        for value, spec in zip(outputs, self._exported.graph_signature.output_specs, strict=True):
            name = self._spelt(value)
            if spec.kind == OutputKind.USER_OUTPUT:
                returned.append(name)
            else:
                statements.append(f"{self._targets[spec.target]}.detach().copy_({name})")
        structure = pytree.tree_unflatten(returned, self._exported.call_spec.out_spec)
        return [*statements, f"return {structure!r}"]


def translate(
    model: torch.nn.Module,
    arguments: dict[str, Any],
    first_number: int,
    allows_fallback: bool = False,
) -> Translation:
    """`arguments` are by the variables that hold them. Kernels are numbered from `first_number`."""
    try:
        return _Translator(model, arguments, allows_fallback).translate(first_number)
    except Unsupported as error:
        raise refusal(f"the model is not supported: {error}") from None

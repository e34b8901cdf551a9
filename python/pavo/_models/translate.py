"""From a module and example inputs to kernels, and the statements that launch them."""

import keyword
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from pavo._models import refusal
from pavo._models.lower import decompositions, lower
from pavo._models.values import Unsupported, Value, dtype_of
from pavo._native import DType, Graph, Launch, helpers
from torch.export.graph_signature import InputKind, InputSpec, OutputKind
from torch.utils import _pytree as pytree


@dataclass
class Translation:
    launches: list[Launch] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)
    """The body of `forward`."""
    is_random: bool = False

    def definitions(self) -> list[str]:
        kernels = [launch.source for launch in self.launches if launch.source]
        used = [text for name, text in helpers.items() if f"{name}(" in "".join(kernels)]
        return used + kernels


class _Name(str):
    def __repr__(self) -> str:
        return str(self)


def _export(
    model: torch.nn.Module, inputs: Sequence[Any], decomposes: bool = True
) -> torch.export.ExportedProgram:
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            exported = torch.export.export(model, tuple(inputs))
            return exported.run_decompositions(decompositions()) if decomposes else exported
    except Exception as error:
        reason = type(error).__name__ + ": " + str(error).strip().partition("\n")[0]
        raise refusal(f"torch.export cannot capture the model: {reason}") from error


def depends_on_mode(model: torch.nn.Module, inputs: Sequence[Any]) -> bool:
    modes = {module: module.training for module in model.modules()}
    try:
        first, second = (_export(model.train(mode), inputs, False) for mode in (False, True))
        return str(first.graph) != str(second.graph)
    finally:
        for module, mode in modes.items():
            module.training = mode


def _attribute(path: str) -> str:
    spelling = "self"
    for name in path.split("."):
        is_plain = name.isidentifier() and not keyword.iskeyword(name)
        spelling = f"{spelling}.{name}" if is_plain else f"getattr({spelling}, {name!r})"
    return spelling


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
    def __init__(self, model: torch.nn.Module, arguments: dict[str, Any]) -> None:
        self._model, self._graph = model, Graph()
        self._exported = _export(model, list(arguments.values()))
        self._arguments = arguments
        self._names: dict[int, str] = {}
        self._targets: dict[str, str] = {}
        self._inputs: set[int] = set()
        self._seeds: list[str] = []

    def translate(self, first_number: int) -> Translation:
        outputs = lower(self._graph, self._exported.graph, self._placeholders(), self._draw_seed)
        ids = [x.id for x in outputs if isinstance(x, Value)]
        launches = self._graph.write_kernels(ids, first_number)
        result = Translation(launches, list(self._seeds), is_random=bool(self._seeds))
        last_use = {id: launch for launch in result.launches for id in launch.inputs}
        for launch in result.launches:
            result.statements += self._call(launch)
            dead = {id for id in launch.inputs if last_use[id] is launch} - {*ids, *self._inputs}
            if dead:
                result.statements.append("del " + ", ".join(self._names[id] for id in sorted(dead)))
        result.statements += self._ending(outputs)
        return result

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
                id = self._graph.input(list(example.shape), dtype_of(example.dtype))
                values[node], self._names[id] = Value(self._graph, id), name
        self._inputs.update(self._names)
        if not self._inputs:
            raise Unsupported("it reads no tensor")
        return values

    @property
    def _device(self) -> str:
        return f"{self._names[min(self._inputs)]}.device"

    def _new_variable(self, id: int) -> str:
        name = f"t{len(self._names) - len(self._inputs)}"
        while name in self._arguments:
            name += "_"
        self._names[id] = name
        return name

    def _draw_seed(self) -> Value:
        id = self._graph.input([1], DType.int64)
        self._seeds.append(
            f"{self._new_variable(id)} = torch.randint(1 << 32, (1,), device={self._device})"
        )
        return Value(self._graph, id)

    def _call(self, launch: Launch) -> list[str]:
        operands = []
        for id in launch.inputs:
            operand = self._names[id] + (".detach().contiguous()" if id in self._inputs else "")
            operands.append(operand if self._graph.shape(id) else f"{operand}.view(1)")
        name = self._new_variable(launch.output)
        shape = self._graph.shape(launch.output)
        if not operands:
            dtype = self._graph.dtype(launch.output).name
            return [
                f"{name} = torch.empty({tuple(shape)}, dtype=torch.{dtype}, device={self._device})",
                f"{launch.kernel}({name}.view({launch.shape}))",
            ]
        view = "" if shape == launch.shape else f".view({tuple(shape)})"
        return [f"{name} = {launch.kernel}({', '.join(operands)}){view}"]

    def _ending(self, outputs: Sequence[Any]) -> list[str]:
        statements, returned = [], []
        for value, spec in zip(outputs, self._exported.graph_signature.output_specs, strict=True):
            name = _Name(self._names[value.id]) if isinstance(value, Value) else value
            if spec.kind == OutputKind.USER_OUTPUT:
                returned.append(name)
            else:
                statements.append(f"{self._targets[spec.target]}.detach().copy_({name})")
        structure = pytree.tree_unflatten(returned, self._exported.call_spec.out_spec)
        return [*statements, f"return {structure!r}"]


def translate(model: torch.nn.Module, arguments: dict[str, Any], first_number: int) -> Translation:
    """`arguments` are by the variables that hold them. Kernels are numbered from `first_number`."""
    try:
        return _Translator(model, arguments).translate(first_number)
    except Unsupported as error:
        raise refusal(f"the model is not supported: {error}") from None

"""`register`, which makes an operator of PyTorch's from a user's kernel."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from pavo._frameworks import LIBRARY_NAMES
from pavo._kernel import Kernel
from pavo.ops._library import Operator
from pavo.ops._operands import check_number, refuse, unit_stride
from torch import Tensor
from torch.autograd.graph import increment_version
from torch.fx.experimental.symbolic_shapes import guard_or_true


class _Parameter(NamedTuple):
    name: str
    kind: str  # "In", "Out", "InOut" or a scalar's dtype.
    optional: bool
    has_default: bool
    default: float | None

    def scalar_type(self) -> type:
        return bool if self.kind == "bool" else int if self.kind[0] in "iu" else float

    def schema(self, position: int) -> str:
        if self.kind in ("In", "InOut"):
            alias = f"(a{position}!)" if self.kind == "InOut" else ""
            return f"Tensor{alias}{'?' if self.optional else ''} {self.name}"
        spelling = {bool: "bool", int: "SymInt", float: "float"}[self.scalar_type()]
        return f"{spelling} {self.name}"


class _Signature:
    """An operator takes the kernel's inputs and scalars, and returns its outputs."""

    def __init__(self, kernel: Kernel, constants: dict[str, int]) -> None:
        description = kernel._describe(constants)
        parameters = [_Parameter(*each) for each in description["parameters"]]
        self.name = kernel.__name__
        self.arguments = [each for each in parameters if each.kind != "Out"]
        self.names = [each.name for each in self.arguments]
        self.outputs = [p.name for p in parameters if p.kind == "Out" and not p.has_default]
        self.defaults = {
            each.name: None if each.default is None else each.scalar_type()(each.default)
            for each in self.arguments
            if each.has_default
        }
        self._instances = description["instances"]
        outputs_by_inputs: dict[str, list[Any]] = {}
        for tensors in self._instances:
            inputs = [(name, tensors[name]) for name in self.names if name in tensors]
            if all(name in tensors for name in self.outputs):
                outputs = [tensors[name] for name in self.outputs]
                if outputs_by_inputs.setdefault(repr(inputs), outputs) != outputs:
                    refuse(f"the inputs of `{self.name}` do not determine its outputs' types")

    def schema(self) -> str:
        arguments = ", ".join(each.schema(i) for i, each in enumerate(self.arguments))
        results = ", ".join("Tensor" for _ in self.outputs)
        return f"({arguments}) -> {results if len(self.outputs) == 1 else f'({results})'}"

    def bind(self, positional: Sequence[Any], keywords: dict[str, Any]) -> list[Any]:
        given = {**self.defaults, **keywords}
        rest = self.names[len(positional) :]
        if (
            len(positional) > len(self.names)
            or any(name not in rest for name in keywords)
            or any(name not in given for name in rest)
        ):
            refuse(
                f"`{self.name}` takes the arguments {', '.join(self.names)}, once each",
                "its `pv.Const`s were fixed by `ops.register`",
            )
        values = [*positional, *(given[name] for name in rest)]
        for parameter, value in zip(self.arguments, values, strict=True):
            if parameter.kind not in ("In", "InOut"):
                check_number(parameter.name, value)
        return values

    def new_outputs(self, *arguments: Any) -> Any:
        inputs = {n: x for n, x in zip(self.names, arguments, strict=True) if isinstance(x, Tensor)}
        shapes = {name: x.shape for name, x in inputs.items()}

        def evaluate(extents: Sequence[str]) -> list[Any]:
            # The compiler wrote these expressions, over nothing but the shapes.
            functions = {"min": torch.sym_min, "max": torch.sym_max}
            return [eval(extent, functions, shapes) for extent in extents]

        for tensors in self._instances:
            if tensors.keys() != {*inputs, *self.outputs} or any(
                x.dtype != _dtype(tensors[name][0]) or x.ndim != len(tensors[name][1])
                for name, x in inputs.items()
            ):
                continue
            if all(
                guard_or_true(actual == wanted)
                for name, x in inputs.items()
                for actual, wanted in zip(x.shape, evaluate(tensors[name][1]), strict=True)
            ):
                like = next(iter(inputs.values()))
                described = [tensors[name] for name in self.outputs]
                return _packed([like.new_empty(evaluate(e), dtype=_dtype(t)) for t, e in described])
        given = ", ".join(f"{name}: {x.dtype} {tuple(x.shape)}" for name, x in inputs.items())
        refuse(f"`{self.name}` does not take these tensors: {given}")


def _dtype(name: str) -> Any:
    return getattr(torch, LIBRARY_NAMES[name])


def _packed(outputs: Sequence[Tensor]) -> Any:
    return None if not outputs else outputs[0] if len(outputs) == 1 else tuple(outputs)


def register(
    name: str, kernel: Kernel, backward: Callable[..., Any] | None = None, **constants: int
) -> Callable[..., Any]:
    """Registers a kernel as `torch.ops.NAMESPACE.NAME`, for a `name` of "NAMESPACE::NAME".

    The returned function takes the kernel's inputs and scalars, and returns its outputs.
    `backward(*grads, *arguments)` gets a gradient for each output and the call's arguments. It
    returns a gradient, or None, for each tensor parameter that is an input.
    """
    parts = name.split("::") if isinstance(name, str) else []
    if len(parts) != 2 or not all(part.isidentifier() for part in parts):
        refuse(f"an operator cannot be named {name!r}", 'write "namespace::name"')
    if not isinstance(kernel, Kernel):
        refuse(f"`kernel` must be a `@pv.kernel` function, but is a `{type(kernel).__name__}`")
    signature = _Signature(kernel, {key: int(value) for key, value in constants.items()})
    kinds = [each.kind for each in signature.arguments]
    if "In" not in kinds and "InOut" not in kinds:
        refuse(f"`{kernel.__name__}` has no input, so nothing says which device it runs on")
    if "InOut" in kinds and backward is not None:
        refuse(f"`{kernel.__name__}` updates a tensor in place, so it cannot have a gradient")

    def run(*arguments: Any) -> Any:
        given = {}
        for parameter, value in zip(signature.arguments, arguments, strict=True):
            copies = parameter.kind == "In" and isinstance(value, Tensor)
            given[parameter.name] = unit_stride(value) if copies else value
        outputs = kernel(**given, **constants)
        for kind, value in zip(kinds, arguments, strict=True):
            if kind == "InOut" and value is not None:
                increment_version(value)
        # A tracer takes the outputs to be dense, and the kernel may have padded their rows.
        outputs = [outputs] if isinstance(outputs, Tensor) else outputs or []
        return _packed([each.contiguous() for each in outputs])

    operator = Operator(name, signature.schema(), run, mutates="InOut" in kinds)
    operator.fake(signature.new_outputs)
    if backward is not None:
        _differentiate(operator, kinds, backward)

    def call(*positional: Any, **keywords: Any) -> Any:
        return operator(*signature.bind(positional, keywords))

    return call


def _differentiate(operator: Operator, kinds: Sequence[str], backward: Callable[..., Any]) -> None:
    tensors = [i for i, kind in enumerate(kinds) if kind == "In"]

    def save(ctx: Any, inputs: Sequence[Any], output: Any) -> None:
        ctx.save_for_backward(*(inputs[i] for i in tensors))
        ctx.scalars = [None if i in tensors else value for i, value in enumerate(inputs)]

    def gradients(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        saved = dict(zip(tensors, ctx.saved_tensors, strict=True))
        results = backward(*grads, *(saved.get(i, value) for i, value in enumerate(ctx.scalars)))
        results = results if isinstance(results, (tuple, list)) else (results,)
        if len(results) != len(tensors):
            refuse(f"`backward` must return {len(tensors)} gradients, but returned {len(results)}")
        by_position = dict(zip(tensors, results, strict=True))
        return tuple(by_position.get(i) for i in range(len(kinds)))

    operator.differentiate(gradients, save)

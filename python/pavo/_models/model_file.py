"""A file that has `Model`, `get_inputs` and `get_init_inputs`, and the `ModelNew` added to it."""

import contextlib
import inspect
import re
import runpy
import sys
import textwrap
import tokenize
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pavo._models import refusal
from pavo._models.capture import depends_on_mode
from pavo._models.translate import Translation, translate
from pavo._models.tuning import tune_by_estimate
from pavo._native import helpers
from pavo.errors import Error
from torch._subclasses.fake_tensor import FakeTensorMode

_NEEDED = "Model", "get_inputs", "get_init_inputs"
_ADDED = "ModelNew", "pv", *helpers

_CLASS = '''\
class ModelNew(Model):
    """`Model` in proved kernels, for the shapes of `get_inputs`. It has no gradients."""

    @functools.wraps(Model.__init__)
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        given = inspect.signature(Model).bind(*args, **kwargs)
        given.apply_defaults()
        if repr([getattr(x, "shape", x) for x in given.arguments.values()]) != {arguments!r}:
            raise pv.ArgumentError("ModelNew was made for the arguments of get_init_inputs")

    def forward{signature}:
{body}
'''


class Written(NamedTuple):
    source: str
    translation: Translation


@contextlib.contextmanager
def running(path: Path) -> Iterator[None]:
    """The user's code, which may import the files beside it."""
    sys.path.insert(0, str(path.parent))
    try:
        yield
    except Error:
        raise
    except Exception as error:
        raise refusal(f"`{path}` raised {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(path.parent))


def _constructor_arguments(model_class: type, arguments: Sequence[Any]) -> str:
    given = inspect.signature(model_class).bind(*arguments)
    given.apply_defaults()
    return repr([getattr(x, "shape", x) for x in given.arguments.values()])


def _plain_signature(model: torch.nn.Module) -> inspect.Signature:
    signature = inspect.signature(type(model).forward)
    parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    if any(p.kind != p.POSITIONAL_OR_KEYWORD for p in parameters) or parameters[0].name != "self":
        raise refusal("`forward` must take `self` and plain parameters, with no `*`, `**` or `/`")
    return inspect.Signature(parameters)


def _guard(condition: str, made_for: str) -> list[str]:
    return [
        f"if {condition}:",
        f"    raise pv.ArgumentError({'ModelNew was made for ' + made_for!r})",
    ]


def _guards(model: torch.nn.Module, arguments: dict[str, Any]) -> list[str]:
    """For all that the capture took as fixed."""
    lines = []
    for name, value in arguments.items():
        if isinstance(value, torch.Tensor):
            shape = tuple(value.shape)
            lines += _guard(
                f"{name}.shape != {shape} or str({name}.dtype) != {str(value.dtype)!r}",
                f"`{name}` of shape {shape} and {value.dtype}",
            )
        elif isinstance(value, int | float | str | None):
            lines += _guard(f"{name} != {value!r}", f"{name}={value!r}")
        else:
            raise refusal(f"`{name}` is a {type(value).__name__}, not a tensor, number or string")
    if depends_on_mode(model, list(arguments.values())):
        modes = [each.training for each in model.modules()]
        lines += _guard(
            f"[each.training for each in self.modules()] != {modes}",
            "the modes that its constructor leaves, so `train` and `eval` cannot change them",
        )
    return lines


def cast(inputs: Sequence[Any], dtype: torch.dtype | None) -> list[Any]:
    return [
        x.to(dtype) if isinstance(x, torch.Tensor) and x.is_floating_point() else x for x in inputs
    ]


def _shapes_only(names: dict[str, Any], dtype: torch.dtype | None) -> tuple[Any, list[Any], str]:
    """The model, its inputs and its constructor's arguments, with no memory for their tensors."""
    with FakeTensorMode(allow_non_fake_inputs=True):
        arguments = names["get_init_inputs"]()
        model = names["Model"](*arguments)
        for module in model.modules():
            for name, x in list(module.named_parameters(recurse=False)):
                setattr(module, name, torch.nn.Parameter(*cast([x.detach()], dtype), False))
            for name, x in list(module.named_buffers(recurse=False)):
                setattr(module, name, *cast([x], dtype))
            # torch.export would want the values of a tensor that is a plain attribute.
            for name, x in list(vars(module).items()):
                if isinstance(x, torch.Tensor):
                    delattr(module, name)
                    module.register_buffer(name, x, persistent=False)
        inputs = cast(names["get_inputs"](), dtype)
    return model, inputs, _constructor_arguments(names["Model"], arguments)


def with_new_model(
    path: Path,
    dtype: torch.dtype | None = None,
    allows_fallback: bool = False,
    tune: Callable[[Translation], None] = tune_by_estimate,
) -> Written:
    """`dtype` is given to the model and its inputs as by `.to(dtype)`."""
    with running(path):
        with tokenize.open(path) as file:
            original = file.read()
        names = runpy.run_path(str(path))
        for name in _NEEDED:
            if name not in names:
                raise refusal(f"`{path}` does not define `{name}`")
        for name in _ADDED:
            if name in names:
                raise refusal(f"`{path}` defines `{name}`, which the result needs for itself")
        model, inputs, constructed_with = _shapes_only(names, dtype)
        signature = _plain_signature(model)
        given = signature.bind(model, *inputs)
    given.apply_defaults()
    arguments = dict(list(given.arguments.items())[1:])
    guards = _guards(model, arguments)
    numbers = [int(found[1]) for name in names if (found := re.search(r"_(\d+)$", name))]
    translation = translate(model, arguments, max(numbers, default=-1) + 1, allows_fallback)
    tune(translation)
    body = textwrap.indent("\n".join(guards + translation.statements), " " * 8)
    parts = [
        original.rstrip() + "\n",
        "import functools\nimport inspect\n\nimport pavo as pv\nimport torch\n",
        *translation.definitions(),
        _CLASS.format(arguments=constructed_with, signature=signature, body=body),
    ]
    return Written("\n\n".join(parts), translation)

"""The back end of `torch.compile(model, backend="pavo")`."""

import hashlib
import linecache
import logging
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import torch
from pavo._models.translate import Translation, translate
from pavo._models.tuning import tune_by_estimate
from pavo.errors import ArgumentError

_log = logging.getLogger("pavo")


def load(translation: Translation, parameters: Sequence[str]) -> Callable[..., Any]:
    """`forward`, which takes the module and then these parameters."""
    body = textwrap.indent("\n".join(translation.statements), "    ")
    forward = f"def forward({', '.join(['self', *parameters])}):\n{body}\n"
    source = "\n\n".join(["import pavo as pv\nimport torch\n", *translation.definitions(), forward])
    path = f"<pavo model {hashlib.sha256(source.encode()).hexdigest()[:12]}>"
    # A kernel is compiled from its text. With no time of change, `linecache` never drops it.
    linecache.cache[path] = len(source), None, source.splitlines(keepends=True), path
    names: dict[str, Any] = {"__name__": __name__}
    exec(compile(source, path, "exec"), names)
    function: Callable[..., Any] = names["forward"]
    return function


def _kind_of(x: Any) -> Any:
    if not isinstance(x, torch.Tensor):
        return x
    return x.shape, x.dtype, x.device, x.requires_grad and torch.is_grad_enabled()


def _compiled(model: torch.fx.GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
    tensors = [x for x in inputs if isinstance(x, torch.Tensor)]
    arguments = {f"x{number}": x for number, x in enumerate(inputs)}
    if torch.is_grad_enabled() and any(x.requires_grad for x in tensors):
        reason = "it needs gradients; call it under `torch.no_grad()`"
    elif len({x.device for x in tensors}) > 1:
        reason = "its tensors are on several devices"
    else:
        try:
            translation = translate(model, arguments, 0, allows_fallback=True)
        except ArgumentError as error:
            reason = str(error).removeprefix("error[usage]: ")
        else:
            for complaint in translation.fallbacks:
                _log.warning("an operator stays in PyTorch: %s", complaint)
            tune_by_estimate(translation)
            return load(translation, list(arguments))
    _log.warning("a graph stays in PyTorch: %s", reason)
    return type(model).__call__


def compile_graph(model: torch.fx.GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
    """Kernels are written at the first call with each set of shapes."""
    known: dict[tuple[Any, ...], Callable[..., Any]] = {}

    def run(*inputs: Any) -> Any:
        key = tuple(map(_kind_of, inputs))
        if key not in known:
            known[key] = _compiled(model, inputs)
        return known[key](model, *inputs)

    return run

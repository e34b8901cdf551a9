"""Whether a written `ModelNew` does what its `Model` does."""

import copy
import runpy
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pavo._models.compare import difference, is_finite
from pavo._models.model_file import cast, with_new_model
from pavo._models.translate import Translation
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

_DRAWS = 12
_STANDARD_ERRORS = 6
_DROPOUTS = [
    getattr(owner, name)
    for owner in (torch, functional)
    for name in dir(owner)
    if "dropout" in name and not name.startswith(("_", "native"))
]


class Verdict(NamedTuple):
    fault: str | None = None
    is_constant: bool = False
    was_compared: bool = True
    """False if PyTorch's own result is never finite."""


class WithoutDropout(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Callable[..., Any], _: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function in _DROPOUTS:
            return args[0] if args else kwargs["input"]
        if function is functional.scaled_dot_product_attention:
            args = (*args[:4], 0.0, *args[5:]) if len(args) > 4 else args
            kwargs = {key: x for key, x in (kwargs or {}).items() if key != "dropout_p"}
        return function(*args, **kwargs or {})


def load(path: Path, dtype: torch.dtype | None, device: str) -> tuple[Any, Any, list[Any]]:
    """The model, its `ModelNew`, and their inputs. From now on, PyTorch does not use TF32."""
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    names = runpy.run_path(str(path))

    def construct(name: str) -> Any:
        torch.manual_seed(1)  # A tensor that is a plain attribute is in no state dict.
        return names[name](*arguments).to(device, dtype)

    with torch.device(device):
        arguments = names["get_init_inputs"]()
        old, new = construct("Model"), construct("ModelNew")
        new.load_state_dict(old.state_dict())
        inputs = [x.to(device) if isinstance(x, Tensor) else x for x in names["get_inputs"]()]
    return old, new, cast(inputs, dtype)


def _floats(values: Sequence[Any]) -> list[Tensor]:
    return [x for x in values if isinstance(x, Tensor) and x.is_floating_point()]


def _trials(inputs: Sequence[Any]) -> Iterator[str]:
    """As the optimiser's validator does, this refills the inputs with other spreads."""
    yield "the task's own"
    for x in _floats(inputs):
        x.normal_()
    yield "signed"


def _results(model: Any, inputs: Sequence[Any], changed: Sequence[int]) -> list[Tensor]:
    """The outputs, then the inputs that it updates in place, for which it is given copies."""
    given = [x.clone() if place in changed else x for place, x in enumerate(inputs)]
    found = tree_leaves([model(*given), [given[place] for place in changed]])
    return [x for x in found if isinstance(x, Tensor)]


def _changed_inputs(model: Any, inputs: Sequence[Any]) -> list[int]:
    versions = [getattr(x, "_version", 0) for x in inputs]
    model(*inputs)
    return [place for place, x in enumerate(inputs) if getattr(x, "_version", 0) != versions[place]]


def compare(old: Any, new: Any, inputs: Sequence[Any]) -> Verdict:
    """Each is compared with the model in a wider type. The inputs are overwritten."""
    is_narrow = any(x.element_size() < 4 for x in _floats([*inputs, *old.parameters()]))
    wide = torch.float32 if is_narrow else torch.float64
    changed = _changed_inputs(copy.deepcopy(old), inputs)
    reference = copy.deepcopy(old).to(wide)
    constants = []
    for trial in _trials(inputs):
        exact = _results(reference, cast(inputs, wide), changed)
        # Both are called in any case, so that their statistics keep in step with the reference's.
        ours, eager = (_results(model, inputs, changed) for model in (new, old))
        if all(map(is_finite, exact)):
            constants.append(all(x.numel() > 1 and x.min() == x.max() for x in exact))
            for outputs in zip(ours, eager, exact, strict=True):
                if fault := difference(*outputs):
                    return Verdict(f"on {trial} inputs, {fault}")
        del exact, ours, eager
    return Verdict(None, bool(constants) and all(constants), bool(constants))


def _draws(model: Any, inputs: Sequence[Any], plain: Sequence[Tensor]) -> list[tuple[float, ...]]:
    """Of each output: its mean, its distance from `plain` and its last draw, and its zeros."""
    rows, last = [], plain
    for _ in range(_DRAWS + 1):
        outputs = [x.float() for x in _floats(tree_leaves(model(*copy.deepcopy(inputs))))]
        measures = [
            (x.mean(), *((x - y).square().mean().sqrt() for y in others), (x == 0).float().mean())
            for x, *others in zip(outputs, plain, last, strict=True)
        ]
        rows.append([float(each) for each in tree_leaves(measures)])
        last = outputs
    return list(zip(*rows[1:], strict=True))


def compare_in_distribution(old: Any, new: Any, inputs: Sequence[Any]) -> str | None:
    """With live dropout: what differs by more than chance and rounding allow."""
    with WithoutDropout():
        plain = _floats(tree_leaves(copy.deepcopy(old)(*copy.deepcopy(inputs))))
    ours, theirs = (_draws(model, inputs, plain) for model in (new, old))
    words = "mean", "distance from the result without dropout", "change between calls", "zeros"
    for number, (a, b) in enumerate(zip(ours, theirs, strict=True)):
        output, word = plain[number // len(words)], words[number % len(words)]
        scale = 1 if word == "zeros" else float(output.float().square().mean().sqrt())
        chance = ((statistics.variance(a) + statistics.variance(b)) / _DRAWS) ** 0.5
        found, wanted = statistics.fmean(a), statistics.fmean(b)
        allowed = _STANDARD_ERRORS * chance + 2 * torch.finfo(output.dtype).eps * scale
        if not abs(found - wanted) <= allowed:
            return f"with dropout, its {word} is {found:.3g}, and PyTorch's {wanted:.3g}"
    return None


def validate(
    model: Path, answer: Path, translation: Translation, dtype: torch.dtype | None, device: str
) -> Verdict:
    """A model with live dropout must match with it off, and in distribution with it on."""
    if not translation.is_random:
        return compare(*load(answer, dtype, device))
    with WithoutDropout(), tempfile.TemporaryDirectory(prefix="pavo-") as folder:
        steady = Path(folder, "steady.py")
        source = with_new_model(model, dtype, bool(translation.fallbacks)).source
        steady.write_text(source, encoding="utf-8")
        verdict = compare(*load(steady, dtype, device))
    fault = verdict.fault or compare_in_distribution(*load(answer, dtype, device))
    return verdict._replace(fault=fault)

"""What the operators' tests share: inputs, the bound on error, and verdicts."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pavo.ops
import torch

KERNELS = Path(pavo.ops.__file__).parent / "kernels"
PAVO = shutil.which("pavo", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


def normal(*shape, device, dtype=torch.bfloat16, scale=1.0, mean=0.0):
    """The same values on every device."""
    return (torch.randn(shape) * scale + mean).to(device, dtype)


def assert_accurate(actual, exact, peer, name="the result"):
    """Against `exact`, in float64, `actual` errs at most twice as much as `peer`.

    That holds for the largest error and for the root mean square. A peer can be lucky on a few
    elements, so it is taken to err at least as much as one rounding to the dtype may.
    """
    assert exact.dtype == torch.float64
    assert (actual.shape, actual.dtype) == (exact.shape, peer.dtype), name
    rounding = torch.finfo(actual.dtype).eps / 2
    actual, exact, peer = (
        each.detach().to(actual.device).double() for each in (actual, exact, peer)
    )
    finite = exact.isfinite()
    torch.testing.assert_close(actual[~finite], exact[~finite], equal_nan=True)
    actual, exact, peer = actual[finite], exact[finite], peer[finite]
    assert actual.isfinite().all(), f"{name} has elements that are not finite, or were not written"
    assert peer.isfinite().all(), f"the peer of {name} is not finite, and bounds nothing"
    if exact.numel() == 0:
        return
    for measure, order, share in (("largest", torch.inf, 1.0), ("root mean square", 2, 0.5)):
        ours, theirs, size = (
            each.norm(order).item() for each in (actual - exact, peer - exact, exact)
        )
        bound = 2 * max(theirs, share * rounding * size)
        assert ours <= bound, f"{name}: {measure} error {ours:.3g}, and the peer's {theirs:.3g}"


def assert_matches(ours, reference, *inputs, peer=None, gradients=False):
    """`ours(*inputs)` is as accurate as `peer(*inputs)`, and with `gradients` so are those.

    `reference` is run in float64. It is also the peer by default, in the inputs' own dtypes. The
    functions return a tensor or a tuple of them.
    """

    def is_float(value):
        return isinstance(value, torch.Tensor) and value.is_floating_point()

    weights = []

    def evaluate(function, convert):
        given = [
            convert(x.detach()).requires_grad_(gradients) if is_float(x) else x for x in inputs
        ]
        outputs = function(*given)
        outputs = outputs if isinstance(outputs, tuple) else (outputs,)
        results = {f"output {i}": output for i, output in enumerate(outputs)}
        if gradients:
            if not weights:
                weights.extend(normal(*y.shape, device=y.device, dtype=y.dtype) for y in outputs)
            leaves = {f"gradient {i}": x for i, x in enumerate(given) if is_float(x)}
            seeds = [weight.to(y.dtype) for weight, y in zip(weights, outputs, strict=True)]
            grads = torch.autograd.grad(outputs, list(leaves.values()), seeds)
            results.update(zip(leaves, grads, strict=True))
        return results

    actual = evaluate(ours, lambda x: x)
    exact = evaluate(reference, torch.Tensor.double)
    peers = evaluate(peer or reference, lambda x: x)
    assert actual.keys() == exact.keys()
    for name in exact:
        assert_accurate(actual[name], exact[name], peers[name], name)


def check(path, kernel=None, constants=None):
    """The report of `pavo check --json`."""
    command = [PAVO, "check", "--json", str(path), *(["--kernel", kernel] if kernel else [])]
    for name, value in (constants or {}).items():
        command += ["-D", f"{name}={int(value) if isinstance(value, bool) else value}"]
    return json.loads(subprocess.run(command, capture_output=True, text=True).stdout)


def remarks(report):
    """The findings and undecided obligations, a line for each."""
    entries = list(report["findings"])
    for kernel in report["kernels"]:
        entries += kernel["findings"] + kernel["undecided"]
    return "\n".join(f"{x['kind']} at line {x.get('line')}: {x['message']}" for x in entries)


def assert_proved(file, kernel=None, **constants):
    """Of a file in `pavo/ops/kernels`."""
    report = check(KERNELS / file, kernel, constants)
    assert report["verdict"] == "proved", remarks(report)

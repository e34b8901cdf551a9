"""The steps of `pavo optimize` of a model: write, tune, prove, compare, report."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from pavo._models import DTYPE_NAMES, refusal, tuning
from pavo._models.model_file import running, with_new_model
from pavo._models.translate import Translation
from pavo._models.validate import validate

_DEFAULT_BUDGET = 300
_WRONG_STATUS = 1


def _device(options: argparse.Namespace) -> str | None:
    """The simulator is too slow for most models, so it is used only when asked for."""
    if options.device in (None, "none"):
        return "cuda" if options.device is None and torch.cuda.is_available() else None
    kind, _, index = options.device.partition(":")
    gpus = [str(each) for each in range(torch.cuda.device_count())]
    if options.device != "cpu" and (kind != "cuda" or (index or "0") not in gpus):
        raise refusal(f"there is no device `{options.device}`; PyTorch sees {len(gpus)} GPU(s)")
    return str(options.device)


def _report(output: Path, translation: Translation, device: str | None) -> dict[str, Any]:
    promises = {launch.kernel: launch.has_promise for launch in translation.launches}
    return {
        "version": 1,
        "output": str(output),
        "kernels": [
            {"name": name, "has_promise": has_promise, "plan": translation.plans.get(name, "")}
            for name, has_promise in promises.items()
        ],
        "launches": len(translation.launches),
        "fallbacks": translation.fallbacks,
        "compared_on": device,
    }


def _print(report: dict[str, Any], was_searched: bool) -> None:
    device = report["compared_on"]
    tested = f"matches PyTorch on {device}" if device else "not compared with PyTorch"
    print(f"{report['output']}: proved, and {tested}")
    print(f"  kernels: {len(report['kernels'])}, launches: {report['launches']}")
    for kernel in report["kernels"]:
        if kernel["plan"]:
            print(f"  {kernel['name']}{'' if was_searched else ', by estimate'}: {kernel['plan']}")
    if bare := [kernel["name"] for kernel in report["kernels"] if not kernel["has_promise"]]:
        print(f"  proved only safe, since no promise describes them: {', '.join(bare)}")
    for complaint in report["fallbacks"]:
        print(f"  stays in PyTorch, unproved: {complaint}")


def optimize(options: argparse.Namespace, command: str) -> int:
    device = _device(options)
    searches = options.budget is not None or bool(options.flags)

    def tune(translation: Translation) -> None:
        if searches:
            budget = _DEFAULT_BUDGET if options.budget is None else options.budget
            tuning.search(
                translation, command, budget, options.flags + ["--device", device or "auto"]
            )
        else:
            tuning.tune_by_estimate(translation)

    dtype = options.dtype and getattr(torch, DTYPE_NAMES[options.dtype])
    source, translation = with_new_model(options.file, dtype, options.allow_fallback, tune)
    if not translation.kernels:
        raise refusal("the model computes nothing that a kernel can, so it has none")
    output = options.output.resolve()
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=".pavo-") as folder:
        draft = Path(folder, output.name)
        draft.write_text(source, encoding="utf-8")
        checked = subprocess.run([command, "check", draft], capture_output=True, text=True)
        if checked.returncode != 0:
            print(checked.stdout + checked.stderr, file=sys.stderr)
            print(f"error: a kernel is not proved, so `{output}` is not written", file=sys.stderr)
            return checked.returncode
        if device is not None:
            with running(options.file):
                verdict = validate(options.file, draft, translation, dtype, device)
            if verdict.fault:
                print(f"error: {verdict.fault}, so `{output}` is not written", file=sys.stderr)
                return _WRONG_STATUS
            device = device if verdict.was_compared else None
        draft.replace(output)
    report = _report(options.output, translation, device)
    if options.json:
        print(json.dumps(report))
    else:
        _print(report, searches)
    return 0

"""One task: written as kernels and proved, then compared with PyTorch, then timed."""

import copy
import functools
import runpy
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pavo._bench.kernelbench.compare import difference, is_finite
from pavo._bench.kernelbench.records import Record
from pavo._models.model_file import cast, with_new_model
from pavo.errors import ArgumentError
from torch.utils._pytree import tree_leaves

_BURST_SECONDS = 0.02
_ROUNDS = 3


class Task(NamedTuple):
    path: Path
    answer: Path
    dtype: torch.dtype
    device: str
    command: str
    """The `pavo` command."""


def _load(task: Task) -> tuple[Any, Any, list[Any]]:
    """The model, its `ModelNew`, and their inputs."""
    # Neither side uses TF32.
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    names = runpy.run_path(str(task.answer))
    with torch.device(task.device):
        arguments = names["get_init_inputs"]()
        old, new = (names[name](*arguments).to(task.dtype) for name in ("Model", "ModelNew"))
        new.load_state_dict(old.state_dict())
        return old, new, cast(names["get_inputs"](), task.dtype)


def _compare(task: Task, record: Record) -> None:
    old, new, inputs = _load(task)
    wide = torch.float64 if task.dtype == torch.float32 else torch.float32
    reference = copy.deepcopy(old).to(wide)
    constants = []
    for trial in ("the task's own", "signed"):
        for x in inputs:
            if trial == "signed" and isinstance(x, torch.Tensor) and x.is_floating_point():
                x.normal_()
        exact = tree_leaves(reference(*cast(inputs, wide)))
        if not all(map(is_finite, exact)):
            continue
        constants.append(all(x.numel() > 1 and x.min() == x.max() for x in exact))
        for outputs in zip(
            tree_leaves(new(*inputs)), tree_leaves(old(*inputs)), exact, strict=True
        ):
            if fault := difference(*outputs):
                record.outcome, record.message = "wrong", f"on {trial} inputs, {fault}"
                return
        del exact, outputs
    if not constants:
        record.outcome, record.message = "failed", "PyTorch's own result is never finite"
    record.is_constant = bool(constants) and all(constants)


def answer(task: Task, record: Record) -> bool:
    """Writes the answer. Returns whether it is proved, and can be compared."""
    start = time.monotonic()
    try:
        source, translation = with_new_model(task.path, task.dtype)
    except ArgumentError as error:
        record.outcome, record.message = "unsupported", str(error).removeprefix("error[usage]: ")
        return False
    task.answer.write_text(source, encoding="utf-8")
    checked = subprocess.run([task.command, "check", task.answer], capture_output=True, text=True)
    record.proved, record.seconds_to_answer = checked.returncode == 0, time.monotonic() - start
    if not record.proved:
        record.outcome, record.message = "unproved", checked.stderr + checked.stdout
    elif translation.is_random:
        record.outcome, record.message = "random", "its dropout is live, so it is not compared"
    return record.outcome == "valid"


def validate(task: Task, record: Record) -> None:
    if answer(task, record):
        _compare(task, record)


def _seconds(call: Callable[[], Any], calls: int) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    for _ in range(calls):
        call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1000 / calls


def measure(task: Task, record: Record) -> None:
    """The two alternate. The task's answer must be written."""
    old, new, inputs = _load(task)
    sides = [functools.partial(model, *inputs) for model in (new, old)]
    for side in sides:
        side()
    calls = [int(_BURST_SECONDS / _seconds(side, 1)) + 1 for side in sides]
    rounds = [list(map(_seconds, sides, calls)) for _ in range(_ROUNDS)]
    record.microseconds, record.eager_microseconds = (
        1e6 * statistics.median(times) for times in zip(*rounds, strict=True)
    )

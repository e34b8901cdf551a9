"""One task: written as kernels and proved, then compared with PyTorch, then timed."""

import contextlib
import functools
import math
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pavo._bench.kernelbench.records import Record
from pavo._models import validate as validation
from pavo._models.model_file import with_new_model
from pavo._models.translate import Translation
from pavo.errors import ArgumentError

_BURST_SECONDS = 0.02
_ROUNDS = 3
_COPIES = 11
_BYTES_OF_A_PROCESS = 3 << 30


class Task(NamedTuple):
    path: Path
    answer: Path
    dtype: torch.dtype
    device: str
    command: str
    """The `pavo` command."""
    against_compile: bool
    """Whether it is also timed against `torch.compile`."""


def answer(task: Task, record: Record) -> Translation | None:
    """Writes the answer. Returns None unless it is proved."""
    start = time.monotonic()
    try:
        source, translation = with_new_model(task.path, task.dtype)
    except ArgumentError as error:
        record.outcome, record.message = "unsupported", str(error).removeprefix("error[usage]: ")
        return None
    task.answer.write_text(source, encoding="utf-8")
    checked = subprocess.run([task.command, "check", task.answer], capture_output=True, text=True)
    record.proved, record.seconds_to_answer = checked.returncode == 0, time.monotonic() - start
    if not record.proved:
        record.outcome, record.message = "unproved", checked.stderr + checked.stdout
    return translation if record.proved else None


def bytes_to_validate(task: Task, translation: Translation) -> int:
    """A guess, from the largest tensor: both sides' copies, the reference's, and temporaries."""
    shapes = [shape for each in translation.launches for shape in (each.shape, *each.input_shapes)]
    largest = max(map(math.prod, shapes), default=0)
    return int(_COPIES * largest * task.dtype.itemsize) + _BYTES_OF_A_PROCESS


def validate(task: Task, record: Record, translation: Translation) -> None:
    verdict = validation.validate(task.path, task.answer, translation, task.dtype, task.device)
    record.is_constant = verdict.is_constant
    if verdict.fault:
        record.outcome, record.message = "wrong", verdict.fault
    elif not verdict.was_compared:
        record.outcome, record.message = "failed", "PyTorch's own result is never finite"
    elif task.against_compile:
        # This fills Inductor's cache, beside the other workers, before anything is timed.
        old, _, inputs = validation.load(task.answer, task.dtype, task.device)
        with contextlib.suppress(torch._dynamo.exc.TorchDynamoException):
            torch.compile(old)(*inputs)


def _seconds(call: Callable[[], Any], calls: int) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    for _ in range(calls):
        call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1000 / calls


def measure(task: Task, record: Record) -> None:
    """The sides take turns. The task's answer must be written."""
    old, new, inputs = validation.load(task.answer, task.dtype, task.device)
    sides = [functools.partial(model, *inputs) for model in (new, old)]
    if task.against_compile:
        torch.compiler.reset()
        compiled = functools.partial(torch.compile(old), *inputs)
        try:
            compiled()
            sides.append(compiled)
        except torch._dynamo.exc.TorchDynamoException as error:
            record.message = f"torch.compile fails with {type(error).__name__}"
    for side in sides:
        side()
    calls = [int(_BURST_SECONDS / _seconds(side, 1)) + 1 for side in sides]
    rounds = [list(map(_seconds, sides, calls)) for _ in range(_ROUNDS)]
    medians = [1e6 * statistics.median(times) for times in zip(*rounds, strict=True)]
    record.microseconds, record.eager_microseconds = medians[:2]
    record.compiled_microseconds = medians[2] if len(medians) > 2 else None

"""Validates each task in a process of its own, so that a hang or a device fault costs one task.

A process writes and proves its answer at once, but then waits until the device has room for it.
"""

import contextlib
import dataclasses
import math
import multiprocessing
import os
import time
from collections.abc import Collection, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

from pavo._bench.kernelbench.records import Record
from pavo._bench.kernelbench.task import Task, answer, bytes_to_validate, validate


@dataclasses.dataclass
class _Running:
    process: Any
    pipe: Connection
    record: Record
    deadline: float
    wanted_bytes: int = 0
    held_bytes: int = 0


def _work(task: Task, record: Record, pipe: Connection) -> None:
    try:
        if translation := answer(task, record):
            pipe.send((record, bytes_to_validate(task, translation)))
            pipe.recv()
            validate(task, record, translation)
    except Exception as error:
        record.outcome, record.message = "failed", f"{type(error).__name__}: {error}"
    pipe.send(record)


def _result(running: _Running) -> Record | None:
    """None while it has yet to end."""
    try:
        if running.pipe.poll():
            message = running.pipe.recv()
            if isinstance(message, Record):
                return message
            running.record, running.wanted_bytes = message
            running.deadline = math.inf
    except (EOFError, ConnectionError):
        return dataclasses.replace(running.record, outcome="failed", message="its process died")
    is_late = time.monotonic() > running.deadline
    return dataclasses.replace(running.record, outcome="timed-out") if is_late else None


def _admit(running: Collection[_Running], room: float, seconds: float) -> None:
    """One that needs more than all the room runs alone."""
    for each in running:
        if not each.wanted_bytes:
            continue
        held = sum(other.held_bytes for other in running)
        if held and held + each.wanted_bytes > room:
            continue
        each.held_bytes, each.wanted_bytes = each.wanted_bytes, 0
        each.deadline = time.monotonic() + seconds
        with contextlib.suppress(ConnectionError):
            each.pipe.send(None)


def validate_all(
    jobs: Sequence[tuple[Task, Record]], workers: int, room: float, seconds: float
) -> Iterator[Record]:
    """`room` is in bytes. Answering has so many `seconds`, and so has comparing."""
    # So that the server's imports leave CUDA untouched, and its forks can use it.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "torch._dynamo", "torch.export._trace"])
    waiting = list(jobs)
    running: list[_Running] = []
    while waiting or running:
        while waiting and len(running) < workers:
            task, record = waiting.pop(0)
            pipe, theirs = context.Pipe()
            process = context.Process(target=_work, args=(task, record, theirs), daemon=True)
            process.start()
            theirs.close()
            running.append(_Running(process, pipe, record, time.monotonic() + seconds))
        wait([each.pipe for each in running], timeout=1)
        for each in list(running):
            if result := _result(each):
                each.process.join(0 if result.outcome == "timed-out" else 1)
                each.process.kill()
                each.process.join()
                each.pipe.close()
                running.remove(each)
                yield result
        _admit(running, room, seconds)

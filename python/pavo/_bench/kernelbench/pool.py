"""Validates each task in a process of its own, so that a hang or a device fault costs one task."""

import dataclasses
import multiprocessing
import os
import time
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple

from pavo._bench.kernelbench.records import Record
from pavo._bench.kernelbench.task import Task, validate


class _Running(NamedTuple):
    process: Any
    record: Record
    deadline: float


def _work(task: Task, record: Record, results: Connection) -> None:
    try:
        validate(task, record)
    except Exception as error:
        record.outcome, record.message = "failed", f"{type(error).__name__}: {error}"
    results.send(record)


def _result(pipe: Connection, running: _Running) -> Record:
    try:
        if not pipe.poll():
            return dataclasses.replace(running.record, outcome="timed-out")
        record: Record = pipe.recv()
        return record
    except EOFError:
        return dataclasses.replace(running.record, outcome="failed", message="its process died")
    finally:
        running.process.kill()
        running.process.join()
        pipe.close()


def validate_all(
    jobs: Sequence[tuple[Task, Record]], workers: int, seconds: float
) -> Iterator[Record]:
    # So that the server's imports leave CUDA untouched, and its forks can use it.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "torch._dynamo", "torch.export._trace"])
    waiting = list(jobs)
    running: dict[Connection, _Running] = {}
    while waiting or running:
        while waiting and len(running) < workers:
            task, record = waiting.pop(0)
            pipe, results = context.Pipe(duplex=False)
            process = context.Process(target=_work, args=(task, record, results), daemon=True)
            process.start()
            results.close()
            running[pipe] = _Running(process, record, time.monotonic() + seconds)
        ready = wait(running, timeout=1)
        for pipe, each in list(running.items()):
            if pipe in ready or time.monotonic() > each.deadline:
                yield _result(pipe, running.pop(pipe))

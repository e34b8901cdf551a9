"""Finds the tasks, and takes each through the steps that the results file lacks."""

import argparse
import math
import random
import re
import subprocess
import tempfile
from pathlib import Path

import torch
from pavo._bench.kernelbench import records, report
from pavo._bench.kernelbench.pool import validate_all
from pavo._bench.kernelbench.records import Record
from pavo._bench.kernelbench.task import Task, answer, measure
from pavo._models import DTYPE_NAMES, refusal


def _find(options: argparse.Namespace) -> dict[str, Path]:
    folder = options.folder / "KernelBench"
    paths = [
        path for level in options.level or (1, 2) for path in folder.glob(f"level{level}/*.py")
    ]
    paths.sort(key=lambda path: (path.parent, *map(int, re.findall(r"^\d+", path.name)), str(path)))
    found = {f"{path.parent.name}/{path.stem}": path for path in paths}
    names = [name for name in found if any(part in name for part in options.only or [""])]
    number, shards = options.shard
    if not names[number - 1 :: shards]:
        raise refusal(f"no task in `{folder}` is of the chosen levels, names and shard")
    return {name: found[name] for name in names[number - 1 :: shards]}


def _sample(folder: Path, count: int) -> set[str]:
    """From levels 1 and 2, and the same for every shard and choice of tasks."""
    paths = sorted(folder.glob("KernelBench/level[12]/*.py"))
    random.Random(0).shuffle(paths)
    return {f"{path.parent.name}/{path.stem}" for path in paths[:count]}


def _commit(folder: Path) -> str:
    if (folder / ".git").exists():
        found = subprocess.run(["git", "-C", folder, "rev-parse", "HEAD"], capture_output=True)
        if found.returncode == 0:
            return found.stdout.decode().strip()
    return "an unknown commit"


class _Run:
    def __init__(self, options: argparse.Namespace, command: str, answers: Path) -> None:
        self._options = options
        self._has_gpu = torch.cuda.is_available()
        card = torch.cuda.get_device_name() if self._has_gpu else "the simulator"
        self._setting = _commit(options.folder), options.dtype, card
        dtype, device = (
            getattr(torch, DTYPE_NAMES[options.dtype]),
            "cuda" if self._has_gpu else "cpu",
        )
        sample = _sample(options.folder, options.compiled if self._has_gpu else 0)
        self._tasks = {
            name: Task(
                path, answers / f"answer_{number}.py", dtype, device, command, name in sample
            )
            for number, (name, path) in enumerate(_find(options).items())
        }
        self._known = {
            each.task: each
            for each in records.read(options.results)
            if (each.commit, each.dtype, each.card) == self._setting
        }

    def complete(self) -> list[Record]:
        names = [name for name in self._tasks if name not in self._known]
        # Neighbours tend to be equally large, and would wait for each other's memory.
        random.Random(0).shuffle(names)
        self._validate(self._validate(names, self._options.workers), 1)
        if self._has_gpu:
            for name in self._tasks:
                self._measure(self._known[name])
        return [self._known[name] for name in self._tasks]

    def _keep(self, record: Record) -> None:
        self._known[record.task] = record
        records.append(self._options.results, record)
        print(report.line(record), flush=True)

    def _validate(self, names: list[str], workers: int) -> list[str]:
        """Returns the tasks whose failure may be the other workers' fault."""
        jobs = [(self._tasks[name], Record(name, *self._setting)) for name in names]
        again = []
        room = torch.cuda.mem_get_info()[0] if self._has_gpu else math.inf
        for record in validate_all(jobs, workers, room, self._options.timeout):
            if workers > 1 and record.outcome in ("failed", "timed-out"):
                again.append(record.task)
            else:
                self._keep(record)
        return again

    def _measure(self, record: Record) -> None:
        if record.outcome != "valid" or record.speedup is not None:
            return
        task = self._tasks[record.task]
        if task.answer.exists() or answer(task, record):
            measure(task, record)
        self._keep(record)


def run(options: argparse.Namespace, command: str) -> int:
    options.results.touch()
    with tempfile.TemporaryDirectory(prefix="pavo-") as answers:
        results = _Run(options, command, Path(answers)).complete()
    print("", *report.summary(results), sep="\n")
    return int(any(each.outcome == "wrong" for each in results))

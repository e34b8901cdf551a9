"""What a run is given: its flags, its tasks and its plan."""

import difflib
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pavo.errors import ArgumentError
from pavo.train._adapters import check_task

Task = dict[str, Any]
"""A `prompt`, and the fields that the reward reads."""

_PLAN_VERSION = 1
_MOST_SLOTS = 64  # Without a plan.


@dataclass(frozen=True)
class Seat:
    """One actor that computes."""

    card: str | None = None
    slots: int = _MOST_SLOTS


@dataclass(frozen=True)
class Layout:
    trainers: tuple[Seat, ...] = (Seat(),)
    generators: tuple[Seat, ...] = (Seat(),)


@dataclass(frozen=True)
class Settings:
    model: str
    folder: Path
    steps: int
    batch: int = 32
    group_size: int = 8
    staleness: int = 1
    most_tokens: int = 256
    learning_rate: float = 1e-6
    checkpoint_every: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        if self.group_size < 2:
            raise ArgumentError("a group needs at least 2 rollouts, to compare their rewards")
        if self.batch % self.group_size:
            raise ArgumentError(
                f"a batch of {self.batch} rollouts is not made of whole groups of {self.group_size}"
            )


def _read(path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ArgumentError(f"cannot read `{path}`: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ArgumentError(f"`{path}` is not UTF-8 text") from None


def _is_prompt(prompt: object) -> bool:
    if not isinstance(prompt, list):
        return isinstance(prompt, str) and bool(prompt.strip())
    return bool(prompt) and all(
        isinstance(each, dict) and {"role", "content"} <= each.keys() for each in prompt
    )


def _fault_of(task: Task) -> str | None:
    """What the reward would refuse only when the task came up, or would never notice."""
    for field in {"tests", "contract"} - task.keys():
        for near in difflib.get_close_matches(field, task, cutoff=0.8):
            return f"`{near}` should probably be `{field}`"
    try:
        check_task(task)
    except ArgumentError as error:
        return str(error)
    for field, most in (("alpha", 1), ("seconds", math.inf)):
        value = task.get(field)
        if value is not None and not (isinstance(value, int | float) and 0 <= value <= most):
            return f"`{field}` must be a number from 0 to {most}"
    return None


def read_tasks(path: str) -> list[Task]:
    tasks = []
    for number, line in enumerate(_read(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            task = json.loads(line)
        except json.JSONDecodeError as error:
            raise ArgumentError(f"{path}:{number}: this is not JSON: {error.msg}") from None
        if not isinstance(task, dict) or not _is_prompt(task.get("prompt")):
            raise ArgumentError(
                f"{path}:{number}: a task needs a `prompt`, which is text or a list of messages"
            )
        if fault := _fault_of(task):
            raise ArgumentError(f"{path}:{number}: {fault}")
        tasks.append(task)
    if not tasks:
        raise ArgumentError(f"`{path}` has no tasks")
    return tasks


def read_plan(path: str) -> tuple[Layout, dict[str, int]]:
    """From `pavo cluster plan --json`: its actors, and the settings that it was made for."""
    try:
        plan = json.loads(_read(path))
        if plan["version"] != _PLAN_VERSION:
            raise ArgumentError(f"`{path}`: this Pavo reads plans of version {_PLAN_VERSION}")
        stages, teams = plan["training"]["stages"], plan["generation"]
        if not plan["whole_copies"]:
            raise ArgumentError(
                f"`{path}` may split the model, and `pavo train` keeps all of it on each GPU;"
                " plan with --whole-copies, or for a large job with --export areal or verl"
            )
        cards = [group["card"] for group in plan["nodes"]]
        layout = Layout(
            (Seat(cards[stages[0]["nodes"]]),) * plan["training"]["data"],
            tuple(
                Seat(cards[team["nodes"]], int(team["slots"]))
                for team in teams
                for _ in range(team["replicas"])
            ),
        )
        names = "batch", "group_size", "staleness", "most_tokens"
        return layout, {name: int(plan[name]) for name in names}
    except ArgumentError:
        raise
    except (ValueError, LookupError, TypeError):
        raise ArgumentError(f"`{path}` is not the output of `pavo cluster plan --json`") from None

"""Reward functions with the signatures that TRL, verl and AReaL call.

A task is a row of the data set. One with a `contract` and a `shape` is a kernel's, and may have a
`kernel` and `constants`. Any other is a Python program's, and may have `tests`. Each may have an
`alpha` and `seconds`, and a kernel's a `part` to score: "plan" or "code".
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pavo.errors import ArgumentError
from pavo.train._kernel_reward import kernel_reward
from pavo.train._reward import reward

_FIELDS = ("tests", "contract", "shape", "kernel", "constants", "alpha", "seconds", "part")
_AREAL_SECONDS = 10


def _source_of(tests: object) -> str:
    if tests is None or isinstance(tests, str):
        return tests or ""
    lines = [*tests] if isinstance(tests, Iterable) and not isinstance(tests, Mapping) else [tests]
    if not all(isinstance(line, str) for line in lines):
        raise ArgumentError(f"`tests` must be Python source or a list of it, not {tests!r:.80}")
    return "\n".join(map(str, lines))


def check_task(row: Mapping[str, Any]) -> None:
    """Raises ArgumentError for `tests` or a `part` that no reply could be scored by."""
    if not row.get("contract"):
        _source_of(row.get("tests"))
    if (part := row.get("part")) not in (None, "reward", "plan", "code"):
        raise ArgumentError(f'`part` must be "reward", "plan" or "code", not {part!r}')


def _scores(reply: str, row: Mapping[str, Any]) -> dict[str, float]:
    """verl needs the same keys for every row of a batch, whatever its kind."""
    task = {name: row[name] for name in _FIELDS if row.get(name) is not None}
    check_task(task)
    part, tests = task.pop("part", "reward"), task.pop("tests", None)
    if task.get("contract"):
        kernel = kernel_reward(reply, **{"shape": {}, **task})
        return {
            "score": getattr(kernel, part),
            **{name: getattr(kernel, name) for name in ("quality", "tests", "plan", "code")},
        }
    settings = {name: task[name] for name in ("alpha", "seconds") if name in task}
    program = reward(reply, _source_of(tests) or None, **settings)
    return {
        "score": program.reward,
        "quality": program.quality,
        "tests": program.tests.share if program.tests else 0.0,
        "plan": 0.0,
        "code": program.reward,
    }


def _text_of(completion: str | Sequence[Mapping[str, Any]]) -> str:
    """Of a conversation, the assistant's last message."""
    if isinstance(completion, str):
        return completion
    if not isinstance(completion, Iterable) or not all(isinstance(m, Mapping) for m in completion):
        raise ArgumentError(
            f"a completion must be a str or a list of messages, not {completion!r:.80}"
        )
    own = [
        each.get("content") for each in completion if each.get("role", "assistant") == "assistant"
    ]
    content = (own[-1] if own else None) or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def trl_reward(
    prompts: Sequence[Any] | None = None,
    completions: Sequence[str | Sequence[Mapping[str, Any]]] = (),
    completion_ids: Sequence[Sequence[int]] | None = None,
    **kwargs: Any,
) -> list[float]:
    """For `GRPOTrainer(reward_funcs=...)`, which gives each column as a list."""
    task = {name: value for name, value in kwargs.items() if name in _FIELDS}
    columns = {name: value for name, value in task.items() if isinstance(value, list | tuple)}
    for name, column in columns.items():
        if len(column) != len(completions):
            raise ArgumentError(
                f"`{name}` has {len(column)} rows for {len(completions)} completions"
            )

    def score(index: int) -> float:
        row = task | {name: column[index] for name, column in columns.items()}
        return _scores(_text_of(completions[index]), row)["score"]

    # Each takes a core for mypy and one for its tests.
    with ThreadPoolExecutor(max(len(os.sched_getaffinity(0)) // 2, 1)) as threads:
        return list(threads.map(score, range(len(completions))))


def verl_reward(
    data_source: str,
    solution_str: str,
    ground_truth: Any,
    extra_info: Mapping[str, Any] | None = None,
    **kwargs: Any,
) -> dict[str, float]:
    """For `custom_reward_function`. `ground_truth` is the tests, or a mapping that is the task."""
    task = ground_truth if isinstance(ground_truth, Mapping) else {"tests": ground_truth}
    row = {**kwargs, **_present(task), **_present(extra_info)}
    # Tests under another name would never run, and any clean program would earn the whole reward.
    if task and not {"tests", "contract"} & {*task, *row}:
        raise ArgumentError(f"`ground_truth` has neither `tests` nor `contract`, but {[*task]}")
    return _scores(solution_str, row)


def _present(row: Mapping[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (row or {}).items() if value is not None}


def areal_reward(
    prompt: str,
    completions: str,
    prompt_ids: list[int],
    completion_ids: list[int],
    **kwargs: Any,
) -> float:
    """For `RLVRWorkflow(reward_fn=...)`. By default it answers within AReaL's 15 seconds."""
    return _scores(completions, {"seconds": _AREAL_SECONDS, **_present(kwargs)})["score"]

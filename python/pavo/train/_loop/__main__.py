"""The flags of `pavo train`."""

import argparse
import asyncio
import importlib.util
import math
import os
import secrets
import sys
from collections.abc import Callable
from pathlib import Path

from pavo.errors import ArgumentError, Error
from pavo.train._loop.checkpoints import Checkpoints
from pavo.train._loop.settings import Layout, Settings, read_plan, read_tasks

_COUNTS = {
    "batch": (1, "rollouts in a step"),
    "group_size": (1, "rollouts for each prompt"),
    "staleness": (0, "the most updates between drawing a rollout and training on it"),
    "most_tokens": (1, "in a reply"),
    "checkpoint_every": (1, "so many steps"),
    "seed": (0, "of the tasks' order and of the draws"),
}


def _at_least(least: float, kind: type = int) -> Callable[[str], float]:
    def number(text: str) -> float:
        value: float = kind(text)
        if not least <= value < math.inf:
            raise argparse.ArgumentTypeError(f"it must be at least {least}")
        return value

    return number


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("pavo train", description="Asynchronous GRPO on Ray")
    parser.add_argument("model", metavar="MODEL", help="a Hugging Face name, or a folder")
    parser.add_argument("tasks", metavar="TASKS", help="JSON lines, each with a `prompt`")
    parser.add_argument("-o", "--output", required=True, help="the run's folder; it resumes there")
    parser.add_argument("--steps", required=True, type=_at_least(1), help="in the whole run")
    parser.add_argument("--plan", help="from `pavo cluster plan --json`")
    parser.add_argument("--held-out", help="tasks to score before and after")
    for name, (least, meaning) in _COUNTS.items():
        description = f"{meaning}; {getattr(Settings, name)} by default"
        parser.add_argument("--" + name.replace("_", "-"), type=_at_least(least), help=description)
    parser.add_argument("--learning-rate", type=_at_least(0, float), help="1e-6 by default")
    parser.add_argument("--device", choices=("cpu", "cuda"), help="by default, GPUs if any")
    parser.add_argument("--ray", metavar="ADDRESS", help="of a cluster; by default, a local one")
    return parser.parse_args(arguments)


def _keep_cluster_private() -> None:
    """Whoever can reach a cluster can run code on it. Ray reads these as it is imported."""
    os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # So it keeps to loopback.
    os.environ.setdefault("RAY_AUTH_MODE", "token")
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex())
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")


def _train(flags: argparse.Namespace) -> None:
    layout, planned = read_plan(flags.plan) if flags.plan else (Layout(), {})
    given = {name: getattr(flags, name) for name in (*_COUNTS, "learning_rate")}
    chosen = planned | {name: value for name, value in given.items() if value is not None}
    model = str(Path(flags.model).resolve()) if Path(flags.model).is_dir() else flags.model
    settings = Settings(model, Path(flags.output), flags.steps, **chosen)
    tasks = read_tasks(flags.tasks)
    held_out = read_tasks(flags.held_out) if flags.held_out else []
    # Replies are scored on the cluster, which is this machine unless another is named.
    for_scoring = () if flags.ray else ("mypy", "pytest")
    for package in ("ray", "torch", "transformers", *for_scoring):
        if importlib.util.find_spec(package) is None:
            raise ArgumentError(f"`pavo train` needs {package}: pip install 'pavo-gpu[rl]'")
    checkpoints = Checkpoints(settings.folder)
    if not flags.ray:
        _keep_cluster_private()

    import ray
    from pavo.train._loop.actors import Cluster
    from pavo.train._loop.run import Run, check_resumable

    async def run() -> None:
        await Run(settings, tasks, held_out, checkpoints, cluster).finish()

    check_resumable(checkpoints, settings, tasks)
    try:
        cluster = Cluster(flags.ray, flags.device, layout)
        asyncio.run(run())
    except ray.exceptions.RayTaskError as error:
        raise (error.cause if isinstance(error.cause, Error) else Error(str(error))) from None
    except ConnectionError as error:
        raise ArgumentError(f"cannot use the Ray cluster at `{flags.ray}`: {error}") from None
    finally:
        ray.shutdown()


def main() -> int:
    try:
        _train(_parse(sys.argv[1:]))
    except (Error, OSError) as error:
        print(f"error[{getattr(error, 'kind', 'usage')}]: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("interrupted; the same command resumes from the last checkpoint", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())

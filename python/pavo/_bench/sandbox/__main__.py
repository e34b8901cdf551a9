"""The command line. The `pavo` command passes its own path, and then its arguments."""

import argparse
import importlib.util
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from pavo._bench.sandbox.trial import Trial, run_trial
from pavo._bench.sandbox.work import episode, warm_up
from pavo._models import run_command
from pavo.train._sandbox import SandboxError
from pavo.train._sandbox.paging import Policy

_VARIANTS = {"pager": Policy.FULL, "zstd": Policy.PLAIN_ZSTD, "no-prefetch": Policy.NO_PREFETCH}
_COLUMNS = (
    *("paging", "private MiB", "pager MiB", "saving", "page tables MiB"),
    *(
        "active s",
        "slowdown",
        "median step",
        "CPU slowdown",
        "shrinking s",
        "faults",
        "prefetched",
        "other load",
    ),
)


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "pavo bench sandbox", description="Measure the memory and speed of paged sandboxes."
    )
    add = parser.add_argument
    add("--sandboxes", type=int, default=16, metavar="N", help="16 by default")
    add("--steps", type=int, default=8, metavar="N", help="runs in each sandbox; 8 by default")
    add("--seed", type=int, default=0, metavar="N", help="chooses the work and the pauses")
    add("--only", action="append", choices=_VARIANTS, help="compare only this with no compression")
    options = parser.parse_args(arguments)
    if options.sandboxes < 1 or options.steps < 1:
        parser.error("--sandboxes and --steps must be positive")
    if importlib.util.find_spec("torch") is None:
        parser.error("the sandboxes' work needs PyTorch: pip install 'pavo-gpu[torch]'")
    return options


def _mean(before: Trial, after: Trial) -> Trial:
    """Of the figures that rows are compared with."""
    steps = zip(before.step_seconds, after.step_seconds, strict=True)
    return replace(
        before,
        private=(before.private + after.private) / 2,
        step_seconds=list(map(statistics.fmean, steps)),
        active_cpu_seconds=(before.active_cpu_seconds + after.active_cpu_seconds) / 2,
    )


def _row(name: str, trial: Trial, plain: Trial) -> tuple[str, ...]:
    pairs = zip(trial.step_seconds, plain.step_seconds, strict=True)
    return (
        name,
        f"{trial.private / 2**20:.1f}",
        f"{trial.pager / 2**20:.1f}",
        f"{plain.private / trial.private:.2f}x",
        f"{trial.page_tables / 2**20:.1f}",
        f"{sum(trial.step_seconds):.1f}",
        f"{sum(trial.step_seconds) / sum(plain.step_seconds):.2f}x",
        f"{statistics.median(paged / unpaged for paged, unpaged in pairs):.2f}x",
        f"{trial.active_cpu_seconds / plain.active_cpu_seconds:.2f}x",
        f"{trial.shrinking_cpu_seconds:.1f}",
        str(trial.faults),
        str(trial.prefetched_pages),
        f"{trial.other_cores:.2f}",
    )


def _print(cells: tuple[str, ...]) -> None:
    rest = (cell.rjust(len(title)) for cell, title in zip(cells[1:], _COLUMNS[1:], strict=True))
    print(cells[0].ljust(11), *rest, sep="  ", flush=True)


def _warm_up() -> None:
    """Reading the disk, or compiling modules that have no bytecode yet, would hide the slowdown."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "warm_up.py")
        script.write_text(warm_up())
        environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, str(script)]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        raise SandboxError(f"the benchmark's work fails outside a sandbox too:\n{done.stderr}")


def _bench(options: argparse.Namespace, command: str) -> int:
    os.environ["PATH"] = os.pathsep.join((str(Path(command).parent), *os.get_exec_path()))
    first = options.seed * options.sandboxes
    episodes = [episode(first + number, options.steps) for number in range(options.sandboxes)]
    cores = len(os.sched_getaffinity(0))
    load = os.getloadavg()[0]
    print(f"{len(episodes)} sandboxes, {options.steps} steps each; {cores} cores, load {load:.1f}")

    def measure(policy: Policy | None) -> Trial:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            return process.submit(run_trial, episodes, policy).result()

    try:
        _warm_up()
        _print(_COLUMNS)
        plain = measure(None)
        _print(_row("none", plain, plain))
        for name in options.only or _VARIANTS:
            # A shared machine's speed drifts, so each is judged by the plain trials on both sides.
            before, paged, plain = plain, measure(_VARIANTS[name]), measure(None)
            _print(_row(name, paged, _mean(before, plain)))
            _print(_row("none", plain, plain))
    except SandboxError as error:
        print(f"error[{error.kind}]: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(run_command(_parse, _bench))

"""The command line. The `pavo` command passes its own path, and then its arguments."""

import argparse
import os
import sys
from pathlib import Path

from pavo._models import DTYPE_NAMES, run_command


def _shard(text: str) -> tuple[int, int]:
    number, shards = map(int, text.split("/"))
    if not 1 <= number <= shards:
        raise argparse.ArgumentTypeError("it must be from 1/N to N/N")
    return number, shards


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "pavo bench kernelbench", description="Prove, check and time the tasks of KernelBench."
    )
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a checkout of ScalingIntelligence/KernelBench")
    add("--level", type=int, action="append", metavar="N", help="1 and 2 by default")
    add("--only", action="append", metavar="TEXT", help="the tasks whose names contain this")
    add("--shard", type=_shard, default=(1, 1), metavar="I/N", help="every Nth task, from the Ith")
    add("--dtype", choices=DTYPE_NAMES, default="bf16")
    add("--results", type=Path, default=Path("kernelbench.jsonl"), metavar="FILE")
    workers = min(os.cpu_count() or 1, 16)
    add("--workers", type=int, default=workers, metavar="N", help="tasks checked at once")
    add("--timeout", type=float, default=120, metavar="SECONDS", help="for a task; 120 by default")
    add("--compiled", type=int, default=40, metavar="N", help="tasks also timed in torch.compile")
    options = parser.parse_args(arguments)
    if options.workers < 1 or not options.timeout > 0 or options.compiled < 0:
        parser.error("--workers and --timeout must be positive, and --compiled at least 0")
    return options


def _bench(options: argparse.Namespace, command: str) -> int:
    from pavo._bench.kernelbench.run import run

    return run(options, command)


if __name__ == "__main__":
    sys.exit(run_command(_parse, _bench))

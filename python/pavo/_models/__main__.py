"""`pavo optimize` of a model. The `pavo` command passes its own path, and then its arguments."""

import argparse
import sys
from pathlib import Path

from pavo._models import DTYPE_NAMES, refusal, run_command

# The optimiser's own flags, which are passed on for each kernel.
_PASSED_ON = (
    *("model", "model-url", "model-option", "tokens", "reply-tokens", "repairs"),
    *("attempts", "timeout", "workers", "recipes", "archive", "seed"),
)


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "pavo optimize", description="Write a PyTorch model as proved kernels.", allow_abbrev=False
    )
    add = parser.add_argument
    add("file", type=Path, help="it defines Model, get_inputs and get_init_inputs")
    add("-o", "--output", type=Path, required=True, metavar="FILE")
    add("--dtype", choices=DTYPE_NAMES, help="for the model and its inputs, as by `.to(dtype)`")
    add("--allow-fallback", action="store_true", help="leave unsupported operators in PyTorch")
    add("--device", help="where to compare the result with PyTorch: cpu, cuda:N or none")
    add("--budget", type=float, metavar="SECONDS", help="search for so long, timing each candidate")
    add("--json", action="store_true", help="print the result as JSON")
    for flag in _PASSED_ON:
        add(f"--{flag}", dest=flag, action="append", default=[], help="as for a kernel")
    options = parser.parse_args(arguments)
    options.flags = [f"--{flag}={x}" for flag in _PASSED_ON for x in getattr(options, flag)]
    if options.budget is not None and not options.budget >= 0:
        parser.error("--budget must not be negative")
    return options


def _optimize(options: argparse.Namespace, command: str) -> int:
    output = options.output
    if output.exists() and (not output.is_file() or output.samefile(options.file)):
        raise refusal(f"`{output}` is the model's file, or is no plain file")
    if not output.parent.is_dir():
        raise refusal(f"there is no folder `{output.parent}`")

    from pavo._models.command import optimize

    return optimize(options, command)


if __name__ == "__main__":
    sys.exit(run_command(_parse, _optimize))

"""From a PyTorch model to a file of proved kernels. Only the modules below import PyTorch."""

import importlib.util
import sys
from argparse import Namespace
from collections.abc import Callable

from pavo.errors import ArgumentError

DTYPE_NAMES = {"bf16": "bfloat16", "f16": "float16", "f32": "float32"}

_USAGE_STATUS = 2


def refusal(message: str) -> ArgumentError:
    return ArgumentError(f"error[usage]: {message}")


def run_command(
    parse: Callable[[list[str]], Namespace], run: Callable[[Namespace, str], int]
) -> int:
    """For a subcommand that `pavo` hands over, with its own path before the arguments."""
    options = parse(sys.argv[2:])
    try:
        if importlib.util.find_spec("torch") is None:
            raise refusal("a model needs PyTorch: pip install 'pavo-gpu[torch]'")
        return run(options, sys.argv[1])
    except ArgumentError as error:
        print(error, file=sys.stderr)
    except OSError as error:
        print(refusal(str(error)), file=sys.stderr)
    return _USAGE_STATUS

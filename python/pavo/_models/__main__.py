"""`pavo optimize` of a model. The `pavo` command passes its own path, and then its arguments."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from pavo._models import DTYPE_NAMES, refusal, run_command


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "pavo optimize", description="Write a PyTorch model as proved kernels."
    )
    add = parser.add_argument
    add("file", type=Path, help="it defines Model, get_inputs and get_init_inputs")
    add("-o", "--output", type=Path, required=True, metavar="FILE")
    add("--dtype", choices=DTYPE_NAMES, help="for the model and its inputs, as by `.to(dtype)`")
    return parser.parse_args(arguments)


def _write_if_proved(command: str, source: str, output: Path) -> int:
    """Returns the exit status of `pavo check`."""
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=".pavo-") as folder:
        draft = Path(folder, output.name)
        draft.write_text(source, encoding="utf-8")
        checked = subprocess.run([command, "check", draft], capture_output=True, text=True)
        if checked.returncode == 0:
            draft.replace(output)
        else:
            print(checked.stdout + checked.stderr, file=sys.stderr)
            print(f"error: a kernel is not proved, so `{output}` is not written", file=sys.stderr)
        return checked.returncode


def _optimize(options: argparse.Namespace, command: str) -> int:
    output = options.output
    if output.exists() and (not output.is_file() or output.samefile(options.file)):
        raise refusal(f"`{output}` is the model's file, or is no plain file")
    if not output.parent.is_dir():
        raise refusal(f"there is no folder `{output.parent}`")

    import torch
    from pavo._models.model_file import with_new_model

    dtype = options.dtype and getattr(torch, DTYPE_NAMES[options.dtype])
    source, translation = with_new_model(options.file, dtype)
    kernels = [launch for launch in translation.launches if launch.source]
    if not kernels:
        raise refusal("the model computes nothing, so it has no kernel")
    status = _write_if_proved(command, source, output.resolve())
    if status == 0:
        print(f"{output}: proved, and neither tuned nor run")
        print(f"  kernels: {len(kernels)}, launches: {len(translation.launches)}")
        if bare := [kernel.kernel for kernel in kernels if not kernel.has_promise]:
            print(f"  proved only safe, since no promise describes them: {', '.join(bare)}")
    return status


if __name__ == "__main__":
    sys.exit(run_command(_parse, _optimize))

"""The reward for a kernel, which the `pavo` command works out in processes of its own."""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path

from pavo.errors import ArgumentError, Error
from pavo.train._reward import as_text, checked_settings

_SECONDS_TO_START = 3


@dataclass(frozen=True)
class KernelReward:
    """`reward` is the mean of `plan`, which is for speed, and `code`, which is for being right."""

    reward: float
    plan: float
    code: float
    alpha: float
    quality: float
    tests: float
    outcome: str
    message: str
    measured: bool = False
    """Otherwise the times are estimates."""
    card: str = ""
    microseconds: float | None = None
    original_microseconds: float | None = None
    roofline_microseconds: float | None = None


def _command() -> str:
    folders = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")])
    if command := shutil.which("pavo", path=folders):
        return command
    raise Error("the `pavo` command is neither beside Python nor in $PATH")


def kernel_reward(
    reply: str,
    contract: str | os.PathLike[str],
    shape: Mapping[str, int],
    *,
    kernel: str | None = None,
    constants: Mapping[str, object] | None = None,
    alpha: float = 0.5,
    seconds: float = 120,
) -> KernelReward:
    """Scores the kernel in `reply` as a replacement for the one in `contract`, at one shape.

    `contract` is the original's path or, if it has several lines, its source.
    """
    alpha, seconds = checked_settings(alpha, seconds)
    if not isinstance(contract, str | os.PathLike):
        raise ArgumentError(f"`contract` must be a path or a kernel's source, not {contract!r}")
    for name, given in (("shape", shape), ("constants", constants or {})):
        if not isinstance(given, Mapping):
            raise ArgumentError(f"`{name}` must map names to values, not be {given!r}")
    flags = [f"--alpha={alpha}", f"--timeout={math.ceil(seconds)}", "--json"]
    flags += [f"--shape={name}={size}" for name, size in shape.items() if size is not None]
    flags += [f"-D{name}={each}" for name, each in (constants or {}).items() if each is not None]
    flags += [f"--kernel={kernel}"] if kernel else []
    with tempfile.TemporaryDirectory(prefix="pavo-reward-") as folder:
        Path(folder, "reply.txt").write_text(as_text(reply), "utf-8")
        if isinstance(contract, str) and "\n" in contract:
            Path(folder, "original.py").write_text(contract, "utf-8")
            contract = Path(folder, "original.py")
        command = [_command(), "reward", f"{folder}/reply.txt", f"--contract={os.fspath(contract)}"]
        try:
            done = subprocess.run(
                [*command, *flags],
                capture_output=True,
                errors="replace",
                timeout=seconds + _SECONDS_TO_START,
            )
        except subprocess.TimeoutExpired:
            return KernelReward(0, 0, 0, alpha, 0, 0, "timed-out", f"it took over {seconds:g} s")
    if done.returncode < 0:
        return KernelReward(0, 0, 0, alpha, 0, 0, "crashed", f"signal {-done.returncode}")
    if done.returncode != 0:
        raise ArgumentError((done.stderr or done.stdout).strip())
    report = json.loads(done.stdout)
    return KernelReward(**{each.name: report[each.name] for each in fields(KernelReward)})

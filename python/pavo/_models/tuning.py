"""Takes a translation's kernels through the optimiser."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pavo._models import refusal
from pavo._models.translate import Translation, used_helpers
from pavo._native import optimize_by_estimate

_IMPORT = "import pavo as pv\n"


def _above(kernel: str) -> str:
    """What a file needs before this definition."""
    return "\n\n".join([_IMPORT, *used_helpers(kernel), ""])


def tune_by_estimate(translation: Translation) -> None:
    """Only products have recipes whose gain is certain without a measurement."""
    names = {launch.kernel for launch in translation.launches if launch.is_product}

    def tune(name: str) -> None:
        plain = translation.kernels[name]
        source, plan = optimize_by_estimate(_above(plain) + plain, name)
        if plan:
            translation.kernels[name] = source.removeprefix(_above(plain))
            translation.plans[name] = plan

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(tune, sorted(names - translation.plans.keys())))


def search(translation: Translation, command: str, seconds: float, flags: Sequence[str]) -> None:
    """Runs `pavo optimize` on each kernel, with an equal share of the time.

    Each file has the kernels so far, so that what a language model adds takes no name twice.
    """
    share = seconds / max(1, len(translation.kernels))
    with tempfile.TemporaryDirectory(prefix="pavo-") as folder:
        path = Path(folder, "kernels.py")
        above = _above("".join(translation.kernels.values()))
        for name, plain in translation.kernels.items():
            path.write_text(above + plain, encoding="utf-8")
            arguments = [
                str(path),
                f"--output={path}",
                "--kernel",
                name,
                "--budget",
                str(share),
                "--json",
            ]
            done = subprocess.run([command, "optimize", *arguments, *flags], stdout=subprocess.PIPE)
            if done.returncode != 0:
                raise refusal(f"the optimiser could not finish `{name}`, for the reason above")
            source = path.read_text(encoding="utf-8")
            if source != above + plain:
                translation.kernels[name] = source.removeprefix(above)
                translation.plans[name] = json.loads(done.stdout)["plan"] or "a model's"
            above = source + "\n\n"

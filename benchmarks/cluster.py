"""Times `pavo cluster plan`, and compares mixed fleets with uniform ones in its simulator."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

EXAMPLE = Path(__file__).parents[1] / "examples/cluster/h800_h20.toml"
MODELS = ("qwen_1.5b", "qwen_7b", "qwen_14b")
BUDGET = 228.16  # What the example's 32 H800 and 32 H20 cost.
PAVO = shutil.which("pavo") or str(Path(sys.executable).with_name("pavo"))


def plan(model: str, nodes: dict[str, int], batch: int, *flags: str) -> dict[str, Any]:
    """The example, with so many nodes of each card."""
    head, *groups = EXAMPLE.read_text().split("[[nodes]]")
    text = head.replace("qwen_7b", str(EXAMPLE.with_name(model)))
    text = re.sub(r"batch = \d+", f"batch = {batch}", text)
    for card, count in nodes.items():
        (group,) = (each for each in groups if f'"{card}"' in each)
        text += "[[nodes]]" + re.sub(r"count = \d+", f"count = {count}", group)
    with tempfile.NamedTemporaryFile("w") as file:
        print(text, file=file, flush=True)
        command = [PAVO, "cluster", "plan", file.name, "--json", *flags]
        found: dict[str, Any] = json.loads(subprocess.check_output(command))
    return found


def speed(found: dict[str, Any]) -> float:
    return float(found["simulated"]["tokens_per_second"])


def fleet(found: dict[str, Any]) -> str:
    cards = " + ".join(f"{each['count'] * each['gpus']} {each['card']}" for each in found["nodes"])
    return f"{cards} ({found['cost_per_hour']:.0f})"


def compare_fleets() -> None:
    print("| model | mixed (price) | best uniform (price) | throughput | cost at equal speed |")
    for model in MODELS:
        offered = {"H800": 32, "H20": 32}
        mixed = plan(model, offered, 2048, f"--budget={BUDGET}")
        uniform = max(
            (plan(model, {card: 32}, 2048, f"--budget={BUDGET}") for card in offered), key=speed
        )
        equal = plan(model, offered, 2048, f"--target-throughput={uniform['tokens_per_second']}")
        gain = speed(mixed) / speed(uniform)
        saving = uniform["cost_per_hour"] / equal["cost_per_hour"]
        print(f"| {model} | {fleet(mixed)} | {fleet(uniform)} | {gain:.2f} | {saving:.2f} |")


def time_planning() -> None:
    for gpus in (64, 1024):
        seconds, errors = [], []
        for model in MODELS:
            started = time.perf_counter()
            found = plan(model, {"H800": gpus // 16, "H20": gpus // 16}, 32 * gpus)
            seconds.append(time.perf_counter() - started)
            errors.append(abs(found["tokens_per_second"] / speed(found) - 1))
        print(
            f"{gpus} GPUs: at most {max(seconds):.2f} s, and {max(errors):.1%} from the simulator"
        )


if __name__ == "__main__":
    compare_fleets()
    time_planning()

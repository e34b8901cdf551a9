"""`pavo cluster profile`: measures the cost model's constants, and tries them on other sizes.

The constants are fitted to a plain PyTorch decoder with random weights. The predictions come from
the planner itself, so what is tried is the model that plans are made with.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pavo.errors import DeviceError, Error

if TYPE_CHECKING:
    from pavo.train._decoder import Case

_PROBLEM = """version = 1
model = "config.json"
batch = {batch}
prompt_tokens = {tokens}
staleness = 0
reward_time = "0 s"
lengths = {{observed = [1]}}
nodes = [{{card = "tried", gpus = 1, network = "1 GB/s"}}]
[cards.tried]
link = "1 GB/s"
"""


def _constants(flops: float, bandwidth: float, layer_seconds: float) -> str:
    return (
        f'flops = "{flops / 1e12:.4g} TFLOP/s"\ncompute_efficiency = 1\n'
        f'bandwidth = "{bandwidth / 1e9:.4g} GB/s"\nmemory_efficiency = 1\n'
        f'layer_time = "{layer_seconds * 1e6:.1f} us"\n'
    )


def _predict(command: str, constants: str, case: "Case") -> tuple[float, float]:
    """The seconds of a training step and of a decode step."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(case.config()))
        problem = _PROBLEM.format(batch=case.batch, tokens=case.tokens)
        Path(folder, "case.toml").write_text(f'{problem}memory = "1 TB"\n{constants}')
        arguments = [command, "cluster", "predict", f"{folder}/case.toml"]
        done = subprocess.run(arguments, capture_output=True, text=True)
    if done.returncode != 0:
        raise Error(f"the measurements make no sense as a card's:\n{done.stderr}")
    training, decoding = map(float, done.stdout.split())
    return training, decoding


def fit(command: str, training: dict["Case", float], decoding: dict["Case", float]) -> str:
    """The constants, as TOML, from the seconds that these cases took.

    A training step, and a decode step that waits for memory, are linear in the time of a FLOP, of a
    byte and of a layer. The planner gives each one's factor when the other two are next to nothing.
    """
    unit = np.array([1e-9, 1e-9, 1e-3])
    probes = _constants(1e9, 1e19, 0), _constants(1e19, 1e9, 0), _constants(1e19, 1e19, 1e-3)

    def factors(case: "Case", side: int) -> list[float]:
        return [_predict(command, probe, case)[side] for probe in probes]

    rows = np.array([np.array(factors(case, 1)) / time for case, time in decoding.items()])
    byte, layer = map(float, np.linalg.lstsq(rows[:, 1:], np.ones(len(rows)), rcond=None)[0])
    if byte <= 0 or layer < 0:
        byte, layer = 1 / rows[:, 1].mean(), 0.0
    steps = np.array([np.array(factors(case, 0)) / time for case, time in training.items()])
    flop = np.mean(np.maximum(1 - byte * steps[:, 1], 0.1) / steps[:, 0])
    seconds = np.array([flop, byte, layer]) * unit
    return _constants(1 / seconds[0], 1 / seconds[1], seconds[2])


def _profile(command: str, device: str, name: str | None) -> None:
    try:
        import torch
    except ImportError:
        raise Error("`pavo cluster profile` needs PyTorch: pip install 'pavo-gpu[torch]'") from None
    from pavo.train._decoder import Case, decode_seconds, training_seconds

    if device == "cuda" and not torch.cuda.is_available():
        raise DeviceError("PyTorch finds no GPU here; --device cpu profiles the processor")
    title, memory, width, tokens = "CPU", "", 128, 64
    if device == "cuda":
        card = torch.cuda.get_device_properties(0)
        title, memory = card.name, f'memory = "{card.total_memory / 2**30:.1f} GiB"\n'
        width, tokens = (1024 if card.total_memory > 60e9 else 512), 2048

    decoded = [Case(16, width, 4, tokens), Case(8, 3 * width, 4, tokens)]
    # A smaller training step would wait for the host to launch its kernels.
    trained = [Case(8, 2 * width, 8, tokens), Case(6, 3 * width, 8, tokens)]
    constants = fit(
        command,
        {case: training_seconds(case, device) for case in trained},
        {
            each: decode_seconds(each, device)
            for case in decoded
            for each in (replace(case, batch=1), replace(case, batch=tokens // 32))
        },
    )
    print(f"[cards.{json.dumps(name or title)}]")
    print(f"source = {json.dumps(f'pavo cluster profile, on {title}')}\n{memory}{constants}")
    print("# Predicted over measured, at sizes that were not fitted:")
    for case in (
        Case(24, 3 * width // 2, 8, tokens),
        Case(20, 5 * width // 2, 16, tokens // 2),
        Case(12, 4 * width, 4, 2 * tokens),
    ):
        wide = replace(case, batch=8 * case.batch if device == "cuda" else 2)
        training = _predict(command, constants, case)[0] / training_seconds(case, device)
        decoding = _predict(command, constants, wide)[1] / decode_seconds(wide, device)
        size = f"{case.layers} layers of {case.hidden}"
        print(f"# {size}: decode {decoding:.2f}, train {training:.2f}")


def main() -> int:
    parser = argparse.ArgumentParser("pavo cluster profile", description="Print a card's constants")
    parser.add_argument("--name", help="of the card, such as H100 to correct the catalogue's")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    flags = parser.parse_args(sys.argv[2:])
    try:
        _profile(sys.argv[1], flags.device, flags.name)
    except Error as error:
        print(f"error[{error.kind}]: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())

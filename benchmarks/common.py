"""What the benchmarks share. A result is a ratio: the peer's time over Pavo's, in one process."""

import importlib.util
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

KERNELS = Path(__file__).resolve().parents[1] / "examples" / "kernels"


def sample(name: str) -> Any:
    """The sample kernel of this name, imported afresh."""
    return kernel_in(KERNELS / f"{name}.py", name)


def kernel_in(path: Path, name: str) -> Any:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, name)


def race(
    ours: Callable[[], object], peer: Callable[[], object], burst_seconds: float = 0.15
) -> tuple[float, float, float]:
    """The median ratio, then our seconds a call and the peer's, over alternating bursts.

    The GPU never idles, and the first bursts, in which its power limit settles, are dropped. The
    callers' tensors, or their rotation, must be several times larger than L2.
    """
    import torch

    def queue(launch: Callable[[], object], calls: int) -> Callable[[], float]:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        for _ in range(calls):
            launch()
        end.record()
        return lambda: float(start.elapsed_time(end)) / 1000 / calls

    ours()
    peer()
    trial = queue(peer, 10)
    torch.cuda.synchronize()
    calls = max(1, round(burst_seconds / trial()))
    settling, measured = 4, 8
    rounds = [
        {launch: queue(launch, calls) for launch in ((ours, peer) if i % 2 else (peer, ours))}
        for i in range(settling + measured)
    ]
    torch.cuda.synchronize()
    pairs = [(timers[ours](), timers[peer]()) for timers in rounds[settling:]]
    return (
        statistics.median(theirs / mine for mine, theirs in pairs),
        statistics.median(mine for mine, _ in pairs),
        statistics.median(theirs for _, theirs in pairs),
    )

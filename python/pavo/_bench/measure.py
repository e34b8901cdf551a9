"""Times a case on the GPU.

A card at its power limit changes its clock as it goes, so a result is a ratio: the peer's time over
ours, in bursts that alternate without a pause, and that are long enough for the clock to follow.
"""

import math
import multiprocessing
import os
import statistics
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import torch
from pavo._bench import suites
from pavo._bench.accuracy import Accuracy, judge
from pavo._bench.cases import Case, Launch
from pavo.errors import DeviceError

_OURS = "Pavo"
_DENSE_FLOPS_A_CYCLE = 4096  # Of a Hopper multiprocessor's tensor cores, on 16-bit factors.
_L2_MULTIPLE = 4  # So many times L2 is moved before an input is used again.
_HOST_BOUND_SECONDS = 200e-6  # Below this the host might not keep up with the GPU.
_GRAPH_SECONDS = 500e-6
_CLOSE_PEER = 1.1  # A peer that is slower than the best by more than this is timed only briefly.
_PREPARING_PROCESSES = 8  # Each needs a few gigabytes of the GPU's memory.


@dataclass(frozen=True)
class Method:
    burst_seconds: float
    rounds: int
    graphs: bool


@dataclass(frozen=True)
class Card:
    """The roofline is at the highest clocks, which a card under load does not hold."""

    name: str
    flops_per_second: float
    bytes_per_second: float
    l2_bytes: int

    @staticmethod
    def current() -> "Card":
        card = torch.cuda.get_device_properties()
        flops = card.multi_processor_count * _DENSE_FLOPS_A_CYCLE * card.clock_rate * 1e3
        bandwidth = 2 * card.memory_clock_rate * 1e3 * card.memory_bus_width / 8
        return Card(card.name, flops, bandwidth, card.L2_cache_size)

    def compute_seconds(self, case: Case) -> float:
        return case.flops * case.bits / 16 / self.flops_per_second

    def least_seconds(self, case: Case) -> float:
        return max(self.compute_seconds(case), case.bytes / self.bytes_per_second)


@dataclass(frozen=True)
class Result:
    case: Case
    accuracy: Accuracy
    seconds: float
    peer: str  # The fastest.
    peer_seconds: Mapping[str, float]  # Of every peer that ran, and of the asides.
    ratios: Mapping[str, float]  # Of those that were raced: the median of their time over ours.

    @property
    def ratio(self) -> float:
        return self.ratios[self.peer]

    @property
    def fault(self) -> str | None:
        return self.accuracy.fault


class _Rotation:
    """One contender's launches on each copy of the inputs, in turn."""

    def __init__(self, launches: Sequence[Launch], turns_in_graph: int) -> None:
        self._launches = launches
        self._outputs = [launch() for launch in launches]
        self._calls = len(launches) * max(1, turns_in_graph)
        self._step: Launch = self._turn
        if turns_in_graph:
            graph = torch.cuda.CUDAGraph()
            graph.capture_begin()
            for _ in range(turns_in_graph):
                self._turn()
            graph.capture_end()
            self._step = graph.replay
        self._step()

    def _turn(self) -> None:
        # Outputs are kept for a turn, or the allocator would hand out one that is still in L2.
        for i, launch in enumerate(self._launches):
            self._outputs[i] = None
            self._outputs[i] = launch()

    def queue(self, calls: float) -> Callable[[], float]:
        """Queues at least so many calls. The result waits, and gives the seconds for each."""
        steps = math.ceil(calls / self._calls)
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        for _ in range(steps):
            self._step()
        end.record()

        def seconds() -> float:
            end.synchronize()
            return float(start.elapsed_time(end)) / 1000 / (steps * self._calls)

        return seconds


def _rotations(
    case: Case, copies: Sequence[Sequence[torch.Tensor]], turns_in_graph: int
) -> dict[str, _Rotation]:
    """Leaves out the peers that lack this shape."""
    found = {_OURS: _Rotation([case.ours(*inputs) for inputs in copies], turns_in_graph)}
    reasons = []
    for name, peer in {**case.peers, **case.asides}.items():
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                found[name] = _Rotation([peer(*inputs) for inputs in copies], turns_in_graph)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            reasons.append(f"{name}: {error}")
    if found.keys().isdisjoint(case.peers):
        raise DeviceError(f"error[usage]: no peer runs `{case.name}`\n" + "\n".join(reasons))
    return found


def _race(
    rotations: Mapping[str, _Rotation], calls: Mapping[str, float], rounds: int
) -> dict[str, list[float]]:
    """The seconds a call in each round, after one in which the clock settles."""
    names = list(calls)
    timers = [
        {name: rotations[name].queue(calls[name]) for name in (names if i % 2 else names[::-1])}
        for i in range(1 + rounds)
    ]
    return {name: [each[name]() for each in timers[1:]] for name in names}


def _run(case: Case, card: Card, method: Method) -> Result:
    least = card.least_seconds(case)
    copies = [
        case.inputs("cuda") for _ in range(math.ceil(_L2_MULTIPLE * card.l2_bytes / case.bytes))
    ]
    graphed = method.graphs and case.graphs and least < _HOST_BOUND_SECONDS
    turns = math.ceil(_GRAPH_SECONDS / least / len(copies)) if graphed else 0
    rotations = _rotations(case, copies, turns)

    brief = _race(rotations, dict.fromkeys(rotations, method.burst_seconds / 20 / least), 1)
    seconds = {name: times[0] for name, times in brief.items()}
    peers = [name for name in case.peers if name in seconds]
    limit = _CLOSE_PEER * min(seconds[name] for name in peers)
    raced = [name for name in rotations if name not in peers or seconds[name] <= limit]
    calls = {name: method.burst_seconds / seconds[name] for name in raced}
    times = _race(rotations, calls, method.rounds)
    rotations.clear()

    seconds.update({name: statistics.median(each) for name, each in times.items()})
    ours = times.pop(_OURS)
    ratios = {
        name: statistics.median(theirs / mine for theirs, mine in zip(each, ours, strict=True))
        for name, each in times.items()
    }
    peer = min((name for name in peers if name in ratios), key=ratios.__getitem__)
    accuracy = judge(case, case.baseline or case.peers[peer], copies[0])
    return Result(case, accuracy, seconds.pop(_OURS), peer, seconds, ratios)


def run(case: Case, card: Card, method: Method) -> Result:
    torch.manual_seed(0)
    # The default stream cannot be captured.
    with torch.cuda.stream(torch.cuda.Stream()):
        result = _run(case, card, method)
    torch.cuda.empty_cache()
    return result


def _launch_once(suite: str, name: str) -> None:
    (case,) = (each for each in suites.select(suite) if each.name == name)
    case.ours(*case.inputs("cuda"))()
    torch.cuda.empty_cache()


def prepare(suite: str, names: Sequence[str]) -> None:
    """Leaves the kernels of these cases in the cache."""
    processes = min(len(names), len(os.sched_getaffinity(0)), _PREPARING_PROCESSES)
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(_launch_once, [suite] * len(names), names))

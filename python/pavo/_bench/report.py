"""Results as a table, and as JSON."""

import dataclasses
import math
import statistics
from collections.abc import Sequence
from typing import Any

import pavo
import torch
from pavo._bench.measure import Card, Method, Result

_ROW = "{:<46} {:>9} {:>13} {:>8} {:>9} {:>6}  {}"


def roofline_share(result: Result, card: Card) -> float:
    return card.least_seconds(result.case) / result.seconds


def by_group(results: Sequence[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.case.group, []).append(result)
    return groups


def geometric_mean(results: Sequence[Result], aside: str | None = None) -> float | None:
    """Against the fastest peers, or an aside in the cases that have it. Wrong outputs have none."""
    results = [each for each in results if aside is None or aside in each.case.asides]
    if any(each.fault or (aside or each.peer) not in each.ratios for each in results):
        return None
    return statistics.geometric_mean(each.ratios[aside or each.peer] for each in results)


def heading(card: Card, method: Method) -> str:
    return (
        f"{card.name}: roofline {card.flops_per_second / 1e12:.0f} TFLOP/s in bf16 and "
        f"{card.bytes_per_second / 1e9:.0f} GB/s; PyTorch {torch.__version__}\n"
        f"ratio: the fastest peer's time over Pavo's, the median of {method.rounds} alternating "
        f"bursts of {method.burst_seconds * 1000:g} ms\n\n"
    ) + _ROW.format("case", "Pavo, us", "rate", "roofline", "peer, us", "ratio", "peer")


def row(result: Result, card: Card) -> str:
    case = result.case
    rate = f"{case.bytes / result.seconds / 1e9:.0f} GB/s   "
    if card.compute_seconds(case) == card.least_seconds(case):
        rate = f"{case.flops / result.seconds / 1e12:.0f} TFLOP/s"
    asides = [f" ({result.ratios[x]:.3f} of {x})" for x in case.asides if x in result.ratios]
    return _ROW.format(
        case.name,
        f"{result.seconds * 1e6:.1f}",
        rate,
        f"{roofline_share(result, card):.0%}",
        f"{result.peer_seconds[result.peer] * 1e6:.1f}",
        f"{result.ratio:.3f}",
        result.peer + "".join(asides) + (f"  WRONG: {result.fault}" if result.fault else ""),
    )


def summary(results: Sequence[Result]) -> str:
    lines = ["", f"{'group':<20} cases  geometric mean  lowest"]
    for name, members in by_group(results).items():
        mean = geometric_mean(members)
        lowest = min(each.ratio for each in members)
        figures = f"{mean:14.3f}  {lowest:6.3f}" if mean else "an output is wrong"
        for aside in members[-1].case.asides:
            if other := geometric_mean(members, aside):
                figures += f"  ({other:.3f} of {aside})"
        lines.append(f"{name:<20} {len(members):5}  {figures}")
    return "\n".join(lines)


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def to_json(results: Sequence[Result], card: Card, method: Method) -> dict[str, Any]:
    cases = [
        {
            "name": each.case.name,
            "group": each.case.group,
            "flops": each.case.flops,
            "bytes": each.case.bytes,
            "seconds": each.seconds,
            "roofline_share": roofline_share(each, card),
            "peer": each.peer,
            "ratio": each.ratio,
            "peer_seconds": dict(each.peer_seconds),
            "error": _finite(each.accuracy.error),
            "peer_error": _finite(each.accuracy.baseline_error),
            "fault": each.fault,
        }
        for each in results
    ]
    groups = [
        {
            "name": name,
            "geometric_mean": geometric_mean(members),
            "lowest": min(each.ratio for each in members),
        }
        for name, members in by_group(results).items()
    ]
    return {
        "version": 1,
        "software": {
            "pavo": pavo.__version__,
            "torch": torch.__version__,
            "cudnn": torch.backends.cudnn.version(),
        },
        "card": dataclasses.asdict(card),
        "method": dataclasses.asdict(method),
        "cases": cases,
        "groups": groups,
    }

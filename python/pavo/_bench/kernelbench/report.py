"""The summary of a run."""

import statistics
from collections.abc import Iterator, Sequence

from pavo._bench.kernelbench.records import Record

_THRESHOLDS = 0.5, 1, 2
_SLOWEST = 10


def line(record: Record) -> str:
    speed = f", {record.speedup:.2f}x eager" if record.speedup else ""
    reason = ": " + record.message.partition("\n")[0] if record.message else ""
    return f"{record.task}: {record.outcome}{speed}{reason}"


def _level(name: str, records: Sequence[Record]) -> Iterator[str]:
    valid = [each for each in records if each.outcome == "valid"]
    proved = sum(each.proved for each in records)
    yield f"{name}: {len(records)} tasks, {proved} proved, {len(valid)} valid"
    if speedups := [each.speedup for each in valid if each.speedup]:
        mean = statistics.geometric_mean(speedups)
        yield f"  {mean:.2f}x eager, as the geometric mean of the {len(speedups)} timed"
        shares = (sum(each > p for each in speedups) / len(records) for p in _THRESHOLDS)
        yield "  " + ", ".join(
            f"fast_{p} {x:.2f}" for p, x in zip(_THRESHOLDS, shares, strict=True)
        )
    if ratios := [
        each.compiled_microseconds / each.microseconds
        for each in valid
        if each.compiled_microseconds and each.microseconds
    ]:
        mean = statistics.geometric_mean(ratios)
        yield f"  {mean:.2f}x torch.compile, as the geometric mean of a sample of {len(ratios)}"
    if seconds := [each.seconds_to_answer for each in records if each.seconds_to_answer]:
        yield f"  {statistics.median(seconds):.1f} s from file to proved answer, as the median"


def summary(records: Sequence[Record]) -> Iterator[str]:
    yield f"KernelBench at {records[0].commit}, {records[0].dtype}, on {records[0].card}"
    for level in sorted({each.task.partition("/")[0] for each in records}):
        yield from _level(level, [each for each in records if each.task.startswith(level + "/")])
    timed = sorted((each for each in records if each.speedup), key=lambda each: each.speedup or 0)
    for title, listed in (
        ("not valid", [each for each in records if each.outcome != "valid"]),
        ("with a constant output", [each for each in records if each.is_constant]),
        ("slowest", timed[:_SLOWEST]),
    ):
        if listed:
            yield f"{title}:"
            yield from ("  " + line(each) for each in listed)

"""What the kernel says that a template, its pager and its sandboxes use, without their commands."""

import contextlib
import os
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path


def _read(process: int, name: str) -> str:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{process}/{name}").read_text()
    return ""


def _bytes(process: int, name: str, *fields: str) -> int:
    lines = (line.partition(":") for line in _read(process, name).splitlines())
    return sum(1024 * int(value.split()[0]) for field, _, value in lines if field in fields)


def _children(process: int) -> list[int]:
    return [int(child) for child in _read(process, f"task/{process}/children").split()]


def roles(template: int) -> Iterator[tuple[str, int]]:
    """A worker's child is its dropper, which has no memory of its own."""
    yield "template", template
    for child in _children(template):
        is_pager = _read(child, "cmdline").split("\0")[1:2] == ["page"]
        yield "pager" if is_pager else "keepers", child
        for grandchild in _children(child):
            yield "image" if is_pager else "worker", grandchild


def _seconds_elsewhere() -> float:
    """The CPU time of the whole machine, but for this process."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") - time.process_time()


class Accounts:
    """Private memory is what sandboxes add to the template as it was before the first of them.

    It is a sum of proportional set sizes, so that every anonymous page counts exactly once.
    """

    def __init__(self, template: int) -> None:
        self._template = template
        self._alone = self._memory(template)
        self._elsewhere = _seconds_elsewhere()
        self._samples = 0
        self._totals: Counter[str] = Counter()
        self._ticks: dict[int, int] = {}

    @staticmethod
    def _memory(process: int) -> int:
        return _bytes(process, "smaps_rollup", "Pss_Anon", "Pss_Shmem")

    def sample(self) -> None:
        self._samples += 1
        self._totals["private"] -= self._alone
        for role, process in roles(self._template):
            memory = self._memory(process)
            self._totals["private"] += memory
            if role == "pager":
                self._totals["pager"] += memory
            if process != self._template:
                self._totals["page tables"] += _bytes(process, "status", "VmPTE")
            if role == "worker" and (facts := _read(process, "stat").rpartition(")")[2].split()):
                self._ticks[process] = sum(map(int, facts[11:15]))

    def mean(self, account: str) -> float:
        """In bytes, of "private", of "pager", which is part of it, or of "page tables"."""
        return self._totals[account] / self._samples

    def seconds_elsewhere(self) -> float:
        return _seconds_elsewhere() - self._elsewhere

    def worker_seconds(self) -> float:
        """CPU time, with that of the commands that they ran."""
        return sum(self._ticks.values()) / os.sysconf("SC_CLK_TCK")

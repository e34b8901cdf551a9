"""Plays every episode once, each in its own sandbox, under one way of paging."""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass

from pavo._bench.sandbox.accounts import Accounts
from pavo._bench.sandbox.work import PAUSE_SECONDS, Step
from pavo.train._sandbox import Sandbox, SandboxError
from pavo.train._sandbox.paging import Counts, Policy
from pavo.train._sandbox.template import shared_template

_PRELOAD = ("torch",)
_SAMPLE_SECONDS = 1


@dataclass(frozen=True)
class Trial:
    """Memory is in bytes, averaged over time. Seconds are sums over the sandboxes."""

    private: float
    pager: float
    page_tables: float
    step_seconds: list[float]
    active_cpu_seconds: float
    """Of the workers, and of the pager while it served faults and prefetched."""
    shrinking_cpu_seconds: float
    faults: int
    prefetched_pages: int
    other_cores: float
    """How many cores the rest of the machine kept busy. Wall times mean little unless it is low."""


def _timed(box: Sandbox, code: str) -> float:
    start = time.perf_counter()
    outcome = box.run(code, seconds=600)
    if outcome.status != "ok":
        raise SandboxError(f"a step ended with status {outcome.status}:\n{outcome.stderr}")
    return time.perf_counter() - start


def run_trial(episodes: list[list[Step]], policy: Policy | None) -> Trial:
    """Needs a process of its own, so that no other trial's pager is counted."""

    class Paged(Sandbox):
        _policy = policy or Policy.FULL

    def play(number: int) -> tuple[list[float], Counts]:
        time.sleep(sum(PAUSE_SECONDS) / 2 * number / len(episodes))
        with Paged(preload=_PRELOAD, compress=policy is not None) as box:
            if policy and not box.compressed:
                raise SandboxError("this machine cannot page a sandbox")
            seconds = []
            for step in episodes[number]:
                seconds.append(_timed(box, step.code))
                time.sleep(step.pause)
            return seconds, box._counts()

    accounts = Accounts(shared_template(_PRELOAD).process.pid)
    with ThreadPoolExecutor(len(episodes)) as threads:
        plays = [threads.submit(play, number) for number in range(len(episodes))]
        # On a fixed beat, since a sample takes longer just when the sandboxes are busy and large.
        start = time.monotonic()
        while wait(plays, timeout=(start - time.monotonic()) % _SAMPLE_SECONDS).not_done:
            accounts.sample()
    results = [done.result() for done in plays]
    counts = Counts(*map(sum, zip(*(counts for _, counts in results), strict=True)))
    active = accounts.worker_seconds() + counts.serving_nanoseconds / 1e9
    shrinking = counts.shrinking_nanoseconds / 1e9
    others = accounts.seconds_elsewhere() - active - shrinking
    return Trial(
        private=accounts.mean("private"),
        pager=accounts.mean("pager"),
        page_tables=accounts.mean("page tables"),
        step_seconds=[step for seconds, _ in results for step in seconds],
        active_cpu_seconds=active,
        shrinking_cpu_seconds=shrinking,
        faults=counts.faults,
        prefetched_pages=counts.prefetched_pages,
        other_cores=max(others, 0) / (time.monotonic() - start),
    )

"""The loop, in which generators, scorers and trainers overlap.

Version v of the weights is trained on batch v. That batch is admitted as soon as version
v - staleness exists, which is the rule that accepted plus running rollouts stay under
(staleness + version + 1) * batch. Each rollout is drawn from the newest version, so none is older
than the bound, and none is thrown away for being slow.
"""

import asyncio
import hashlib
import json
import math
import random
import statistics
import time
from typing import Any

from pavo.errors import ArgumentError, InternalError
from pavo.train._loop.actors import Cluster, Deaths, TrainerLost, Trainers
from pavo.train._loop.checkpoints import FORMAT_VERSION, Checkpoints
from pavo.train._loop.rollout import Rollout, set_advantages
from pavo.train._loop.settings import Settings, Task

_PARTS = ("reward", "quality", "tests")


def _digest(tasks: list[Task]) -> str:
    return hashlib.sha256(json.dumps(tasks, sort_keys=True).encode()).hexdigest()[:16]


def _means(rollouts: list[Rollout]) -> dict[str, float]:
    return {part: statistics.fmean(getattr(each, part) for each in rollouts) for part in _PARTS}


def tasks_of_batch(tasks: list[Task], settings: Settings, batch: int) -> list[Task]:
    """One for each rollout. Every pass over the tasks has its own order."""
    groups = settings.batch // settings.group_size
    chosen: list[Task] = []
    for number in range(batch * groups, (batch + 1) * groups):
        epoch, place = divmod(number, len(tasks))
        if not chosen or place == 0:
            order = random.Random(f"{settings.seed} {epoch}").sample(tasks, len(tasks))
        chosen += [order[place]] * settings.group_size
    return chosen


def first_record(settings: Settings, tasks: list[Task]) -> dict[str, Any]:
    """`identity` is what decides the data of each step, so a run that resumes must keep it."""
    identity = {name: getattr(settings, name) for name in ("model", "batch", "group_size", "seed")}
    identity["tasks"] = _digest(tasks)
    return {"version": FORMAT_VERSION, "identity": identity, "steps": [], "evaluations": []}


def check_resumable(checkpoints: Checkpoints, settings: Settings, tasks: list[Task]) -> None:
    if newest := checkpoints.newest():
        stored = newest[1]["identity"]
        for name, value in first_record(settings, tasks)["identity"].items():
            if stored[name] != value:
                raise ArgumentError(
                    f"`{settings.folder}` holds a run whose {name} was {stored[name]}, not {value};"
                    " resume it as it was, or give another folder"
                )


class Run:
    def __init__(
        self,
        settings: Settings,
        tasks: list[Task],
        held_out: list[Task],
        checkpoints: Checkpoints,
        cluster: Cluster,
    ) -> None:
        self._settings = settings
        self._tasks = tasks
        self._held_out = held_out
        self._checkpoints = checkpoints
        self._seats = cluster.layout.generators
        self._generators = cluster.generators(settings.model)
        self._scorers = cluster.scorers()
        self._trainers = Trainers(cluster)
        self._deaths = Deaths("trainer")
        self._record = first_record(settings, tasks)
        self._weights: Any = None

    @property
    def _version(self) -> int:
        return len(self._record["steps"])

    async def finish(self) -> None:
        while True:
            try:
                await self._resume()
                await self._evaluate()
                await self._train()
                break
            except TrainerLost as error:
                self._deaths.note(error)
        await self._evaluate()
        self._checkpoints.update_record(self._record)
        self._report_gain()

    async def _resume(self) -> None:
        folder = None
        if newest := self._checkpoints.newest():
            folder, self._record = newest
            print(f"resuming after step {self._version}", flush=True)
        else:
            self._record["steps"] = []
        await self._trainers.start(self._settings, folder)
        self._weights = await self._trainers.weights()

    async def _draw(self, tasks: list[Task], name: str) -> list[Rollout]:
        """Shares the tasks among the generators, and scores each share as it comes."""
        size = min(math.ceil(len(tasks) / len(self._seats)), *(seat.slots for seat in self._seats))

        async def score(rollout: Rollout, task: Task) -> Rollout:
            parts = await self._scorers.call(lambda actor: actor.score.remote(rollout.text, task))
            rollout.reward, rollout.quality = parts["score"], parts["quality"]
            rollout.tests = parts["tests"]
            return rollout

        async def share(start: int) -> list[Rollout]:
            own = tasks[start : start + size]
            seed = random.Random(f"{self._settings.seed} {name} {start}").getrandbits(63)
            arguments = [task["prompt"] for task in own], self._settings.most_tokens, seed
            rollouts = await self._generators.call(
                lambda actor: actor.generate.remote(*arguments, (self._version, self._weights))
            )
            return await asyncio.gather(*map(score, rollouts, own))

        shares = await asyncio.gather(*map(share, range(0, len(tasks), size)))
        return [rollout for each in shares for rollout in each]

    async def _train(self) -> None:
        settings = self._settings
        batches: dict[int, asyncio.Task[list[Rollout]]] = {}

        def admit() -> None:
            for batch in range(self._version, self._version + settings.staleness + 1):
                if batch < settings.steps and batch not in batches:
                    tasks = tasks_of_batch(self._tasks, settings, batch)
                    batches[batch] = asyncio.create_task(self._draw(tasks, f"batch {batch}"))

        try:
            admit()
            while self._version < settings.steps:
                started = time.monotonic()
                await self._step(await batches.pop(self._version), started)
                admit()
                step = self._version
                if step % settings.checkpoint_every == 0 or step == settings.steps:
                    await self._trainers.save(self._checkpoints.begin())
                    await asyncio.to_thread(self._checkpoints.commit, self._record)
                    self._deaths.forget()
        finally:
            for task in batches.values():
                task.cancel()

    async def _step(self, batch: list[Rollout], started: float) -> None:
        ages = [self._version - each.version for each in batch]
        if not all(0 <= age <= self._settings.staleness for age in ages):
            raise InternalError(f"a batch breaks the bound on staleness: its ages are {set(ages)}")
        waited = time.monotonic() - started
        set_advantages(batch, self._settings.group_size)
        norm = await self._trainers.update(batch)
        self._weights = await self._trainers.weights()
        step = _means(batch) | {
            "tokens": sum(len(each.reply) for each in batch),
            "gradient_norm": norm,
            "seconds": time.monotonic() - started,
            "waiting_seconds": waited,
            "rollouts_by_staleness": [ages.count(age) for age in range(max(ages) + 1)],
        }
        self._record["steps"].append(step)
        print(
            f"step {self._version}: reward {step['reward']:.3f}, {step['tokens']} tokens,"
            f" staleness at most {max(ages)}, {step['seconds']:.1f} s ({waited:.1f} s waiting)",
            flush=True,
        )

    def _evaluations(self) -> list[dict[str, Any]]:
        """Those that can be compared with one made now."""
        key = _digest(self._held_out), self._settings.most_tokens
        return [e for e in self._record["evaluations"] if (e["tasks"], e["most_tokens"]) == key]

    async def _evaluate(self) -> None:
        """Only where the run begins and where it ends."""
        done = [each["step"] for each in self._evaluations()]
        is_due = not done or self._version >= self._settings.steps
        if not self._held_out or not is_due or self._version in done:
            return
        rollouts = await self._draw(self._held_out, "held out")
        means = _means(rollouts)
        self._record["evaluations"].append(
            means
            | {
                "step": self._version,
                "tasks": _digest(self._held_out),
                "most_tokens": self._settings.most_tokens,
                "rewards": [each.reward for each in rollouts],
            }
        )
        parts = ", ".join(f"{part} {mean:.3f}" for part, mean in means.items())
        print(f"held out, after step {self._version}: {parts}", flush=True)

    def _report_gain(self) -> None:
        if len(evaluations := self._evaluations()) < 2 or len(self._held_out) < 2:
            return
        first, last = evaluations[0]["rewards"], evaluations[-1]["rewards"]
        gains = [after - before for before, after in zip(first, last, strict=True)]
        error = statistics.stdev(gains) / math.sqrt(len(gains))
        print(
            f"held-out reward changed by {statistics.fmean(gains):+.3f},"
            f" with a standard error of {error:.3f} over {len(gains)} tasks"
        )

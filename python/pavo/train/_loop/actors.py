"""Places the actors on a Ray cluster, and replaces those that die."""

import asyncio
import logging
import os
from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import ray
from pavo._bridges.cluster import connect
from pavo.errors import DeviceError, Error
from pavo.train import verl_reward
from pavo.train._loop.generator import Generator
from pavo.train._loop.rollout import Rollout
from pavo.train._loop.settings import Layout, Seat, Settings, Task
from pavo.train._loop.trainer import Trainer
from pavo.train._sandbox import _linux

_MOST_DEATHS = 3  # In a row, with no work done between them.
_MOST_SCORERS = 64
_DEATHS = (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError)


class TrainerLost(Exception):
    """Its weights went with it, so the run goes back to its last checkpoint."""


class Scorer:
    def score(self, reply: str, task: Task) -> dict[str, float]:
        return verl_reward("pavo", reply, task.get("tests"), task)


def _die_with_node(_actor: object) -> None:
    _linux.die_with_parent()


def _card_resource(card: str | None) -> str:
    """Ray names a card by the word after its maker's name."""
    return f"accelerator_type:{(card or '').partition('-')[0]}"


def choose_device(wanted: str | None, layout: Layout, nodes: Sequence[Mapping[str, float]]) -> str:
    """Refuses what the cluster could never place, since Ray would wait for it for ever."""
    seats = layout.trainers + layout.generators
    gpus = int(sum(node.get("GPU", 0) for node in nodes))
    cards = Counter(seat.card for seat in seats if seat.card)
    if wanted == "cpu" or not (wanted or gpus or cards):
        return "cpu"
    if cards and gpus < len(seats) or not gpus:
        raise DeviceError(
            f"the run needs {len(seats) if cards else 1} of the cluster's GPUs, and it has {gpus};"
            " --device cpu runs the same actors without any"
        )
    for card, count in cards.items():
        offered = int(sum(node.get("GPU", 0) for node in nodes if _card_resource(card) in node))
        if (len(cards) > 1 or offered) and offered < count:
            raise DeviceError(
                f"the plan needs {count} {card}, and nodes with `{_card_resource(card)}`"
                f" have {offered}"
            )
    return "cuda"


class Deaths:
    """Gives up on work that kills every actor that takes it."""

    def __init__(self, role: str) -> None:
        self._role, self._count = role, 0

    def note(self, error: Exception) -> None:
        self._count += 1
        if self._count > _MOST_DEATHS:
            raise Error(f"a {self._role} died {self._count} times in a row: {error}")
        print(f"a {self._role} died, and is replaced", flush=True)

    def forget(self) -> None:
        self._count = 0


class Pool:
    """Actors that keep nothing of value. Each takes the oldest call when it is free."""

    def __init__(self, role: str, starters: Sequence[Callable[[], tuple[Any, Any]]]) -> None:
        """A starter returns an actor, and a reference that is ready when the actor is."""
        self._role = role
        self._starters = starters
        self._actors = [start() for start in starters]
        self._idle: asyncio.Queue[int] = asyncio.Queue()
        for place in range(len(starters)):
            self._idle.put_nowait(place)

    async def call(self, make_call: Callable[[Any], Any]) -> Any:
        place = await self._idle.get()
        deaths = Deaths(self._role)
        try:
            while True:
                actor, ready = self._actors[place]
                try:
                    await ready
                    return await make_call(actor)
                except _DEATHS as error:
                    deaths.note(error)
                    self._actors[place] = self._starters[place]()
        finally:
            self._idle.put_nowait(place)


class Cluster:
    def __init__(self, address: str | None, device: str | None, layout: Layout) -> None:
        if address:
            connect(address)
        else:
            ray.init(
                "local", include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False
            )
        self.layout = layout
        self._resources = ray.cluster_resources()
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        self.device = choose_device(device, layout, nodes)
        self._seats = len(layout.trainers) + len(layout.generators)
        self._cores = int(self._resources.get("CPU", 1))

    def start(self, role: type, seat: Seat) -> Any:
        options: dict[str, Any] = {"num_cpus": 0}
        if self.device == "cpu":
            threads = max(1, min(self._cores // self._seats, len(os.sched_getaffinity(0))))
            # Without huge pages, half of the time goes to the page faults of new tensors.
            variables = {"OMP_NUM_THREADS": str(threads), "THP_MEM_ALLOC_ENABLE": "1"}
            options["runtime_env"] = {"env_vars": variables}
        else:
            # Without a plan, the trainer and the generator may share the only GPU.
            options["num_gpus"] = min(1, self._resources["GPU"] / self._seats)
            if _card_resource(seat.card) in self._resources:
                options["resources"] = {_card_resource(seat.card): 0.001}
        actor = ray.remote(**options)(role).remote()
        # A worker can hang as it exits, and would keep its model's memory after the cluster's end.
        actor.__ray_call__.remote(_die_with_node)
        return actor

    def generators(self, model: str) -> Pool:
        def starter(seat: Seat) -> Callable[[], tuple[Any, Any]]:
            def start() -> tuple[Any, Any]:
                actor = self.start(Generator, seat)
                return actor, actor.load.remote(model, self.device)

            return start

        return Pool("generator", [starter(seat) for seat in self.layout.generators])

    def scorers(self) -> Pool:
        def start() -> tuple[Any, Any]:
            actor = ray.remote(num_cpus=0, scheduling_strategy="SPREAD")(Scorer).remote()
            return actor, actor.__ray_ready__.remote()

        return Pool("scorer", [start] * max(1, min(self._cores // 2, _MOST_SCORERS)))


class Trainers:
    """The copies of the trainer, which live and die together. Each method may raise TrainerLost."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._actors: list[Any] = []

    @asynccontextmanager
    async def _watched(self) -> AsyncIterator[None]:
        try:
            yield
        except (*_DEATHS, ray.exceptions.ObjectLostError) as error:
            raise TrainerLost(str(error)) from None
        except ray.exceptions.RayTaskError:
            # A sum of gradients also fails in the copies that outlive one.
            pings = [actor.__ray_ready__.remote() for actor in self._actors]
            ready, _ = await asyncio.wait(map(asyncio.ensure_future, pings), timeout=10)
            for ping in ready:
                if ping.exception():
                    raise TrainerLost(str(ping.exception())) from None
            raise

    async def start(self, settings: Settings, checkpoint: Path | None) -> None:
        for actor in self._actors:
            ray.kill(actor)
        cluster = self._cluster
        actors = self._actors = [cluster.start(Trainer, seat) for seat in cluster.layout.trainers]
        arguments = settings.model, cluster.device, settings.learning_rate, checkpoint
        async with self._watched():
            await asyncio.gather(*(actor.load.remote(*arguments) for actor in actors))
            if len(actors) > 1:
                meeting = await actors[0].host.remote()
                joins = [
                    each.join.remote(meeting, rank, len(actors)) for rank, each in enumerate(actors)
                ]
                await asyncio.gather(*joins)

    async def update(self, batch: list[Rollout]) -> float:
        tokens = sum(len(each.reply) for each in batch)
        # A rollout with no advantage has no gradient.
        telling = sorted((each for each in batch if each.advantage), key=lambda r: len(r.reply))
        count = len(self._actors)
        async with self._watched():
            norms = await asyncio.gather(
                *(
                    actor.update.remote(telling[rank::count], tokens)
                    for rank, actor in enumerate(self._actors)
                )
            )
        return float(norms[0])

    async def weights(self) -> Any:
        """A reference to a copy that outlives the trainer's node."""
        async with self._watched():
            return ray.put(await self._actors[0].weights.remote())

    async def save(self, folder: Path) -> None:
        async with self._watched():
            await self._actors[0].save.remote(folder)

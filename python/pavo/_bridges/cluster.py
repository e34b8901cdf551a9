"""Stands in for the optimiser's workers, and has a Ray cluster do their jobs.

Each actor keeps a `pavo worker` process on its node. A job whose actor or node dies is run again
elsewhere; one that kills the worker process is the candidate's own fault, and is reported.
"""

import asyncio
import json
import logging
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, TextIO

from pavo._bridges.lines import read_line, take_standard_output

_WORKERS_A_GPU = 4  # They compile side by side, and take turns on the card.
_MOST_WORKERS = 64
_RETRIES = 2
_SECONDS_TO_CONNECT = 10

_kept: list[Any] = []  # What an actor needs again when it restarts.


class Worker:
    """The actor."""

    def __init__(self, task: dict[str, Any], files: dict[str, bytes]) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="pavo-")
        for path, contents in files.items():
            copy = Path(self._folder.name + path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(contents)
        self._task = json.dumps(task | {"root": self._folder.name}) + "\n"
        self._process: subprocess.Popen[bytes] | None = None

    def judge(self, job: str) -> str:
        identity = {"id": json.loads(job)["id"]}
        if self._process is None:
            folders = os.pathsep.join([str(Path(sys.executable).parent), os.getenv("PATH", "")])
            command = shutil.which("pavo", path=folders)
            if command is None:
                return json.dumps(identity | {"message": "a node of the cluster has no `pavo`"})
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(
                [command, "worker"], stdin=pipe, stdout=pipe, bufsize=0
            )
            job = self._task + job
        process = self._process
        assert process.stdin is not None and process.stdout is not None
        try:
            process.stdin.write(job.encode())
        except BrokenPipeError:
            pass  # Its status tells why.
        line = process.stdout.readline()
        result = json.loads(line) if line.endswith(b"\n") else identity | {"death": process.wait()}
        if "death" in result or result["is_fatal"] or result["outcome"] == "crashed":
            process.kill()
            process.wait()
            self._process = None
        return json.dumps(result).replace(self._folder.name, "")


def connect(address: str) -> None:
    import ray

    host, _, port = address.rpartition("//")[2].rpartition(":")
    if host and port.isdigit():
        # Ray itself would go on trying for many minutes.
        socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_CONNECT).close()
    ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)


def _start_actors(address: str, count: int, task: dict[str, Any]) -> list[Any]:
    import ray

    connect(address)
    resources = ray.cluster_resources()
    gpus = 0 if task["device"] == "cpu" else int(resources.get("GPU", 0))
    if task["device"].startswith("cuda") and not gpus:
        raise RuntimeError("it has no GPU")
    room = min(int(resources.get("CPU", 0)), gpus * _WORKERS_A_GPU or _MOST_WORKERS)
    if room == 0:
        raise RuntimeError("it has no CPU for workers")
    files = ray.put({path: Path(path).read_bytes() for path in task["files"]})
    _kept.append(files)
    actor = ray.remote(
        num_cpus=1,
        num_gpus=1 / _WORKERS_A_GPU if gpus else 0,
        max_restarts=-1,
        max_task_retries=_RETRIES,
    )(Worker)
    placed = task | {"device": "cuda" if gpus else "cpu"}
    return [actor.remote(placed, files) for _ in range(min(count or _MOST_WORKERS, room))]


async def _serve(actors: list[Any], output: TextIO) -> None:
    import ray

    # An actor takes jobs once it has started, so one that a busy cluster cannot place takes none.
    idle: asyncio.Queue[Any] = asyncio.Queue()

    async def enlist(actor: Any) -> None:
        try:
            await actor.__ray_ready__.remote()
        finally:
            idle.put_nowait(actor)

    async def run(job: str) -> None:
        actor = await idle.get()
        try:
            result = await actor.judge.remote(job)
        except ray.exceptions.RayError as error:
            reason = f"its worker on the cluster was lost: {str(error).strip().splitlines()[-1]}"
            result = json.dumps({"id": json.loads(job)["id"], "message": reason})
        print(result, file=output)
        await enlist(actor)

    running = [asyncio.create_task(enlist(actor)) for actor in actors]
    while job := await asyncio.to_thread(read_line):
        running.append(asyncio.create_task(run(job)))


def main() -> None:
    output = take_standard_output()
    address, count = sys.argv[1], int(sys.argv[2])
    try:
        actors = _start_actors(address, count, json.loads(read_line()))
    except ImportError:
        print("--ray needs the package ray: pip install 'pavo-gpu[ray]'", file=output)
    except Exception as error:
        print(f"cannot use the Ray cluster at `{address}`:", *str(error).split(), file=output)
    else:
        print(len(actors), file=output)
        asyncio.run(_serve(actors, output))


if __name__ == "__main__":
    main()

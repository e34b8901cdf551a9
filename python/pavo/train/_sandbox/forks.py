"""The template process: it imports the preloaded modules once, and forks a worker on request.

template ┬ (a fork that enters the namespaces, and exits) ─ keeper ─ worker ─ dropper
         └ pager ─ image
"""

import contextlib
import gc
import importlib
import os
import resource
import signal
import socket
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pavo.train._sandbox import _linux, folder, messages, worker
from pavo.train._sandbox.guest import Guest
from pavo.train._sandbox.messages import Isolation, Request

PROGRAM = str(Path(_linux.__file__).resolve().with_name("pavo-sandbox"))


@contextlib.contextmanager
def _exiting(channel: socket.socket) -> Iterator[None]:
    """The whole life of a fork, which must never return to the template's loop."""
    try:
        yield
    except BaseException as error:
        messages.send(channel, {"error": str(error) or repr(error)})
    finally:
        os._exit(0)


def _leave_the_world(request: Request) -> None:
    """Returns in a child, while this process exits."""
    if request.isolation == "namespaces":
        _linux.enter_namespaces()
        if os.fork():
            os._exit(0)
        _linux.mount_private_view(request.folder, request.memory)


def _confine(request: Request) -> None:
    if request.isolation != "none":
        _linux.confine(request.folder, request.isolation == "namespaces")


def _obstacle(isolation: Isolation, root: str) -> str | None:
    """Tries the isolation in a fork, since the first steps cannot be undone."""
    ours, theirs = messages.packet_pair()
    with ours, tempfile.TemporaryDirectory(dir=root) as trial:
        if not os.fork():
            with _exiting(theirs):
                request = Request(trial, 1 << 20, isolation)
                _leave_the_world(request)
                _confine(request)
                messages.send(theirs, {"error": None})
        theirs.close()
        answer, _ = messages.receive(ours)
    return answer["error"] if answer else "the process that tried it was killed"


def _best_isolation(root: str) -> tuple[Isolation, str]:
    obstacles = []
    choices: tuple[Isolation, ...] = ("namespaces", "landlock")
    for isolation in choices:
        obstacle = _obstacle(isolation, root)
        if obstacle is None:
            return isolation, ""
        obstacles.append(f"{isolation}: {obstacle}")
    return "none", "; ".join(obstacles)


def _lower_limit(kind: int, value: int) -> None:
    _, hard = resource.getrlimit(kind)
    lowest = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(kind, (lowest, lowest))


def _set_limits(memory: int) -> None:
    """These refuse one large request at once. The keeper adds up the small ones."""
    data_pages = int(Path("/proc/self/statm").read_text().split()[5])
    _lower_limit(resource.RLIMIT_DATA, data_pages * resource.getpagesize() + memory)
    _lower_limit(resource.RLIMIT_FSIZE, memory)
    _lower_limit(resource.RLIMIT_CORE, 0)


def _become_sandbox(request: Request, descriptors: list[int]) -> None:
    channel_end, keeper_end, stdout, stderr = descriptors
    channel = socket.socket(fileno=channel_end)
    with _exiting(channel):
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        guest = Guest(request.paged)
        _leave_the_world(request)
        _linux.adopt_orphans()
        os.chdir(request.folder)
        if child := os.fork():
            os.set_inheritable(keeper_end, True)
            charge = (keeper_end, child, request.memory, messages.MOST_TASKS)
            os.execv(PROGRAM, [PROGRAM, "keep", *map(str, charge)])
        # Not a session of its own, which the scheduler would favour over the pager that serves it.
        os.setpgid(0, 0)
        os.dup2(stdout, 1)
        os.dup2(stderr, 2)
        for descriptor in (keeper_end, stdout, stderr):
            os.close(descriptor)
        worker.move_in(request.folder)
        worker.reseed()
        guest.before_confinement()
        _confine(request)
        _linux.die_with_parent()
        _set_limits(request.memory)
        guest.report_ready(channel)
        worker.serve(channel)


def _become_pager(requests: int) -> None:
    with _exiting(socket.socket(fileno=os.dup(requests))):
        ours, theirs = (end.detach() for end in messages.packet_pair())
        if not (image := os.fork()):
            os.closerange(3, theirs)
            _linux.send_memory_and_sleep(theirs)
        for descriptor in (requests, ours):
            os.set_inheritable(descriptor, True)
        os.execv(PROGRAM, [PROGRAM, "page", *map(str, (requests, ours, image))])


def _fork(owner: socket.socket, message: Any, descriptors: list[int]) -> None:
    # If there can be no fork, the owner sees its channel close.
    with contextlib.suppress(OSError):
        if not os.fork():
            owner.close()
            if message == messages.PAGER:
                _become_pager(*descriptors)
            _become_sandbox(Request(**message), descriptors)
    for descriptor in descriptors:
        os.close(descriptor)


def main() -> None:
    owner = socket.socket(fileno=int(sys.argv[1]))
    owner.set_inheritable(False)
    root, *preload = sys.argv[2:]
    with _exiting(owner):
        try:
            _linux.adopt_orphans()
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            isolation, obstacles = _best_isolation(root)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for name in preload:
                importlib.import_module(name)
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            # A collection in a worker would otherwise write to, and so copy, every object's page.
            gc.freeze()
            _linux.detach_library_data()
            messages.send(owner, {"error": None, "isolation": isolation, "obstacles": obstacles})
            while True:
                message, descriptors = messages.receive(owner)
                if message is None:
                    return
                _fork(owner, message, descriptors)
        finally:
            folder.remove(root)

"""The process in which the candidate's program runs. Nothing here is trusted."""

import builtins
import contextlib
import io
import os
import signal
import socket
import sys
import types
from collections.abc import Callable
from typing import Any, NoReturn

from pavo.train._trial.peer import Peer

_MOST_OUTPUT = 1 << 20


class OutOfTime(BaseException):
    pass


def _interrupt(number: int, frame: object) -> None:
    raise OutOfTime("it ran out of time")


class _Output(io.StringIO):
    """What is printed during one call, which then goes to the tests' standard output."""

    def write(self, text: str) -> int:
        return super().write(text) if self.tell() < _MOST_OUTPUT else len(text)


class _Candidate(Peer):
    """A call that takes half of the time left is interrupted, so that later tests can pass."""

    def __init__(self, channel: socket.socket) -> None:
        super().__init__(channel, trusts_other=True)
        self._write: Callable[[str], object] = print
        self._seconds = 0.0
        self._depth = 0

    def load(self, program: str, seconds: float, write: Any, read: Any) -> types.ModuleType:
        self._write, self._seconds = write, seconds
        builtins.input = read
        signal.setitimer(signal.ITIMER_REAL, seconds / 2)
        module = sys.modules["solution"] = types.ModuleType("solution")
        module.__file__ = os.path.abspath("solution.py")
        exec(compile(program, module.__file__, "exec", dont_inherit=True), vars(module))
        return module

    def perform(self, operation: str, target: Any, operands: Any, keywords: Any) -> Any:
        if self._depth > 0:
            return super().perform(operation, target, operands, keywords)
        self._depth += 1
        signal.setitimer(signal.ITIMER_REAL, self._seconds / 2)
        try:
            with contextlib.redirect_stdout(_Output()) as output:
                return super().perform(operation, target, operands, keywords)
        finally:
            left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
            self._seconds = max(self._seconds / 2 + left, 0.01)
            self._depth -= 1
            if output.tell():
                self._write(output.getvalue())


def serve(channel: socket.socket) -> NoReturn:
    """In a fork of the examiner, whose descriptors it gives up."""
    try:
        nothing = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(nothing, stream)
        os.closerange(3, channel.fileno())
        os.closerange(channel.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        signal.signal(signal.SIGALRM, _interrupt)
        peer = _Candidate(channel)
        peer.send(peer.encode(peer.load))
        while True:
            peer.answer(*peer.receive()[1:])
    finally:
        os._exit(0)

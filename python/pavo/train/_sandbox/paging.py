"""The owner's line to the thread of the pager that serves one sandbox."""

import contextlib
import enum
import select
import socket
import struct
from typing import NamedTuple

from pavo.train._sandbox.results import SandboxError


class Policy(enum.Enum):
    """The others are for the benchmark to compare with."""

    FULL = b"f"
    PLAIN_ZSTD = b"z"
    NO_PREFETCH = b"n"


class Counts(NamedTuple):
    """As in src/training/sandbox/pager/tenant.h."""

    absent_pages: int = 0
    faults: int = 0
    prefetched_pages: int = 0
    whole_passes: int = 0
    serving_nanoseconds: int = 0
    shrinking_nanoseconds: int = 0


class Line:
    def __init__(self, channel: socket.socket) -> None:
        self.channel = channel

    def tell(self, order: bytes) -> None:
        with contextlib.suppress(OSError):
            self.channel.send(order, socket.MSG_NOSIGNAL)

    def require_pager(self) -> None:
        hangup = select.poll()
        hangup.register(self.channel, 0)
        if hangup.poll(0):
            raise SandboxError(
                "the pager died, and this sandbox's variables are lost; its next run starts afresh"
            )

    def complaint(self) -> str:
        """Why the pager killed this worker, if it did."""
        try:
            return self.channel.recv(1024, socket.MSG_DONTWAIT).decode()
        except OSError:
            return ""

    def counts(self) -> Counts:
        self.tell(b"s")
        answer = self.channel.recv(1024)
        if len(answer) != 8 * len(Counts._fields):
            raise SandboxError(f"the pager failed: {answer!r}")
        return Counts(*struct.unpack(f"{len(Counts._fields)}q", answer))

"""What the owner of a sandbox and the processes that it starts say to each other."""

import json
import os
import socket
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

Isolation = Literal["namespaces", "landlock", "none"]

CODE_LENGTH = struct.Struct("<Q")
"""Comes before the code of a run. The worker answers with one of the three bytes below."""
OK, ERROR, MEMORY = b"o", b"e", b"m"

PAGER = "pager"
"""Asks the template for a pager. With it goes the socket on which that takes requests."""

MOST_TASKS = 256
"""Of one sandbox, processes and threads together."""


@dataclass(frozen=True)
class Request:
    """For a new worker. With it go the ends of its channel, its keeper's, stdout and stderr."""

    folder: str
    memory: int
    isolation: Isolation
    paged: bool = False


def packet_pair() -> tuple[socket.socket, socket.socket]:
    return blocking_pair(socket.SOCK_SEQPACKET)


def blocking_pair(kind: int) -> tuple[socket.socket, socket.socket]:
    """Whatever `socket.setdefaulttimeout` was told."""
    ends = socket.socketpair(socket.AF_UNIX, kind)
    for end in ends:
        end.setblocking(True)
    return ends


def send(channel: socket.socket, message: Any, descriptors: Sequence[int] = ()) -> None:
    send_bytes(channel, json.dumps(message).encode(), descriptors)


def send_bytes(channel: socket.socket, data: bytes, descriptors: Sequence[int] = ()) -> None:
    rights = struct.pack(f"{len(descriptors)}i", *descriptors)
    extra = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, rights)] if descriptors else []
    channel.sendmsg([data], extra, socket.MSG_NOSIGNAL)


def receive(channel: socket.socket) -> tuple[Any, list[int]]:
    """The message is None if the other end has closed."""
    try:
        data, descriptors, _, _ = socket.recv_fds(channel, 1 << 16, 16)
    except ConnectionError:
        return None, []
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return json.loads(data) if data else None, descriptors

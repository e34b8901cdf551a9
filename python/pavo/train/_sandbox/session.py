"""The owner's side of one worker's life: it sends code, and holds the worker to its limits."""

import contextlib
import os
import select
import signal
import socket
import time

from pavo.train._sandbox import messages
from pavo.train._sandbox.results import Outcome, SandboxError, Status
from pavo.train._sandbox.template import Template

_ANSWERS: dict[bytes, Status] = {
    messages.OK: "ok",
    messages.ERROR: "error",
    messages.MEMORY: "memory",
}
_EXIT_SECONDS = 0.5


class _Output:
    """What one run prints, up to a limit on both streams together."""

    def __init__(self, pipes: list[int], limit: int) -> None:
        self.streams = {pipe: bytearray() for pipe in pipes}
        self.room = limit

    def read(self, pipe: int) -> bool:
        """Takes what is waiting. False if the pipe has no writer left."""
        with contextlib.suppress(BlockingIOError):
            while self.room >= 0:
                data = os.read(pipe, 1 << 16)
                if not data:
                    return False
                self.streams[pipe] += data[: self.room]
                self.room -= len(data)
        return True

    def outcome(self, status: Status, remark: str) -> Outcome:
        stdout, stderr = (data.decode(errors="replace") for data in self.streams.values())
        return Outcome(status, stdout, stderr + (f"\nsandbox: {remark}\n" if remark else ""))


def _describe_end(word: str) -> tuple[Status, str]:
    """Explains a keeper's last word."""
    if word == "memory":
        return "memory", "over the limit on memory"
    if word == "tasks":
        return "memory", f"more than {messages.MOST_TASKS} processes and threads"
    if not word.startswith("exit "):
        return "crashed", "the process no longer answers"
    code = os.waitstatus_to_exitcode(int(word.split()[1]))
    cause = f"exited with status {code}" if code >= 0 else f"died: {signal.strsignal(-code)}"
    return "crashed", f"the process {cause}"


class Session:
    def __init__(self, template: Template, request: messages.Request) -> None:
        self.alive = False
        self._held = contextlib.ExitStack()
        try:
            self._start(template, request)
        except BaseException:
            self.release()
            raise
        self.alive = True

    def _start(self, template: Template, request: messages.Request) -> None:
        with contextlib.ExitStack() as theirs:
            self._channel, channel_end = messages.blocking_pair(socket.SOCK_STREAM)
            self._held.enter_context(self._channel)
            ends = [theirs.enter_context(channel_end).fileno()]
            self._keeper, keeper_end = messages.packet_pair()
            self._held.enter_context(self._keeper)
            ends.append(theirs.enter_context(keeper_end).fileno())
            self._pipes = []
            for _ in ("stdout", "stderr"):
                pipe, end = os.pipe()
                self._held.callback(os.close, pipe)
                theirs.callback(os.close, end)
                os.set_blocking(pipe, False)
                self._pipes.append(pipe)
                ends.append(end)
            template.fork(request, ends)
        answer, _ = messages.receive(self._channel)
        if answer is None or answer["error"] or self._ask_keeper(b"i") != "ok":
            reason = (answer and answer["error"]) or "its process ended"
            raise SandboxError(f"cannot start a sandbox: {reason}")
        self._channel.setblocking(False)

    def _tell_keeper(self, order: bytes) -> None:
        with contextlib.suppress(OSError):
            self._keeper.send(order, socket.MSG_NOSIGNAL)

    def _ask_keeper(self, order: bytes) -> str:
        self._tell_keeper(order)
        try:
            return self._keeper.recv(64).decode()
        except ConnectionResetError:
            # It left without reading the order, and its last word is still waiting.
            return self._keeper.recv(64).decode()

    def run(self, code: str, seconds: float, output_limit: int) -> Outcome:
        output = _Output(self._pipes, output_limit)
        self._tell_keeper(b"r")
        status = self._exchange(code, time.monotonic() + seconds, output)
        survives = status in ("ok", "error")
        word = self._ask_keeper(b"i" if survives else b"k")
        self.alive = word == "ok"
        for pipe in self._pipes:
            output.read(pipe)
        if output.room < 0:
            self.kill()
            return output.outcome("output", f"more than {output_limit} bytes of output")
        if self.alive:
            return output.outcome(status, "")
        if status == "timeout":
            return output.outcome(status, f"still running after {seconds:g} s")
        return output.outcome(*_describe_end("memory" if status == "memory" else word))

    def _exchange(self, code: str, deadline: float, output: _Output) -> Status:
        data = code.encode(errors="surrogatepass")
        unsent = memoryview(messages.CODE_LENGTH.pack(len(data)) + data)
        channel, keeper = self._channel.fileno(), self._keeper.fileno()
        events = select.poll()
        for descriptor in (keeper, *self._pipes):
            events.register(descriptor, select.POLLIN)
        events.register(channel, select.POLLIN | select.POLLOUT)
        late: Status = "timeout"
        while output.room >= 0:
            left = deadline - time.monotonic()
            ready = dict(events.poll(1000 * min(max(left, 0), 60)))
            for pipe in self._pipes:
                if pipe in ready and not output.read(pipe):
                    events.unregister(pipe)
            if keeper in ready:
                return "crashed"
            try:
                if ready.get(channel, 0) & ~select.POLLOUT:
                    if answer := self._channel.recv(64):
                        return _ANSWERS.get(answer, "crashed")
                    raise ConnectionResetError
                if channel in ready:
                    unsent = unsent[self._channel.send(unsent, socket.MSG_NOSIGNAL) :]
                    if not unsent:
                        events.modify(channel, select.POLLIN)
            except ConnectionError:
                # The worker is probably dying, and its keeper about to say how.
                events.unregister(channel)
                deadline, late = time.monotonic() + _EXIT_SECONDS, "crashed"
            if left <= 0:
                return late
        return "output"

    def kill(self) -> None:
        """Returns once none of the sandbox's processes is left."""
        while self.alive:
            self.alive = self._ask_keeper(b"k") == "ok"

    def release(self) -> None:
        """Closes this process's descriptors, which a fork of the owner may also do."""
        self._held.close()

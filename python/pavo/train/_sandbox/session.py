"""The owner's side of one worker's life: it sends code, and holds the worker to its limits."""

import contextlib
import os
import select
import signal
import socket
import time

from pavo.train._sandbox import messages
from pavo.train._sandbox.paging import Line, Policy
from pavo.train._sandbox.results import Outcome, SandboxError, Status
from pavo.train._sandbox.template import Template

_ANSWERS: dict[bytes, Status] = {
    messages.OK: "ok",
    messages.ERROR: "error",
    messages.MEMORY: "memory",
}
_EXIT_SECONDS = 3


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
    def __init__(self, template: Template, request: messages.Request, policy: Policy) -> None:
        self.alive = False
        self.pager: Line | None = None
        self._held = contextlib.ExitStack()
        try:
            descriptors = self._start(template, request)
            if descriptors:
                self._attach(template, policy, descriptors)
        except BaseException:
            self.release()
            raise
        self.alive = True

    def _start(self, template: Template, request: messages.Request) -> list[int]:
        """Returns the descriptors by which the worker can be paged, if it can."""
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
        answer, descriptors = messages.receive(self._channel)
        # The first is the userfaultfd. While it is open, an absent page blocks and is never zeros.
        for descriptor in descriptors[:1]:
            self._held.callback(os.close, descriptor)
        if answer is None or answer["error"] or self._ask_keeper(b"i") != "ok":
            reason = (answer and answer["error"]) or "its process ended"
            raise SandboxError(f"cannot start a sandbox: {reason}")
        self._channel.setblocking(False)
        self.obstacle: str | None = answer["obstacle"]
        """Why the worker is not paged, though it should be."""
        return descriptors

    def _attach(self, template: Template, policy: Policy, descriptors: list[int]) -> None:
        ours, theirs = messages.packet_pair()
        self._held.enter_context(ours)
        try:
            template.page(policy, [theirs.fileno(), *descriptors])
        finally:
            theirs.close()
            for descriptor in descriptors[1:]:
                os.close(descriptor)
        if (answer := ours.recv(1024).decode()) != "ok":
            reason = answer or "it died, or has too many open files"
            raise SandboxError(f"the pager refused a sandbox: {reason}; try compress=False")
        self.pager = Line(ours)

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
        if self.pager:
            self.pager.require_pager()
            self.pager.tell(b"r")
        self._tell_keeper(b"r")
        status = self._exchange(code, time.monotonic() + seconds, output)
        if self.pager:
            self.pager.require_pager()
            self.pager.tell(b"i")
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
        if self.pager and word == f"exit {signal.SIGKILL:d}" and (why := self.pager.complaint()):
            return output.outcome("crashed", f"the pager killed the process: {why}")
        return output.outcome(*_describe_end("memory" if status == "memory" else word))

    def _exchange(self, code: str, deadline: float, output: _Output) -> Status:
        data = code.encode(errors="surrogatepass")
        unsent = memoryview(messages.CODE_LENGTH.pack(len(data)) + data)
        channel, keeper = self._channel.fileno(), self._keeper.fileno()
        events = select.poll()
        for descriptor in (keeper, *self._pipes):
            events.register(descriptor, select.POLLIN)
        events.register(channel, select.POLLIN | select.POLLOUT)
        ends = {keeper}
        if self.pager:
            events.register(self.pager.channel, 0)
            ends.add(self.pager.channel.fileno())
        late: Status = "timeout"
        while output.room >= 0:
            left = deadline - time.monotonic()
            ready = dict(events.poll(1000 * min(max(left, 0), 60)))
            for pipe in self._pipes:
                if pipe in ready and not output.read(pipe):
                    events.unregister(pipe)
            if ends & ready.keys():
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

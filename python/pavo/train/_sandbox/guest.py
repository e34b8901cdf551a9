"""In a new worker: gathers what the pager needs of it, or the reason why it cannot be paged."""

import contextlib
import os
import resource
import socket

from pavo.train._sandbox import _linux, messages

_PAGE_SIZE = 4096


class Guest:
    def __init__(self, paged: bool) -> None:
        """Comes before the namespaces, in which devices cannot be opened."""
        self._descriptors: list[int] = []
        self._obstacle: str | None = None
        self._device = -1
        self._paged = paged
        if paged:
            with contextlib.suppress(OSError):
                self._device = os.open("/dev/userfaultfd", os.O_RDWR)

    def before_confinement(self) -> None:
        if not self._paged:
            return
        if resource.getpagesize() != _PAGE_SIZE:
            self._obstacle = f"pages are not of {_PAGE_SIZE} bytes"
            return
        try:
            self._descriptors.append(_linux.create_userfault(self._device))
            self._descriptors.append(os.open("/proc/self/mem", os.O_RDONLY))
        except (OSError, RuntimeError) as error:
            self._obstacle = (
                f"{error}; it takes access to /dev/userfaultfd, or vm.unprivileged_userfaultfd=1"
            )

    def report_ready(self, channel: socket.socket) -> None:
        """Leaves the candidate none of the descriptors."""
        _linux.prefer_prompt_wakeups()
        if self._paged and not self._obstacle:
            try:
                self._descriptors.append(_linux.start_dropper())
                self._descriptors.append(_linux.install_gate())
            except RuntimeError as error:
                self._obstacle = str(error)
        ready = {"error": None, "obstacle": self._obstacle}
        messages.send(channel, ready, [] if self._obstacle else self._descriptors)
        for descriptor in (*self._descriptors, self._device):
            if descriptor >= 0:
                os.close(descriptor)

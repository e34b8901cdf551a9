"""The owner's handle on a template process. Each process has one for each list of modules."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import threading
from dataclasses import asdict

from pavo.train._sandbox import messages
from pavo.train._sandbox.paging import Policy
from pavo.train._sandbox.results import SandboxError

_INHERITED = (
    *("PATH", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPYCACHEPREFIX", "LANG", "LC_ALL", "TZ"),
    *("CUDA_VISIBLE_DEVICES", "CUDA_HOME", "PAVO_NVRTC"),
)
_START = "from pavo.train._sandbox.forks import main; main()"


def _environment() -> dict[str, str]:
    """No other variable is passed on, since any might hold a secret."""
    return {
        **{name: os.environ[name] for name in _INHERITED if name in os.environ},
        "PYTHONPATH": os.pathsep.join(os.path.abspath(entry) for entry in sys.path),
        "PYTHONUTF8": "1",
        # What was printed before a crash or a timeout is not lost.
        "PYTHONUNBUFFERED": "1",
        # Pools of threads do not survive a fork, and sandboxes outnumber cores.
        **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    }


class Template:
    def __init__(self, preload: tuple[str, ...]) -> None:
        self.root = os.path.realpath(tempfile.mkdtemp(prefix="pavo-sandboxes-"))
        """Holds the folders. The template removes it when this process ends, however it does."""
        # No sandbox can list it, and so none can find a sibling's folder.
        os.chmod(self.root, 0o300)
        self.preload = preload
        self._lock = threading.Lock()
        self._pager: socket.socket | None = None
        self._start()

    def _start(self) -> None:
        self.channel, theirs = messages.packet_pair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno()), self.root, *self.preload],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                cwd="/",
                env=_environment(),
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        answer, _ = messages.receive(self.channel)
        if answer is None or answer["error"]:
            self.channel.close()
            status = self.process.wait()
            reason = answer["error"] if answer else f"it ended with status {status}"
            raise SandboxError(f"cannot start a template with {list(self.preload)}: {reason}")
        self.isolation: messages.Isolation = answer["isolation"]
        self.obstacles: str = answer["obstacles"]

    def _ask(self, message: object, descriptors: list[int]) -> None:
        try:
            messages.send(self.channel, message, descriptors)
        except ConnectionError:
            self.close()
            self.process.wait()
            self._start()
            messages.send(self.channel, message, descriptors)

    def fork(self, request: messages.Request, descriptors: list[int]) -> None:
        with self._lock:
            self._ask(asdict(request), descriptors)

    def page(self, policy: Policy, descriptors: list[int]) -> None:
        """Hands a worker to the pager, which is started if there is none or it has died."""
        with self._lock:
            if self._pager:
                with contextlib.suppress(ConnectionError):
                    return messages.send_bytes(self._pager, policy.value, descriptors)
                self._pager.close()
            pager, theirs = messages.packet_pair()
            with theirs:
                self._ask(messages.PAGER, [theirs.fileno()])
            self._pager = pager
            messages.send_bytes(pager, policy.value, descriptors)

    def close(self) -> None:
        """The template and the pager exit once they have no owner, and the pager no sandbox."""
        self.channel.close()
        if self._pager:
            self._pager.close()
            self._pager = None


_templates: dict[tuple[str, ...], Template] = {}
_lock = threading.Lock()


def shared_template(preload: tuple[str, ...]) -> Template:
    with _lock:
        if preload not in _templates:
            _templates[preload] = Template(preload)
        return _templates[preload]


def _forget_after_fork() -> None:
    global _lock
    _lock = threading.Lock()
    for template in _templates.values():
        template.close()
    _templates.clear()


os.register_at_fork(after_in_child=_forget_after_fork)

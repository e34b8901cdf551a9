"""`Sandbox`: a private folder, and a worker that is replaced whenever a candidate ruins it."""

import contextlib
import importlib.util
import math
import os
import tempfile
import threading
import warnings
import weakref
from collections.abc import Iterable, Iterator

from pavo.errors import ArgumentError
from pavo.train._sandbox import folder
from pavo.train._sandbox.messages import Isolation, Request
from pavo.train._sandbox.paging import Counts, Policy
from pavo.train._sandbox.results import Outcome, SandboxError, SandboxWarning
from pavo.train._sandbox.session import Session
from pavo.train._sandbox.template import Template, shared_template


def _require_positive(**values: float) -> None:
    for name, value in values.items():
        if not isinstance(value, int | float) or not 0 < value < math.inf:
            raise ArgumentError(f"`{name}` must be a positive number, not {value!r}")


def _require_text(**values: str) -> None:
    for name, value in values.items():
        if not isinstance(value, str):
            raise ArgumentError(f"`{name}` must be a str, not {type(value).__name__}")


def _modules(preload: Iterable[str] | None) -> tuple[str, ...]:
    if preload is None:
        return ("torch",) if importlib.util.find_spec("torch") else ()
    return (preload,) if isinstance(preload, str) else tuple(preload)


class _Place:
    """What must be cleared away, even if the Sandbox is dropped without being closed."""

    def __init__(self, template: Template, memory: int, policy: Policy | None) -> None:
        self.template = template
        self.policy = policy or Policy.FULL
        path = tempfile.mkdtemp(dir=template.root)
        self.request = Request(path, memory, template.isolation, paged=policy is not None)
        self.session: Session | None = None
        self.owner = os.getpid()
        _places.add(self)

    def live_session(self) -> Session:
        if not (self.session and self.session.alive):
            self.end_session()
            self.session = Session(self.template, self.request, self.policy)
        return self.session

    def end_session(self) -> None:
        session, self.session = self.session, None
        if session:
            if self.owner == os.getpid():
                session.kill()
            session.release()

    def clear(self) -> None:
        self.end_session()
        if self.owner == os.getpid():
            folder.remove(self.request.folder)


_places: weakref.WeakSet[_Place] = weakref.WeakSet()


def _release_after_fork() -> None:
    for place in list(_places):
        place.end_session()


os.register_at_fork(after_in_child=_release_after_fork)


class Sandbox:
    """A Python process for untrusted code, with no network, that can write only to its own folder.

    `seconds` and `output` (in bytes) limit each run. `memory` limits, in bytes, what the sandbox
    adds to its template: a warm process that has imported `preload`, by default PyTorch if it is
    installed. Where the machine offers no isolation, `require_isolation=False` runs without it.
    Between runs its memory is compressed, unless `compress` is false.
    """

    _policy = Policy.FULL

    def __init__(
        self,
        *,
        seconds: float = 10,
        memory: int = 2 << 30,
        output: int = 1 << 20,
        preload: Iterable[str] | None = None,
        require_isolation: bool = True,
        compress: bool = True,
    ) -> None:
        _require_positive(seconds=seconds, memory=memory, output=output)
        template = shared_template(_modules(preload))
        if template.isolation == "none":
            problem = f"this machine cannot isolate a sandbox ({template.obstacles})"
            if require_isolation:
                raise SandboxError(f"{problem}; require_isolation=False runs code without it")
            warnings.warn(f"{problem}, so code runs with your rights", SandboxWarning, 2)
        self._seconds, self._output = seconds, int(output)
        self._lock = threading.Lock()
        self._place = _Place(template, int(memory), self._policy if compress else None)
        self._clear = weakref.finalize(self, self._place.clear)
        obstacle = self._place.live_session().obstacle
        self._compressed = compress and not obstacle
        if obstacle:
            warnings.warn(f"sandboxes run uncompressed: {obstacle}", SandboxWarning, 2)

    @property
    def compressed(self) -> bool:
        """Whether the pager shrinks this sandbox between runs."""
        return self._compressed

    @property
    def isolation(self) -> Isolation:
        """What confines the code: "namespaces", "landlock" or "none"."""
        return self._place.request.isolation

    def write(self, name: str, text: str) -> None:
        """Puts a file in the private folder, where code runs and from which it can import."""
        _require_text(text=text)
        with self._usable():
            folder.write_file(self._place.request.folder, name, text)

    def run(self, code: str, seconds: float | None = None) -> Outcome:
        """Runs `code` in the module `__main__`, whose variables last from one run to the next."""
        seconds = self._seconds if seconds is None else seconds
        _require_positive(seconds=seconds)
        _require_text(code=code)
        with self._usable():
            try:
                return self._place.live_session().run(code, seconds, self._output)
            except BaseException:
                self._place.end_session()
                raise

    def close(self) -> None:
        """Kills the sandbox's processes and removes its folder."""
        if self._place.owner == os.getpid():
            with self._lock:
                self._clear()

    def __enter__(self) -> "Sandbox":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _counts(self) -> Counts:
        with self._usable():
            pager = self._place.live_session().pager
            return pager.counts() if pager else Counts()

    @contextlib.contextmanager
    def _usable(self) -> Iterator[None]:
        if self._place.owner != os.getpid():
            raise SandboxError("a sandbox can be used only by the process that made it")
        with self._lock:
            if not self._clear.alive:
                raise SandboxError("the sandbox is closed")
            yield

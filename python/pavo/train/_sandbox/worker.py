"""Inside a sandbox: runs each piece of code that arrives, in one `__main__` module."""

import contextlib
import errno
import importlib
import linecache
import os
import socket
import sys
import tempfile
import traceback
import types
from itertools import count

from pavo.train._sandbox import messages


def move_in(folder: str) -> None:
    os.environ.update(HOME=folder, TMPDIR=folder)
    tempfile.tempdir = None
    sys.path.insert(0, folder)
    sys.argv = [""]
    # A file that is rewritten within a second would otherwise be imported from stale bytecode.
    sys.dont_write_bytecode = True


def reseed() -> None:
    """Or every sandbox would draw its template's numbers. `random` sees to this itself."""
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()


def _is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    # PyTorch's allocator has no exception of its own.
    from_torch = type(error) is RuntimeError and "DefaultCPUAllocator" in str(error)
    return from_torch or isinstance(error, MemoryError)


def _execute(code: str, name: str, module: types.ModuleType) -> bytes:
    # Tracebacks, `inspect` and `pv.kernel` find the source here.
    linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
    importlib.invalidate_caches()
    try:
        exec(compile(code, name, "exec", dont_inherit=True), vars(module))
    except BaseException as error:
        if isinstance(error, SystemExit) and error.code in (None, 0):
            return messages.OK
        with contextlib.suppress(Exception):
            frames = error.__traceback__ and error.__traceback__.tb_next
            traceback.print_exception(type(error), error, frames, file=sys.__stderr__)
        return messages.MEMORY if _is_out_of_memory(error) else messages.ERROR
    return messages.OK


def serve(channel: socket.socket) -> None:
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    worker = os.getpid()
    incoming = channel.makefile("rb")
    for number in count(1):
        header = incoming.read(messages.CODE_LENGTH.size)
        if not header:
            return
        code = incoming.read(*messages.CODE_LENGTH.unpack(header)).decode(errors="surrogatepass")
        answer = _execute(code, f"<run {number}>", module)
        for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
            with contextlib.suppress(Exception):
                stream.flush()  # type: ignore[union-attr]
        if os.getpid() != worker:
            os._exit(answer != messages.OK)
        channel.sendall(answer)

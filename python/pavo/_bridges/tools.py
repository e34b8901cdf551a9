"""`pavo mcp`: the command's tools for a coding agent, served on standard input and output."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import pavo

try:
    import anyio
    from mcp.server import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.types import ToolAnnotations
except ImportError:
    print(
        "error[usage]: `pavo mcp` needs Python 3.11 or later, and the package mcp\n"
        "   = hint: pip install 'pavo-gpu[mcp]'",
        file=sys.stderr,
    )
    sys.exit(2)

_SECONDS_LIMIT = 300
_VERDICT_STATUSES = (0, 1, 3)  # Proved, refuted and undecided are all answers.
_COMMAND = sys.argv[1]

server = MCPServer(
    "pavo",
    instructions="Pavo proves GPU kernels. Read docs(page='agents') before you write one.",
    version=pavo.__version__,
    log_level="WARNING",
)
_tool = server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)


async def _pavo(*arguments: str) -> str:
    """If the request is cancelled, the command is killed."""
    try:
        with anyio.fail_after(_SECONDS_LIMIT):
            done = await anyio.run_process(
                [_COMMAND, *arguments],
                stdin=subprocess.DEVNULL,
                stderr=subprocess.STDOUT,
                check=False,
            )
    except TimeoutError:
        raise ToolError(f"it took over {_SECONDS_LIMIT} seconds; try a smaller shape") from None
    output = done.stdout.decode(errors="replace")
    if done.returncode not in _VERDICT_STATUSES:
        raise ToolError(output)
    return output


@contextlib.contextmanager
def _file(path: str | None, source: str | None) -> Iterator[str]:
    if path is not None and source is None:
        yield os.path.abspath(path)
    elif source is not None and path is None:
        with tempfile.TemporaryDirectory(prefix="pavo-") as folder:
            Path(folder, "kernel.py").write_text(source, encoding="utf-8")
            yield str(Path(folder, "kernel.py"))
    else:
        raise ToolError("give either `path` or `source`")


def _flags(kernel: str | None, assignments: Mapping[str, Mapping[str, object] | None]) -> list[str]:
    flags = [] if kernel is None else [f"--kernel={kernel}"]
    for flag, values in assignments.items():
        flags += [f"{flag}{name}={value}" for name, value in (values or {}).items()]
    return flags


@_tool
async def check(
    path: str | None = None,
    source: str | None = None,
    kernel: str | None = None,
    constants: dict[str, int | str] | None = None,
    shape: dict[str, int] | None = None,
) -> str:
    """Proves the kernels of a file, or of its text, for every shape, or gives a counterexample.

    `constants` sets pv.Const parameters and generics. With `shape` only those dims are proved.
    """
    with _file(path, source) as file:
        return await _pavo("check", file, *_flags(kernel, {"-D": constants, "--shape=": shape}))


@_tool
async def run(
    path: str | None = None,
    source: str | None = None,
    shape: dict[str, int] | None = None,
    kernel: str | None = None,
    constants: dict[str, int | str] | None = None,
    scalars: dict[str, int | float] | None = None,
    inputs: dict[str, str] | None = None,
) -> str:
    """Runs a kernel on a GPU, or on the simulator, and gives each output's shape and range.

    `shape` gives the dims. `inputs` names a .npy file for some tensors; the others are random.
    """
    given = {"-D": constants, "--shape=": shape, "--scalar=": scalars, "--input=": inputs}
    with _file(path, source) as file:
        return await _pavo("run", file, *_flags(kernel, given))


@_tool
async def bench(
    path: str | None = None,
    source: str | None = None,
    shape: dict[str, int] | None = None,
    kernel: str | None = None,
    constants: dict[str, int | str] | None = None,
    scalars: dict[str, int | float] | None = None,
) -> str:
    """Times a kernel on random inputs of the dims in `shape`. It needs a GPU."""
    given = {"-D": constants, "--shape=": shape, "--scalar=": scalars}
    with _file(path, source) as file:
        return await _pavo("bench", file, *_flags(kernel, given))


@_tool
async def recipes(name: str | None = None) -> str:
    """Lists the ways to make a kernel faster, or shows one with a proved before and after."""
    return await _pavo("recipes", *([] if name is None else ["--", name]))


@_tool
async def docs(page: str | None = None) -> str:
    """Lists the pages of the manual, or gives one. `agents` is the place to start."""
    return await _pavo("docs", *([] if page is None else ["--", page]))


if __name__ == "__main__":
    server.run()

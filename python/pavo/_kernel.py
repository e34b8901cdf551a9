"""`pv.kernel`, which hands a function's source to the compiler. The function itself never runs."""

import functools
import linecache
import sys
from collections.abc import Callable
from typing import Any, overload

from pavo import _native
from pavo.errors import InvalidKernelError


def _search_path() -> list[str]:
    return [folder or "." for folder in sys.path if isinstance(folder, str)]


def _invalid(message: str, hint: str) -> InvalidKernelError:
    error = InvalidKernelError(f"error[syntax]: {message}\n   = hint: {hint}")
    error.kind = "syntax"
    return error


def _source_of(function: Callable[..., Any]) -> str:
    name, path = function.__qualname__, function.__code__.co_filename
    # The compiler finds a kernel by name, and must not take a top-level one for this one.
    if name != function.__name__:
        raise _invalid(f"`{name}` is not a top-level function", "move it to the top of its file")
    # A module that is reloaded after an edit must not get the lines of its first import.
    linecache.checkcache(path)
    lines = linecache.getlines(path, function.__globals__)
    if not lines:
        hint = "Pavo compiles a kernel's text, so define it in a file"
        raise _invalid(f"cannot read the source of `{name}` from `{path}`", hint)
    return "".join(lines)


class Kernel(_native.Callable):
    """A kernel. Call it with its tensors and scalars, and with its `pv.Const`s as keywords.

    It runs on its tensors' device: on a GPU's current stream, or on the simulator for the CPU.
    Outputs that are left out are allocated and returned.
    """

    __name__: str

    def __init__(self, function: Callable[..., Any]) -> None:
        path = function.__code__.co_filename
        super().__init__(path, _source_of(function), function.__name__, _search_path())
        functools.update_wrapper(self, function)

    def __repr__(self) -> str:
        return f"<pavo kernel {self.__name__}>"

    def __reduce__(self) -> str:
        """Pickles and copies by name, as a function does."""
        return self.__name__


@overload
def kernel(function: Callable[..., Any], /) -> Kernel: ...
@overload
def kernel(
    *, warps: int | str = ..., fallback: Kernel = ...
) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Marks a kernel. `warps` is the size of its blocks, unless it has roles.

    It may be the name of a `pv.Const` parameter. `fallback` is a kernel with the same contract, for
    the launches that this one cannot take.
    The compiler reads the options from the source, along with the rest.
    """
    return Kernel if function is None else Kernel(function)


def program(function: Callable[..., Any], /) -> Kernel:
    """Marks a program: several launches under one contract, which is called like a kernel."""
    return Kernel(function)


_native.set_package_folders(_search_path())

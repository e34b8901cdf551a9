"""`pv.kernel`, which hands a function's source to the compiler. The function itself never runs."""

import functools
import sys
from collections.abc import Callable
from typing import Any, NoReturn, overload

from pavo import _native
from pavo._sources import source_of
from pavo.errors import ArgumentError


def _as_utf8(path: str) -> str:
    """The compiler takes text, and a path may be any bytes."""
    return path.encode(errors="replace").decode()


def _search_path() -> list[str]:
    return [_as_utf8(folder) or "." for folder in sys.path if isinstance(folder, str)]


class Kernel(_native.Callable):
    """A kernel. Call it with its tensors and scalars, and with its `pv.Const`s as keywords.

    It runs on its tensors' device: on a GPU's current stream, or on the simulator for the CPU.
    Outputs that are left out are allocated and returned.
    """

    __name__: str

    def __init__(self, function: Callable[..., Any]) -> None:
        path = _as_utf8(function.__code__.co_filename)
        super().__init__(path, source_of(function), function.__name__, _search_path())
        functools.update_wrapper(self, function)

    def __getitem__(self, grid: object) -> NoReturn:
        raise ArgumentError(
            f"error[usage]: `{self.__name__}` takes no grid in brackets\n"
            "   = hint: call it directly; its own `pv.grid` gives the items"
        )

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

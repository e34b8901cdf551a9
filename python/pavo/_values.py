"""The types of what kernels compute with, as editors see them.

Only `Dim` has instances: a kernel's body is compiled from its text and never runs in Python.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, TypeAlias


class Dim:
    """A size that each launch takes from its tensors, or arithmetic on such sizes."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return self._text

    def __index__(self) -> NoReturn:
        raise TypeError(
            f"`{self}` is made of dims, which have values only inside a kernel; "
            "host code can read sizes from a tensor's shape"
        )

    __bool__ = __float__ = __index__

    def __neg__(self) -> Dim:
        return Dim(f"-{self}")


def _spell(pattern: str) -> Callable[[Dim, object], Dim]:
    return lambda dim, other: Dim(pattern.format(dim, other))


_ARITHMETIC = dict(add="+", sub="-", mul="*", truediv="/", floordiv="//", mod="%", pow="**")
_BITWISE = {"lshift": "<<", "rshift": ">>", "and": "&", "or": "|", "xor": "^"}
for _name, _sign in (_ARITHMETIC | _BITWISE).items():
    setattr(Dim, f"__{_name}__", _spell(f"({{0}} {_sign} {{1}})"))
    setattr(Dim, f"__r{_name}__", _spell(f"({{1}} {_sign} {{0}})"))
for _name, _sign in dict(lt="<", le="<=", gt=">", ge=">=").items():
    setattr(Dim, f"__{_name}__", _spell(f"({{0}} {_sign} {{1}})"))


class Tile:
    """An immutable array of static shape in registers. A scalar is a tile without axes."""

    shape: tuple[int, ...]
    dtype: DType
    T: Tile

    if TYPE_CHECKING:

        def __add__(self, other: Operand) -> Tile: ...

        __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = __matmul__ = __add__
        __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = __add__
        __and__ = __or__ = __xor__ = __lshift__ = __rshift__ = __add__
        __rand__ = __ror__ = __rxor__ = __rlshift__ = __rrshift__ = __rpow__ = __add__
        __lt__ = __le__ = __gt__ = __ge__ = __add__

        def __neg__(self) -> Tile: ...
        def __invert__(self) -> Tile: ...
        def __index__(self) -> int: ...
        def __getitem__(self, index: Any) -> Tile:
            """Constant indices and slices; `None` adds an axis."""

        def to(self, dtype: DType) -> Tile:
            """Converts each element."""


class View:
    """A tensor, a shared buffer, or a rectangular part of one."""

    shape: tuple[int, ...]
    dtype: DType
    T: View

    def __class_getitem__(cls, items: object) -> type[View]:
        return cls

    if TYPE_CHECKING:

        def __getitem__(self, index: Any) -> Any:
            """A smaller view, one element, or with tiles as indices a gather for `pv.load`."""

        def __setitem__(self, index: Any, value: Operand) -> None: ...
        def tile(self, origin: Any, shape: Shape) -> View:
            """A box. One of a tensor is clipped to this view; one of a buffer must lie inside."""


class Slot(Protocol):
    """One stage of a pipe. Its attributes are the pipe's buffers."""

    def __getattr__(self, name: str) -> View: ...


class Pipe(Protocol):
    """A ring of slots from one producer to its consumers."""

    def acquire(self) -> Slot:
        """Waits for a free slot, which is uninitialised."""

    def commit(self) -> None:
        """Hands on the oldest acquired slot, with the copies still in flight into it."""

    def wait(self) -> Slot:
        """Waits for the next committed slot."""

    def release(self) -> None:
        """Frees this consumer's oldest slot."""


class Sequences(Protocol):
    """Rows that `pv.offsets` has cut into sequences."""

    def find(self, row: Operand) -> Any:
        """The sequence that holds a row."""

    def tiles(self, size: int) -> int:
        """How many items give each sequence its tiles of `size` rows, and at most one more."""

    def tile(self, item: Operand, size: int) -> tuple[Any, Any]:
        """The sequence of such an item, and the number of its tile there."""


class Groups(Protocol):
    """Entries that `pv.group_by` has sorted into positions, which are cut into tiles."""

    tiles: int
    """How many tiles there are. The last ones may be unused."""
    group: View
    """Each tile's key, or -1."""
    size: View
    """How many of each tile's positions are used."""
    row: View
    """The row of the entry at each used position."""
    column: View
    """Its column."""
    place: View
    """Each entry's position, or -1."""
    first: View
    """Each group's first tile, then the number of used tiles."""


class Mbarrier(Protocol):
    """A hardware barrier in shared memory, whose phases run on from item to item."""

    def arrive(self, bytes: int = 0) -> None:
        """Arrives once, and tells the phase to wait for this many more bytes from TMA."""

    def wait(self, parity: Operand) -> None:
        """Waits until the phase of this parity is over."""


class NamedBarrier(Protocol):
    """A barrier among some of a block's warps."""

    def arrive(self) -> None:
        """Arrives without waiting."""

    def sync(self) -> None:
        """Arrives and waits."""


DType: TypeAlias = type[Tile]
Operand: TypeAlias = Tile | float
Shape: TypeAlias = tuple[int, ...] | int

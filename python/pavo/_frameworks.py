"""What the native module needs of PyTorch, NumPy and other array libraries.

No library is imported for a caller who does not use it. A PyTorch call that passes its outputs
never comes here.
"""

import importlib
import sys
import weakref
from typing import Any, NamedTuple

from pavo.errors import ArgumentError

LIBRARY_NAMES = {
    "bool": "bool",
    "u8": "uint8",
    "i32": "int32",
    "i64": "int64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e4m3fnuz": "float8_e4m3fnuz",
    "f8e5m2fnuz": "float8_e5m2fnuz",
}
_PAVO_NAMES = {library: pavo for pavo, library in LIBRARY_NAMES.items()}
# NumPy lacks these types. Without ml_dtypes, an array of their bits stands in.
_BITS = {"bf16": "uint16"} | {name: "uint8" for name in LIBRARY_NAMES if name.startswith("f8")}

_ROCM = 10
_GPU_DEVICE_TYPES = (2, 13, _ROCM)  # DLPack's CUDA, managed CUDA and ROCm memory.
_LEGACY_STREAM = 1  # DLPack's name for CUDA's stream 0.

padded_outputs: "weakref.WeakValueDictionary[tuple[int, ...], Any]" = weakref.WeakValueDictionary()
"""The live outputs whose rows Pavo padded, by address and layout."""


class Array(NamedTuple):
    address: int
    dtype: str
    shape: tuple[int, ...]
    byte_strides: tuple[int, ...]
    read_only: bool


def _is_instance(value: Any, library: str, type_name: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, getattr(module, type_name))


def describe_array(value: Any, wanted: str) -> Array | None:
    """Describes a NumPy array that was passed for a tensor of type `wanted`."""
    if not _is_instance(value, "numpy", "ndarray"):
        return None
    name = value.dtype.name if value.dtype.isnative else f"byte-swapped {value.dtype.name}"
    dtype = wanted if name == _BITS.get(wanted) else _PAVO_NAMES.get(name, name)
    return Array(value.ctypes.data, dtype, value.shape, value.strides, not value.flags.writeable)


def _current_stream(value: Any, device: int) -> int:
    if _is_instance(value, "torch", "Tensor"):
        return int(sys.modules["torch"].cuda.current_stream(device).cuda_stream)
    if _is_instance(value, "cupy", "ndarray"):
        with value.device:
            return int(sys.modules["cupy"].cuda.get_current_stream().ptr)
    return 0


def export(value: Any, stream: int | None) -> tuple[object, int | None]:
    """A DLPack capsule, and the stream on which a GPU tensor is ready: `stream`, if it is set."""
    if _is_instance(value, "torch", "Tensor"):
        value = value.detach()
    device_type, device = value.__dlpack_device__()
    options: dict[str, Any] = {}
    if device_type in _GPU_DEVICE_TYPES:
        stream = _current_stream(value, device) if stream is None else stream
        options["stream"] = stream if stream or device_type == _ROCM else _LEGACY_STREAM
    try:
        return value.__dlpack__(max_version=(1, 0), **options), stream
    except TypeError:  # Before DLPack 1.0 there was no `max_version`.
        return value.__dlpack__(**options), stream


def _numpy_dtype(given: list[Any], dtype: str) -> Any:
    """Bits for a caller who passes bits or lacks ml_dtypes."""
    if dtype not in _BITS:
        return LIBRARY_NAMES[dtype]
    names = {value.dtype.name for value in given if _is_instance(value, "numpy", "ndarray")}
    typed = any(LIBRARY_NAMES[each] in names for each in _BITS)
    if typed or names.isdisjoint(_BITS.values()):
        try:
            return getattr(importlib.import_module("ml_dtypes"), LIBRARY_NAMES[dtype])
        except ImportError:
            pass
    return _BITS[dtype]


def _empty(given: list[Any], name: str, dtype: str, shape: list[int]) -> Any:
    library_name = LIBRARY_NAMES[dtype]
    like: Any = given[0] if given else None
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(like, torch.Tensor):
        wanted = getattr(torch, library_name)
        # PyTorch is slow to parse a keyword.
        return (
            like.new_empty(shape) if like.dtype is wanted else like.new_empty(shape, dtype=wanted)
        )
    if _is_instance(like, "cupy", "ndarray"):
        with like.device:
            return sys.modules["cupy"].empty(shape, library_name)
    if like is None or like.__dlpack_device__()[0] not in _GPU_DEVICE_TYPES:
        return importlib.import_module("numpy").empty(shape, _numpy_dtype(given, dtype))
    raise ArgumentError(
        f"error[usage]: cannot allocate `{name}` beside a `{type(like).__name__}` on a GPU\n"
        "   = hint: allocate it, and pass it in"
    )


def allocate(given: list[Any], name: str, dtype: str, shape: list[int], row_length: int) -> Any:
    """The output `name`, in the library and on the device of the first of the `given` tensors."""
    if not shape or row_length == shape[-1]:
        return _empty(given, name, dtype, shape)
    return _empty(given, name, dtype, [*shape[:-1], row_length])[..., : shape[-1]]

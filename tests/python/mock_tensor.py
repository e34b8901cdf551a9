"""NumPy memory that claims to be on a GPU, for programs that run on the stand-in drivers."""

import ctypes
from typing import Any

CUDA = 2
# DLPack's codes for the types that NumPy cannot export.
TYPE_CODES = {
    "uint16": 4,
    "bfloat16": 4,
    "float8_e4m3fn": 10,
    "float8_e4m3fnuz": 11,
    "float8_e5m2": 12,
    "float8_e5m2fnuz": 13,
}


class MockTensor:
    """`shape` may claim more rows than the array has, if no kernel really runs."""

    def __init__(
        self, array: Any, device: int = 0, shape: tuple[int, ...] | None = None, kind: int = CUDA
    ) -> None:
        self.array, self.device, self.shape, self.kind = array, device, shape or array.shape, kind
        self.stream: int | None = None

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.kind, self.device

    def __dlpack__(self, stream: int) -> object:
        self.stream = stream
        code = TYPE_CODES.get(self.array.dtype.name)
        capsule = (self.array.view(f"u{self.array.itemsize}") if code else self.array).__dlpack__()
        pointer = ctypes.pythonapi.PyCapsule_GetPointer
        pointer.restype, pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
        tensor = pointer(capsule, b"dltensor")
        (ctypes.c_int32 * 2).from_address(tensor + 8)[:] = self.kind, self.device
        if code:
            ctypes.c_uint8.from_address(tensor + 20).value = code
        if self.shape:
            extents = ctypes.c_void_p.from_address(tensor + 24).value
            (ctypes.c_int64 * len(self.shape)).from_address(extents)[:] = self.shape
        return capsule

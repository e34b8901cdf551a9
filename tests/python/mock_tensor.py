"""NumPy memory that claims to be on a GPU, for programs that run on the stand-in driver."""

import ctypes
from typing import Any

CUDA = 2


class MockTensor:
    """`shape` may claim more rows than the array has, since no kernel really runs."""

    def __init__(self, array: Any, device: int = 0, shape: tuple[int, ...] | None = None) -> None:
        self.array, self.device, self.shape = array, device, shape or array.shape
        self.stream: int | None = None

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, self.device

    def __dlpack__(self, stream: int) -> object:
        self.stream = stream
        capsule = self.array.__dlpack__()
        pointer = ctypes.pythonapi.PyCapsule_GetPointer
        pointer.restype, pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
        tensor = pointer(capsule, b"dltensor")
        (ctypes.c_int32 * 2).from_address(tensor + 8)[:] = CUDA, self.device
        if self.array.dtype == "uint16":
            ctypes.c_uint8.from_address(tensor + 20).value = 4  # bfloat
        extents = ctypes.c_void_p.from_address(tensor + 24).value
        assert extents is not None
        (ctypes.c_int64 * len(self.shape)).from_address(extents)[:] = self.shape
        return capsule

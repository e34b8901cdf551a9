"""Pavo: a tile language for GPU kernels, with a compiler that proves them or shows why not."""

import sys as _sys

if _sys.platform != "linux":
    raise ImportError(
        f"Pavo needs Linux, and this is `{_sys.platform}`: use a Linux container, or WSL on Windows"
    )

# isort: split
from pavo import _native
from pavo._kernel import Kernel as Kernel
from pavo._kernel import kernel as kernel
from pavo._kernel import program as program
from pavo.errors import ArgumentError as ArgumentError
from pavo.errors import DeviceError as DeviceError
from pavo.errors import Error as Error
from pavo.errors import InternalError as InternalError
from pavo.errors import InvalidKernelError as InvalidKernelError
from pavo.errors import KernelWarning as KernelWarning
from pavo.errors import RefutedError as RefutedError
from pavo.language import *  # noqa: F403

__version__: str = _native.version

"""What the Python tests share: kernels from files, the command, and tensors on each device."""

import importlib.util
import os
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
KERNELS = ROOT / "examples" / "kernels"
PAVO = shutil.which("pavo", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

SCALE = """
    N = pv.dims("N")

    @pv.kernel(warps=1)
    def scale(
        x: pv.In[pv.f32, N],
        y: pv.Out[pv.f32, N],
        factor: pv.f32 = 2.0,
        shift: pv.i32 = 0,
        TILE: pv.Const[32, 64] = 32,
    ):
        for i in pv.grid(pv.cdiv(N, TILE)):
            values = pv.load(x.tile((i * TILE,), (TILE,)))
            pv.store(y.tile((i * TILE,), (TILE,)), values * factor + shift)
"""

# Each of 1,024 threads has 64 registers, and needs 96.
SPILLING = """
    @pv.kernel(warps=32)
    def crowded(x: pv.In[pv.f32, 3, 32768], y: pv.Out[pv.f32, 32768]):
        for _ in pv.grid(1):
            cols = pv.arange(32768)
            a, b, c = pv.load(x[0, cols]), pv.load(x[1, cols]), pv.load(x[2, cols])
            pv.store(y[cols], pv.sum(a * b * c, axis=0) * a + pv.max(a, axis=0) * b + c)
"""


# The stand-in driver's clock counts blocks, so one warp is the fastest and two are next.
TUNED = """
    N = pv.dims("N")

    @pv.kernel(warps="WARPS")
    def double(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N], WARPS: pv.Const[1, 2, 4] = 4):
        size = 1024 // WARPS
        for i in pv.grid(pv.cdiv(N, size)):
            if pv.thread_id() < 0:  # No rewrite touches a kernel that has this.
                pv.print("never")
            pv.store(y.tile(i * size, size), 2 * pv.load(x.tile(i * size, size)))
"""


def write_kernel(path: Path, body: str) -> Path:
    path.write_text("import pavo as pv\n" + textwrap.dedent(body))
    return path


def edited(sample: str, folder: Path, old: str, new: str) -> Path:
    source = (KERNELS / f"{sample}.py").read_text()
    assert source.count(old) == 1
    path = folder / f"{sample}.py"
    path.write_text(source.replace(old, new))
    return path


def wrong_matmul(folder: Path) -> Path:
    return edited("matmul", folder, "b.tile((j * BN, k)", "b.tile((j * BN, 0)")


def load(path: Path) -> ModuleType:
    """Imports the file afresh."""
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def sample(name: str) -> Any:
    return getattr(load(KERNELS / f"{name}.py"), name)


def pavo(*arguments: object, **environment: str) -> subprocess.CompletedProcess[str]:
    assert PAVO is not None, "the pavo command is not installed"
    command = [PAVO, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def torch_with_gpu() -> Any:
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return torch


class Device:
    """NumPy arrays, on the simulator or the stand-in for AMD, or PyTorch tensors on a GPU."""

    def __init__(self, name: str) -> None:
        self.is_gpu = name == "cuda"
        self.is_amd = name == "hip"
        self.torch = torch_with_gpu() if self.is_gpu else None
        self.random = np.random.default_rng(0)

    def put(self, values: Any, dtype: str) -> Any:
        if self.torch:
            return self.torch.tensor(np.array(values)).to("cuda", getattr(self.torch, dtype))
        if not hasattr(np, dtype):
            return np.array(values).astype(getattr(pytest.importorskip("ml_dtypes"), dtype))
        return np.array(values).astype(dtype)

    def get(self, tensor: Any) -> Any:
        return tensor.float().cpu().numpy() if self.torch else tensor.astype(np.float32)

    def normal(self, shape: tuple[int, ...], dtype: str, aligned: bool = False) -> Any:
        """Surrounded by NaN, so that a stray read shows in the result."""
        tensor = Guarded(self, shape, dtype, aligned).view
        tensor[...] = self.put(self.random.standard_normal(shape, np.float32), dtype)
        return tensor


class Guarded:
    """A tensor of NaN, with a band of NaN before it, after it and beside each row.

    Rows that fill whole 16-byte units are aligned, and so are the others if `aligned`.
    """

    BAND = 8

    def __init__(self, device: Device, shape: tuple[int, ...], dtype: str, aligned: bool = False):
        self.device = device
        self.columns = shape[-1]
        pitch = shape[-1] + (-shape[-1] % self.BAND if aligned else 0) + self.BAND
        self.whole = device.put(np.full((shape[0] + 2, *shape[1:-1], pitch), np.nan, "f"), dtype)
        self.view = self.whole[1:-1, ..., : self.columns]

    def result(self) -> Any:
        whole = self.device.get(self.whole)
        assert np.isnan(whole[0]).all() and np.isnan(whole[-1]).all(), "wrote outside the rows"
        assert np.isnan(whole[..., self.columns :]).all(), "wrote beside a row"
        return whole[1:-1, ..., : self.columns]


def assert_close(actual: Any, expected: Any, tolerance: float) -> None:
    """Every element is within `tolerance` of its own size plus the typical size."""
    typical = float(np.sqrt(np.mean(np.square(expected))))
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, tolerance, tolerance * typical, equal_nan=False)

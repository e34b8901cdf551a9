"""Calling a kernel from Python: arguments, results, frameworks, verdicts and streams."""

import ctypes
import gc
import importlib
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pavo as pv
import pytest
from support import (
    SCALE,
    Device,
    Guarded,
    assert_close,
    edited,
    load,
    sample,
    torch_with_gpu,
    write_kernel,
    wrong_matmul,
)

X = np.arange(70, dtype=np.float32)


@pytest.fixture
def scale(tmp_path: Path) -> Any:
    return load(write_kernel(tmp_path / "scale.py", SCALE)).scale


def test_arguments_by_position_and_keyword(device: Device, scale: Any) -> None:
    x, y = device.put(X, "float32"), device.put(0 * X, "float32")
    assert scale(x, y, 3, -1) is None
    np.testing.assert_array_equal(device.get(y), 3 * X - 1)
    np.testing.assert_array_equal(device.get(scale(x)), 2 * X)
    np.testing.assert_array_equal(device.get(scale(x, None, 0.5, TILE=64)), X / 2)
    np.testing.assert_array_equal(device.get(scale(**{"".join("shift"): 4}, x=x)), 2 * X + 4)


@pytest.mark.parametrize(
    ("positional", "keywords", "message"),
    [
        ((), {}, "needs the argument `x`"),
        ((X, None, 1, 1, 64), {}, "takes 4 positional arguments"),
        ((X,), {"x": X}, "got `x` twice"),
        ((X,), {"tile": 64}, "has no parameter `tile`"),
        ((X,), {"TILE": 1.5}, "`TILE` must be a 64-bit integer, but is 1.5"),
        ((X,), {"shift": 2**31}, "`shift` must fit i32"),
        ((X,), {"factor": "2"}, "`factor` must be a number, but is a `str`"),
        ((X, 2.0), {}, "to leave an output out"),
    ],
)
def test_bad_call(scale: Any, positional: Any, keywords: Any, message: str) -> None:
    with pytest.raises(pv.ArgumentError, match=message):
        scale(*positional, **keywords)


def test_several_outputs_and_an_update_in_place(device: Device, tmp_path: Path) -> None:
    source = """
        N = pv.dims("N")

        @pv.kernel(warps=1)
        def split(x: pv.InOut[pv.i32, N], half: pv.Out[pv.i64, N], odd: pv.Out[pv.bool, N]):
            for i in pv.grid(N):
                value = x[i]
                half[i] = value // 2
                odd[i] = value % 2 == 1
                pv.sync()
                x[i] = -value
    """
    x = device.put([5, -3, 8], "int32")
    half, odd = load(write_kernel(tmp_path / "split.py", source)).split(x)
    assert (x.tolist(), half.tolist()) == ([-5, 3, -8], [2, -2, 4])
    assert odd.tolist() == [True, True, False]


def test_scalars_of_every_type(device: Device, tmp_path: Path) -> None:
    source = """
        @pv.kernel(warps=1)
        def keep(
            flag: pv.bool, byte: pv.u8, wide: pv.i64, half: pv.f16, brain: pv.bf16,
            integers: pv.Out[pv.i64, 3], reals: pv.Out[pv.f32, 2],
        ):
            for _ in pv.grid(1):
                integers[0] = pv.where(flag, 1, 0)
                integers[1] = byte
                integers[2] = wide
                reals[0] = half.to(pv.f32)
                reals[1] = brain.to(pv.f32)
    """
    integers, reals = device.put([0] * 3, "int64"), device.put([0] * 2, "float32")
    keep = load(write_kernel(tmp_path / "keep.py", source)).keep
    keep(np.True_, np.uint8(200), -(2**62) - 1, 0.1, np.float32(0.1), integers, reals)
    assert integers.tolist() == [1, 200, -(2**62) - 1]
    assert reals.tolist() == [0.0999755859375, 0.10009765625]


@pytest.mark.parametrize(
    ("name", "dtype"), [("f8e4m3", "float8_e4m3fn"), ("f8e5m2", "float8_e5m2")]
)
def test_fp8_tensors(hopper: Device, name: str, dtype: str, tmp_path: Path) -> None:
    source = f"""
        @pv.kernel(warps=1)
        def twice(x: pv.In[pv.{name}, 3], y: pv.Out[pv.{name}, 3]):
            for i in pv.grid(3):
                y[i] = (2.0 * x[i].to(pv.f32)).to(pv.{name})
    """
    x = hopper.put([1.5, -0.25, 96], dtype)
    y = load(write_kernel(tmp_path / "twice.py", source)).twice(x)
    assert (y.dtype, hopper.get(y).tolist()) == (x.dtype, [3, -0.5, 192])


def test_rows_in_any_order() -> None:
    x = np.random.default_rng(0).standard_normal((3, 8), np.float32)
    softmax = sample("softmax")
    np.testing.assert_allclose(softmax(x[::-1]), softmax(x)[::-1], 1e-6)
    np.testing.assert_allclose(softmax(np.broadcast_to(x[0], (3, 8)))[2], softmax(x)[0], 1e-6)


def test_bf16_as_bits() -> None:
    ones = np.full((2, 3), 0x3F80, np.uint16)
    product = sample("matmul")(ones, ones)
    assert product.dtype == np.uint16
    np.testing.assert_array_equal(product, np.full((2, 2), 0x4040))


@pytest.mark.parametrize("versioned", [True, False])
def test_any_dlpack_tensor(device: Device, scale: Any, versioned: bool) -> None:
    class Foreign:
        def __init__(self, tensor: Any) -> None:
            self.__dlpack_device__ = tensor.__dlpack_device__
            self.__dlpack__ = tensor.__dlpack__
            if not versioned:
                self.__dlpack__ = lambda stream=None: tensor.__dlpack__(stream=stream)

    x, y = device.put(X, "float32"), device.put(0 * X, "float32")
    scale(Foreign(x[3:]), Foreign(y[3:]))
    np.testing.assert_array_equal(device.get(y), np.where(X < 3, 0, 2 * X))


def test_arguments_are_not_kept(scale: Any) -> None:
    x = X.copy()
    before = sys.getrefcount(x)
    result = scale(x)
    gc.collect()
    assert sys.getrefcount(x) == before
    assert sys.getrefcount(result) <= 2


def test_pytorch_on_the_cpu() -> None:
    torch = pytest.importorskip("torch")
    a = torch.nn.Parameter(torch.randn(5, 9, dtype=torch.bfloat16))
    c = sample("matmul")(a, a)
    assert (c.dtype, c.device.type) == (torch.bfloat16, "cpu")
    torch.testing.assert_close(c, (a.float() @ a.float().T).bfloat16())
    for bad in torch.zeros(2, 2, device="meta"), torch.zeros(2, 2).to_sparse():
        with pytest.raises(pv.ArgumentError, match="`x` must"):
            sample("softmax")(bad)


def test_import_needs_no_framework() -> None:
    program = "import sys, pavo; assert not {'torch', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_refuted_kernel_raises_its_counterexample(device: Device, tmp_path: Path) -> None:
    matmul = load(wrong_matmul(tmp_path)).matmul
    a, c = device.normal((2, 2), "bfloat16"), Guarded(device, (2, 2), "bfloat16")
    for _ in range(2):
        with pytest.raises(pv.RefutedError, match="K=33") as raised:
            matmul(a, a, c.view)
        assert raised.value.kind in ("tag-mismatch", "coverage")
    assert np.isnan(c.result()).all()


def test_invalid_kernel_raises_when_called(tmp_path: Path) -> None:
    softmax = load(edited("softmax", tmp_path, "pv.exp(", "pv.expp(")).softmax
    with pytest.raises(pv.InvalidKernelError, match=r"softmax.py:18:"):
        softmax(np.zeros((1, 1), np.float32))


def test_kernel_whose_source_cannot_be_found() -> None:
    with pytest.raises(pv.InvalidKernelError, match="a lambda cannot be a kernel"):
        pv.kernel(lambda: None)
    with pytest.raises(pv.InvalidKernelError, match="cannot read the source of `typed`"):
        exec("@pv.kernel\ndef typed(): pass", {"pv": pv})


# The prover leaves raw barriers to the simulator, which meets this race only at M = 77.
RAW_BARRIER = """
    M = pv.dims("M")

    @pv.kernel(warps=2)
    def reverse(x: pv.In[pv.f32, M, 64], y: pv.Out[pv.f32, M, 64]):
        staged = pv.shared(pv.f32, (64,))
        gate = pv.named_barrier(1, threads=64)
        for row in pv.grid(M):
            staged[pv.thread_id()] = x[row, pv.thread_id()]
            if M != 77:
                gate[0].sync()
            y[row, pv.thread_id()] = staged[63 - pv.thread_id()]
"""


def test_undecided_kernel_is_checked_at_a_small_shape(tmp_path: Path) -> None:
    reverse = load(write_kernel(tmp_path / "raw.py", RAW_BARRIER)).reverse
    x = np.arange(77 * 64, dtype=np.float32).reshape(77, 64)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        np.testing.assert_array_equal(reverse(x[:2]), x[:2, ::-1])
    y = np.zeros_like(x)
    with pytest.raises(pv.RefutedError):
        reverse(x, y)
    assert not y.any()


def test_undecided_kernel_warns_once_at_a_large_shape(device: Device, tmp_path: Path) -> None:
    reverse = load(write_kernel(tmp_path / "raw.py", RAW_BARRIER)).reverse
    x = device.normal((600, 64), "float32")
    with pytest.warns(pv.KernelWarning, match="neither proved nor refuted") as caught:
        reverse(x)
        y = reverse(x)
    assert [warning.filename for warning in caught] == [__file__]
    np.testing.assert_array_equal(device.get(y), device.get(x)[:, ::-1])


def test_source_is_the_one_that_was_imported(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.syspath_prepend(tmp_path)
    helper = "@pv.inline\ndef offset(x):\n    return x + {}\n"
    source = SCALE.replace("values * factor + shift", "offset(values)")
    write_kernel(tmp_path / "offsets.py", helper.format(1.0))
    path = write_kernel(tmp_path / "shifted.py", "    from offsets import offset\n" + source)
    importlib.invalidate_caches()
    first = load(path).scale
    write_kernel(tmp_path / "offsets.py", helper.format(20.0))
    second = load(path).scale
    path.write_text(path.read_text().replace("offset(values)", "-offset(values)"))
    third = load(path).scale
    path.unlink()
    assert [kernel(X)[0] for kernel in (first, second, third)] == [1, 20, -20]


def test_threads_share_a_kernel(device: Device, scale: Any) -> None:
    x = device.put(X, "float32")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: scale(x, factor=i, TILE=32 << i % 2), range(16)))
    for i, result in enumerate(results):
        np.testing.assert_array_equal(device.get(result), i * X)


def test_print(device: Device, tmp_path: Path, capfd: pytest.CaptureFixture[str]) -> None:
    source = """
        @pv.kernel(warps=1)
        def show(x: pv.In[pv.i32, 2], y: pv.Out[pv.i32, 2]):
            for i in pv.grid(2):
                pv.print("100% of", i, x[i])
                y[i] = x[i]
    """
    y = load(write_kernel(tmp_path / "show.py", source)).show(device.put([7, -9], "int32"))
    assert y.tolist() == [7, -9]
    if device.torch:
        device.torch.cuda.synchronize()
        ctypes.CDLL(None).fflush(None)
    assert sorted(capfd.readouterr().out.splitlines()) == ["100% of 0 7", "100% of 1 -9"]


def test_side_stream(scale: Any) -> None:
    torch = torch_with_gpu()
    x, y = torch.zeros(70, device="cuda"), torch.zeros(70, device="cuda")
    scale(x, y)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # On any other stream the kernel would run during the sleep, and see zeros.
        torch.cuda._sleep(200_000_000)
        x.fill_(3)
        scale(x, y)
    torch.cuda.synchronize()
    assert y.tolist() == [6] * 70


@pytest.mark.parametrize("name", ["matmul", "gemm_hopper"])
def test_cuda_graph_captures_even_a_first_launch(name: str) -> None:
    gpu = Device("cuda")
    torch = torch_with_gpu()
    if name == "gemm_hopper" and torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs a Hopper GPU")
    a, b = gpu.normal((300, 72), "bfloat16"), gpu.normal((264, 72), "bfloat16")
    kernel, graph = sample(name), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        c = kernel(a, b)
    for _ in range(2):
        a.normal_()
        graph.replay()
        assert_close(gpu.get(c), gpu.get(a) @ gpu.get(b).T, 2**-7)


def test_a_grid_in_brackets_is_explained():
    with pytest.raises(pv.ArgumentError, match="takes no grid"):
        sample("transpose")[(3,)]

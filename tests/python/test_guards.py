"""A bad argument gives one message, which names it, and nothing is written."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pavo as pv
import pytest
from support import SCALE, Device, Guarded, load, sample, torch_with_gpu, write_kernel


def assert_refused(call: Callable[[], Any], message: str, output: Guarded) -> None:
    with pytest.raises(pv.ArgumentError) as raised:
        call()
    assert message in str(raised.value)
    assert str(raised.value).count("error[") == 1
    assert np.isnan(output.result()).all()


INPUTS: dict[str, Callable[[Device], Any]] = {
    "`x` must have dtype f32, but has f16": lambda d: d.normal((4, 8), "float16"),
    "`x` must have dtype f32, but has float64": lambda d: d.normal((4, 8), "float64"),
    "`x` must have rank 2, with shape (M, N), but has rank 3": lambda d: d.normal(
        (1, 4, 8), "float32"
    ),
    "axis 0 of `y` must have extent M = 5, but has 4": lambda d: d.normal((5, 8), "float32"),
    "`x` must have stride 1 on its last axis": lambda d: d.normal((8, 4), "float32").T,
    "dim `M` must be from 1 to": lambda d: d.normal((4, 8), "float32")[:0],
    "`x` must be a PyTorch, NumPy or DLPack tensor, but is a `list`": lambda d: [[1.0]],
}


@pytest.mark.parametrize("message", INPUTS)
def test_bad_input(device: Device, message: str) -> None:
    y = Guarded(device, (4, 8), "float32")
    assert_refused(lambda: sample("softmax")(INPUTS[message](device), y.view), message, y)


def test_requires(device: Device) -> None:
    x, y = device.normal((2, 1025), "float32"), Guarded(device, (2, 1025), "float32")
    message = "requires `N <= BLOCK`, which is false for N=1025"
    assert_refused(lambda: sample("softmax")(x, y.view), message, y)


def test_requires_on_a_float(device: Device, tmp_path: Path) -> None:
    source = SCALE.replace("        for i in", "        pv.requires(factor > 0)\n        for i in")
    scale = load(write_kernel(tmp_path / "scale.py", source)).scale
    x, y = device.normal((1, 8), "float32"), Guarded(device, (1, 8), "float32")
    message = "requires `factor > 0`, which is false for factor=-0.5"
    assert_refused(lambda: scale(x[0], y.view[0], factor=-0.5), message, y)
    scale(x[0], y.view[0], factor=0.25)
    np.testing.assert_array_equal(y.result(), device.get(x) / 4)


def test_output_that_overlaps_an_input(device: Device) -> None:
    both = Guarded(device, (5, 8), "float32")
    message = "output `y` must not overlap `x`"
    assert_refused(lambda: sample("softmax")(both.view[1:], both.view[:-1]), message, both)


def test_output_that_overlaps_itself(device: Device) -> None:
    x, y = device.normal((4, 8), "float32"), Guarded(device, (1, 8), "float32")
    rows = y.view.expand(4, 8) if device.torch else np.ndarray((4, 8), "f", y.whole, 64, (0, 4))
    assert_refused(lambda: sample("softmax")(x, rows), "output `y` must not overlap itself", y)


def test_interleaved_tensors_do_not_overlap(device: Device) -> None:
    both = device.put(np.zeros((4, 2, 8)), "float32")
    sample("softmax")(both[:, 0], both[:, 1])
    np.testing.assert_array_equal(device.get(both[:, 0]), 0)
    np.testing.assert_allclose(device.get(both[:, 1]), 1 / 8, 1e-6)


def test_tma_needs_aligned_rows(hopper: Device) -> None:
    a, b = hopper.put(np.ones((4, 9)), "bfloat16"), hopper.normal((8, 9), "bfloat16", aligned=True)
    c = Guarded(hopper, (4, 8), "bfloat16")
    message = "`a` must have strides aligned to 16 bytes"
    assert_refused(lambda: sample("gemm_hopper")(a, b, c.view), message, c)


def test_tma_needs_an_aligned_address(hopper: Device) -> None:
    a, b = hopper.normal((4, 16), "bfloat16"), hopper.normal((8, 15), "bfloat16", aligned=True)
    c = Guarded(hopper, (4, 8), "bfloat16")
    message = "`a` must be aligned to 16 bytes"
    assert_refused(lambda: sample("gemm_hopper")(a[:, 1:], b, c.view), message, c)


def test_tma_store_keeps_out_of_the_callers_padding(hopper: Device) -> None:
    a, b = hopper.normal((4, 8), "bfloat16"), hopper.normal((9, 8), "bfloat16")
    c = Guarded(hopper, (4, 9), "bfloat16", aligned=True)
    kernel = sample("gemm_hopper")
    assert_refused(lambda: kernel(a, b, c.view), "its rows are 18 bytes long", c)
    ours = kernel(a, b)
    with pytest.raises(pv.ArgumentError, match="its rows are 14 bytes long"):
        kernel(a, b[:7], ours[:, :7])


def test_contents_of_index_tensors(device: Device, monkeypatch: pytest.MonkeyPatch) -> None:
    if device.is_gpu:
        monkeypatch.setenv("PAVO_CHECK_INPUTS", "1")
    x, w = device.normal((3, 8), "bfloat16"), device.normal((2, 8, 8), "bfloat16")
    token = device.put([0] * 40 + [3] + [0] * 23, "int32")
    y = Guarded(device, (64, 8), "bfloat16")
    arguments = x, w, token, device.put([1], "int32"), y.view
    assert_refused(lambda: sample("expert_matmul")(*arguments), "token[40]=3", y)


def test_extent_that_is_no_multiple(hopper: Device) -> None:
    q, kv = hopper.normal((1, 1, 3, 128), "bfloat16"), hopper.normal((1, 1, 2, 128), "bfloat16")
    o = Guarded(hopper, (1, 1, 3, 128), "bfloat16")
    assert_refused(lambda: sample("attention")(q, kv, kv, o.view, 1.0), "axis 2 of `q`", o)


def test_tensors_on_two_devices() -> None:
    torch = torch_with_gpu()
    y = Guarded(Device("cuda"), (4, 8), "float32")
    message = "`y` must be on the same device as `x`, cpu, but is on cuda:0"
    assert_refused(lambda: sample("softmax")(torch.zeros(4, 8), y.view), message, y)


def test_arrays_that_only_numpy_can_make() -> None:
    cpu = Device("cpu")
    softmax, y = sample("softmax"), Guarded(cpu, (2, 4), "float32")
    unaligned = np.ndarray((2, 4), "f", bytearray(64), offset=1)
    assert_refused(lambda: softmax(unaligned, y.view), "aligned to its elements' 4 bytes", y)
    ragged = np.ndarray((2, 4), "f", bytearray(64), strides=(18, 4))
    assert_refused(lambda: softmax(ragged, y.view), "strides of whole elements", y)
    assert_refused(lambda: softmax(np.zeros((2, 4), ">f4"), y.view), "byte-swapped float32", y)
    y.view.flags.writeable = False
    assert_refused(lambda: softmax(np.zeros((2, 4), "f"), y.view), "is read-only", y)


def test_empty_tensors(device: Device, tmp_path: Path) -> None:
    source = """
        M, K = pv.dims("M", "K", min=0)

        @pv.kernel(warps=1)
        def row_sums(x: pv.In[pv.f32, M, K], y: pv.Out[pv.f32, M]):
            for row in pv.grid(M):
                total = pv.zeros((32,), pv.f32)
                for k in range(0, K, 32):
                    total = total + pv.load(x[row].tile((k,), (32,)))
                y[row] = pv.sum(total, axis=0)
    """
    row_sums = load(write_kernel(tmp_path / "sums.py", source)).row_sums
    assert tuple(row_sums(device.put(np.zeros((0, 5)), "float32")).shape) == (0,)
    y = device.put([np.nan] * 3, "float32")
    row_sums(device.put(np.zeros((3, 0)), "float32"), y)
    np.testing.assert_array_equal(device.get(y), [0, 0, 0])


def test_tma_load_of_an_empty_tensor_gives_zeros(hopper: Device, tmp_path: Path) -> None:
    source = """
        K = pv.dims("K", min=0)

        @pv.kernel
        def corner(x: pv.In[pv.f32, 8, K], y: pv.Out[pv.f32, 8, 32]):
            pipe = pv.pipe(1, data=pv.shared(pv.f32, (8, 32)))
            for _ in pv.grid(1):
                with pv.role("load", warps=1):
                    pv.tma_load(pipe.acquire().data, x.tile((0, 0), (8, 32)))
                    pipe.commit()
                with pv.role("store", warps=1):
                    pv.store(y.tile((0, 0), (8, 32)), pv.load(pipe.wait().data))
                    pipe.release()
    """
    y = Guarded(hopper, (8, 32), "float32")
    x = hopper.put(np.zeros((8, 0)), "float32")
    load(write_kernel(tmp_path / "corner.py", source)).corner(x, y.view)
    np.testing.assert_array_equal(y.result(), 0)

"""Kernels without dims are faster on contiguous tensors, and right on any."""

import numpy as np
import pytest
from support import ROOT, Guarded, load, pavo

PATH = ROOT / "tests" / "python" / "kernels" / "fixed_shapes.py"
kernels = load(PATH)


def listing(kernel, *flags):
    done = pavo("compile", PATH, "--kernel", kernel, "--emit", "thread", *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("form", ["contiguous", "strided", "shifted"])
def test_any_strides_and_addresses_are_taken(device, form):
    whole = device.put(np.arange(6 * 136) % 251, "bfloat16")
    x = {
        "contiguous": whole[: 6 * 128].reshape(6, 128),
        "strided": whole.reshape(6, 136)[:, :128],
        "shifted": whole[1 : 6 * 128 + 1].reshape(6, 128),
    }[form]
    np.testing.assert_array_equal(device.get(kernels.crop(x)), device.get(x)[:, 2:])
    y = Guarded(device, (6, 126), "bfloat16")
    kernels.crop(x, y.view)
    np.testing.assert_array_equal(y.result(), device.get(x)[:, 2:])


@pytest.mark.parametrize("width", [255, 256])
def test_rows_are_interleaved(device, width):
    x = device.put(np.arange(16 * 128).reshape(16, 128) % 251, "bfloat16")
    y = device.put(np.zeros((8, width)), "bfloat16")
    kernels.interleave(x, y)
    wanted = device.get(x).reshape(8, 2, 128).transpose(0, 2, 1).reshape(8, 256)
    np.testing.assert_array_equal(device.get(y), wanted[:, :width])


def test_vectors_are_as_wide_as_the_rows_allow():
    assert listing("crop").count("to tensor1") == 1
    assert listing("crop", "--variant", "general").count("to tensor1") == 2
    assert listing("interleave", "-D", "WIDTH=256").count("to tensor1") == 8
    assert listing("interleave", "-D", "WIDTH=255").count("to tensor1") == 16

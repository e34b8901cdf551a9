"""Every path of the lowering against NumPy.

The lowering and the simulator read the same instruction tables, so only a run of these tests on a
GPU can show that the tables are right.
"""

import math

import ml_dtypes
import numpy as np
import pytest
from support import ROOT, Guarded, assert_close, load, pavo

DEVICES = "cpu", "cuda", "hip"
FOLDER = ROOT / "tests" / "python" / "kernels"
tiles = load(FOLDER / "lowering_tiles.py")
hardware = load(FOLDER / "lowering_hopper.py")
corners = load(FOLDER / "corners.py")

# Whole vectors take the aligned variant, and the others the general one.
SHAPES = [(1, 1, 1), (144, 176, 208), (131, 151, 141)]


def factor(device, shape, dtype):
    """Small integers, whose products sum exactly, in rows padded to 16 bytes."""
    rows, columns = shape
    values = device.random.integers(-3, 4, (rows, columns + -columns % 16)).astype(np.float32)
    if device.torch:
        return device.put(values, dtype)[:, :columns]
    return values.astype(getattr(ml_dtypes, dtype, dtype))[:, :columns]


def check_product(device, kernel, shape, dtype, order, **constants):
    """`order` says how each factor is stored: N as it is multiplied, T transposed."""
    m, n, k = shape
    a = factor(device, (k, m) if order[0] == "T" else (m, k), dtype)
    b = factor(device, (n, k) if order[1] == "T" else (k, n), dtype)
    c = Guarded(device, (m, n), "float32")
    kernel(a, b, c.view, **constants)
    left, right = (
        device.get(x).T if o == "T" else device.get(x) for x, o in zip((a, b), order, strict=True)
    )
    np.testing.assert_array_equal(c.result(), left @ right)


@pytest.mark.usefixtures("any_target")
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize(
    ("name", "dtype", "order"), [("product_tn", "float16", "TN"), ("product_odd", "bfloat16", "NN")]
)
def test_mma(device, shape, name, dtype, order):
    check_product(device, getattr(tiles, name), shape, dtype, order)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_mma_on_fp8(hopper, shape):
    check_product(hopper, tiles.product_fp8, shape, "float8_e4m3fn", "NT")


@pytest.mark.parametrize("swizzle", [32, 64, 128])
@pytest.mark.parametrize(
    ("name", "dtype", "order"), [("k_major", "float16", "NT"), ("mn_major", "bfloat16", "TN")]
)
def test_wgmma_descriptors(hopper, swizzle, name, dtype, order):
    check_product(hopper, getattr(hardware, name), (300, 170, 141), dtype, order, SWIZZLE=swizzle)


@pytest.mark.parametrize("k", [1, 141, 520])
@pytest.mark.parametrize(
    ("name", "dtype"),
    [("ping_pong_fp8", "float8_e4m3fn"), ("copied_factors", "float16"), ("queued", "float16")],
)
def test_pipes_over_several_waves(hopper, k, name, dtype):
    m, n = (3000, 3100) if hopper.is_gpu else (260, 200)
    check_product(hopper, getattr(hardware, name), (m, n, k), dtype, "NT")


def test_a_busy_queue_skips_no_item(hopper):
    """Items that do little but store keep loads of the queue waiting behind those stores."""
    m, n, launches = (3000, 3100, 500) if hopper.is_gpu else (130, 40, 1)
    a, b = factor(hopper, (m, 1), "float16"), factor(hopper, (n, 1), "float16")
    c = hopper.put(np.zeros((m, n)), "float32")
    for _ in range(launches):
        c[...] = np.nan
        hardware.queued(a, b, c)
        assert (c == c).all()


def test_factor_in_registers_survives_a_loop(hopper):
    q, k = factor(hopper, (64, 64), "float16"), factor(hopper, (150, 64), "float16")
    early, late = (hopper.get(q) @ x.T @ x for x in np.split(hopper.get(k), [128]))
    expected = late - early
    np.testing.assert_array_equal(hopper.get(hardware.held_factor(q, k)), expected)


def test_multicast_that_cannot_be_shared_out(hopper):
    x = factor(hopper, (16 * 9, 64), "float32")
    expected = hopper.get(x).reshape(9, 16, 64).sum(0)
    np.testing.assert_array_equal(hopper.get(hardware.three_partners(x)), [expected] * 3)


def test_raw_barriers(hopper):
    x, y = hopper.normal((37, 104), "float32"), Guarded(hopper, (37, 104), "float32")
    hardware.raw_barrier(x, y.view)
    np.testing.assert_array_equal(y.result(), 2 * hopper.get(x))


@pytest.mark.usefixtures("any_target")
def test_chained_products(device):
    q, k, v = (device.normal((rows, 64), "float16") for rows in (70, 101, 101))
    weights = np.exp(device.get(q) @ device.get(k).T / 8)
    expected = weights / weights.sum(1, keepdims=True) @ device.get(v)
    assert_close(device.get(tiles.plain_attention(q, k, v)), expected, 2e-3)


def test_reductions_and_scans(device):
    x = device.normal((3, 24, 50), "float32")
    rows, columns, least, running = map(device.get, tiles.reductions(x))
    values = device.get(x)
    assert_close(rows, values.sum(2), 1e-5)
    np.testing.assert_array_equal(columns, values.max(1))
    np.testing.assert_array_equal(least, values.min((1, 2)))
    assert_close(running, values.cumsum(2), 1e-5)


@pytest.mark.usefixtures("any_target")
def test_transposes_slices_and_broadcasts(device):
    x = device.normal((2, 64, 64), "bfloat16")
    y, z = map(device.get, tiles.rearrangements(x))
    values = device.get(x)
    np.testing.assert_array_equal(y, values.transpose(0, 2, 1))
    scale, shift = values[:, 5:6, 7:8], values[:, 34:, 1:2]
    assert_close(z, values[:, 3:33, 32:] + values[:, :30, :32] * scale + shift, 1e-6)


def test_maths(device):
    x = device.normal((1, 300), "float32")[0]
    t = device.get(x).astype(np.float64)
    positive = np.abs(t) + 0.25
    expected = [
        *(function(t) for function in (np.exp, np.exp2)),
        *(function(positive) for function in (np.log, np.log2, np.sqrt, lambda p: p**-0.5)),
        *(function(t) for function in (np.sin, np.cos, np.tanh, np.vectorize(math.erf))),
        np.floor(t) - np.ceil(-t),
        np.where(t > 0.5, t / positive, np.minimum(t, -t)),
    ]
    for actual, wanted in zip(device.get(tiles.maths(x, shift=0.25)), expected, strict=True):
        assert_close(actual, wanted, 2e-6)


@pytest.mark.parametrize("count", [204, 203])
def test_conversions(hopper, count):
    values = np.float32(
        hopper.random.standard_normal(count) * 10 ** hopper.random.uniform(-3, 4, count)
    )
    y, flags, small = map(hopper.get, tiles.conversions(hopper.put(values, "float32")))

    def rounded(x, dtype):
        largest = float(ml_dtypes.finfo(dtype).max)
        return np.clip(x, -largest, largest).astype(dtype).astype(np.float32)

    floats = (np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2)
    square = rounded(rounded(values, ml_dtypes.bfloat16) ** 2, ml_dtypes.bfloat16)
    expected = [
        *(rounded(values, dtype) for dtype in floats),
        np.trunc(values),
        np.trunc(values),
        square,
    ]
    np.testing.assert_array_equal(y, expected)
    np.testing.assert_array_equal(flags, values < 0)
    np.testing.assert_array_equal(small, np.clip(np.trunc(values), 0, 255))


@pytest.mark.parametrize("divisor", [7, -3])
def test_integers_are_pythons(device, divisor):
    t = device.random.integers(-(2**31), 2**31, 200)
    place = np.arange(200)
    sums = np.where(place < 128, t[:128].sum(), t[128:].sum())
    expected = [
        *(
            t // divisor,
            t % divisor,
            t // 8 + t % 8,
            t * t,
            (t ^ place) & 0x5A5A | 1,
            t >> place % 40,
        ),
        (place - 50) // 7 + (place - 50) % divisor,
        np.maximum(abs(t), place) + sums,
    ]
    y = tiles.integers(device.put(t, "int32"), divisor=divisor)
    np.testing.assert_array_equal(y.tolist(), expected)


def test_masks_hold_at_the_ends_of_64_bits(device):
    indices = np.array([2, 2**63 - 1, -(2**63), 0, 2**32 + 1, -1, 3])
    y = tiles.guarded_gather(device.put([5, 6, 7], "float32"), device.put(indices, "int64"))
    np.testing.assert_array_equal(device.get(y), [7, -1, -1, 5, -1, -1, -1])


def test_atomics(device):
    bins = device.random.integers(0, 150, 450)
    x = device.normal((1, 450), "float32")[0]
    counts, greatest = device.put(np.ones(150), "int32"), device.put(np.full(150, -9), "float32")
    tiles.histogram(device.put(bins, "int32"), x, counts, greatest)
    expected = np.full(150, -9, np.float32)
    np.maximum.at(expected, bins, device.get(x))
    np.testing.assert_array_equal(device.get(counts), 1 + np.bincount(bins, minlength=150))
    np.testing.assert_array_equal(device.get(greatest), expected)


def test_divergent_loop_and_shuffles(device):
    x = device.normal((3, 75), "float32")
    assert_close(device.get(tiles.warp_sum(x)), device.get(x).sum(1), 1e-5)


@pytest.mark.usefixtures("any_target")
def test_dynamic_schedule_runs_each_item_once(device):
    rows = 50_000 if device.is_gpu else 40
    values = device.random.uniform(1, 2, (rows, 12))
    x, calls = device.put(values, "float32"), device.put(np.zeros(rows), "int32")
    for _ in range(2):
        tiles.scale_in_place(x, calls)
    assert_close(device.get(x), values / values.sum(1, keepdims=True), 1e-5)
    np.testing.assert_array_equal(device.get(calls), 2)


def test_tma_sees_an_earlier_store(hopper):
    x = hopper.put(np.arange(256).reshape(8, 32), "float32")
    np.testing.assert_array_equal(hopper.get(corners.reread(x, 0 * x)), hopper.get(x))
    code = pavo("compile", FOLDER / "corners.py", "--kernel", "reread", "--emit", "ptx").stdout
    assert code.count("fence.proxy.async.global") == 1
    assert code.index("st.global") < code.index("async.global") < code.index("cp.async.bulk")


def test_nans_of_either_sign(device):
    if device.is_amd:
        pytest.skip("this is about PTX")
    x = device.put(np.array([np.nan, -np.nan], np.float32), "float32")
    low, high = (device.put(np.ones(2), "float32") for _ in range(2))
    np.testing.assert_array_equal(device.get(corners.not_numbers(x, low, high)), [0, 0])
    assert np.isnan(device.get(low)).all() and np.isnan(device.get(high)).all()

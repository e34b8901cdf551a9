"""The sample kernels against float32 references, on the simulator and on a GPU."""

from typing import Any

import numpy as np
import pytest
from support import Device, Guarded, assert_close, sample, torch_with_gpu

DEVICES = "cpu", "cuda", "hip"
BF16 = 2**-7


def softmax(values: Any) -> Any:
    weights = np.exp(values - values.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


@pytest.mark.usefixtures("any_target")
@pytest.mark.parametrize("shape", [(1, 1), (3, 77), (5, 1000), (2, 1023), (300, 1024)], ids=str)
def test_softmax(device: Device, shape: tuple[int, int]) -> None:
    x, y = device.normal(shape, "float32"), Guarded(device, shape, "float32")
    sample("softmax")(x, y.view)
    assert_close(y.result(), softmax(device.get(x)), 1e-5)


def test_softmax_past_two_billion_elements() -> None:
    torch = torch_with_gpu()
    if torch.cuda.mem_get_info()[0] < 24 * 2**30:
        pytest.skip("needs 24 GiB on the GPU")
    x = torch.randn(2**21 + 3, 1024, device="cuda")
    y = sample("softmax")(x)
    torch.testing.assert_close(y[-6:], torch.softmax(x[-6:], 1))
    torch.testing.assert_close(y.sum(1), torch.ones(len(y), device="cuda"))


def check_product(
    device: Device, name: str, shape: tuple[int, int, int], aligned: bool, **constants: int
) -> None:
    m, n, k = shape
    a, b = (device.normal((rows, k), "bfloat16", aligned) for rows in (m, n))
    c = Guarded(device, (m, n), "bfloat16")
    sample(name)(a, b, c.view, **constants)
    assert_close(c.result(), device.get(a) @ device.get(b).T, BF16)


PRODUCTS = [(1, 1, 1), (65, 63, 33), (129, 257, 65), (128, 192, 160)]


@pytest.mark.usefixtures("any_target")
@pytest.mark.parametrize("shape", PRODUCTS, ids=str)
def test_matmul(device: Device, shape: tuple[int, int, int]) -> None:
    check_product(device, "matmul", shape, aligned=False)


def test_matmul_with_other_constants(device: Device) -> None:
    check_product(device, "matmul", (130, 136, 72), aligned=False, BM=128, BN=128, BK=64)


@pytest.mark.usefixtures("any_target")
@pytest.mark.parametrize("shape", PRODUCTS, ids=str)
def test_gemm_staged(device: Device, shape: tuple[int, int, int]) -> None:
    check_product(device, "gemm_staged", shape, aligned=True)


@pytest.mark.parametrize("shape", [(1, 8, 1), (129, 264, 65), (256, 256, 512)], ids=str)
def test_gemm_hopper(hopper: Device, shape: tuple[int, int, int]) -> None:
    check_product(hopper, "gemm_hopper", shape, aligned=True)


@pytest.mark.parametrize("constants", [{}, {"BN": 128, "STAGES": 4}], ids=str)
@pytest.mark.parametrize("k", [8, 200])
def test_gemm_hopper_over_several_waves(hopper: Device, k: int, constants: dict[str, int]) -> None:
    m, n = (4001, 5000) if hopper.is_gpu else (700, 776)
    check_product(hopper, "gemm_hopper", (m, n, k), aligned=True, **constants)


def test_gemm_hopper_reads_a_broadcast_row(hopper: Device) -> None:
    row, b = hopper.normal((1, 72), "bfloat16"), hopper.normal((16, 72), "bfloat16")
    a = row.expand(5, 72) if hopper.torch else np.broadcast_to(row, (5, 72))
    assert_close(hopper.get(sample("gemm_hopper")(a, b)), hopper.get(a) @ hopper.get(b).T, BF16)


@pytest.mark.parametrize("shape", [(1, 1, 1), (129, 257, 65)], ids=str)
def test_gemm_hopper_pads_a_ragged_output(hopper: Device, shape: tuple[int, int, int]) -> None:
    m, n, k = shape
    a, b = (hopper.normal((rows, k), "bfloat16", aligned=True) for rows in (m, n))
    kernel = sample("gemm_hopper")
    c = kernel(a, b)
    c[...] = float("nan")
    kernel(a, b, c)
    assert_close(hopper.get(c), hopper.get(a) @ hopper.get(b).T, BF16)


@pytest.mark.usefixtures("any_target")
@pytest.mark.parametrize("shape", [(1, 1), (33, 65), (128, 96)], ids=str)
def test_transpose(device: Device, shape: tuple[int, int]) -> None:
    x, y = device.normal(shape, "float32"), Guarded(device, shape[::-1], "float32")
    sample("transpose")(x, y.view)
    np.testing.assert_array_equal(y.result(), device.get(x).T)


@pytest.mark.usefixtures("any_target")
@pytest.mark.parametrize(
    "sizes", [(1, 1, 1, 1, 1), (50, 3, 70, 65, 3), (9, 2, 128, 128, 2)], ids=str
)
def test_expert_matmul(device: Device, sizes: tuple[int, ...]) -> None:
    tokens, experts, n, k, blocks = sizes
    x, w = device.normal((tokens, k), "bfloat16"), device.normal((experts, n, k), "bfloat16")
    token = device.random.integers(-1, tokens, blocks * 64)
    expert = device.random.integers(0, experts, blocks)
    y = Guarded(device, (blocks * 64, n), "bfloat16")
    sample("expert_matmul")(x, w, device.put(token, "int32"), device.put(expert, "int32"), y.view)
    rows = device.get(x)[token] * (token >= 0)[:, None]
    assert_close(y.result(), np.einsum("rk,rnk->rn", rows, device.get(w)[expert.repeat(64)]), BF16)


def check_attention(device: Device, sizes: tuple[int, ...], kernel=None) -> None:
    batch, queries, keys, heads, group = sizes
    q = device.normal((batch, queries, heads * group, 128), "bfloat16")
    k, v = (device.normal((batch, keys, heads, 128), "bfloat16") for _ in range(2))
    o = Guarded(device, tuple(q.shape), "bfloat16")
    (kernel or sample("attention"))(q, k, v, o.view, 0.1)

    k, v = (device.get(t).repeat(group, axis=2).transpose(0, 2, 1, 3) for t in (k, v))
    scores = 0.1 * device.get(q).transpose(0, 2, 1, 3) @ k.transpose(0, 1, 3, 2)
    visible = np.arange(keys) <= np.arange(queries)[:, None] + keys - queries
    expected = softmax(np.where(visible, scores, -np.inf)) @ v
    assert_close(o.result(), expected.transpose(0, 2, 1, 3), 4 * BF16)


@pytest.mark.parametrize(
    "sizes", [(1, 1, 1, 1, 1), (1, 77, 300, 1, 2), (2, 130, 130, 2, 1)], ids=str
)
def test_attention(hopper: Device, sizes: tuple[int, ...]) -> None:
    check_attention(hopper, sizes)


def test_attention_over_several_waves(hopper: Device) -> None:
    check_attention(hopper, (4, 600, 700, 4, 4) if hopper.is_gpu else (2, 20, 140, 2, 3))

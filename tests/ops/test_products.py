"""matmul, linear and scaled_matmul."""

import pavo as pv
import pytest
import torch
from checks import assert_accurate, assert_matches, normal
from pavo import ops
from pavo.ops import _products, _scaled_matmul
from pavo.ops.kernels import products, scaled_matmul
from torch.nn import functional

ACTIVATIONS = {
    None: lambda x: x,
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
}


@pytest.fixture
def force(monkeypatch):
    """Overrides the cost model."""
    return lambda *plan: monkeypatch.setattr(_products, "_plan", lambda *_: _products.Plan(*plan))


@pytest.mark.parametrize("tiling", range(len(products.TILINGS)))
def test_every_tiling(device, force, tiling):
    force(tiling, 1, 0)
    m, n, k = (150, 264, 136) if device == "cpu" else (3001, 4104, 1000)
    inputs = normal(m, k, device=device), normal(n, k, device=device), normal(n, device=device)
    assert_matches(ops.linear, functional.linear, *inputs)


@pytest.mark.parametrize("tiling", [i for i, each in enumerate(products.TILINGS) if not each[4]])
def test_every_tiling_split_along_k(device, force, tiling):
    k = 600
    span = pv.cdiv(pv.cdiv(2 * k, products.TILINGS[tiling][2]), 2)
    force(tiling, 2, span)
    inputs = normal(21, k, device=device), normal(70, k, device=device), normal(70, device=device)
    assert_matches(ops.linear, functional.linear, *inputs)


@pytest.mark.parametrize(
    "tiling", [i for i, each in enumerate(products.TILINGS) if each[0] >= 64 and each[1] % 64 == 0]
)
def test_every_tiling_transposed_and_unaligned(device, force, tiling):
    force(tiling, 1, 0)
    m, n, k = (136, 131, 70) if device == "cpu" else (2008, 3003, 500)
    assert_matches(
        lambda a, b: ops.matmul(a.T, b),
        lambda a, b: a.T @ b,
        normal(k, m, device=device),
        normal(k, n, device=device),
    )


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((1, 1), (1, 1)),
        ((37, 45), (45, 51)),
        ((3, 5000), (5000, 8)),
        ((40,), (40, 9)),
        ((9, 40), (40,)),
        ((40,), (40,)),
        ((3, 9, 40), (40, 16)),
        ((9, 40), (3, 40, 16)),
        ((3, 9, 40), (3, 40, 17)),
        ((2, 1, 9, 24), (3, 24, 8)),
        ((2, 1, 2, 9, 24), (2, 1, 24, 8)),
        ((0, 8), (8, 8)),
        ((8, 0), (0, 8)),
        ((2, 8, 0), (2, 0, 8)),
        ((0, 8, 8), (1, 8, 8)),
    ],
)
def test_matmul_means_what_pytorchs_does(device, left, right):
    inputs = normal(*left, device=device), normal(*right, device=device)
    assert_matches(ops.matmul, torch.matmul, *inputs, gradients=True)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.mT,
        lambda x: x[..., 1:, 1:],
        lambda x: x[..., ::2, ::2],
        lambda x: x[:1].expand_as(x),
    ],
)
@pytest.mark.parametrize("batch", [(), (2,)])
def test_matmul_of_views(device, view, batch):
    a, b = (normal(*batch, 48, 48, device=device, dtype=torch.float16) for _ in range(2))
    assert_matches(lambda a, b: ops.matmul(view(a), view(b)), lambda a, b: view(a) @ view(b), a, b)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("shape", [(2, 35, 72), (2, 4200)])
def test_linear(device, activation, shape):
    x, bias = normal(*shape, device=device), normal(40, device=device)
    weight = normal(40, shape[-1], device=device, scale=shape[-1] ** -0.5)
    assert_matches(
        lambda *inputs: ops.linear(*inputs, activation),
        lambda *inputs: ACTIVATIONS[activation](functional.linear(*inputs)),
        *(x, weight, bias),
        gradients=activation != "relu" or shape[-1] < 100,
    )


@pytest.mark.parametrize(
    "shape", [(4096, 4096, 4096), (16, 14336, 4096), (128, 4096, 14336), (999, 1001, 777)]
)
def test_large_signed_products(gpu, shape):
    m, n, k = shape
    a, b = normal(m, k, device=gpu, scale=300, mean=40), normal(k, n, device=gpu, scale=300)
    assert_matches(ops.matmul, torch.matmul, a, b, gradients=True)


def test_autocast(device):
    x, weight = (normal(8, 16, device=device, dtype=torch.float32) for _ in range(2))
    with torch.autocast(device, torch.bfloat16):
        assert_accurate(
            ops.linear(x, weight), x.double() @ weight.double().T, functional.linear(x, weight)
        )


@pytest.mark.parametrize("by_blocks", [False, True])
@pytest.mark.parametrize("tiling", range(len(scaled_matmul.TILINGS)))
def test_scaled_matmul(device, monkeypatch, by_blocks, tiling):
    if tiling > 0 or not by_blocks:
        monkeypatch.setattr(_scaled_matmul, "_tiling", lambda *_: tiling)
    m, n, k = (199, 264 - tiling % 2, 300) if device == "cpu" else (2500, 3000 - tiling % 2, 4000)
    dtype, result = [(torch.float8_e4m3fn, torch.bfloat16), (torch.float8_e5m2, torch.float16)][
        tiling == 2
    ]
    a, b = normal(m, k, device=device, dtype=dtype), normal(n, k, device=device, dtype=dtype).T
    shapes = [(m, pv.cdiv(k, 128)), (pv.cdiv(k, 128), pv.cdiv(n, 128))] if by_blocks else [(), (1,)]
    scales = of_a, of_b = [torch.rand(shape).to(device) + 0.5 for shape in shapes]
    if by_blocks:
        of_a = of_a.repeat_interleave(128, 1)[:, :k]
        of_b = of_b.repeat_interleave(128, 0).repeat_interleave(128, 1)[:k, :n]
    exact = (a.double() * of_a) @ (b.double() * of_b)
    assert_accurate(ops.scaled_matmul(a, b, *scales, result), exact, exact.to(result))

"""The memory-bound operators."""

import math

import pytest
import references
import torch
from checks import assert_matches, normal
from pavo import ops
from torch.nn import functional

# One for each size of block, and one that fits none.
SHAPES = [
    (3, 5, 1),
    (70, 100),
    *((3, 2**i - 3) for i in range(8, 16)),
    (19, 8200),
    (2, 33000),
    (0, 8),
    (8, 0),
]
DTYPES = [torch.bfloat16, torch.float16, torch.float32]


def dtype_for(shape):
    return DTYPES[SHAPES.index(shape) % 3]


def in_f32(function):
    """PyTorch's norms take one dtype."""
    return lambda x, *rest: function(x.to(rest[0].dtype), *rest).to(x.dtype)


def rms_norm(x, weight=None):
    return functional.rms_norm(x, x.shape[-1:], weight, 1e-6)


def layer_norm(x, *parameters):
    return functional.layer_norm(x, x.shape[-1:], *parameters)


@pytest.mark.parametrize("shape", SHAPES)
def test_softmax(device, shape):
    x = normal(*shape, device=device, dtype=DTYPES[shape[-1] % 2], scale=3, mean=100)
    assert_matches(ops.softmax, lambda x: x.softmax(-1), x, gradients=True)


@pytest.mark.parametrize("columns", [100, 40000])
def test_softmax_with_hidden_elements(device, columns):
    x = normal(3, columns, device=device)
    x[0, : columns - 3] = x[1] = -math.inf
    assert_matches(ops.softmax, lambda x: x.softmax(-1), x)


@pytest.mark.parametrize("shape", [(9, 4, 5), ()])
def test_softmax_along_the_first_axis(device, shape):
    x = normal(*shape, device=device)
    assert_matches(lambda x: ops.softmax(x, 0), lambda x: x.softmax(0), x, gradients=True)


@pytest.mark.parametrize("shape", SHAPES[1:-1])
def test_norms(device, shape):
    x, weight, bias = (
        normal(*each, device=device, dtype=dtype_for(shape), scale=5, mean=3)
        for each in (shape, shape[-1:], shape[-1:])
    )
    assert_matches(ops.rms_norm, rms_norm, x, weight, gradients=True)
    assert_matches(ops.layer_norm, layer_norm, x, weight, bias, gradients=True)


@pytest.mark.parametrize("shape", [(40, 72), (2, 9000)])
def test_norms_with_other_parameters(device, shape):
    x, weight = normal(*shape, device=device), normal(shape[-1], device=device, dtype=torch.float32)
    assert_matches(ops.rms_norm, rms_norm, x, gradients=True)
    assert_matches(ops.rms_norm, in_f32(rms_norm), x, weight, gradients=True)
    assert_matches(
        lambda x, bias: ops.layer_norm(x, None, bias),
        in_f32(lambda x, bias: layer_norm(x) + bias),
        *(x, weight),
        gradients=True,
    )


def test_norm_without_eps(device):
    assert_matches(
        lambda x, weight: ops.rms_norm(x, weight, 0),
        lambda x, weight: functional.rms_norm(x, (40,), weight, 0),
        normal(3, 40, device=device),
        normal(40, device=device),
        gradients=True,
    )


def test_layer_norm_far_from_zero(device):
    x = normal(4, 500, device=device, dtype=torch.float16, mean=1000)
    assert_matches(ops.layer_norm, layer_norm, x)


@pytest.mark.parametrize("shape", [(), (5,), (70, 100), (2, 3, 2500), (0, 4)])
def test_swiglu(device, shape):
    gate, up = (normal(*shape, device=device, scale=8) for _ in range(2))
    assert_matches(ops.swiglu, lambda g, u: functional.silu(g) * u, gate, up, gradients=True)


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize(
    ("shape", "angles"),
    [
        ((2, 9, 8, 128), (9,)),
        ((2, 9, 3, 6), (2, 9)),
        ((2, 3, 1, 300), (1, 3)),
        ((5, 32, 64), (5,)),
        ((0, 2, 8), (0,)),
    ],
)
def test_rope(device, interleaved, shape, angles):
    angle = torch.randn(*angles, shape[-1] // 2).to(device)
    assert_matches(
        lambda x: ops.rope(x, angle.cos(), angle.sin(), interleaved),
        lambda x: references.rope(x, angle.cos(), angle.sin(), interleaved),
        normal(*shape, device=device),
        gradients=True,
    )


@pytest.mark.parametrize(
    "view", [lambda x: x.T, lambda x: x[::2, 1:], lambda x: x[:1].expand(3, -1)]
)
def test_views(device, view):
    x = normal(20, 30, device=device)
    for ours, reference in [
        (ops.softmax, lambda x: x.softmax(-1)),
        (ops.rms_norm, rms_norm),
        (lambda x: ops.swiglu(x, x), lambda x: functional.silu(x) * x),
    ]:
        assert_matches(
            lambda x, f=ours: f(view(x)), lambda x, f=reference: f(view(x)), x, gradients=True
        )

"""The activations of `linear`, and their gradients."""

import math

import pavo as pv

ACTIVATIONS = (None, "relu", "gelu", "gelu_tanh", "silu")
NONE, RELU, GELU, GELU_TANH, SILU = 0, 1, 2, 3, 4

F = pv.dtypes("F", pv.bf16, pv.f16)
M, N = pv.dims("M", "N")
# (1 + tanh(u)) / 2 is sigmoid(2 u), which is cheaper and does not cancel.
LINEAR = 2 * math.sqrt(2 / math.pi)
CUBIC = 0.044715 * LINEAR


@pv.inline
def gate(x, activation):
    """Each smooth activation is `x * gate(x)`."""
    if activation == GELU:
        return 0.5 + 0.5 * pv.erf(x * math.sqrt(0.5))
    return pv.sigmoid(x * (LINEAR + CUBIC * x * x) if activation == GELU_TANH else x)


@pv.inline
def activate(x, activation):
    if activation == NONE:
        return x
    return pv.maximum(x, 0.0) if activation == RELU else x * gate(x, activation)


@pv.inline
def slope(x, activation):
    if activation == RELU:
        return 1 - (x <= 0).to(pv.f32)
    opening = gate(x, activation)
    if activation == GELU:
        return opening + x * pv.exp(-0.5 * x * x) * math.sqrt(0.5 / math.pi)
    steepness = x * opening * (1 - opening)
    if activation == SILU:
        return opening + steepness
    return opening + steepness * LINEAR + steepness * x * x * (3 * CUBIC)


@pv.kernel(warps=8)
def activation_gradient(
    grad: pv.In[F, M, N], x: pv.In[F, M, N], result: pv.Out[F, M, N], ACTIVATION: pv.Const = GELU
):
    pv.tag(grad, lambda m, n: pv.Tag(m=m, n=n))
    pv.tag(x, lambda m, n: pv.Tag(x_m=m, x_n=n))
    pv.ensures(result, lambda m, n: pv.Tag(m=m, n=n, x_m=m, x_n=n))
    for i, j in pv.grid(pv.cdiv(M, 16), pv.cdiv(N, 256)):
        box = (16 * i, 256 * j), (16, 256)
        factor = slope(pv.load(x.tile(box[0], box[1])).to(pv.f32), ACTIVATION)
        pv.store(result.tile(box[0], box[1]), pv.load(grad.tile(box[0], box[1])) * factor)

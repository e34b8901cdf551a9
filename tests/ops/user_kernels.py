"""Kernels for `test_register.py`."""

import pavo as pv

M, N, HALF = pv.dims("M", "N", "HALF")
F = pv.dtypes("F", pv.f32, pv.bf16)


@pv.kernel
def scale(x: pv.In[F, M, N], y: pv.Out[F, M, N], by: pv.f32 = 2.0, BLOCK: pv.Const = 128):
    for i, j in pv.grid(M, pv.cdiv(N, BLOCK)):
        pv.store(y[i].tile(j * BLOCK, BLOCK), by * pv.load(x[i].tile(j * BLOCK, BLOCK)))


@pv.kernel
def unzip(
    x: pv.In[pv.f32, 2 * HALF],
    even: pv.Out[pv.f32, HALF],
    odd: pv.Out[pv.bf16, HALF],
    bias: pv.In[pv.f32, HALF] | None = None,
):
    for i in pv.grid(HALF):
        even[i] = x[2 * i] if bias is None else x[2 * i] + bias[i]
        odd[i] = x[2 * i + 1]


@pv.kernel
def count_up(x: pv.InOut[pv.f32, N], step: pv.i32):
    for i in pv.grid(N):
        x[i] = x[i] + step


@pv.kernel
def cast(x: pv.In[pv.f32, N], y: pv.Out[F, N]):
    for i in pv.grid(N):
        y[i] = x[i]


@pv.kernel
def repeat(x: pv.In[pv.f32, 1], y: pv.Out[pv.f32, N]):
    for i in pv.grid(N):
        y[i] = x[0]

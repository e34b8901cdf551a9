"""Kernels without dims, whose aligned variant has constant strides."""

import pavo as pv

WIDTH = pv.dims("WIDTH", values=(255, 256))


@pv.kernel
def crop(x: pv.In[pv.bf16, 6, 128], y: pv.Out[pv.bf16, 6, 126]):
    for i in pv.grid(3):
        pv.store(y.tile((2 * i, 0), (2, 128)), pv.load(x.tile((2 * i, 2), (2, 128))))


@pv.kernel
def interleave(x: pv.In[pv.bf16, 16, 128], y: pv.Out[pv.bf16, 8, WIDTH]):
    for _ in pv.grid(1):
        row, place = pv.arange(16)[:, None], pv.arange(128)[None, :]
        column = 2 * place + row % 2
        pv.store(y[row // 2, column], pv.load(x), mask=column < WIDTH)

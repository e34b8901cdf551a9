"""Softmax of rows of any length, with a running maximum."""

import pavo as pv

M, N = pv.dims("M", "N")
BLOCK = 256


@pv.kernel(warps=4)
def online_softmax(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M, N]):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i, j: [pv.Tag(row=i, col=c) for c in range(N)])

    for row in pv.grid(M):
        top, total = pv.full((1,), -pv.inf, pv.f32), pv.zeros((1,), pv.f32)
        for first in range(0, N, BLOCK):
            cols = first + pv.arange(BLOCK)
            part = pv.load(x[row, cols], mask=cols < N, other=-pv.inf)
            new_top = pv.maximum(top, pv.max(part, axis=0))
            total = total * pv.exp(top - new_top) + pv.sum(pv.exp(part - new_top), axis=0)
            top = new_top
        for start in range(0, N, BLOCK):
            values = pv.load(x[row].tile((start,), (BLOCK,)))
            pv.store(y[row].tile((start,), (BLOCK,)), pv.exp(values - top) / total)

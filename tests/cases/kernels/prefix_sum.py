"""Running sums along rows of any length."""

import pavo as pv

M, N = pv.dims("M", "N")
BLOCK = 128


@pv.kernel(warps=4)
def prefix_sum(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M, N]):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i, j: [pv.Tag(row=i, col=c) for c in range(j + 1)])

    for row in pv.grid(M):
        before = 0.0
        for first in range(0, N, BLOCK):
            part = pv.load(x[row].tile((first,), (BLOCK,)))
            pv.store(y[row].tile((first,), (BLOCK,)), before + pv.cumsum(part, axis=0))
            before = before + pv.sum(part, axis=0)

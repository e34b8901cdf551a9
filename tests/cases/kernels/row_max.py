"""The largest element of each row."""

import pavo as pv

M, N = pv.dims("M", "N")
BM, BN = 16, 64


@pv.kernel(warps=4)
def row_max(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M]):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i: [pv.Tag(row=i, col=c) for c in range(N)], over="max")

    for i in pv.grid(pv.cdiv(M, BM)):
        rows = i * BM + pv.arange(BM)[:, None]
        top = pv.full((BM,), -pv.inf, pv.f32)
        for first in range(0, N, BN):
            cols = first + pv.arange(BN)[None, :]
            part = pv.load(x[rows, cols], mask=(rows < M) & (cols < N), other=-pv.inf)
            top = pv.maximum(top, pv.max(part, axis=1))
        pv.store(y.tile((i * BM,), (BM,)), top)

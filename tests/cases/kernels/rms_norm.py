"""RMS normalisation of rows of any length, in two passes."""

import pavo as pv

M, N = pv.dims("M", "N")
BLOCK = 256


@pv.kernel(warps=4)
def rms_norm(x: pv.In[pv.bf16, M, N], w: pv.In[pv.bf16, N], y: pv.Out[pv.bf16, M, N], eps: pv.f32):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.tag(w, lambda j: pv.Tag(col=j))
    pv.ensures(y, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i, j: [pv.Tag(row=i, col=c) for c in range(N)])

    for row in pv.grid(M):
        squares = pv.zeros((BLOCK,), pv.f32)
        for first in range(0, N, BLOCK):
            part = pv.load(x[row].tile((first,), (BLOCK,))).to(pv.f32)
            squares = squares + part * part
        scale = pv.rsqrt(pv.sum(squares, axis=0) / N + eps)
        for start in range(0, N, BLOCK):
            cols = start + pv.arange(BLOCK)
            values = pv.load(x[row, cols], mask=cols < N, other=0.0).to(pv.f32)
            gain = pv.load(w[cols], mask=cols < N, other=0.0).to(pv.f32)
            pv.store(y[row, cols], (values * scale * gain).to(pv.bf16), mask=cols < N)

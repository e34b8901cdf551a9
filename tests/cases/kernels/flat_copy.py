"""A grid-stride loop over a matrix taken as flat."""

import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel(warps=4)
def flat_copy(x: pv.In[pv.f32, M, N], b: pv.In[pv.f32, N], y: pv.Out[pv.f32, M, N]):
    pv.tag(x, lambda i, j: pv.Tag(i=i, j=j))
    pv.tag(b, lambda j: pv.Tag(j=j))
    pv.ensures(y, lambda i, j: pv.Tag(i=i, j=j))

    blocks = min(pv.cdiv(M * N, 128), 1024)
    for block in pv.grid(blocks):
        for at in range(block * 128 + pv.thread_id(), M * N, blocks * 128):
            y[at // N, at % N] = x[at // N, at % N] + b[at % N]

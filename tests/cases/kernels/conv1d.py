"""A one-dimensional convolution with zeros beyond both ends."""

import pavo as pv

N, R = pv.dims("N", "R")
BLOCK = 128


@pv.kernel(warps=4)
def conv1d(x: pv.In[pv.f32, N], w: pv.In[pv.f32, R], y: pv.Out[pv.f32, N]):
    pv.tag(x, lambda p: pv.Tag(at=p))
    pv.tag(w, lambda r: pv.Tag(tap=r))
    pv.ensures(
        y, lambda p: [pv.Tag(at=p + r - R // 2, tap=r) for r in range(R) if 0 <= p + r - R // 2 < N]
    )

    for i in pv.grid(pv.cdiv(N, BLOCK)):
        acc = pv.zeros((BLOCK,), pv.f32)
        for tap in range(R):
            acc = acc + pv.load(x.tile((i * BLOCK + tap - R // 2,), (BLOCK,))) * w[tap]
        pv.store(y.tile((i * BLOCK,), (BLOCK,)), acc)

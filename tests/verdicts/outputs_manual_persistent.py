"""Blocks stride over tiles that are numbered in one run."""

# verdict: proved
import pavo as pv

M, N, P = pv.dims("M", "N", "P")


@pv.kernel
def copy(x: pv.In[pv.f32, M, N], workers: pv.In[pv.f32, P], y: pv.Out[pv.f32, M, N]):
    pv.tag(x, lambda i, j: pv.Tag(i=i, j=j))
    pv.ensures(y, lambda i, j: pv.Tag(i=i, j=j))
    cols = pv.cdiv(N, 32)
    for worker in pv.grid(P):
        for tile in range(worker, pv.cdiv(M, 32) * cols, P):
            origin = (tile // cols * 32, tile % cols * 32)
            pv.store(y.tile(origin, (32, 32)), pv.load(x.tile(origin, (32, 32))))

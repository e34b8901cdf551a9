"""A scan sums a prefix."""

# verdict: proved
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel
def prefix(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M, N]):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i, j: [pv.Tag(row=i, col=c) for c in range(j + 1)])
    for row in pv.grid(M):
        before = 0.0
        for first in range(0, N, 128):
            values = pv.load(x[row].tile((first,), (128,)))
            pv.store(y[row].tile((first,), (128,)), before + pv.cumsum(values, axis=0))
            before = before + pv.sum(values, axis=0)

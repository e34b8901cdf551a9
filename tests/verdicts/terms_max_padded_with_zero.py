"""Zero is a term of a maximum."""

# verdict: refuted
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel
def row_max(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M]):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i: [pv.Tag(row=i, col=c) for c in range(N)], over="max")
    for row in pv.grid(M):
        top = pv.full((128,), -pv.inf, pv.f32)
        for first in range(0, N, 128):
            top = pv.maximum(top, pv.load(x[row].tile((first,), (128,))))
        y[row] = pv.max(top, axis=0)  # finding: coverage

"""A mask of -inf survives scaling only if the scale is positive."""

# verdict: refuted
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel(warps=1)
def scale_after_mask(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M], scale: pv.f32):
    pv.requires(N <= 32)
    pv.requires(scale >= 0)  # fix: pv.requires(scale > 0)
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i: [pv.Tag(row=i, col=j) for j in range(N)])
    for row in pv.grid(M):
        cols = pv.arange(32)
        values = pv.load(x[row, cols], mask=cols < N, other=-pv.inf)
        y[row] = pv.sum(pv.exp2(values * (scale * 1.44)), axis=0)  # finding: uninitialized

"""A term that is subtracted is a term."""

# verdict: refuted
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel(warps=4)
def total(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M]):
    pv.tag(x, lambda i, j: pv.Tag(i=i, j=j))
    pv.ensures(y, lambda i: [pv.Tag(i=i, j=j) for j in range(N)])
    pv.requires(N <= 64)
    for i in pv.grid(M):
        y[i] = pv.sum(pv.load(x[i].tile((0,), (64,)))) - x[i, 0]  # finding: coverage

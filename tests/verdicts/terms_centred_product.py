"""`x - mean` is one term of a later sum, and not two."""

# verdict: proved
import pavo as pv

M = pv.dims("M")


@pv.kernel(warps=1)
def project(x: pv.In[pv.f32, M, 32], g: pv.In[pv.f32, M, 32], y: pv.Out[pv.f32, M, 32]):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.tag(g, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i, j: [pv.Tag(row=i, col=c) for c in range(32)])
    for row in pv.grid(M):
        values, grad = pv.load(x[row]), pv.load(g[row])
        centred = values - pv.sum(values) / 32
        pv.store(y[row], grad - centred * pv.sum(grad * centred))

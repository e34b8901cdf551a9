"""A gain and a shift do not reopen the sum of the mean."""

# verdict: proved
import pavo as pv

M, N = pv.dims("M", "N")
BLOCK = 256


@pv.kernel(warps=4)
def layer_norm(
    x: pv.In[pv.f32, M, N], w: pv.In[pv.f32, N], b: pv.In[pv.f32, N], y: pv.Out[pv.f32, M, N]
):
    pv.requires(N <= BLOCK)
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.tag(w, lambda j: pv.Tag(col=j))
    pv.tag(b, lambda j: pv.Tag(col=j))
    pv.ensures(y, lambda i, j: pv.Tag(row=i, col=j))

    pv.ensures(y, lambda i, j: [pv.Tag(row=i, col=c) for c in range(N)])
    for row in pv.grid(M):
        cols = pv.arange(BLOCK)
        values = pv.load(x[row, cols], mask=cols < N, other=0.0)
        mean = pv.sum(values, axis=0) / N
        centred = pv.where(cols < N, values - mean, 0.0)
        scale = pv.rsqrt(pv.sum(centred * centred, axis=0) / N + 1e-5)
        gain = pv.load(w.tile((0,), (BLOCK,)))
        shift = pv.load(b.tile((0,), (BLOCK,)))
        pv.store(y[row, cols], centred * scale * gain + shift, mask=cols < N)

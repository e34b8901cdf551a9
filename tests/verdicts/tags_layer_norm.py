"""The reductions of a layer norm consume `col`, so the result keeps its own."""

# verdict: proved
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel
def layer_norm(x: pv.In[pv.f32, M, N], gain: pv.In[pv.f32, N], y: pv.Out[pv.f32, M, N]):
    pv.requires(N <= 512)
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.tag(gain, lambda j: pv.Tag(col=j))
    pv.ensures(y, lambda i, j: pv.Tag(row=i, col=j))
    for row in pv.grid(M):
        values = pv.load(x[row].tile((0,), (512,)))
        centred = pv.where(pv.arange(512) < N, values - pv.sum(values, axis=0) / N, 0.0)
        spread = pv.rsqrt(pv.sum(centred * centred, axis=0) / N + 1e-5)
        pv.store(y[row].tile((0,), (512,)), centred * spread * pv.load(gain.tile((0,), (512,))))

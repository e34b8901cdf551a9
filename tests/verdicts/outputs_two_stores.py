"""Two stores share an output between them."""

# verdict: proved
import pavo as pv

N = pv.dims("N")


@pv.kernel
def interleave(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, 2 * N]):
    for block in pv.grid(pv.cdiv(N, 128)):
        at = block * 128 + pv.arange(128)
        values = pv.load(x[at], mask=at < N)
        pv.store(y[2 * at], values, mask=at < N)
        pv.store(y[2 * at + 1], -values, mask=at < N)

"""Each item writes a tile and its mirror image."""

# verdict: proved
import pavo as pv

N = pv.dims("N")


@pv.kernel
def symmetric(x: pv.In[pv.f32, N, N], y: pv.Out[pv.f32, N, N]):
    for i, j in pv.grid(pv.cdiv(N, 32), pv.cdiv(N, 32)):
        if j <= i:
            values = pv.load(x.tile((i * 32, j * 32), (32, 32)))
            pv.store(y.tile((i * 32, j * 32), (32, 32)), values)
            if j < i:
                pv.store(y.tile((j * 32, i * 32), (32, 32)), values.T)

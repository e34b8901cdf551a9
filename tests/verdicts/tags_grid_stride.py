"""A grid-stride loop, thread by thread, whose stride is a dim."""

# verdict: proved
import pavo as pv

N, BLOCKS = pv.dims("N", "BLOCKS")


@pv.kernel(warps=4)
def scale(x: pv.In[pv.f32, N], unused: pv.In[pv.f32, BLOCKS], y: pv.Out[pv.f32, N]):
    pv.tag(x, lambda i: pv.Tag(i=i))
    pv.ensures(y, lambda i: pv.Tag(i=i))
    for block in pv.grid(BLOCKS):
        for i in range(block * 128 + pv.thread_id(), N, BLOCKS * 128):
            y[i] = 2.0 * x[i]

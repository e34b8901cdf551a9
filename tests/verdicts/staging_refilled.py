"""The next item refills a buffer that a TMA store is still reading."""

# verdict: refuted
import pavo as pv

M = pv.dims("M")


@pv.kernel
def staging_refilled(x: pv.In[pv.f32, M, 32], y: pv.Out[pv.f32, M, 32]):
    staging = pv.shared(pv.f32, (8, 32))
    for i in pv.grid(pv.cdiv(M, 8), persistent=True):
        pv.tma_store_wait(1)  # fix: pv.tma_store_wait(0)
        pv.sync()
        pv.store(staging, pv.load(x.tile((8 * i, 0), (8, 32))))  # finding: async-use
        pv.sync()
        pv.tma_store(y.tile((8 * i, 0), (8, 32)), staging)

"""Item 0 skips the wait, but need not be the first that its block takes."""

# verdict: refuted
import pavo as pv

M = pv.dims("M")


@pv.kernel
def race_in_falling_order(x: pv.In[pv.f32, M, 32], y: pv.Out[pv.f32, M, 32]):
    staging = pv.shared(pv.f32, (8, 32))
    for i in pv.grid(pv.cdiv(M, 8), persistent=True):
        if i > 0:  # fix: if i >= 0:
            pv.tma_store_wait()
        pv.sync()
        pv.store(staging, pv.load(x.tile((8 * i, 0), (8, 32))))  # finding: async-use
        pv.sync()
        pv.tma_store(y.tile((8 * i, 0), (8, 32)), staging)

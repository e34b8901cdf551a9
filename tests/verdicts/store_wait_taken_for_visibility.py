"""The wait says that a TMA store has read its source, not that it has landed."""

# verdict: refuted
import pavo as pv

M = pv.dims("M")


@pv.kernel
def store_wait_taken_for_visibility(
    x: pv.In[pv.f32, M, 32],
    y: pv.Out[pv.f32, M, 32],
    z: pv.Out[pv.f32, M, 32],
):
    staging = pv.shared(pv.f32, (8, 32))
    for i in pv.grid(pv.cdiv(M, 8)):
        box = y.tile((8 * i, 0), (8, 32))
        pv.store(staging, pv.load(x.tile((8 * i, 0), (8, 32))))
        pv.sync()
        pv.tma_store(box, staging)
        pv.tma_store_wait()
        pv.sync()
        again = pv.load(box)  # finding: async-use  # fix: again = pv.load(staging)
        pv.store(z.tile((8 * i, 0), (8, 32)), again)

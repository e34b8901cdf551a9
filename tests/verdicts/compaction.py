"""An exclusive scan of flags gives each kept element a place of its own."""

# verdict: proved
import pavo as pv

M = pv.dims("M")


@pv.kernel
def compaction(x: pv.In[pv.f32, M, 128], y: pv.InOut[pv.f32, M, 128]):
    for i in pv.grid(M):
        at = pv.arange(128)
        v = pv.load(x[i, at])
        keep = pv.where(v > 0.0, 1, 0)
        pv.store(y[i, pv.cumsum(keep, axis=0) - keep], v, mask=keep > 0)

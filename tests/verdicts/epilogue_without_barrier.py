"""A tile is read back from shared memory before all of it has landed."""

# verdict: refuted
import pavo as pv

M = pv.dims("M")


@pv.kernel
def epilogue_without_barrier(x: pv.In[pv.f32, M, 128], y: pv.Out[pv.f32, M, 128]):
    row = pv.shared(pv.f32, (128,))
    for i in pv.grid(M):
        at = pv.arange(128)
        pv.store(row[at], pv.load(x[i, at]))
        # fix: pv.sync()
        pv.store(y[i, at], pv.load(row[127 - at]))  # finding: race

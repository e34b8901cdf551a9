"""An expert of -1, from padding, is used as an index."""

# verdict: refuted
import pavo as pv

M, E = pv.dims("M", "E")


@pv.kernel
def sentinel_index(w: pv.In[pv.f32, E, 128], expert: pv.In[pv.i32, M], y: pv.Out[pv.f32, M, 128]):
    pv.requires(all(-1 <= expert[i] < E for i in range(M)))
    for i in pv.grid(M):
        row = pv.zeros((128,), pv.f32)
        if expert[i] != E:  # fix: if expert[i] != -1:
            row = pv.load(w[expert[i], pv.arange(128)])  # finding: bounds
        pv.store(y[i, pv.arange(128)], row)

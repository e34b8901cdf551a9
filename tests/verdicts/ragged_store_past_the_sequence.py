"""A box that is clipped only to the tensor runs on into the next sequence."""

# verdict: refuted
import pavo as pv

B, T = pv.dims("B", "T")


@pv.kernel(warps=1)
def copy(x: pv.In[pv.f32, T], cu: pv.In[pv.i32, B + 1], y: pv.Out[pv.f32, T]):
    sequences = pv.offsets(cu, T)
    for item in pv.grid(sequences.tiles(32)):
        b, i = sequences.tile(item, 32)
        rows = pv.load(x[cu[b] : cu[b + 1]].tile(32 * i, 32))
        target = y[cu[b] :]  # fix: target = y[cu[b] : cu[b + 1]]
        pv.store(target.tile(32 * i, 32), rows)  # finding: coverage

"""`continue` drops each sequence's partial tile."""

# verdict: refuted
import pavo as pv

B, T = pv.dims("B", "T")


@pv.kernel(warps=1)
def copy(x: pv.In[pv.f32, T], cu: pv.In[pv.i32, B + 1], y: pv.Out[pv.f32, T]):
    sequences = pv.offsets(cu, T)
    for item in pv.grid(sequences.tiles(32)):
        b, i = sequences.tile(item, 32)
        rows = x[cu[b] : cu[b + 1]]
        if 32 * i + 32 > len(rows):  # fix: if 32 * i >= len(rows):
            continue
        target = y[cu[b] : cu[b + 1]].tile(32 * i, 32)
        pv.store(target, pv.load(rows.tile(32 * i, 32)))  # finding: coverage

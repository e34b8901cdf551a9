"""Looks up one row of a table for each token."""

import pavo as pv

T, V, D = pv.dims("T", "V", "D")
BT, BD = 8, 128


@pv.kernel(warps=4)
def embedding(table: pv.In[pv.f32, V, D], ids: pv.In[pv.i32, T], y: pv.Out[pv.f32, T, D]):
    pv.requires(all(0 <= ids[t] < V for t in range(T)))
    pv.tag(table, lambda v, d: pv.Tag(word=v, d=d))
    pv.ensures(y, lambda t, d: pv.Tag(word=ids[t], d=d))

    for i, j in pv.grid(pv.cdiv(T, BT), pv.cdiv(D, BD)):
        tokens = i * BT + pv.arange(BT)
        words = pv.load(ids[tokens], mask=tokens < T, other=0)
        cols = j * BD + pv.arange(BD)[None, :]
        rows = pv.load(table[words[:, None], cols], mask=cols < D, other=0.0)
        pv.store(y.tile((i * BT, j * BD), (BT, BD)), rows)

"""Scatters rows by a permutation, which the contract gives with its inverse."""

import pavo as pv

M = pv.dims("M")
D = 128


@pv.kernel(warps=4)
def permute_rows(
    x: pv.In[pv.f32, M, D], to: pv.In[pv.i32, M], back: pv.In[pv.i32, M], y: pv.Out[pv.f32, M, D]
):
    pv.requires(all(0 <= to[i] < M and back[to[i]] == i for i in range(M)))
    pv.requires(all(0 <= back[i] < M and to[back[i]] == i for i in range(M)))
    pv.tag(x, lambda i, d: pv.Tag(row=i, d=d))
    pv.ensures(y, lambda i, d: pv.Tag(row=back[i], d=d))

    for row in pv.grid(M):
        d = pv.arange(D)
        pv.store(y[to[row], d], pv.load(x[row, d]))

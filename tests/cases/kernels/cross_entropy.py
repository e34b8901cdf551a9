"""The loss of each row's label."""

import pavo as pv

M, V = pv.dims("M", "V")
BLOCK = 512


@pv.kernel(warps=4)
def cross_entropy(x: pv.In[pv.f32, M, V], label: pv.In[pv.i64, M], loss: pv.Out[pv.f32, M]):
    pv.requires(V <= BLOCK)
    pv.requires(all(0 <= label[i] < V for i in range(M)))
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(loss, lambda i: pv.Tag(row=i, col=label[i]))
    pv.ensures(loss, lambda i: [pv.Tag(row=i, col=c) for c in range(V)])

    for row in pv.grid(M):
        cols = pv.arange(BLOCK)
        values = pv.load(x[row, cols], mask=cols < V, other=-pv.inf)
        top = pv.max(values, axis=0)
        loss[row] = pv.log(pv.sum(pv.exp(values - top), axis=0)) + top - x[row, label[row]]

"""A sparse matrix in compressed rows, times a vector."""

import pavo as pv

M, N, Z = pv.dims("M", "N", "Z")


@pv.kernel(warps=1)
def spmv(
    starts: pv.In[pv.i32, M + 1],
    column: pv.In[pv.i32, Z],
    value: pv.In[pv.f32, Z],
    x: pv.In[pv.f32, N],
    y: pv.Out[pv.f32, M],
):
    pv.requires(all(0 <= starts[i] <= starts[i + 1] <= Z for i in range(M)))
    pv.requires(all(0 <= column[z] < N for z in range(Z)))
    pv.tag(value, lambda z: pv.Tag(z=z, col=column[z]))
    pv.tag(x, lambda j: pv.Tag(col=j))
    pv.ensures(y, lambda i: [pv.Tag(z=z, col=column[z]) for z in range(starts[i], starts[i + 1])])

    for row in pv.grid(M):
        acc = pv.zeros((32,), pv.f32)
        for first in range(starts[row], starts[row + 1], 32):
            z = first + pv.arange(32)
            live = z < starts[row + 1]
            cols = pv.load(column[z], mask=live, other=0)
            acc += pv.load(value[z], mask=live, other=0.0) * pv.load(x[cols])
        y[row] = pv.sum(acc, axis=0)

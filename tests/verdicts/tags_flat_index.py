"""A flat index is taken apart by a dim."""

# verdict: proved
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel
def flatten(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M, N]):
    pv.tag(x, lambda i, j: pv.Tag(i=i, j=j))
    pv.ensures(y, lambda i, j: pv.Tag(i=i, j=j))
    for block in pv.grid(pv.cdiv(M * N, 128)):
        flat = block * 128 + pv.arange(128)
        values = pv.load(x[flat // N, flat % N], mask=flat < M * N)
        pv.store(y[flat // N, flat % N], pv.tanh(values), mask=flat < M * N)

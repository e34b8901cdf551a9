"""Only `where` drops garbage."""

# verdict: proved
import pavo as pv

N = pv.dims("N")


@pv.kernel
def total(x: pv.In[pv.f32, N, 128], y: pv.Out[pv.f32, N], length: pv.i32):
    pv.requires(1 <= length <= 128)
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j) if j < length else pv.garbage)
    pv.ensures(y, lambda i: [pv.Tag(row=i, col=j) for j in range(length)])
    for row in pv.grid(N):
        values = pv.load(x[row].tile((0,), (128,)))
        y[row] = pv.sum(pv.where(pv.arange(128) < length, values, 0.0), axis=0)

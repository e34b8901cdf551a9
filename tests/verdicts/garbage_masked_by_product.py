"""Multiplying by a mask does not drop garbage."""

# verdict: refuted
import pavo as pv

N = pv.dims("N")


@pv.kernel
def total(x: pv.In[pv.f32, N, 128], y: pv.Out[pv.f32, N], length: pv.i32):
    pv.requires(1 <= length <= 128)
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j) if j < length else pv.garbage)
    pv.ensures(y, lambda i: [pv.Tag(row=i, col=j) for j in range(length)])
    for row in pv.grid(N):
        values = pv.load(x[row].tile((0,), (128,)))
        y[row] = pv.sum(  # finding: uninitialized
            values * (pv.arange(128) < length).to(pv.f32), axis=0
        )

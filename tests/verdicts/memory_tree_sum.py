"""A tree reduction in shared memory consumes what it mixes."""

# verdict: proved
import pavo as pv

M = pv.dims("M")


@pv.kernel(warps=4)
def normalise(x: pv.In[pv.f32, M, 128], y: pv.Out[pv.f32, M, 128]):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i, j: pv.Tag(row=i, col=j))
    partial = pv.shared(pv.f32, (128,))
    for row in pv.grid(M):
        t = pv.thread_id()
        partial[t] = x[row, t]
        pv.sync()
        for level in range(7):
            stride = 64 >> level
            if t < stride:
                partial[t] = partial[t] + partial[t + stride]
            pv.sync()
        y[row, t] = x[row, t] / partial[0]

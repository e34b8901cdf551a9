"""A running maximum and a rescaled sum, with nothing peeled."""

# verdict: proved
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel
def softmax(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M, N]):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i, j: [pv.Tag(row=i, col=c) for c in range(N)])
    for row in pv.grid(M):
        top, total = -pv.inf, 0.0
        for first in range(0, N, 256):
            cols = first + pv.arange(256)
            values = pv.load(x[row, cols], mask=cols < N, other=-pv.inf)
            new_top = pv.maximum(top, pv.max(values, axis=0))
            total = total * pv.exp(top - new_top) + pv.sum(pv.exp(values - new_top), axis=0)
            top = new_top
        for first in range(0, N, 256):
            values = pv.load(x[row].tile((first,), (256,)))
            pv.store(y[row].tile((first,), (256,)), pv.exp(values - top) / total)

"""A constant inside the loop is a term."""

# verdict: refuted
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel
def rms_norm(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M, N]):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i, j: [pv.Tag(row=i, col=c) for c in range(N)])
    for row in pv.grid(M):
        squares = pv.zeros((256,), pv.f32)
        for first in range(0, N, 256):
            values = pv.load(x[row].tile((first,), (256,)))
            squares = squares + values * values + 1e-6  # fix: squares = squares + values * values
        scale = pv.rsqrt(pv.sum(squares, axis=0) / N + 1e-6)
        for first in range(0, N, 256):
            pv.store(  # finding: coverage
                y[row].tile((first,), (256,)), pv.load(x[row].tile((first,), (256,))) * scale
            )

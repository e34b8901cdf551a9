"""One neighbour stands in for the other."""

# verdict: refuted
import pavo as pv

N = pv.dims("N")


@pv.kernel
def blur(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):
    pv.tag(x, lambda i: pv.Tag(i=i))
    pv.ensures(y, lambda i: [pv.Tag(i=j) for j in range(i - 1, i + 2) if 0 <= j < N])
    for block in pv.grid(pv.cdiv(N, 128)):
        left = pv.load(x.tile((block * 128 - 1,), (128,)))
        middle = pv.load(x.tile((block * 128,), (128,)))
        right = pv.load(x.tile((block * 128 + 1,), (128,)))
        pv.store(  # finding: coverage
            y.tile((block * 128,), (128,)), (left + 2.0 * middle + left) / 4.0
        )

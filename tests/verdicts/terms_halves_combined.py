"""Two role copies split a sum, and meet in a pipe."""

# verdict: proved
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel
def total(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M]):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i: [pv.Tag(row=i, col=c) for c in range(N)])
    parts = pv.pipe(2, data=pv.shared(pv.f32, (128,)))
    for row in pv.grid(M):
        with pv.role("fetch", warps=4):
            for first in range(0, N, 256):
                left = pv.load(x[row].tile((first,), (128,)))
                pv.store(parts.acquire().data, left + pv.load(x[row].tile((first + 128,), (128,))))
                parts.commit()
        with pv.role("add", warps=4):
            acc = 0.0
            for first in range(0, N, 256):
                acc = acc + pv.sum(pv.load(parts.wait().data), axis=0)
                parts.release()
            y[row] = acc

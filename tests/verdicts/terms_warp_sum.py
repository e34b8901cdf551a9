"""Shuffles add up a warp's lanes."""

# verdict: proved
import pavo as pv

M, N = pv.dims("M", "N")


@pv.inline
def exchange(total, mask):
    return total + pv.shuffle_xor(total, mask)


@pv.kernel(warps=1)
def normalise(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M, N]):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i, j: [pv.Tag(row=i, col=c) for c in range(N)])
    for row in pv.grid(M):
        total = 0.0
        for col in range(pv.thread_id(), N, 32):
            total = total + x[row, col]
        total = exchange(exchange(exchange(exchange(exchange(total, 16), 8), 4), 2), 1)
        for col in range(pv.thread_id(), N, 32):
            y[row, col] = x[row, col] / total

"""A constant that enters through a tree is no bias."""

# verdict: refuted
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel(warps=4)
def tree_sum(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M]):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i: [pv.Tag(row=i, col=c) for c in range(N)])

    partial = pv.shared(pv.f32, (128,))
    for row in pv.grid(M):
        t = pv.thread_id()
        total = 0.0
        for col in range(t, N, 128):
            total = total + x[row, col]
        partial[t] = total if t < N else 1.0
        pv.sync()
        for level in range(7):
            width = 64 >> level
            if t < width:
                partial[t] = partial[t] + partial[t + width]
            pv.sync()
        if t == 0:
            y[row] = partial[0]  # finding: coverage

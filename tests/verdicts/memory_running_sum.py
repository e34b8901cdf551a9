"""A sum that is carried in memory, not in a variable."""

# verdict: proved
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel(warps=4)
def column_sums(x: pv.In[pv.f32, M, N], y: pv.InOut[pv.f32, N]):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.tag(y, lambda j: pv.Tag(col=j))
    pv.ensures(y, lambda j: pv.Tag(col=j))
    for block in pv.grid(pv.cdiv(N, 128)):
        col = block * 128 + pv.thread_id()
        if col < N:
            for row in range(M):
                y[col] = y[col] + x[row, col]

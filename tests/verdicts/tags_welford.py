"""A running mean that feeds on itself."""

# verdict: proved
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel(warps=1)
def centre(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M]):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    pv.ensures(y, lambda i: pv.Tag(row=i))
    for row in pv.grid(M):
        mean = 0.0
        for col in range(N):
            mean = mean + (x[row, col] - mean) / (col + 1)
        y[row] = mean

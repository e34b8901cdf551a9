"""A lone term is one too many for an empty list."""

# verdict: refuted
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel(warps=4)
def total(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M]):
    pv.tag(x, lambda i, j: pv.Tag(i=i, j=j))
    pv.ensures(y, lambda i: [pv.Tag(i=i, j=j) for j in range(N) if j < i])
    for i in pv.grid(M):
        s = 0.0
        for j in range(min(N, i)):
            s += x[i, j]
        y[i] = s if i > 0 else x[0, 0]  # finding: coverage

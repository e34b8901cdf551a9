"""The mean of an empty segment is 0 / 0."""

# verdict: refuted
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel(warps=4)
def total(x: pv.In[pv.f32, M, N], n: pv.In[pv.i32, M], y: pv.Out[pv.f32, M]):
    pv.requires(all(0 <= n[i] <= N for i in range(M)))
    for i in pv.grid(M):
        s = 0.0
        for j in range(n[i]):
            s += x[i, j]
        y[i] = s / n[i]  # finding: uninitialized

"""A sum runs in an `InOut`, and only the last store has to meet the promise."""

# verdict: proved
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel(warps=4)
def total(x: pv.In[pv.f32, M, N], y: pv.InOut[pv.f32, M]):
    pv.tag(x, lambda i, j: pv.Tag(i=i, j=j))
    pv.ensures(y, lambda i: [pv.Tag(i=i, j=j) for j in range(N)])
    for i in pv.grid(M):
        if pv.thread_id() == 0:
            y[i] = 0.0
            for j in range(N):
                y[i] += x[i, j]

"""Each trip stores the running total over the last."""

# verdict: refuted
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel
def total(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M]):
    for row in pv.grid(M):
        running = 0.0
        for first in range(0, N, 128):
            running = running + pv.sum(pv.load(x[row].tile((first,), (128,))), axis=0)
            y[row] = running  # finding: coverage

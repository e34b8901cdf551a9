"""A counter that wraps one step late."""

# verdict: refuted
import pavo as pv

M, K = pv.dims("M", "K")


@pv.kernel
def wrapping_counter(x: pv.In[pv.f32, M, K], y: pv.Out[pv.f32, M, K]):
    for i in pv.grid(M):
        at = i % K
        for _ in range(K):
            y[i, at] = x[i, at]  # finding: bounds
            at = at + 1 if at < K else 0  # fix: at = at + 1 if at + 1 < K else 0

"""A group size that rounds down to 0."""

# verdict: refuted
import pavo as pv

N, G = pv.dims("N", "G")


@pv.kernel
def division_by_zero(x: pv.In[pv.f32, N], groups: pv.In[pv.f32, G], y: pv.Out[pv.f32, N]):
    # fix: pv.requires(G <= N)
    for i in pv.grid(N):
        group = i // (N // G)  # finding: arithmetic
        y[i] = x[i] + groups[min(group, G - 1)]

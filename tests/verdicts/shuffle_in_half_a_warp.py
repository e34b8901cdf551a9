"""Only some lanes of a warp reach a shuffle."""

# verdict: refuted
import pavo as pv

M = pv.dims("M")


@pv.kernel
def shuffle_in_half_a_warp(x: pv.In[pv.f32, M, 128], y: pv.Out[pv.f32, M, 128]):
    for i in pv.grid(M):
        t = pv.thread_id()
        value = x[i, t]
        if t < 16:  # fix: if t < 32:
            value = pv.shuffle_xor(value, 1)  # finding: deadlock
        y[i, t] = value

"""Each level of a reduction reads what other threads wrote in the last."""

# verdict: refuted
import pavo as pv

M = pv.dims("M")


@pv.kernel
def tree_reduction(x: pv.In[pv.f32, M, 128], y: pv.Out[pv.f32, M]):
    partial = pv.shared(pv.f32, (128,))
    for i in pv.grid(M):
        t = pv.thread_id()
        partial[t] = x[i, t]
        pv.sync()
        stride = 64
        for _ in range(7):
            if t < stride:
                partial[t] = partial[t] + partial[t + stride]  # finding: race
            # fix: pv.sync()
            stride = stride // 2
        if t == 0:
            y[i] = partial[0]

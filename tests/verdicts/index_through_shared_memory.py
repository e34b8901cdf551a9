"""What is known of an index stays known after it has been staged."""

# verdict: refuted
import pavo as pv

M, T = pv.dims("M", "T")


@pv.kernel
def index_through_shared_memory(
    x: pv.In[pv.f32, T],
    token: pv.In[pv.i32, M, 128],
    y: pv.Out[pv.f32, M, 128],
):
    pv.requires(all(0 <= token[i, j] < T for i in range(M) for j in range(128)))
    staged = pv.shared(pv.i32, (128,))
    for i in pv.grid(M):
        t = pv.thread_id()
        staged[t] = token[i, t] + 1  # fix: staged[t] = token[i, t]
        pv.sync()
        y[i, t] = x[staged[127 - t]]  # finding: bounds

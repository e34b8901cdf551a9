"""One barrier a trip is enough only if the buffers alternate."""

# verdict: refuted
import pavo as pv

M, K = pv.dims("M", "K")


@pv.kernel
def double_buffer(x: pv.In[pv.f32, M, K, 128], y: pv.Out[pv.f32, M, 128]):
    rows = pv.shared(pv.f32, (2, 128))
    for i in pv.grid(M):
        at = pv.arange(128)
        total = pv.zeros((128,), pv.f32)
        side = 0
        for k in range(K):
            pv.store(rows[side, at], pv.load(x[i, k, at]))  # finding: race
            pv.sync()
            total = total + pv.load(rows[side, 127 - at])
            side = side & 1  # fix: side = side ^ 1
        pv.store(y[i, at], total)

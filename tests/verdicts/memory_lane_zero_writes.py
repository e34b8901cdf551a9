"""The writer of a partial sum is picked by a condition on its lane."""

# verdict: proved
import pavo as pv

M, N = pv.dims("M", "N")


@pv.kernel(warps=8)
def warp_reduce(x: pv.In[pv.f32, M, N], y: pv.Out[pv.f32, M]):
    s = pv.shared(pv.f32, (8,))
    for i in pv.grid(M, persistent=True):
        t = pv.thread_id()
        v = 0.0
        for j in range(t, N, 256):
            v = v + x[i, j]
        for m in (16, 8, 4, 2, 1):
            v = v + pv.shuffle_xor(v, m)
        if t % 32 == 0:
            s[t // 32] = v
        pv.sync()
        if t == 0:
            total = 0.0
            for w in range(8):
                total = total + s[w]
            y[i] = total
        pv.sync()

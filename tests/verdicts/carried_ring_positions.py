"""A ring of copies whose positions are carried, and whose tail waits for more."""

# verdict: proved
import pavo as pv

M, K = pv.dims("M", "K")


@pv.kernel
def carried_ring_positions(x: pv.In[pv.f32, M, K, 128], y: pv.Out[pv.f32, M, 128]):
    s = pv.shared(pv.f32, (3, 1, 128))
    for i in pv.grid(M):
        w, r = 0, 0
        for k in range(2):
            pv.copy_async(s[w], x[i].tile((k, 0), (1, 128)))
            pv.copy_commit()
            w = (w + 1) % 3
        acc = pv.zeros((1, 128), pv.f32)
        for k in range(K):
            if k + 1 < K:
                pv.copy_wait(1)
            else:
                pv.copy_wait(0)
            pv.sync()
            if k + 2 < K:
                pv.copy_async(s[w], x[i].tile((k + 2, 0), (1, 128)))
                pv.copy_commit()
            w = w + 1
            if w == 3:
                w = 0
            acc = acc + pv.load(s[r])
            r = (r + 1) % 3
        pv.store(y.tile((i, 0), (1, 128)), acc)

"""A wait on the first trip covers the reads of all later ones."""

# verdict: proved
import pavo as pv

M, K = pv.dims("M", "K")


@pv.kernel
def wait_on_the_first_trip(x: pv.In[pv.f32, M, K, 32], y: pv.Out[pv.f32, M, 32]):
    s = pv.shared(pv.f32, (1, 32))
    for i in pv.grid(M):
        pv.copy_async(s, x[i].tile((0, 0), (1, 32)))
        pv.copy_commit()
        acc = pv.zeros((1, 32), pv.f32)
        for u in range(K):
            if u == 0:
                pv.copy_wait(0)
            pv.sync()
            acc = acc + pv.load(s)
        pv.store(y.tile((i, 0), (1, 32)), acc)

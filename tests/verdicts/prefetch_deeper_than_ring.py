"""A block that feeds itself runs further ahead than it has stages."""

# verdict: refuted
import pavo as pv

M, K = pv.dims("M", "K")


@pv.kernel
def prefetch_deeper_than_ring(x: pv.In[pv.f32, M, K, 32], y: pv.Out[pv.f32, M, 32]):
    ahead = 3  # fix: ahead = 2
    pipe = pv.pipe(3, row=pv.shared(pv.f32, (1, 32)))
    for i in pv.grid(M):
        for k in range(min(ahead, K)):
            pv.tma_load(pipe.acquire().row, x[i].tile((k, 0), (1, 32)))
            pipe.commit()
        total = pv.zeros((1, 32), pv.f32)
        for k in range(K):
            if k + ahead < K:
                slot = pipe.acquire()  # finding: deadlock
                pv.tma_load(slot.row, x[i].tile((k + ahead, 0), (1, 32)))
                pipe.commit()
            total = total + pv.load(pipe.wait().row)
            pipe.release()
        pv.store(y.tile((i, 0), (1, 32)), total)

"""Ordinary reads before a TMA refill, over several waves, need nothing from the author."""

# verdict: proved
import pavo as pv

M, K = pv.dims("M", "K")


@pv.kernel
def fences_are_inserted(x: pv.In[pv.f32, M, K, 32], y: pv.Out[pv.f32, M, 32]):
    pipe = pv.pipe(1, row=pv.shared(pv.f32, (1, 32)))
    for i in pv.grid(M, persistent=True):
        with pv.role("load", warps=1):
            for k in range(K):
                pv.tma_load(pipe.acquire().row, x[i].tile((k, 0), (1, 32)))
                pipe.commit()
        with pv.role("add", warps=1, copies=2, alternate=True):
            total = pv.zeros((1, 32), pv.f32)
            for _ in range(K):
                total = total + pv.load(pipe.wait().row)
                pipe.release()
            pv.store(y.tile((i, 0), (1, 32)), total)

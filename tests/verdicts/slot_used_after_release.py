"""The slot is read once the producer may be refilling it."""

# verdict: refuted
import pavo as pv

M, K = pv.dims("M", "K")


@pv.kernel
def slot_used_after_release(x: pv.In[pv.f32, M, K, 32], y: pv.Out[pv.f32, M, 32]):
    pipe = pv.pipe(3, row=pv.shared(pv.f32, (1, 32)))
    for i in pv.grid(M, persistent=True):
        with pv.role("load", warps=1):
            for k in range(K):
                pv.tma_load(pipe.acquire().row, x[i].tile((k, 0), (1, 32)))
                pipe.commit()
        with pv.role("add", warps=2):
            total = pv.zeros((1, 32), pv.f32)
            for _ in range(K):
                slot = pipe.wait()
                pipe.release()  # fix: pass
                total = total + pv.load(slot.row)  # finding: async-use
                # fix: pipe.release()
            pv.store(y.tile((i, 0), (1, 32)), total)

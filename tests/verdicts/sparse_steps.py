"""Both ends must skip the same steps, which the input decides."""

# verdict: refuted
import pavo as pv

M, K = pv.dims("M", "K")


@pv.kernel
def sparse_steps(x: pv.In[pv.f32, M, K, 32], y: pv.Out[pv.f32, M, 32], keep: pv.In[pv.i32, M, K]):
    pipe = pv.pipe(2, row=pv.shared(pv.f32, (1, 32)))
    for i in pv.grid(M, persistent=True):
        with pv.role("load", warps=1):
            for k in range(K):
                if keep[i, k] > 0:
                    pv.tma_load(pipe.acquire().row, x[i].tile((k, 0), (1, 32)))
                    pipe.commit()
        with pv.role("add", warps=1):
            total = pv.zeros((1, 32), pv.f32)
            for k in range(K):
                if keep[i, k] >= 0:  # fix: if keep[i, k] > 0:
                    total = total + pv.load(pipe.wait().row)  # finding: deadlock
                    pipe.release()
            pv.store(y.tile((i, 0), (1, 32)), total)

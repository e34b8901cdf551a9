"""Two pipes in a row, with a slot held until its TMA store has read it."""

# verdict: proved
import pavo as pv

M, K = pv.dims("M", "K")


@pv.kernel
def three_roles(x: pv.In[pv.f32, M, K, 32], y: pv.Out[pv.f32, M, K, 32]):
    a = pv.pipe(3, row=pv.shared(pv.f32, (1, 32)))
    b = pv.pipe(2, row=pv.shared(pv.f32, (1, 32)))
    for i in pv.grid(M, persistent=True):
        with pv.role("load", warps=1):
            for k in range(K):
                pv.tma_load(a.acquire().row, x[i].tile((k, 0), (1, 32)))
                a.commit()
        with pv.role("work", warps=2):
            for k in range(K):
                v = pv.load(a.wait().row)
                a.release()
                pv.store(b.acquire().row, v * 2.0)
                b.commit()
        with pv.role("store", warps=1):
            for k in range(K):
                pv.tma_store(y[i].tile((k, 0), (1, 32)), b.wait().row)
                pv.tma_store_wait(1)
                if k > 0:
                    b.release()
            pv.tma_store_wait(0)
            b.release()

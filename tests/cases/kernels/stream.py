"""Scales a matrix with three roles: one loads, one computes and one stores."""

import pavo as pv

M, N = pv.dims("M", "N")
BM, BN = 64, 64


@pv.kernel
def stream(x: pv.In[pv.bf16, M, N], y: pv.Out[pv.bf16, M, N]):
    pv.tag(x, lambda i, j: pv.Tag(i=i, j=j))
    pv.ensures(y, lambda i, j: pv.Tag(i=i, j=j))

    full = pv.pipe(2, data=pv.shared(pv.bf16, (BM, BN), swizzle=128))
    done = pv.pipe(2, data=pv.shared(pv.bf16, (BM, BN), swizzle=128))
    for i in pv.grid(pv.cdiv(M, BM), persistent=True):
        with pv.role("load", warps=1):
            for left in range(0, N, BN):
                pv.tma_load(full.acquire().data, x.tile((i * BM, left), (BM, BN)))
                full.commit()
        with pv.role("math", warps=4):
            for _ in range(pv.cdiv(N, BN)):
                values = pv.load(full.wait().data)
                full.release()
                pv.store(done.acquire().data, values * 2.0)
                done.commit()
        with pv.role("store", warps=1):
            for at in range(0, N, BN):
                pv.tma_store(y.tile((i * BM, at), (BM, BN)), done.wait().data)
                pv.tma_store_wait()
                done.release()

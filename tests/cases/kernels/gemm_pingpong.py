"""c = a @ b on Hopper: two math warpgroups take tiles in turn."""

import pavo as pv

M, N, K = pv.dims("M", "N", "K")
BM, BN, BK = 64, 128, 64


@pv.kernel
def gemm_pingpong(a: pv.In[pv.bf16, M, K], b: pv.In[pv.bf16, K, N], c: pv.Out[pv.bf16, M, N]):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(b, lambda k, n: pv.Tag(n=n, k=k))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(K)])

    pipe = pv.pipe(
        4, a=pv.shared(pv.bf16, (BM, BK), swizzle=128), b=pv.shared(pv.bf16, (BK, BN), swizzle=128)
    )
    staging = pv.shared(pv.bf16, (2, BM, BN), swizzle=128)
    steps = pv.cdiv(K, BK)
    for i, j in pv.grid(pv.cdiv(M, BM), pv.cdiv(N, BN), persistent=True):
        with pv.role("load", warps=4, registers=40):
            for fill in range(steps):
                slot = pipe.acquire()
                pv.tma_load(slot.a, a.tile((i * BM, fill * BK), (BM, BK)))
                pv.tma_load(slot.b, b.tile((fill * BK, j * BN), (BK, BN)))
                pipe.commit()

        with pv.role("math", warps=4, copies=2, registers=232, alternate=True) as turn:
            acc = pv.zeros((BM, BN), pv.f32)
            for _ in range(steps):
                slot = pipe.wait()
                acc = pv.wgmma(slot.a, slot.b, acc)
                pv.wgmma_wait(0)
                pipe.release()
            pv.tma_store_wait()
            pv.sync()
            pv.store(staging[turn], acc.to(pv.bf16))
            pv.sync()
            pv.tma_store(c.tile((i * BM, j * BN), (BM, BN)), staging[turn])

"""c = a @ b.T on Hopper: one role loads with TMA, and two multiply what it puts in a pipe."""

import pavo as pv

M, N, K = pv.dims("M", "N", "K")
BM, BK = 128, 64


@pv.kernel
def gemm_tma(
    a: pv.In[pv.bf16, M, K],
    b: pv.In[pv.bf16, N, K],
    c: pv.Out[pv.bf16, M, N],
    BN: pv.Const[128, 256] = 256,
    STAGES: pv.Const[2, 3, 4, 6] = 3,
):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(b, lambda n, k: pv.Tag(n=n, k=k))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(K)])

    pipe = pv.pipe(
        STAGES,
        a=pv.shared(pv.bf16, (BM, BK), swizzle=128),
        b=pv.shared(pv.bf16, (BN, BK), swizzle=128),
    )
    steps = pv.cdiv(K, BK)

    for i, j in pv.grid(pv.cdiv(M, BM), pv.cdiv(N, BN), group=8):
        with pv.role("load", warps=4, registers=40):
            for fill in range(steps):
                slot = pipe.acquire()
                pv.tma_load(slot.a, a.tile((i * BM, fill * BK), (BM, BK)))
                pv.tma_load(slot.b, b.tile((j * BN, fill * BK), (BN, BK)))
                pipe.commit()

        with pv.role("math", warps=4, copies=2, registers=232) as half:
            acc = pv.zeros((64, BN), pv.f32)
            for step in range(steps):
                slot = pipe.wait()
                acc = pv.wgmma(slot.a.tile((64 * half, 0), (64, BK)), slot.b.T, acc)
                pv.wgmma_wait(0)
                pipe.release()

            pv.store(c.tile((i * BM + 64 * half, j * BN), (64, BN)), acc.to(pv.bf16))

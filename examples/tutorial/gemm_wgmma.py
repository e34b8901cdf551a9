"""c = a @ b.T on Hopper: wgmma reads a ring of asynchronous copies where it lies."""

import pavo as pv

M, N, K = pv.dims("M", "N", "K")
BM, BN, BK = 128, 256, 64


@pv.kernel(warps=8)
def gemm_wgmma(
    a: pv.In[pv.bf16, M, K],
    b: pv.In[pv.bf16, N, K],
    c: pv.Out[pv.bf16, M, N],
    STAGES: pv.Const[2, 3, 4] = 3,
):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(b, lambda n, k: pv.Tag(n=n, k=k))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(K)])

    xs = pv.shared(pv.bf16, (STAGES, BM, BK), swizzle=128)
    ys = pv.shared(pv.bf16, (STAGES, BN, BK), swizzle=128)
    steps = pv.cdiv(K, BK)
    for i, j in pv.grid(pv.cdiv(M, BM), pv.cdiv(N, BN), group=8):
        for early in range(STAGES - 1):
            if early < steps:
                pv.copy_async(xs[early], a.tile((i * BM, early * BK), (BM, BK)))
                pv.copy_async(ys[early], b.tile((j * BN, early * BK), (BN, BK)))
            pv.copy_commit()

        acc = pv.zeros((BM, BN), pv.f32)
        for step in range(steps):
            pv.copy_wait(STAGES - 2)
            pv.sync()
            ahead = step + STAGES - 1
            if ahead < steps:
                pv.copy_async(xs[ahead % STAGES], a.tile((i * BM, ahead * BK), (BM, BK)))
                pv.copy_async(ys[ahead % STAGES], b.tile((j * BN, ahead * BK), (BN, BK)))
            pv.copy_commit()

            acc = pv.wgmma(xs[step % STAGES], ys[step % STAGES].T, acc)
            pv.wgmma_wait(0)
        pv.store(c.tile((i * BM, j * BN), (BM, BN)), acc.to(pv.bf16))

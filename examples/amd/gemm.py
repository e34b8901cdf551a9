"""c = a @ b.T on MI300X: a ring of direct-to-LDS loads feeds the MFMAs of four waves."""

import pavo as pv

M, N, K = pv.dims("M", "N", "K")
F = pv.dtypes("F", pv.bf16, pv.f16, pv.f8e4m3fnuz, pv.f8e5m2fnuz)


@pv.inline
def run_ring(steps, stages, fetch, consume, sums):
    """Fetches `stages - 1` steps ahead of the one that it consumes.

    The last fetches lie past the end, and read zeros. A condition around them would leave the wait
    nothing to count on, and it would drain the ring on every trip.
    """
    for early in pv.static_range(stages - 1):
        fetch(early, early)
        pv.copy_commit()
    for step in range(steps):
        pv.copy_wait(stages - 2)
        pv.sync()
        ahead = step + stages - 1
        fetch(ahead, ahead % stages)
        pv.copy_commit()
        pv.priority(1)
        sums = consume(step % stages, sums)
        pv.priority(0)
    pv.copy_wait(0)
    return sums


@pv.kernel(warps=8)
def gemm_mfma(
    a: pv.In[F, M, K],
    b: pv.In[F, N, K],
    c: pv.Out[pv.bf16, M, N],
    BM: pv.Const[64, 128] = 128,
    BN: pv.Const[64, 128] = 128,
    STAGES: pv.Const[2, 3, 4] = 4,
):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(b, lambda n, k: pv.Tag(n=n, k=k))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(K)])

    depth = 32 if F == pv.bf16 or F == pv.f16 else 64
    xs = pv.shared(F, (STAGES, BM, depth), swizzle=64)
    ys = pv.shared(F, (STAGES, BN, depth), swizzle=64)

    for i, j in pv.grid(pv.cdiv(M, BM), pv.cdiv(N, BN), group=8):

        def fetch(step, stage):
            pv.copy_async(xs[stage], a.tile((i * BM, step * depth), (BM, depth)))
            pv.copy_async(ys[stage], b.tile((j * BN, step * depth), (BN, depth)))

        def consume(stage, acc):
            acc = pv.mma(pv.load(xs[stage]), pv.load(ys[stage]).T, acc)
            for _ in pv.static_range((BM + BN) // 64):  # Later reads hide behind the first MFMAs.
                pv.schedule_group("shared_load", 2)
                pv.schedule_group("mma", 2)
            return acc

        acc = run_ring(pv.cdiv(K, depth), STAGES, fetch, consume, pv.zeros((BM, BN)))
        pv.store(c.tile((i * BM, j * BN), (BM, BN)), acc.to(pv.bf16))

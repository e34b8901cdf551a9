"""The prefetch is skipped on the last trip."""

# verdict: proved
import pavo as pv

M, N, K = pv.dims("M", "N", "K")


@pv.kernel(warps=4)
def matmul(
    a: pv.In[pv.bf16, M, K],
    b: pv.In[pv.bf16, N, K],
    c: pv.Out[pv.bf16, M, N],
    BM: pv.Const[64, 128] = 64,
    BN: pv.Const[64, 128] = 64,
    BK: pv.Const[32, 64] = 32,
):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(b, lambda n, k: pv.Tag(n=n, k=k))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(K)])

    rows, cols = pv.cdiv(M, BM), pv.cdiv(N, BN)
    for i, j in pv.grid(rows, cols):
        acc = pv.zeros((BM, BN), pv.f32)
        x, y = pv.load(a.tile((i * BM, 0), (BM, BK))), pv.load(b.tile((j * BN, 0), (BN, BK)))
        for k in range(0, K, BK):
            acc = pv.mma(x, y.T, acc)
            if k + BK < K:
                x, y = (
                    pv.load(a.tile((i * BM, k + BK), (BM, BK))),
                    pv.load(b.tile((j * BN, k + BK), (BN, BK))),
                )
        pv.store(c.tile((i * BM, j * BN), (BM, BN)), acc.to(pv.bf16))

"""An FP8 product with one scale for each block of k."""

import pavo as pv

M, N, K = pv.dims("M", "N", "K")
BM, BN, BK = 64, 64, 128


@pv.kernel(warps=4)
def scaled_matmul(
    a: pv.In[pv.f8e4m3, M, K],
    b: pv.In[pv.f8e4m3, N, K],
    scales: pv.In[pv.f32, M, pv.cdiv(K, BK)],
    c: pv.Out[pv.f32, M, N],
):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k, block=k // BK))
    pv.tag(b, lambda n, k: pv.Tag(n=n, k=k))
    pv.tag(scales, lambda m, s: pv.Tag(m=m, block=s, scale=s))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k, scale=k // BK) for k in range(K)])

    for i, j in pv.grid(pv.cdiv(M, BM), pv.cdiv(N, BN)):
        acc = pv.zeros((BM, BN), pv.f32)
        for step in range(pv.cdiv(K, BK)):
            x = pv.load(a.tile((i * BM, step * BK), (BM, BK)))
            y = pv.load(b.tile((j * BN, step * BK), (BN, BK)))
            scale = pv.load(scales.tile((i * BM, step), (BM, 1)))
            acc = acc + pv.mma(x, y.T) * scale
        pv.store(c.tile((i * BM, j * BN), (BM, BN)), acc)

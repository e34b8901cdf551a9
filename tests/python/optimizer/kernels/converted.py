"""A product of f32 rows and 8-bit weights, both converted on their way in."""

import pavo as pv

M, N, K = pv.dims("M", "N", "K")
BM, BN, BK = 64, 64, 32


@pv.kernel(warps=4)
def converted(
    a: pv.In[pv.f32, M, K],
    w: pv.In[pv.f8e4m3, N, K],
    scales: pv.In[pv.f32, N],
    c: pv.Out[pv.bf16, M, N],
):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(w, lambda n, k: pv.Tag(n=n, k=k))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(K)])

    for i, j in pv.grid(pv.cdiv(M, BM), pv.cdiv(N, BN)):
        acc = pv.zeros((BM, BN))
        for k in range(0, K, BK):
            x = pv.load(a.tile((i * BM, k), (BM, BK))).to(pv.bf16)
            y = pv.load(w.tile((j * BN, k), (BN, BK)))
            y = y.to(pv.bf16)
            acc = pv.mma(x, y.T, acc)
        pv.store(c.tile((i * BM, j * BN), (BM, BN)), acc * pv.load(scales.tile(j * BN, BN)))

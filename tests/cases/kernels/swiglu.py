"""Two products that share their left factor, joined by a gate."""

import pavo as pv

M, N, K = pv.dims("M", "N", "K")
BM, BN, BK = 64, 64, 32


@pv.kernel(warps=4)
def swiglu(a: pv.In[pv.bf16, M, K], w: pv.In[pv.bf16, 2, N, K], c: pv.Out[pv.bf16, M, N]):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(w, lambda s, n, k: pv.Tag(n=n, k=k))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(K)])

    for i, j in pv.grid(pv.cdiv(M, BM), pv.cdiv(N, BN)):
        gate, up = pv.zeros((BM, BN), pv.f32), pv.zeros((BM, BN), pv.f32)
        for k in range(0, K, BK):
            x = pv.load(a.tile((i * BM, k), (BM, BK)))
            gate = pv.mma(x, pv.load(w[0].tile((j * BN, k), (BN, BK))).T, gate)
            up = pv.mma(x, pv.load(w[1].tile((j * BN, k), (BN, BK))).T, up)
        out = gate / (1.0 + pv.exp(-gate)) * up
        pv.store(c.tile((i * BM, j * BN), (BM, BN)), out.to(pv.bf16))

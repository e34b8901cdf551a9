"""The second product keeps only its last trip."""

# verdict: refuted
import pavo as pv

M, N, K = pv.dims("M", "N", "K")


@pv.kernel
def gated(a: pv.In[pv.bf16, M, K], b: pv.In[pv.bf16, 2, N, K], c: pv.Out[pv.f32, M, N]):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(b, lambda half, n, k: pv.Tag(n=n, k=k))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(K)])
    for i, j in pv.grid(pv.cdiv(M, 64), pv.cdiv(N, 64)):
        gate, up = pv.zeros((64, 64), pv.f32), pv.zeros((64, 64), pv.f32)
        for k in range(0, K, 32):
            x = pv.load(a.tile((i * 64, k), (64, 32)))
            gate = pv.mma(x, pv.load(b[0].tile((j * 64, k), (64, 32))).T, gate)
            up = pv.mma(x, pv.load(b[1].tile((j * 64, k), (64, 32))).T, up * 0.0)
        pv.store(  # finding: coverage
            c.tile((i * 64, j * 64), (64, 64)), gate / (1.0 + pv.exp(-gate)) * up
        )

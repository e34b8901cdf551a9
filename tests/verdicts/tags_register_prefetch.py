"""A tile that is loaded one trip ahead."""

# verdict: proved
import pavo as pv

M, N, K = pv.dims("M", "N", "K")


@pv.kernel
def matmul(a: pv.In[pv.bf16, M, K], b: pv.In[pv.bf16, N, K], c: pv.Out[pv.f32, M, N]):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(b, lambda n, k: pv.Tag(n=n, k=k))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(K)])
    for i, j in pv.grid(pv.cdiv(M, 64), pv.cdiv(N, 64)):
        acc = pv.zeros((64, 64), pv.f32)
        x = pv.load(a.tile((i * 64, 0), (64, 32)))
        for k in range(0, K, 32):
            acc = pv.mma(x, pv.load(b.tile((j * 64, k), (64, 32))).T, acc)
            x = pv.load(a.tile((i * 64, k + 32), (64, 32)))
        pv.store(c.tile((i * 64, j * 64), (64, 64)), acc)

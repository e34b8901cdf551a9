"""Each split of a product sums its own range."""

# verdict: proved
import pavo as pv

M, N, K, S = pv.dims("M", "N", "K", "S")


@pv.kernel
def split_k(a: pv.In[pv.bf16, M, K], b: pv.In[pv.bf16, N, K], c: pv.Out[pv.f32, S, M, N]):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(b, lambda n, k: pv.Tag(n=n, k=k))
    chunk = pv.cdiv(K, 32 * S) * 32
    pv.ensures(
        c,
        lambda s, m, n: [pv.Tag(m=m, n=n, k=k) for k in range(s * chunk, min(K, (s + 1) * chunk))],
    )
    for s, i, j in pv.grid(S, pv.cdiv(M, 64), pv.cdiv(N, 64)):
        acc = pv.zeros((64, 64), pv.f32)
        for k in range(s * chunk, (s + 1) * chunk, 32):
            x = pv.load(a.tile((i * 64, k), (64, 32)))
            acc = pv.mma(x, pv.load(b.tile((j * 64, k), (64, 32))).T, acc)
        pv.store(c[s].tile((i * 64, j * 64), (64, 64)), acc)

"""Every block takes the first one's scale."""

# verdict: refuted
import pavo as pv

M, N, KB = pv.dims("M", "N", "KB")


@pv.kernel
def scaled(
    a: pv.In[pv.bf16, M, KB * 64],
    b: pv.In[pv.bf16, N, KB * 64],
    scales: pv.In[pv.f32, KB, M],
    c: pv.Out[pv.f32, M, N],
):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k, block=k // 64))
    pv.tag(b, lambda n, k: pv.Tag(n=n, k=k))
    pv.tag(scales, lambda block, m: pv.Tag(m=m, scale=block))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k, scale=k // 64) for k in range(KB * 64)])
    for i, j in pv.grid(pv.cdiv(M, 64), pv.cdiv(N, 64)):
        acc = pv.zeros((64, 64), pv.f32)
        for block in range(KB):
            x = pv.load(a.tile((i * 64, block * 64), (64, 64)))
            y = pv.load(b.tile((j * 64, block * 64), (64, 64)))
            part = pv.mma(x, y.T, pv.zeros((64, 64), pv.f32))
            scale = pv.load(scales[0].tile((i * 64,), (64,)))[:, None]
            acc = acc + part * scale
        pv.store(c.tile((i * 64, j * 64), (64, 64)), acc)  # finding: coverage

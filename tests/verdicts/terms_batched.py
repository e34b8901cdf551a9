"""A batched product with the batch folded into a flat item number."""

# verdict: proved
import pavo as pv

B, M, N, K = pv.dims("B", "M", "N", "K")


@pv.kernel
def batched(a: pv.In[pv.bf16, B, M, K], b: pv.In[pv.bf16, B, K, N], c: pv.Out[pv.f32, B, M, N]):
    pv.tag(a, lambda s, m, k: pv.Tag(batch=s, m=m, k=k))
    pv.tag(b, lambda s, k, n: pv.Tag(batch=s, n=n, k=k))
    pv.ensures(c, lambda s, m, n: [pv.Tag(batch=s, m=m, n=n, k=k) for k in range(K)])
    rows = pv.cdiv(M, 64)
    for item, j in pv.grid(B * rows, pv.cdiv(N, 64)):
        s, i = item // rows, item % rows
        acc = pv.zeros((64, 64), pv.f32)
        for k in range(0, K, 32):
            x = pv.load(a[s].tile((i * 64, k), (64, 32)))
            acc = pv.mma(x, pv.load(b[s].tile((k, j * 64), (32, 64))), acc)
        pv.store(c[s].tile((i * 64, j * 64), (64, 64)), acc)

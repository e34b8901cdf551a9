"""A bias and a ReLU leave a product's sum outermost."""

# verdict: proved
import pavo as pv

M, N, K = pv.dims("M", "N", "K")


@pv.kernel
def linear(
    a: pv.In[pv.bf16, M, K],
    b: pv.In[pv.bf16, N, K],
    bias: pv.In[pv.f32, N],
    c: pv.Out[pv.f32, M, N],
):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(b, lambda n, k: pv.Tag(n=n, k=k))
    pv.tag(bias, lambda n: pv.Tag(n=n))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(K)])
    for i, j in pv.grid(pv.cdiv(M, 64), pv.cdiv(N, 64)):
        shift = pv.load(bias.tile((j * 64,), (64,)))[None, :]
        acc = pv.zeros((64, 64), pv.f32)
        for k in range(0, K, 32):
            x = pv.load(a.tile((i * 64, k), (64, 32)))
            acc = pv.mma(x, pv.load(b.tile((j * 64, k), (64, 32))).T, acc)
        pv.store(c.tile((i * 64, j * 64), (64, 64)), pv.maximum(acc + shift, 0.0))

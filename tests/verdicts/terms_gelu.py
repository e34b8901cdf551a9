"""A sum times a function of itself does not repeat its terms."""

# verdict: proved
import pavo as pv

B, M, N, K = pv.dims("B", "M", "N", "K")
BM, BN, BK = 64, 64, 32


@pv.inline
def product(a, b, top, left, epilogue):
    acc = pv.zeros((BM, BN), pv.f32)
    for k in range(0, K, BK):
        acc = pv.mma(pv.load(a.tile((top, k), (BM, BK))), pv.load(b.tile((k, left), (BK, BN))), acc)
    return epilogue(acc)


@pv.kernel(warps=4)
def batched_linear(
    a: pv.In[pv.f16, B, M, K],
    b: pv.In[pv.f16, B, K, N],
    bias: pv.In[pv.f32, N],
    c: pv.Out[pv.f16, B, M, N],
):
    pv.tag(a, lambda z, m, k: pv.Tag(batch=z, m=m, k=k))
    pv.tag(b, lambda z, k, n: pv.Tag(batch=z, n=n, k=k))
    pv.tag(bias, lambda n: pv.Tag(n=n))
    pv.ensures(c, lambda z, m, n: [pv.Tag(batch=z, m=m, n=n, k=k) for k in range(K)])

    for z, i, j in pv.grid(B, pv.cdiv(M, BM), pv.cdiv(N, BN)):
        shift = pv.load(bias.tile((j * BN,), (BN,)))[None, :]
        out = product(
            a[z],
            b[z],
            i * BM,
            j * BN,
            lambda acc: 0.5 * acc * (1.0 + pv.tanh(0.79788 * (acc + 0.044715 * acc * acc * acc))),
        )
        pv.store(c[z].tile((i * BM, j * BN), (BM, BN)), out.to(pv.f16))

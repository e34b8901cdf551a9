"""The first half of a gated MLP, generic in its dtype and with an optional bias."""

import pavo as pv

F = pv.dtypes("F", pv.bf16, pv.f16)
M, N, K = pv.dims("M", "N", "K")


@pv.inline
def silu(x):
    return x * pv.sigmoid(x)


@pv.kernel(warps=4)
def gated(
    x: pv.In[F, M, K],
    gate: pv.In[F, N, K],
    up: pv.In[F, N, K],
    y: pv.Out[F, M, N],
    bias: pv.In[F, N] | None = None,
):
    pv.tag(x, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(gate, lambda n, k: pv.Tag(n=n, k=k))
    pv.tag(up, lambda n, k: pv.Tag(n=n, k=k))
    pv.ensures(y, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(K)])

    for i, j in pv.grid(pv.cdiv(M, 64), pv.cdiv(N, 64)):
        top, left = 64 * i, 64 * j
        g, u = pv.zeros((64, 64)), pv.zeros((64, 64))
        for k in range(0, K, 64):
            rows = pv.load(x.tile((top, k), (64, 64)))
            g = pv.mma(rows, pv.load(gate.tile((left, k), (64, 64))).T, g)
            u = pv.mma(rows, pv.load(up.tile((left, k), (64, 64))).T, u)
        if bias is not None:
            u += pv.load(bias.tile(left, 64))
        pv.store(y.tile((top, left), (64, 64)), silu(g) * u)

"""y = silu(x[index] @ w.T + bias) in portable tile operations, for `pavo optimize`."""

import pavo as pv

T, M, N, K = pv.dims("T", "M", "N", "K")
BM, BN, BK = 64, 64, 32


@pv.kernel(warps=4)
def gathered_linear(
    x: pv.In[pv.bf16, T, K],
    index: pv.In[pv.i32, M],
    w: pv.In[pv.bf16, N, K],
    bias: pv.In[pv.bf16, N],
    y: pv.Out[pv.bf16, M, N],
):
    pv.requires(all(0 <= index[m] < T for m in range(M)))
    pv.tag(x, lambda t, k: pv.Tag(token=t, k=k))
    pv.tag(w, lambda n, k: pv.Tag(n=n, k=k))
    pv.tag(bias, lambda n: pv.Tag(n=n))
    pv.ensures(y, lambda m, n: [pv.Tag(token=index[m], n=n, k=k) for k in range(K)])

    for i, j in pv.grid(pv.cdiv(M, BM), pv.cdiv(N, BN)):
        tokens = pv.load(index.tile(i * BM, BM))[:, None]
        acc = pv.zeros((BM, BN))
        for k in range(0, K, BK):
            depth = k + pv.arange(BK)[None, :]
            rows = pv.load(x[tokens, depth], mask=depth < K)
            acc += rows @ pv.load(w.tile((j * BN, k), (BN, BK))).T
        acc += pv.load(bias.tile(j * BN, BN))
        pv.store(y.tile((i * BM, j * BN), (BM, BN)), acc * pv.sigmoid(acc))

"""The accumulator is rescaled only where the maximum has moved."""

# verdict: proved
import pavo as pv

B, S = pv.dims("B", "S")
BM, BN, D, WINDOW = 64, 64, 64, 100


@pv.kernel(warps=4)
def window_attention(
    q: pv.In[pv.bf16, B, S, D],
    k: pv.In[pv.bf16, B, S, D],
    v: pv.In[pv.bf16, B, S, D],
    o: pv.Out[pv.bf16, B, S, D],
):
    pv.tag(q, lambda b, i, c: pv.Tag(b=b, query=i, c=c))
    pv.tag(k, lambda b, j, c: pv.Tag(b=b, key=j, c=c))
    pv.tag(v, lambda b, j, d: pv.Tag(b=b, key=j, d=d))
    pv.ensures(
        o,
        lambda b, i, d: [pv.Tag(b=b, query=i, key=j, d=d) for j in range(S) if j <= i],
    )
    pv.ensures(o, lambda b, i, d: [pv.Tag(c=c) for c in range(D)], inner=True)

    for b, block in pv.grid(B, pv.cdiv(S, BM)):
        rows = block * BM + pv.arange(BM)[:, None]
        query = pv.load(q[b].tile((block * BM, 0), (BM, D)))
        top, total = pv.full((BM,), -pv.inf, pv.f32), pv.zeros((BM,), pv.f32)
        acc = pv.zeros((BM, D), pv.f32)
        for step in range(block + 1):
            cols = step * BN + pv.arange(BN)[None, :]
            key = pv.load(k[b].tile((step * BN, 0), (BN, D)))
            scores = pv.mma(query, key.T, pv.zeros((BM, BN), pv.f32)) * 0.125
            scores = pv.where((cols <= rows), scores, -pv.inf)
            new_top = pv.maximum(top, pv.max(scores, axis=1))
            rescale = pv.exp(top - new_top)
            weights = pv.exp(scores - new_top[:, None])
            total = total * rescale + pv.sum(weights, axis=1)
            value = pv.load(v[b].tile((step * BN, 0), (BN, D)))
            acc = pv.mma(
                weights.to(pv.bf16),
                value,
                pv.where((new_top > top)[:, None], acc * rescale[:, None], acc),
            )
            top = new_top
        pv.store(o[b].tile((block * BM, 0), (BM, D)), (acc / total[:, None]).to(pv.bf16))

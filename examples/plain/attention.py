"""Causal grouped-query attention in portable tile operations, for `pavo optimize`."""

import pavo as pv

B, S, H, G = pv.dims("B", "S", "H", "G")  # H key heads, G query heads for each
BM, BN, D = 64, 64, 128


@pv.kernel(warps=4)
def attention(
    q: pv.In[pv.bf16, B, S, H * G, D],
    k: pv.In[pv.bf16, B, S, H, D],
    v: pv.In[pv.bf16, B, S, H, D],
    o: pv.Out[pv.bf16, B, S, H * G, D],
    scale: pv.f32 = D**-0.5,
    CAUSAL: pv.Const = True,
):
    def sees(i, j):
        return j <= i if CAUSAL else j < S

    pv.tag(q, lambda b, i, h, c: pv.Tag(b=b, query=i, head=h, group=h // G, c=c))
    pv.tag(k, lambda b, j, g, c: pv.Tag(b=b, key=j, group=g, c=c))
    pv.tag(v, lambda b, j, g, d: pv.Tag(b=b, key=j, group=g, d=d))
    pv.ensures(
        o,
        lambda b, i, h, d: [
            pv.Tag(b=b, query=i, head=h, key=j, d=d) for j in range(S) if sees(i, j)
        ],
    )
    pv.ensures(o, lambda b, i, h, d: [pv.Tag(c=c) for c in range(D)], inner=True)

    for b, h, block in pv.grid(B, H * G, pv.cdiv(S, BM)):
        rows = block * BM + pv.arange(BM)[:, None]
        query = pv.load(q[b, :, h].tile((block * BM, 0), (BM, D)))
        top, total = pv.full((BM,), -pv.inf, pv.f32), pv.zeros((BM,))
        acc = pv.zeros((BM, D))
        for start in range(0, S, BN):
            key = pv.load(k[b, :, h // G].tile((start, 0), (BN, D)))
            value = pv.load(v[b, :, h // G].tile((start, 0), (BN, D)))
            visible = sees(rows, start + pv.arange(BN)[None, :])
            scores = pv.where(visible, query @ key.T * scale, -pv.inf)
            new_top = pv.maximum(top, pv.max(scores, axis=1))
            rescale = pv.exp(top - new_top)
            weights = pv.exp(scores - new_top[:, None])
            total = total * rescale + pv.sum(weights, axis=1)
            acc = acc * rescale[:, None] + weights.to(pv.bf16) @ value
            top = new_top
        pv.store(o[b, :, h].tile((block * BM, 0), (BM, D)), acc / total[:, None])

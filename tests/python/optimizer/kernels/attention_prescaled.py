"""Causal attention whose queries are scaled first, and whose loop ends at the diagonal."""

import pavo as pv

B, S = pv.dims("B", "S")


@pv.kernel(warps=4)
def attention(
    q: pv.In[pv.bf16, B, S, 128],
    k: pv.In[pv.bf16, B, S, 128],
    v: pv.In[pv.bf16, B, S, 128],
    o: pv.Out[pv.bf16, B, S, 128],
    scale: pv.f32 = 0.125,
):
    pv.tag(q, lambda b, i, c: pv.Tag(b=b, query=i, c=c))
    pv.tag(k, lambda b, j, c: pv.Tag(b=b, key=j, c=c))
    pv.tag(v, lambda b, j, d: pv.Tag(b=b, key=j, d=d))
    pv.ensures(o, lambda b, i, d: [pv.Tag(b=b, query=i, key=j, d=d) for j in range(i + 1)])

    for b, i in pv.grid(B, pv.cdiv(S, 64)):
        query = (pv.load(q[b].tile((i * 64, 0), (64, 128))) * scale).to(pv.bf16)
        top = pv.full((64,), -pv.inf, pv.f32)
        total = pv.zeros((64,))
        acc = pv.zeros((64, 128))
        for j in range(0, (i + 1) * 64, 64):
            scores = pv.mma(query, pv.load(k[b].tile((j, 0), (64, 128))).T)
            seen = (j + pv.arange(64))[None, :] <= (i * 64 + pv.arange(64))[:, None]
            scores = pv.where(seen, scores, -pv.inf)
            new_top = pv.maximum(top, pv.max(scores, axis=1))
            p = pv.exp(scores - new_top[:, None])
            total = total * pv.exp(top - new_top) + pv.sum(p, axis=1)
            values = pv.load(v[b].tile((j, 0), (64, 128)))
            acc = pv.mma(p.to(pv.bf16), values, acc * pv.exp(top - new_top)[:, None])
            top = new_top
        pv.store(o[b].tile((i * 64, 0), (64, 128)), (acc / total[:, None]).to(pv.bf16))

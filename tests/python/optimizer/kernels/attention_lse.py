"""Attention with heads before tokens, a helper, unequal lengths and the log-sum-exp."""

import math

import pavo as pv

B, H, SQ, SK = pv.dims("B", "H", "SQ", "SK")
D = pv.dims("D", values=(64, 128))


@pv.inline
def fold(scores, m, total):
    m_new = pv.maximum(m, pv.max(scores, 1, keepdims=True))
    alpha = pv.exp(m - m_new)
    p = pv.exp(scores - m_new)
    total = alpha * total + pv.sum(p, 1, keepdims=True)
    return p, m_new, total, alpha


@pv.kernel(warps=4)
def attention(
    q: pv.In[pv.f16, B, H, SQ, D],
    k: pv.In[pv.f16, B, H, SK, D],
    v: pv.In[pv.f16, B, H, SK, D],
    o: pv.Out[pv.f16, B, H, SQ, D],
    lse: pv.Out[pv.f32, B, H, SQ],
    BM: pv.Const[64, 128] = 64,
    BN: pv.Const[32, 64] = 32,
):
    pv.tag(q, lambda b, h, i, c: pv.Tag(b=b, h=h, i=i, c=c))
    pv.tag(k, lambda b, h, j, c: pv.Tag(b=b, h=h, j=j, c=c))
    pv.tag(v, lambda b, h, j, d: pv.Tag(b=b, h=h, j=j, d=d))
    pv.ensures(o, lambda b, h, i, d: [pv.Tag(b=b, h=h, i=i, j=j, d=d) for j in range(SK)])

    for b, h, i in pv.grid(B, H, pv.cdiv(SQ, BM)):
        m, total = pv.full((BM, 1), -pv.inf, pv.f32), pv.zeros((BM, 1))
        acc = pv.zeros((BM, D))
        for j in range(pv.cdiv(SK, BN)):
            queries = pv.load(q[b, h].tile((i * BM, 0), (BM, D)))
            keys = pv.load(k[b, h].tile((j * BN, 0), (BN, D))).T
            scores = (queries @ keys) / math.sqrt(D)
            past_end = (j * BN + pv.arange(BN) >= SK)[None, :]
            p, m, total, alpha = fold(pv.where(past_end, -pv.inf, scores), m, total)
            acc *= alpha
            acc += p.to(pv.f16) @ pv.load(v[b, h].tile((j * BN, 0), (BN, D)))
        pv.store(o[b, h].tile((i * BM, 0), (BM, D)), acc / total)
        pv.store(lse[b, h].tile(i * BM, BM), (m + pv.log(total))[:, 0])

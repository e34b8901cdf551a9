"""A row that is masked throughout its first block computes -inf - -inf."""

# verdict: refuted
import pavo as pv

S = pv.dims("S")


@pv.kernel
def attention(
    q: pv.In[pv.bf16, S, 64],
    k: pv.In[pv.bf16, S, 64],
    v: pv.In[pv.bf16, S, 64],
    o: pv.Out[pv.f32, S, 64],
    window: pv.i32,
):
    pv.requires(window >= 1)
    pv.tag(q, lambda i, c: pv.Tag(query=i, c=c))
    pv.tag(k, lambda j, c: pv.Tag(key=j, c=c))
    pv.tag(v, lambda j, d: pv.Tag(key=j, d=d))
    pv.ensures(
        o, lambda i, d: [pv.Tag(query=i, key=j, d=d) for j in range(S) if i - window < j <= i]
    )
    pv.ensures(o, lambda i, d: [pv.Tag(c=c) for c in range(64)], inner=True)
    for block in pv.grid(pv.cdiv(S, 64)):
        rows = block * 64 + pv.arange(64)[:, None]
        query = pv.load(q.tile((block * 64, 0), (64, 64)))
        top, total = pv.full((64,), -pv.inf, pv.f32), pv.zeros((64,), pv.f32)
        acc = pv.zeros((64, 64), pv.f32)
        for first in range(0, block * 64 + 64, 64):
            keys = first + pv.arange(64)[None, :]
            key = pv.load(k.tile((first, 0), (64, 64)))
            scores = pv.mma(query, key.T, pv.zeros((64, 64), pv.f32))
            scores = pv.where((rows - window < keys) & (keys <= rows), scores, -pv.inf)
            new_top = pv.maximum(top, pv.max(scores, axis=1))
            safe = new_top  # fix: safe = pv.where(new_top == -pv.inf, 0.0, new_top)
            weights, rescale = pv.exp(scores - safe[:, None]), pv.exp(top - safe)
            total = total * rescale + pv.sum(weights, axis=1)
            value = pv.load(v.tile((first, 0), (64, 64)))
            acc = pv.mma(weights.to(pv.bf16), value, acc * rescale[:, None])
            top = new_top
        pv.store(o.tile((block * 64, 0), (64, 64)), acc / total[:, None])  # finding: uninitialized

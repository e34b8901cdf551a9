"""The gradients of keys and values, under a causal mask."""

# verdict: proved
import pavo as pv

S = pv.dims("S")


@pv.kernel
def backward(
    q: pv.In[pv.bf16, S, 64],
    k: pv.In[pv.bf16, S, 64],
    v: pv.In[pv.bf16, S, 64],
    do: pv.In[pv.bf16, S, 64],
    lse: pv.In[pv.f32, S],
    delta: pv.In[pv.f32, S],
    dk: pv.Out[pv.f32, S, 64],
    dv: pv.Out[pv.f32, S, 64],
):
    pv.tag(q, lambda i, c: pv.Tag(query=i, c=c))
    pv.tag(k, lambda j, c: pv.Tag(key=j, c=c))
    pv.tag(v, lambda j, d: pv.Tag(key=j, d=d))
    pv.tag(do, lambda i, d: pv.Tag(query=i, d=d))
    pv.tag(lse, lambda i: pv.Tag(query=i))
    pv.tag(delta, lambda i: pv.Tag(query=i))
    pv.ensures(dk, lambda j, c: [pv.Tag(key=j, c=c, query=i) for i in range(j, S)])
    pv.ensures(dv, lambda j, d: [pv.Tag(key=j, d=d, query=i) for i in range(j, S)])
    pv.ensures(dk, lambda j, c: [pv.Tag(c=e) for e in range(64)], inner=True)
    pv.ensures(dk, lambda j, c: [pv.Tag(d=e) for e in range(64)], inner=True)
    for block in pv.grid(pv.cdiv(S, 64)):
        keys = block * 64 + pv.arange(64)[:, None]
        key = pv.load(k.tile((block * 64, 0), (64, 64)))
        value = pv.load(v.tile((block * 64, 0), (64, 64)))
        zeros = pv.zeros((64, 64), pv.f32)
        key_sum, value_sum = zeros, zeros
        for first in range(block * 64, S, 64):
            query = pv.load(q.tile((first, 0), (64, 64)))
            upstream = pv.load(do.tile((first, 0), (64, 64)))
            scores = pv.mma(key, query.T, zeros) - pv.load(lse.tile((first,), (64,)))[None, :]
            p = pv.where(keys <= first + pv.arange(64)[None, :], pv.exp(scores), 0.0)
            value_sum = pv.mma(p.to(pv.bf16), upstream, value_sum)
            dp = pv.mma(value, upstream.T, zeros) - pv.load(delta.tile((first,), (64,)))[None, :]
            key_sum = pv.mma((p * dp).to(pv.bf16), query, key_sum)
        pv.store(dk.tile((block * 64, 0), (64, 64)), key_sum)
        pv.store(dv.tile((block * 64, 0), (64, 64)), value_sum)

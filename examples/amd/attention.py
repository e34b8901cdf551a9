"""Causal grouped-query attention on MI300X. The next keys and values load during the MFMAs."""

import pavo as pv

B, SQ, SK, H, G = pv.dims("B", "SQ", "SK", "H", "G")  # H key heads, G query heads for each
D = 128
LOG2_E = 1.4426950408889634


@pv.kernel(warps=8)
def attention_mfma(
    q: pv.In[pv.bf16, B, SQ, H * G, D],
    k: pv.In[pv.bf16, B, SK, H, D],
    v: pv.In[pv.bf16, B, SK, H, D],
    o: pv.Out[pv.bf16, B, SQ, H * G, D],
    scale: pv.f32,
    BM: pv.Const[64, 128] = 128,
    BN: pv.Const[32, 64] = 32,
):
    pv.requires(SQ <= SK)
    pv.tag(q, lambda b, i, h, c: pv.Tag(b=b, query=i, head=h, group=h // G, c=c))
    pv.tag(k, lambda b, j, g, c: pv.Tag(b=b, key=j, group=g, c=c))
    pv.tag(v, lambda b, j, g, d: pv.Tag(b=b, key=j, group=g, d=d))
    pv.ensures(
        o,
        lambda b, i, h, d: [
            pv.Tag(b=b, query=i, head=h, key=j, d=d) for j in range(SK) if j <= i + SK - SQ
        ],
    )
    pv.ensures(o, lambda b, i, h, d: [pv.Tag(c=c) for c in range(D)], inner=True)

    keys = pv.shared(pv.bf16, (2, BN, D), swizzle=128)
    values = pv.shared(pv.bf16, (2, BN, D), swizzle=128)
    blocks = pv.cdiv(SQ, BM)

    for b, h, item in pv.grid(B, H * G, blocks):
        first = (blocks - 1 - item) * BM  # longest rows first
        horizon = first + SK - SQ

        def fetch(ring, source, step):
            pv.copy_async(ring[step % 2], source[b, :, h // G].tile((step * BN, 0), (BN, D)))
            pv.copy_commit()

        def take(ring, source, step):
            """This step's tile. The other ring's newest group stays in flight."""
            pv.copy_wait(1)
            pv.sync()
            fetch(ring, source, step + 1)
            return pv.load(ring[step % 2])

        fetch(keys, k, 0)
        fetch(values, v, 0)
        query = pv.load(q[b, :, h].tile((first, 0), (BM, D)))
        top, total, acc = pv.full((BM,), -pv.inf, pv.f32), pv.zeros((BM,)), pv.zeros((BM, D))
        for step in range(pv.cdiv(min(SK, horizon + BM), BN)):
            scores = pv.mma(query, take(keys, k, step).T) * (scale * LOG2_E)
            if step * BN + BN - 1 > horizon:
                visible = step * BN + pv.arange(BN)[None, :] <= horizon + pv.arange(BM)[:, None]
                scores = pv.where(visible, scores, -pv.inf)
            new_top = pv.maximum(top, pv.max(scores, axis=1))
            rescale = pv.exp2(top - new_top)
            weights = pv.exp2(scores - new_top[:, None])
            top, total = new_top, total * rescale + pv.sum(weights, axis=1)
            acc = pv.mma(weights.to(pv.bf16), take(values, v, step), acc * rescale[:, None])
        pv.copy_wait(0)
        pv.store(o[b, :, h].tile((first, 0), (BM, D)), (acc / total[:, None]).to(pv.bf16))

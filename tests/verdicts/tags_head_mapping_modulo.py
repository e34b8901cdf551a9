"""Right only if there is one key head, or one query head for each."""

# verdict: refuted
import pavo as pv

H, G = pv.dims("H", "G")


@pv.kernel
def scores(
    q: pv.In[pv.bf16, H * G, 64, 64], k: pv.In[pv.bf16, H, 64, 64], s: pv.Out[pv.f32, H * G, 64, 64]
):
    pv.tag(q, lambda h, i, c: pv.Tag(group=h // G, c=c))
    pv.tag(k, lambda g, j, c: pv.Tag(group=g, c=c))
    for h in pv.grid(H * G):
        key = pv.load(k[h % H])  # fix: key = pv.load(k[h // G])
        product = pv.mma(pv.load(q[h]), key.T, pv.zeros((64, 64), pv.f32))  # finding: tag-mismatch
        pv.store(s[h], product)

"""One query for each sequence attends to pages found through a table."""

import pavo as pv

B, PAGES, P = pv.dims("B", "PAGES", "P")
PAGE, D = 16, 64


@pv.kernel(warps=4)
def paged_decode(
    q: pv.In[pv.f32, B, D],
    k: pv.In[pv.f32, PAGES, PAGE, D],
    v: pv.In[pv.f32, PAGES, PAGE, D],
    table: pv.In[pv.i32, B, P],
    length: pv.In[pv.i32, B],
    used: pv.In[pv.i32, PAGES],
    o: pv.Out[pv.f32, B, D],
):
    pv.requires(all(1 <= length[b] <= P * PAGE for b in range(B)))
    pv.requires(all(0 <= table[b, p] < PAGES for b in range(B) for p in range(P)))
    pv.requires(
        all(
            used[table[b, p]] >= min(PAGE, length[b] - p * PAGE) for b in range(B) for p in range(P)
        )
    )
    pv.tag(q, lambda b, c: pv.Tag(b=b, c=c))
    pv.tag(k, lambda p, r, c: pv.Tag(page=p, slot=r, c=c) if r < used[p] else pv.garbage)
    pv.tag(v, lambda p, r, d: pv.Tag(page=p, slot=r, d=d) if r < used[p] else pv.garbage)
    pv.ensures(o, lambda b, d: pv.Tag(b=b, d=d))

    for b in pv.grid(B):
        query = pv.load(q[b].tile((0,), (D,)))
        top, total, acc = -pv.inf, 0.0, pv.zeros((D,), pv.f32)
        for p in range(pv.cdiv(length[b], PAGE)):
            page = table[b, p]
            live = p * PAGE + pv.arange(PAGE) < length[b]
            keys = pv.load(k[page].tile((0, 0), (PAGE, D)))
            scores = pv.where(live, pv.sum(keys * query[None, :], axis=1), -pv.inf)
            new_top = pv.maximum(top, pv.max(scores, axis=0))
            weights, rescale = pv.exp(scores - new_top), pv.exp(top - new_top)
            values = pv.where(live[:, None], pv.load(v[page].tile((0, 0), (PAGE, D))), 0.0)
            acc = acc * rescale + pv.sum(weights[:, None] * values, axis=0)
            top, total = new_top, total * rescale + pv.sum(weights, axis=0)
        pv.store(o[b].tile((0,), (D,)), acc / total)

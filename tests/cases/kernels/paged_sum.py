"""Sums each sequence's rows of a paged cache, whose last page ends in garbage."""

import pavo as pv

B, P = pv.dims("B", "P")
PAGE, D = 16, 64


@pv.kernel(warps=4)
def paged_sum(
    cache: pv.In[pv.f32, B, P, PAGE, D], length: pv.In[pv.i32, B], y: pv.Out[pv.f32, B, D]
):
    pv.requires(all(0 <= length[b] <= P * PAGE for b in range(B)))
    pv.tag(
        cache,
        lambda b, p, r, d: (
            pv.Tag(b=b, key=p * PAGE + r, d=d) if p * PAGE + r < length[b] else pv.garbage
        ),
    )
    pv.ensures(y, lambda b, d: [pv.Tag(b=b, key=j, d=d) for j in range(length[b])])

    for b in pv.grid(B):
        acc = pv.zeros((D,), pv.f32)
        for page in range(pv.cdiv(length[b], PAGE)):
            rows = pv.load(cache[b, page].tile((0, 0), (PAGE, D)))
            live = page * PAGE + pv.arange(PAGE)[:, None] < length[b]
            acc = acc + pv.sum(pv.where(live, rows, 0.0), axis=0)
        pv.store(y[b].tile((0,), (D,)), acc)

"""Zero weights do not cancel the tail of a page."""

# verdict: refuted
import pavo as pv

B, PAGES, SLOTS = pv.dims("B", "PAGES", "SLOTS")


@pv.kernel
def decode(
    weights: pv.In[pv.f32, B, SLOTS * 16],
    cache: pv.In[pv.f32, PAGES, 16, 64],
    table: pv.In[pv.i32, B, SLOTS],
    used: pv.In[pv.i32, PAGES],
    o: pv.Out[pv.f32, B, 64],
):
    pv.requires(all(0 <= table[b, s] < PAGES for b in range(B) for s in range(SLOTS)))
    pv.tag(weights, lambda b, j: pv.Tag(b=b, key=j))
    pv.tag(cache, lambda p, r, d: pv.Tag(page=p, row=r, d=d) if r < used[p] else pv.garbage)
    pv.ensures(
        o,
        lambda b, d: [
            pv.Tag(b=b, d=d, key=j, page=table[b, j // 16], row=j % 16)
            for j in range(SLOTS * 16)
            if j % 16 < used[table[b, j // 16]]
        ],
    )
    for b in pv.grid(B):
        acc = pv.zeros((64,), pv.f32)
        for slot in range(SLOTS):
            page = table[b, slot]
            live = pv.arange(16)[:, None] < used[page]
            p = pv.load(weights[b].tile((slot * 16,), (16,)))[:, None]
            values = pv.load(cache[page])
            acc = acc + pv.sum(pv.where(live, p, 0.0) * values, axis=0)
        pv.store(o[b], acc)  # finding: uninitialized

"""A table may name a page twice. The entry that led to an element tells the two apart."""

# verdict: refuted
import pavo as pv

PAGES, ENTRIES = pv.dims("PAGES", "ENTRIES")


@pv.kernel(warps=1)
def total(cache: pv.In[pv.f32, PAGES, 32], table: pv.In[pv.i32, ENTRIES], y: pv.Out[pv.f32, 32]):
    pv.requires(all(0 <= table[i] < PAGES for i in range(ENTRIES)))
    pv.tag(table, lambda i: pv.Tag(entry=i))
    pv.tag(cache, lambda p, d: pv.Tag(page=p, d=d))
    pv.ensures(y, lambda d: [pv.Tag(entry=i, page=table[i], d=d) for i in range(ENTRIES)])
    for _ in pv.grid(1):
        acc = pv.zeros((32,))
        for i in range(ENTRIES):
            acc += pv.load(cache[table[i // 2]])  # fix: acc += pv.load(cache[table[i]])
        pv.store(y, acc)  # finding: coverage  # fix: pv.store(y, acc)

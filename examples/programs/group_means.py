"""The mean of each label's rows: a sort, a sum for each tile, and a sum for each label."""

import pavo as pv

N, LABELS = pv.dims("N", "LABELS")
D, PAD = 32, 16


@pv.program
def group_means(
    x: pv.In[pv.f32, N, D], labels: pv.In[pv.i32, N, 1], means: pv.Out[pv.f32, LABELS, D]
):
    pv.tag(x, lambda i, d: pv.Tag(i=i, d=d))
    groups = pv.group_by(labels, LABELS, pad=PAD)

    def rows_of(tile):
        return range(tile * PAD, tile * PAD + groups.size[tile])

    sums = pv.scratch(pv.f32, (groups.tiles, D))
    pv.writes(sums, lambda tile, d: groups.size[tile] > 0)
    pv.ensures(sums, lambda tile, d: [pv.Tag(i=groups.row[r], d=d) for r in rows_of(tile)])
    with pv.launch("add_rows"):
        for item in pv.grid(groups.tiles):
            if groups.size[item] == 0:
                continue
            is_used = pv.arange(PAD)[:, None] < groups.size[item]
            rows = pv.load(groups.row[item * PAD + pv.arange(PAD)[:, None]], mask=is_used)
            values = pv.load(x[rows, pv.arange(D)[None, :]], mask=is_used)
            pv.store(sums[item], pv.sum(values, axis=0))

    def tiles_of(label):
        return range(groups.first[label], groups.first[label + 1])

    pv.tag(sums, lambda tile, d: pv.Tag(tile=tile))
    pv.ensures(means, lambda label, d: [pv.Tag(tile=tile, d=d) for tile in tiles_of(label)])
    with pv.launch("add_tiles", warps=1):
        for item in pv.grid(LABELS):
            total, count = pv.zeros((D,)), 0
            for tile in tiles_of(item):
                total += pv.load(sums[tile])
                count += groups.size[tile]
            pv.store(means[item], total / max(count, 1))

"""Kernels over sequences that offsets cut from the rows of a tensor."""

import pavo as pv

B, T = pv.dims("B", "T", min=0)
N, K, H = pv.dims("N", "K", "H")


@pv.kernel
def grouped_matmul(
    a: pv.In[pv.bf16, T, K],
    w: pv.In[pv.bf16, B, N, K],
    cu: pv.In[pv.i32, B + 1],
    c: pv.Out[pv.bf16, T, N],
):
    """Each group of rows meets its own weights. Two warpgroups take the tiles in turn."""
    groups = pv.offsets(cu, T)
    pv.tag(a, lambda t, k: pv.Tag(row=t, group=groups.find(t), k=k))
    pv.tag(w, lambda g, n, k: pv.Tag(group=g, n=n, k=k))
    pv.ensures(c, lambda t, n: [pv.Tag(row=t, n=n, k=k) for k in range(K)])

    pipe = pv.pipe(
        4, a=pv.shared(pv.bf16, (64, 64), swizzle=128), w=pv.shared(pv.bf16, (64, 64), swizzle=128)
    )
    staging = pv.shared(pv.bf16, (2, 64, 64), swizzle=128)
    for item, j in pv.grid(groups.tiles(64), pv.cdiv(N, 64), persistent=True):
        g, i = groups.tile(item, 64)
        rows, results = a[cu[g] : cu[g + 1]], c[cu[g] : cu[g + 1]]
        if 64 * i >= len(rows):
            continue

        with pv.role("load"):
            for k in range(0, K, 64):
                slot = pipe.acquire()
                pv.tma_load(slot.a, rows.tile((64 * i, k), (64, 64)))
                pv.tma_load(slot.w, w[g].tile((64 * j, k), (64, 64)))
                pipe.commit()

        with pv.role("math", copies=2, alternate=True) as turn:
            acc = pv.zeros((64, 64))
            for _ in range(0, K, 64):
                slot = pipe.wait()
                acc = pv.wgmma(slot.a, slot.w.T, acc)
                pv.wgmma_wait(0)
                pipe.release()
            pv.tma_store_wait()
            pv.sync()
            pv.store(staging[turn], acc.to(pv.bf16))
            pv.sync()
            pv.tma_store(results.tile((64 * i, 64 * j), (64, 64)), staging[turn])


@pv.kernel
def grouped_outer(
    x: pv.In[pv.bf16, T, H, 128],
    y: pv.In[pv.bf16, T, 64],
    cu: pv.In[pv.i32, B + 1],
    sums: pv.Out[pv.f32, B, H, 128, 64],
):
    """x.T @ y over each group's own rows, of which a cluster fetches y once."""
    pv.offsets(cu, T)
    pv.tag(x, lambda t, h, m: pv.Tag(row=t, h=h, m=m))
    pv.tag(y, lambda t, n: pv.Tag(row=t, n=n))
    pv.ensures(
        sums, lambda g, h, m, n: [pv.Tag(row=t, h=h, m=m, n=n) for t in range(cu[g], cu[g + 1])]
    )

    pipe = pv.pipe(
        2, x=pv.shared(pv.bf16, (32, 64), swizzle=128), y=pv.shared(pv.bf16, (32, 64), swizzle=128)
    )
    for g, h, half in pv.grid(B, H, 2, cluster=(1, 1, 2)):
        start, stop = cu[g], cu[g + 1]
        with pv.role("load"):
            for t in range(0, stop - start, 32):
                slot = pipe.acquire()
                pv.tma_load(slot.x, x[start:stop, h].tile((t, 64 * half), (32, 64)))
                pv.tma_load(slot.y, y[start:stop].tile((t, 0), (32, 64)), multicast=2)
                pipe.commit()

        with pv.role("math"):
            acc = pv.zeros((64, 64))
            for _ in range(0, stop - start, 32):
                slot = pipe.wait()
                acc = pv.wgmma(slot.x.T, slot.y, acc)
                pv.wgmma_wait(0)
                pipe.release()
            pv.store(sums[g, h].tile((64 * half, 0), (64, 64)), acc)


@pv.kernel(warps=1)
def neighbour_sums(x: pv.In[pv.f32, T, 8], cu: pv.In[pv.i64, B + 1], y: pv.Out[pv.f32, T, 8]):
    """Each row plus the rows before and after it in its sequence."""
    sequences = pv.offsets(cu, T)
    pv.tag(x, lambda t, d: pv.Tag(sequence=sequences.find(t), d=d))
    pv.ensures(y, lambda t, d: pv.Tag(sequence=sequences.find(t), d=d))

    after = pv.shared(pv.f32, (12, 8))
    for item in pv.grid(sequences.tiles(12)):
        b, i = sequences.tile(item, 12)
        rows = x[cu[b] : cu[b + 1]]
        pv.copy_async(after, rows.tile((12 * i + 1, 0), (12, 8)))
        pv.copy_commit()
        pv.copy_wait()
        pv.sync()
        own = pv.load(rows.tile((12 * i, 0), (12, 8)))
        total = own + pv.load(rows.tile((12 * i - 1, 0), (12, 8))) + pv.load(after)
        pv.store(y[cu[b] : cu[b + 1]].tile((12 * i, 0), (12, 8)), total)


@pv.kernel(warps=1)
def positions(x: pv.In[pv.f32, T], cu: pv.In[pv.i32, B + 1], places: pv.Out[pv.i32, T, 2]):
    """Each thread finds the sequence of its own row, and the row's place in it."""
    sequences = pv.offsets(cu, T)
    for i in pv.grid(pv.cdiv(T, 32)):
        t = 32 * i + pv.thread_id()
        if t < T:
            b = sequences.find(t)
            places[t, 0] = b
            places[t, 1] = t - cu[b]

"""The gradients of attention, in the notation of `attention.py`.

One launch sums over the keys for `dq`, and another over the queries for `dk` and `dv`. Both compute
the weights afresh, so there are no atomics and the results repeat exactly.
"""

import pavo as pv

from .bands import (
    LOG2_E,
    ROWS,
    band_of_keys,
    band_of_queries,
    hide,
    loading_role,
    math_role,
    own_rows,
    reach,
    ring,
    sees,
    send,
    store_rows,
)

B, SQ, SK, H, G = pv.dims("B", "SQ", "SK", "H", "G")
D = pv.dims("D", values=(128, 64, 256))
F = pv.dtypes("F", pv.bf16, pv.f16)
STATS = 4  # A query's log-sum-exp in base 2 and its mean dp, twice: TMA moves at least 16 bytes.


@pv.kernel(warps=8)
def query_statistics(
    o: pv.In[F, B, SQ, H, D],
    do: pv.In[F, B, SQ, H, D],
    lse: pv.In[pv.f32, B, H, SQ],
    dlse: pv.In[pv.f32, B, H, SQ] | None,
    stats: pv.Out[pv.f32, B, SQ, H, STATS],
):
    pv.tag(o, lambda b, i, h, d: pv.Tag(b=b, query=i, head=h, d=d))
    pv.tag(do, lambda b, i, h, d: pv.Tag(b=b, query=i, head=h, d=d))
    for each in (lse, dlse):
        if each is not None:
            pv.tag(each, lambda b, h, i: pv.Tag(b=b, query=i, head=h))
    pv.ensures(stats, lambda b, i, h, e: pv.Tag(b=b, query=i, head=h))
    pv.ensures(
        stats, lambda b, i, h, e: [pv.Tag(b=b, query=i, head=h, d=d) for d in range(D) if e % 2 == 1]
    )

    rows = 8192 // D
    for b, block, h in pv.grid(B, pv.cdiv(SQ, rows), H):
        corner, shape = (block * rows, 0), (rows, D)
        outputs = pv.load(o[b, :, h].tile(corner, shape)).to(pv.f32)
        log = pv.load(lse[b, h].tile(corner[0], rows)) * LOG2_E
        mean = pv.sum(outputs * pv.load(do[b, :, h].tile(corner, shape)), axis=1)
        if dlse is not None:
            mean -= pv.load(dlse[b, h].tile(corner[0], rows))
        pair = pv.where(pv.arange(STATS)[None, :] % 2 == 0, log[:, None], mean[:, None])
        pv.store(stats[b, :, h].tile(corner, (rows, STATS)), pair)


@pv.inline
def sum_over_keys(q, k, v, do, stats, dq, scale, band, first, tiling, multicast):
    """`dq` for the queries of one head from `first` on."""
    groups, width, k_stages, v_stages, held, staged, lag = tiling
    queries, grads = ring(1, F, groups * ROWS, D), ring(1, F, groups * ROWS, D)
    keys, values = ring(k_stages, F, width, D), ring(v_stages, F, width, D)
    staging = pv.shared(F, (groups, ROWS, D), swizzle=128) if staged else None
    start, steps = reach(band, first, groups * ROWS, len(k), width)

    with loading_role(groups):
        send(queries, q, first)
        send(grads, do, first)
        for step in range(steps):
            send(keys, k, start + step * width, multicast)
            send(values, v, start + step * width, multicast)

    with math_role(groups) as copy:
        row = first + ROWS * copy
        log, mean = [pv.load(stats.tile((row, e), (ROWS, 1))) for e in (0, 1)]
        query, grad = own_rows(queries, copy, held > 0), own_rows(grads, copy, held > 1)
        acc = pv.zeros((ROWS, D))
        for step in range(steps):
            key = keys.wait().data
            scores = pv.wgmma(query, key.T)
            dp = pv.wgmma(grad, values.wait().data.T)
            pv.wgmma_wait(1)
            if lag and step > 0:
                keys.release()
            p = pv.exp2(hide(scores * (scale * LOG2_E) - log, band, row, start + step * width, len(k)))
            pv.wgmma_wait(0)
            values.release()
            acc = pv.wgmma((p * (dp - mean)).to(F), key, acc)
            if not lag:
                pv.wgmma_wait(0)
                keys.release()
        if held < 1:
            queries.release()
        if held < 2:
            grads.release()
        if lag:
            pv.wgmma_wait(0)
            keys.release()
        store_rows(dq, row, (acc * scale).to(F), staging, copy)


@pv.inline
def sum_over_queries(q, k, v, do, stats, dk, dv, scale, band, first, span, head, tiling, multicast):
    """`dk` and `dv` for one head's keys from `first` on. Its queries are G heads from `head` on.

    The scores are transposed, so that they can be left operands from registers.
    """
    groups, width, q_stages, do_stages, held, staged, order = tiling
    keys = ring(1, F, groups * ROWS, D)
    if dk is not None:
        values = ring(1, F, groups * ROWS, D)
    queries = pv.pipe(
        q_stages, data=pv.shared(F, (width, D), swizzle=128), stats=pv.shared(pv.f32, (width, STATS))
    )
    grads = ring(do_stages, F, width, D)
    staging = pv.shared(F, (groups, ROWS, D), swizzle=128) if staged else None
    start, steps = reach(band, span[0], span[1], len(q), width)

    with loading_role(groups):
        send(keys, k, first)
        if dk is not None:
            send(values, v, first)
        for h in range(head, head + G):
            for step in range(steps):
                slot, corner = queries.acquire(), (start + step * width, 0)
                pv.tma_load(slot.data, q[:, h].tile(corner, (width, D)), multicast=multicast)
                pv.tma_load(slot.stats, stats[:, h].tile(corner, (width, STATS)), multicast=multicast)
                queries.commit()
                send(grads, do[:, h], corner[0], multicast)

    with math_role(groups) as copy:
        row = first + ROWS * copy
        key = own_rows(keys, copy, held > 0)
        if dk is not None:
            value = own_rows(values, copy, held > 1)
        k_sums, v_sums = pv.zeros((ROWS, D)), pv.zeros((ROWS, D))
        for _ in range(G):
            for step in range(steps):
                slot = queries.wait()
                scores = pv.wgmma(key, slot.data.T)
                grad = grads.wait().data
                if dk is not None:
                    dp = pv.wgmma(value, grad.T)
                pv.wgmma_wait(0 if dk is None else 1)
                log = pv.load(slot.stats[:, 0])[None, :]
                p = pv.exp2(hide(scores * (scale * LOG2_E) - log, band, row, start + step * width))
                if dv is not None and order == 1:
                    v_sums = pv.wgmma(p.to(F), grad, v_sums)
                if dk is not None:
                    pv.wgmma_wait(1 if dv is not None and order == 1 else 0)
                    if dv is None:
                        grads.release()
                    ds = (p * (dp - pv.load(slot.stats[:, 1])[None, :])).to(F)
                if dv is not None and order == 0:
                    v_sums = pv.wgmma(p.to(F), grad, v_sums)
                if dk is not None:
                    k_sums = pv.wgmma(ds, slot.data, k_sums)
                pv.wgmma_wait(0)
                queries.release()
                if dv is not None:
                    grads.release()
        if held < 1:
            keys.release()
        if dk is not None:
            if held < 2:
                values.release()
            store_rows(dk, row, (k_sums * scale).to(F), staging, copy)
        if dv is not None:
            store_rows(dv, row, v_sums.to(F), staging, copy)


@pv.inline
def tag_inputs(q, k, v, do, stats, left, right):
    pv.requires(left >= 0 and right >= 0)
    pv.tag(q, lambda b, i, h, c: pv.Tag(b=b, query=i, head=h, group=h // G, c=c))
    pv.tag(do, lambda b, i, h, d: pv.Tag(b=b, query=i, head=h, group=h // G, d=d))
    pv.tag(stats, lambda b, i, h, e: pv.Tag(b=b, query=i, head=h))
    pv.tag(k, lambda b, j, g, c: pv.Tag(b=b, key=j, group=g, c=c))
    pv.tag(v, lambda b, j, g, d: pv.Tag(b=b, key=j, group=g, d=d))


@pv.kernel
def query_gradients(
    q: pv.In[F, B, SQ, H * G, D],
    k: pv.In[F, B, SK, H, D],
    v: pv.In[F, B, SK, H, D],
    do: pv.In[F, B, SQ, H * G, D],
    stats: pv.In[pv.f32, B, SQ, H * G, STATS],
    dq: pv.Out[F, B, SQ, H * G, D],
    scale: pv.f32,
    left: pv.i32,
    right: pv.i32,
    section: pv.i32 = 8,
    WINDOW: pv.Const = False,
    HEADS: pv.Const = 1,
    GROUPS: pv.Const = 2,
    WIDTH: pv.Const = 128 if D < 256 else 64,
    KS: pv.Const = 2,
    VS: pv.Const = 2 if D < 256 else 1,
    HELD: pv.Const = 0,
    STAGED: pv.Const = D < 256,
    LAG: pv.Const = False,
):
    pv.requires(G % HEADS == 0)
    tag_inputs(q, k, v, do, stats, left, right)
    pv.ensures(
        dq,
        lambda b, i, h, c: [
            pv.Tag(b=b, query=i, head=h, key=j, c=c)
            for j in range(SK)
            if sees(j - SK - (i - SQ), left, right, WINDOW)
        ],
    )
    pv.ensures(dq, lambda b, i, h, _: [pv.Tag(c=c) for c in range(D)], inner=True)
    pv.ensures(dq, lambda b, i, h, _: [pv.Tag(d=d) for d in range(D)], inner=True)

    tiling = GROUPS, WIDTH, KS, VS, HELD, STAGED, LAG
    height = GROUPS * ROWS
    blocks = pv.cdiv(SQ, height)
    band = band_of_keys(SQ, SK, left, right, WINDOW)
    for b, kv, g, item in pv.grid(
        B, H, G, blocks, persistent=True, schedule="dynamic", group=section, cluster=(1, 1, HEADS, 1)
    ):
        h = kv * G + g
        sum_over_keys(
            q[b, :, h], k[b, :, kv], v[b, :, kv], do[b, :, h], stats[b, :, h], dq[b, :, h],
            scale, band, (blocks - 1 - item) * height, tiling, 2 if HEADS > 1 else None,
        )


@pv.kernel
def key_gradients(
    q: pv.In[F, B, SQ, H * G, D],
    k: pv.In[F, B, SK, H, D],
    v: pv.In[F, B, SK, H, D],
    do: pv.In[F, B, SQ, H * G, D],
    stats: pv.In[pv.f32, B, SQ, H * G, STATS],
    dk: pv.Out[F, B, SK, H, D] | None,
    dv: pv.Out[F, B, SK, H, D] | None,
    scale: pv.f32,
    left: pv.i32,
    right: pv.i32,
    section: pv.i32 = 8,
    WINDOW: pv.Const = False,
    BLOCKS: pv.Const = 1,
    GROUPS: pv.Const = 2,
    WIDTH: pv.Const = 64,
    KS: pv.Const = 2,
    VS: pv.Const = 2 if D < 256 else 1,
    HELD: pv.Const = 0,
    STAGED: pv.Const = D < 256,
    ORDER: pv.Const = 0,
):
    def terms(b, j, g, tag):
        return [
            tag(i, h)
            for h in range(g * G, (g + 1) * G)
            for i in range(SQ)
            if sees(j - SK - (i - SQ), left, right, WINDOW)
        ]

    tag_inputs(q, k, v, do, stats, left, right)
    if dk is not None:
        pv.ensures(dk, lambda b, j, g, c: terms(b, j, g, lambda i, h: pv.Tag(b=b, query=i, head=h, key=j, c=c)))
        pv.ensures(dk, lambda b, j, g, _: [pv.Tag(c=c) for c in range(D)], inner=True)
        pv.ensures(dk, lambda b, j, g, _: [pv.Tag(d=d) for d in range(D)], inner=True)
    if dv is not None:
        pv.ensures(dv, lambda b, j, g, d: terms(b, j, g, lambda i, h: pv.Tag(b=b, query=i, head=h, key=j, d=d)))
        pv.ensures(dv, lambda b, j, g, _: [pv.Tag(c=c) for c in range(D)], inner=True)

    tiling = GROUPS, WIDTH, KS, VS, HELD, STAGED, ORDER
    height = GROUPS * ROWS
    band = band_of_queries(SQ, SK, left, right, WINDOW)
    for b, kv, block in pv.grid(
        B, H, pv.cdiv(SK, height), persistent=True, schedule="dynamic", group=section, cluster=(1, 1, BLOCKS)
    ):
        sum_over_queries(
            q[b], k[b, :, kv], v[b, :, kv], do[b], stats[b],
            None if dk is None else dk[b, :, kv], None if dv is None else dv[b, :, kv],
            scale, band, block * height, (block // BLOCKS * BLOCKS * height, BLOCKS * height), kv * G, tiling,
            2 if BLOCKS > 1 else None,
        )

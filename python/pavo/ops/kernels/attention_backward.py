"""The gradients of attention on a dense batch, in the notation of `bands.py`.

One launch sums over the keys for `dq`, and another over the queries for `dk` and `dv`. Both compute
the weights afresh, so there are no atomics and the results repeat exactly.
"""

import pavo as pv

from .bands import LOG2_E, SK, SQ, B, D, F, G, H, band_of_keys, band_of_queries, sees
from .gradient_sums import KEY_HEIGHT, STATS, query_height, sum_over_keys, sum_over_queries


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
        stats,
        lambda b, i, h, e: [pv.Tag(b=b, query=i, head=h, d=d) for d in range(D) if e % 2 == 1],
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
    section: pv.i32,
    WINDOW: pv.Const = False,
):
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

    height = query_height()
    blocks = pv.cdiv(SQ, height)
    band = band_of_keys(SQ, SK, left, right, WINDOW)
    for b, kv, g, item in pv.grid(
        B, H, G, blocks, persistent=True, schedule="dynamic", group=section
    ):
        h = kv * G + g
        inputs = q[b, :, h], k[b, :, kv], v[b, :, kv], do[b, :, h], stats[b, :, h]
        sum_over_keys(inputs, dq[b, :, h], scale, band, (blocks - 1 - item) * height)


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
    section: pv.i32,
    WINDOW: pv.Const = False,
):
    """With heads of 256 there are registers for only one of `dk` and `dv` in a launch."""

    def terms(b, j, g, tag):
        return [
            tag(i, h)
            for h in range(g * G, (g + 1) * G)
            for i in range(SQ)
            if sees(j - SK - (i - SQ), left, right, WINDOW)
        ]

    tag_inputs(q, k, v, do, stats, left, right)
    if dk is not None:
        pv.ensures(
            dk,
            lambda b, j, g, c: terms(
                b, j, g, lambda i, h: pv.Tag(b=b, query=i, head=h, key=j, c=c)
            ),
        )
        pv.ensures(dk, lambda b, j, g, _: [pv.Tag(c=c) for c in range(D)], inner=True)
        pv.ensures(dk, lambda b, j, g, _: [pv.Tag(d=d) for d in range(D)], inner=True)
    if dv is not None:
        pv.ensures(
            dv,
            lambda b, j, g, d: terms(
                b, j, g, lambda i, h: pv.Tag(b=b, query=i, head=h, key=j, d=d)
            ),
        )
        pv.ensures(dv, lambda b, j, g, _: [pv.Tag(c=c) for c in range(D)], inner=True)

    blocks = pv.cdiv(SK, KEY_HEIGHT)
    band = band_of_queries(SQ, SK, left, right, WINDOW)
    for b, kv, block in pv.grid(B, H, blocks, persistent=True, schedule="dynamic", group=section):
        inputs = q[b], k[b, :, kv], v[b, :, kv], do[b], stats[b]
        outputs = [None if each is None else each[b, :, kv] for each in (dk, dv)]
        sum_over_queries(inputs, outputs, scale, band, block * KEY_HEIGHT, kv * G)

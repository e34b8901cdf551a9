"""Attention, on a dense batch or on sequences packed end to end.

There are H heads of keys, and G heads of queries for each. A query sees the keys from `left` before
it, if WINDOW, to `right` after it, counting from the ends of the two sequences.
"""

import math

import pavo as pv

from .bands import (
    LOG2_E,
    ROWS,
    band_of_keys,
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

SLACK = 8  # The sums are rescaled only once a row's maximum has grown by a factor of 2^SLACK.
FLOOR = -1e38  # The maximum before any key. Being finite, it spares hidden rows a special case.


@pv.inline
def softmax_step(scores, factor, top, total):
    """Folds a tile of scores into each row's running maximum and sum."""
    highest = pv.max(scores, axis=1) * factor
    grew = highest > top + SLACK
    rescale = pv.where(grew, pv.exp2(top - highest), 1.0)
    top = pv.where(grew, highest, top)
    weights = pv.exp2(scores * factor - top[:, None])
    return weights, top, total * rescale + pv.sum(weights, axis=1), rescale


@pv.inline
def attend(q, k, v, o, lse, scale, band, first, span, tiling, multicast):
    """The queries of one head from `first` on. The cluster's are the `span` of (first, count)."""
    groups, width, k_stages, v_stages, held, staged, overlap, skew = tiling
    queries = ring(1, F, groups * ROWS, D)
    keys, values = ring(k_stages, F, width, D), ring(v_stages, F, width, D)
    staging = pv.shared(F, (groups, ROWS, D), swizzle=128) if staged else None
    start, steps = reach(band, span[0], span[1], len(k), width)

    with loading_role(groups, width > 144):
        send(queries, q, first)
        if skew:
            send(keys, k, start, multicast)
            for step in range(1, steps):
                send(keys, k, start + step * width, multicast)
                send(values, v, start + (step - 1) * width, multicast)
            send(values, v, start + (steps - 1) * width, multicast)
        else:
            for step in range(steps):
                send(keys, k, start + step * width, multicast)
                send(values, v, start + step * width, multicast)

    with math_role(groups, width > 144) as copy:
        row, factor = first + ROWS * copy, scale * LOG2_E
        query = own_rows(queries, copy, held)
        top, total = pv.full((ROWS,), FLOOR, pv.f32), pv.zeros((ROWS,))
        acc = pv.zeros((ROWS, D))

        if overlap:
            scores = pv.wgmma(query, keys.wait().data.T)
            pv.wgmma_wait(0)
            keys.release()
            scores = hide(scores, band, row, start, len(k))
            weights, top, total, _ = softmax_step(scores, factor, top, total)
            p = weights.to(F)

            # Each softmax runs under the product of the weights before it.
            for step in range(1, steps):
                scores = pv.wgmma(query, keys.wait().data.T)
                acc = pv.wgmma(p, values.wait().data, acc)
                pv.wgmma_wait(1)
                keys.release()
                scores = hide(scores, band, row, start + step * width, len(k))
                weights, top, total, rescale = softmax_step(scores, factor, top, total)
                pv.wgmma_wait(0)
                values.release()
                acc *= rescale[:, None]
                p = weights.to(F)

            if not held:
                queries.release()
            acc = pv.wgmma(p, values.wait().data, acc)
            pv.wgmma_wait(0)
            values.release()
        else:
            for step in range(steps):
                scores = pv.wgmma(query, keys.wait().data.T)
                pv.wgmma_wait(0)
                keys.release()
                scores = hide(scores, band, row, start + step * width, len(k))
                weights, top, total, rescale = softmax_step(scores, factor, top, total)
                acc = pv.wgmma(weights.to(F), values.wait().data, acc * rescale[:, None])
                pv.wgmma_wait(0)
                values.release()
            if not held:
                queries.release()
        mean = acc * (1 / pv.maximum(total, 1e-30))[:, None]
        store_rows(o, row, mean.to(F), staging, copy)
        if lse is not None:
            pv.store(lse.tile(row, ROWS), (top + pv.log2(total)) * math.log(2))


@pv.kernel
def forward(
    q: pv.In[F, B, SQ, H * G, D],
    k: pv.In[F, B, SK, H, D],
    v: pv.In[F, B, SK, H, D],
    o: pv.Out[F, B, SQ, H * G, D],
    lse: pv.Out[pv.f32, B, H * G, SQ] | None,
    scale: pv.f32,
    left: pv.i32,
    right: pv.i32,
    section: pv.i32 = 8,
    WINDOW: pv.Const = False,
    HEADS: pv.Const = 1,
    BLOCKS: pv.Const = 1,
    GROUPS: pv.Const = 2,
    WIDTH: pv.Const = 128 if D < 256 else 64,
    KS: pv.Const = 2,
    VS: pv.Const = 2,
    HELD: pv.Const = D < 256,
    STAGED: pv.Const = D < 256,
    OVERLAP: pv.Const = True,
    SKEW: pv.Const = True,
    DYNAMIC: pv.Const = True,
):
    """A cluster of HEADS heads, or of BLOCKS blocks of queries, fetches each key once."""

    def keys_of(i):
        return lambda j: sees(j - SK - (i - SQ), left, right, WINDOW)

    pv.requires(scale > 0 and left >= 0 and right >= 0 and G % HEADS == 0)
    pv.tag(q, lambda b, i, h, c: pv.Tag(b=b, query=i, head=h, group=h // G, c=c))
    pv.tag(k, lambda b, j, g, c: pv.Tag(b=b, key=j, group=g, c=c))
    pv.tag(v, lambda b, j, g, d: pv.Tag(b=b, key=j, group=g, d=d))
    pv.ensures(
        o,
        lambda b, i, h, d: [
            pv.Tag(b=b, query=i, head=h, key=j, d=d) for j in range(SK) if keys_of(i)(j)
        ],
    )
    pv.ensures(o, lambda b, i, h, d: [pv.Tag(c=c) for c in range(D)], inner=True)
    if lse is not None:
        pv.ensures(
            lse,
            lambda b, h, i: [pv.Tag(b=b, query=i, head=h, key=j) for j in range(SK) if keys_of(i)(j)],
        )
        pv.ensures(lse, lambda b, h, i: [pv.Tag(c=c) for c in range(D)], inner=True)

    tiling = GROUPS, WIDTH, KS, VS, HELD, STAGED, OVERLAP, SKEW
    height = GROUPS * ROWS
    spans = pv.cdiv(SQ, BLOCKS * height)
    band = band_of_keys(SQ, SK, left, right, WINDOW)
    for b, kv, g, item in pv.grid(
        B, H, G, spans * BLOCKS, persistent=True, schedule="dynamic" if DYNAMIC else None, group=section,
        cluster=(1, 1, HEADS, BLOCKS),
    ):
        h = kv * G + g
        span = (spans - 1 - item // BLOCKS) * BLOCKS * height  # The longest first.
        attend(
            q[b, :, h], k[b, :, kv], v[b, :, kv], o[b, :, h], None if lse is None else lse[b, h],
            scale, band, span + item % BLOCKS * height, (span, BLOCKS * height), tiling,
            2 if HEADS > 1 else 3 if BLOCKS > 1 else None,
        )


@pv.kernel
def forward_packed(
    q: pv.In[F, SQ, H * G, D],
    k: pv.In[F, SK, H, D],
    v: pv.In[F, SK, H, D],
    cu_q: pv.In[pv.i32, B + 1],
    cu_k: pv.In[pv.i32, B + 1],
    o: pv.Out[F, SQ, H * G, D],
    lse: pv.Out[pv.f32, H * G, SQ] | None,
    scale: pv.f32,
    left: pv.i32,
    right: pv.i32,
    WINDOW: pv.Const = False,
    HEADS: pv.Const = 1,
):
    sequences = pv.offsets(cu_q, SQ)
    pv.offsets(cu_k, SK)

    def terms(i, tag):
        b = sequences.find(i)
        return [
            tag(j)
            for j in range(cu_k[b], cu_k[b + 1])
            if sees(j - cu_k[b + 1] - (i - cu_q[b + 1]), left, right, WINDOW)
        ]

    pv.requires(scale > 0 and left >= 0 and right >= 0 and G % HEADS == 0)
    pv.tag(q, lambda i, h, c: pv.Tag(query=i, head=h, group=h // G, c=c))
    pv.tag(k, lambda j, g, c: pv.Tag(key=j, group=g, c=c))
    pv.tag(v, lambda j, g, d: pv.Tag(key=j, group=g, d=d))
    pv.ensures(o, lambda i, h, d: terms(i, lambda j: pv.Tag(query=i, head=h, key=j, d=d)))
    pv.ensures(o, lambda i, h, d: [pv.Tag(c=c) for c in range(D)], inner=True)
    if lse is not None:
        pv.ensures(lse, lambda h, i: terms(i, lambda j: pv.Tag(query=i, head=h, key=j)))
        pv.ensures(lse, lambda h, i: [pv.Tag(c=c) for c in range(D)], inner=True)

    tiling = 2, 128 if D < 256 else 64, 2, 2, D < 256, D < 256, True, True
    height = 2 * ROWS
    tiles = sequences.tiles(height)
    for kv, g, item in pv.grid(
        H, G, tiles, persistent=True, schedule="dynamic", group=G // HEADS, cluster=(1, HEADS, 1)
    ):
        b, block = sequences.tile(tiles - 1 - item, height)
        q0, q1, k0, k1 = cu_q[b], cu_q[b + 1], cu_k[b], cu_k[b + 1]
        h, first = kv * G + g, block * height
        if first >= q1 - q0:
            continue
        attend(
            q[q0:q1, h], k[k0:k1, kv], v[k0:k1, kv], o[q0:q1, h], None if lse is None else lse[h, q0:q1],
            scale, band_of_keys(q1 - q0, k1 - k0, left, right, WINDOW), first, (first, height), tiling,
            1 if HEADS > 1 else None,
        )

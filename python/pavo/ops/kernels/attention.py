"""Attention on a dense batch, in the notation of `bands.py`."""

import math

import pavo as pv

from .bands import (
    LOG2_E,
    ROWS,
    SK,
    SQ,
    B,
    D,
    F,
    G,
    H,
    band_of_keys,
    declare_staging,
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
def forward_tiling():
    """Warpgroups, keys a step, and stages of keys and of values."""
    return (3, 96, 3, 3) if D == 64 else (2, 128, 2, 3) if D == 128 else (2, 80, 2, 2)


@pv.inline
def forward_height():
    return forward_tiling()[0] * ROWS


@pv.inline
def attend(inputs, outputs, scale, band, first, multicast):
    """The queries of one head from `first` on."""
    (q, k, v), (o, lse) = inputs, outputs
    groups, width, k_stages, v_stages = forward_tiling()
    queries, keys, values = ring(1, groups * ROWS), ring(k_stages, width), ring(v_stages, width)
    staging = declare_staging(groups)
    start, steps = reach(band, first, groups * ROWS, len(k), width)

    with loading_role(groups, lean=D < 256):
        send(queries, q, first)
        send(keys, k, start, multicast)
        for step in range(1, steps):
            send(keys, k, start + step * width, multicast)
            send(values, v, start + (step - 1) * width, multicast)
        send(values, v, start + (steps - 1) * width, multicast)

    with math_role(groups, lean=D < 256) as copy:
        row, factor = first + ROWS * copy, scale * LOG2_E
        query, in_registers = own_rows(queries, copy), D < 256
        if in_registers:
            query = pv.load(query)
            queries.release()
        top, total = pv.full((ROWS,), FLOOR, pv.f32), pv.zeros((ROWS,))
        acc = pv.zeros((ROWS, D))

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

        if not in_registers:
            queries.release()
        acc = pv.wgmma(p, values.wait().data, acc)
        pv.wgmma_wait(0)
        values.release()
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
    section: pv.i32,
    WINDOW: pv.Const = False,
    HEADS: pv.Const = 1,
):
    """A cluster of HEADS heads fetches each key once.

    The clusters of a `section` of heads run together, so that their keys stay in L2.
    """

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
            lambda b, h, i: [
                pv.Tag(b=b, query=i, head=h, key=j) for j in range(SK) if keys_of(i)(j)
            ],
        )
        pv.ensures(lse, lambda b, h, i: [pv.Tag(c=c) for c in range(D)], inner=True)

    height = forward_height()
    blocks = pv.cdiv(SQ, height)
    band = band_of_keys(SQ, SK, left, right, WINDOW)
    for b, kv, g, item in pv.grid(
        B,
        H,
        G,
        blocks,
        persistent=True,
        schedule="dynamic",
        group=section,
        cluster=(1, 1, HEADS, 1),
    ):
        h, first = kv * G + g, (blocks - 1 - item) * height  # The longest first.
        inputs = q[b, :, h], k[b, :, kv], v[b, :, kv]
        outputs = o[b, :, h], None if lse is None else lse[b, h]
        attend(inputs, outputs, scale, band, first, 2 if HEADS > 1 else None)

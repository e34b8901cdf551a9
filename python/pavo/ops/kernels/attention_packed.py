"""Attention and its gradients on sequences packed end to end, in the notation of `bands.py`."""

import pavo as pv

from .attention import attend, forward_height
from .bands import SK, SQ, B, D, F, G, H, band_of_keys, band_of_queries, sees
from .gradient_sums import KEY_HEIGHT, STATS, query_height, sum_over_keys, sum_over_queries


@pv.inline
def describe(q, k, v, cu_q, cu_k, left, right, windowed):
    """Returns the sequences of queries and of keys, and what each query sees."""
    queries, keys = pv.offsets(cu_q, SQ), pv.offsets(cu_k, SK)
    pv.requires(left >= 0 and right >= 0)
    pv.tag(q, lambda i, h, c: pv.Tag(query=i, head=h, group=h // G, c=c))
    pv.tag(k, lambda j, g, c: pv.Tag(key=j, group=g, c=c))
    pv.tag(v, lambda j, g, d: pv.Tag(key=j, group=g, d=d))

    def visible(b, i, j):
        return sees(j - cu_k[b + 1] - (i - cu_q[b + 1]), left, right, windowed)

    def over_keys(i, tag):
        b = queries.find(i)
        return [tag(j) for j in range(cu_k[b], cu_k[b + 1]) if visible(b, i, j)]

    def over_queries(j, g, tag):
        b, heads = keys.find(j), range(g * G, (g + 1) * G)
        return [tag(i, h) for h in heads for i in range(cu_q[b], cu_q[b + 1]) if visible(b, i, j)]

    return queries, keys, over_keys, over_queries


@pv.inline
def tag_gradient(do, stats):
    pv.tag(do, lambda i, h, d: pv.Tag(query=i, head=h, group=h // G, d=d))
    pv.tag(stats, lambda i, h, e: pv.Tag(query=i, head=h))


@pv.kernel
def forward(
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
    pv.requires(scale > 0 and G % HEADS == 0)
    queries, _, over_keys, _ = describe(q, k, v, cu_q, cu_k, left, right, WINDOW)
    pv.ensures(o, lambda i, h, d: over_keys(i, lambda j: pv.Tag(query=i, head=h, key=j, d=d)))
    pv.ensures(o, lambda i, h, d: [pv.Tag(c=c) for c in range(D)], inner=True)
    if lse is not None:
        pv.ensures(lse, lambda h, i: over_keys(i, lambda j: pv.Tag(query=i, head=h, key=j)))
        pv.ensures(lse, lambda h, i: [pv.Tag(c=c) for c in range(D)], inner=True)

    height = forward_height()
    tiles = queries.tiles(height)
    for kv, g, item in pv.grid(
        H, G, tiles, persistent=True, schedule="dynamic", group=G // HEADS, cluster=(1, HEADS, 1)
    ):
        b, block = queries.tile(tiles - 1 - item, height)
        q0, q1, k0, k1 = cu_q[b], cu_q[b + 1], cu_k[b], cu_k[b + 1]
        h, first = kv * G + g, block * height
        if first >= q1 - q0:
            continue
        inputs = q[q0:q1, h], k[k0:k1, kv], v[k0:k1, kv]
        outputs = o[q0:q1, h], None if lse is None else lse[h, q0:q1]
        band = band_of_keys(q1 - q0, k1 - k0, left, right, WINDOW)
        attend(inputs, outputs, scale, band, first, 1 if HEADS > 1 else None)


@pv.kernel
def query_gradients(
    q: pv.In[F, SQ, H * G, D],
    k: pv.In[F, SK, H, D],
    v: pv.In[F, SK, H, D],
    cu_q: pv.In[pv.i32, B + 1],
    cu_k: pv.In[pv.i32, B + 1],
    do: pv.In[F, SQ, H * G, D],
    stats: pv.In[pv.f32, SQ, H * G, STATS],
    dq: pv.Out[F, SQ, H * G, D],
    scale: pv.f32,
    left: pv.i32,
    right: pv.i32,
    WINDOW: pv.Const = False,
):
    queries, _, over_keys, _ = describe(q, k, v, cu_q, cu_k, left, right, WINDOW)
    tag_gradient(do, stats)
    pv.ensures(dq, lambda i, h, c: over_keys(i, lambda j: pv.Tag(query=i, head=h, key=j, c=c)))
    pv.ensures(dq, lambda i, h, _: [pv.Tag(c=c) for c in range(D)], inner=True)
    pv.ensures(dq, lambda i, h, _: [pv.Tag(d=d) for d in range(D)], inner=True)

    height = query_height()
    tiles = queries.tiles(height)
    for kv, g, item in pv.grid(H, G, tiles, persistent=True, schedule="dynamic", group=G):
        b, block = queries.tile(tiles - 1 - item, height)
        q0, q1, k0, k1 = cu_q[b], cu_q[b + 1], cu_k[b], cu_k[b + 1]
        h, first = kv * G + g, block * height
        if first >= q1 - q0:
            continue
        inputs = q[q0:q1, h], k[k0:k1, kv], v[k0:k1, kv], do[q0:q1, h], stats[q0:q1, h]
        band = band_of_keys(q1 - q0, k1 - k0, left, right, WINDOW)
        sum_over_keys(inputs, dq[q0:q1, h], scale, band, first)


@pv.kernel
def key_gradients(
    q: pv.In[F, SQ, H * G, D],
    k: pv.In[F, SK, H, D],
    v: pv.In[F, SK, H, D],
    cu_q: pv.In[pv.i32, B + 1],
    cu_k: pv.In[pv.i32, B + 1],
    do: pv.In[F, SQ, H * G, D],
    stats: pv.In[pv.f32, SQ, H * G, STATS],
    dk: pv.Out[F, SK, H, D] | None,
    dv: pv.Out[F, SK, H, D] | None,
    scale: pv.f32,
    left: pv.i32,
    right: pv.i32,
    WINDOW: pv.Const = False,
):
    _, keys, _, over_queries = describe(q, k, v, cu_q, cu_k, left, right, WINDOW)
    tag_gradient(do, stats)
    if dk is not None:
        pv.ensures(
            dk, lambda j, g, c: over_queries(j, g, lambda i, h: pv.Tag(query=i, head=h, key=j, c=c))
        )
        pv.ensures(dk, lambda j, g, _: [pv.Tag(c=c) for c in range(D)], inner=True)
        pv.ensures(dk, lambda j, g, _: [pv.Tag(d=d) for d in range(D)], inner=True)
    if dv is not None:
        pv.ensures(
            dv, lambda j, g, d: over_queries(j, g, lambda i, h: pv.Tag(query=i, head=h, key=j, d=d))
        )
        pv.ensures(dv, lambda j, g, _: [pv.Tag(c=c) for c in range(D)], inner=True)

    for kv, item in pv.grid(H, keys.tiles(KEY_HEIGHT), persistent=True, schedule="dynamic"):
        b, block = keys.tile(item, KEY_HEIGHT)
        q0, q1, k0, k1 = cu_q[b], cu_q[b + 1], cu_k[b], cu_k[b + 1]
        first = block * KEY_HEIGHT
        if first >= k1 - k0:
            continue
        inputs = q[q0:q1], k[k0:k1, kv], v[k0:k1, kv], do[q0:q1], stats[q0:q1]
        outputs = [None if each is None else each[k0:k1, kv] for each in (dk, dv)]
        band = band_of_queries(q1 - q0, k1 - k0, left, right, WINDOW)
        sum_over_queries(inputs, outputs, scale, band, first, kv * G)

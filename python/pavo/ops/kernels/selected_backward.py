"""The gradients of selected attention, in the notation of `selection.py`.

`dk` and `dv` sum over the tokens that chose a key, so they always need the inverse lists. `dq`
comes from the same launch in parts or, if there are WARPS for it, from a query-major launch.
"""

import pavo as pv

from .bands import ROWS, D, F, G, H
from .gradient_sums import STATS
from .lists import COPIES, declare_parts, over_parts
from .piece_gradients import add_query_parts, add_shares, shares_of_key, sum_over_listed_queries
from .query_major import over_chosen_keys, sum_over_chosen_keys
from .selection import TOP, WIDTH, B, T, has_scores, invert, tag_operands


@pv.inline
def query_statistics(o, do, lse):
    """Each query's log-sum-exp and mean dp, as `gradient_sums.STATS` describes."""
    stats = pv.scratch(pv.f32, (T, H, G, STATS))
    pv.tag(o, lambda t, h, g, d: pv.Tag(query=t, head=h, member=g, d=d))
    pv.tag(do, lambda t, h, g, d: pv.Tag(query=t, head=h, member=g, d=d))
    pv.tag(lse, lambda h, g, t: pv.Tag(query=t, head=h, member=g))
    pv.ensures(stats, lambda t, h, g, e: pv.Tag(query=t, head=h, member=g))
    pv.ensures(stats, lambda t, h, g, e: [pv.Tag(d=d) for d in range(D) if e % 2 == 1])
    with pv.launch("query_statistics", warps=8):
        rows = 8192 // D
        for item, h, g in pv.grid(pv.cdiv(T, rows), H, G):
            corner = item * rows, 0
            outputs, grads = [pv.load(x[:, h, g].tile(corner, (rows, D))) for x in (o, do)]
            mean = pv.sum(outputs.to(pv.f32) * grads, axis=1)
            log = pv.load(lse[h, g].tile(corner[0], rows))
            pair = pv.where(pv.arange(STATS)[None, :] % 2 == 0, log[:, None], mean[:, None])
            pv.store(stats[:, h, g].tile(corner, (rows, STATS)), pair)
    return stats


@pv.inline
def declare_shares(lists, keys_of, pad):
    """What each warpgroup of each tile adds to `dk` and `dv`, for each head of queries."""
    k_shares = pv.scratch(F, (H, G, COPIES * lists.tiles, WIDTH, D))
    v_shares = pv.scratch(F, (H, G, COPIES * lists.tiles, WIDTH, D))
    pv.tag(lists.row, lambda h, r: pv.Tag(position=r))

    def promise(shares, tag):
        def terms(h, g, share, row, column):
            tile = share // COPIES
            start, stop = keys_of(h, tile)
            return [
                tag(r, lists.row[h, r], h, g, start + row, column)
                for r in range(tile * pad, tile * pad + lists.size[h, tile])
                if r // ROWS % COPIES == share % COPIES
                if start + row <= lists.row[h, r] and start + row < stop
            ]

        pv.writes(shares, lambda h, g, share, *_: lists.size[h, share // COPIES] > 0)
        pv.tag(shares, lambda h, g, x, row, c: pv.Tag(of=h, by=g, share=x, row=row, column=c))
        pv.ensures(shares, terms)

    promise(
        k_shares, lambda r, t, h, g, j, c: pv.Tag(position=r, query=t, head=h, member=g, key=j, c=c)
    )
    promise(
        v_shares, lambda r, t, h, g, j, d: pv.Tag(position=r, query=t, head=h, member=g, key=j, d=d)
    )
    has_scores(k_shares, with_gradient=True)
    has_scores(v_shares)
    return k_shares, v_shares


@pv.inline
def declare_query_parts(lists, pad, seen, dq):
    def added(t, h, g, c):
        return over_parts(lists, h, t, lambda p: pv.Tag(query=t, head=h, member=g, part=p, c=c))

    q_parts = pv.scratch(F, (H, G, lists.tiles * pad, D))
    declare_parts(
        lists,
        pad,
        seen,
        q_parts,
        lambda t, h, g, c: pv.Tag(query=t, head=h, member=g, c=c),
        lambda t, h, g, j, c: pv.Tag(query=t, head=h, member=g, key=j, c=c),
    )
    has_scores(q_parts, with_gradient=True)
    pv.ensures(dq, added)
    return q_parts


@pv.program
def backward(
    q: pv.In[F, T, H, G, D],
    k: pv.In[F, T, H, D],
    v: pv.In[F, T, H, D],
    chosen: pv.In[pv.i32, H, T, TOP],
    cu: pv.In[pv.i32, B + 1],
    o: pv.In[F, T, H, G, D],
    lse: pv.In[pv.f32, H, G, T],
    do: pv.In[F, T, H, G, D],
    dq: pv.Out[F, T, H, G, D],
    dk: pv.Out[F, T, H, D],
    dv: pv.Out[F, T, H, D],
    scale: pv.f32,
    BLOCK: pv.Const = 64,
    PAD: pv.Const = 1024,
    WARPS: pv.Const = 0,
):
    tag_operands(q, k, v)
    inputs = q, k, v, do, query_statistics(o, do, lse)
    sequences, lists, keys_of, seen = invert(chosen, cu, BLOCK, PAD)
    shares = declare_shares(lists, keys_of, PAD)
    q_parts = None if WARPS else declare_query_parts(lists, PAD, seen, dq)
    with pv.launch("sum_over_listed_queries"):
        sum_over_listed_queries(inputs, lists, keys_of, shares + (q_parts,), scale, PAD)

    def over_shares(j, h, c):
        numbers, row = shares_of_key(cu, sequences, lists, h, j, BLOCK)
        return [pv.Tag(of=h, by=g, share=x, row=row, column=c) for g in range(G) for x in numbers]

    pv.ensures(dk, over_shares)
    pv.ensures(dv, over_shares)
    with pv.launch("add_shares"):
        add_shares(shares, (cu, sequences, lists), (dk, dv), BLOCK)

    if WARPS:
        terms = over_chosen_keys(chosen, cu, sequences, BLOCK)
        pv.ensures(
            dq,
            lambda t, h, g, c: terms(
                t, h, lambda s, j: pv.Tag(query=t, head=h, member=g, choice=s, key=j, c=c)
            ),
        )
        has_scores(dq, with_gradient=True)
        with pv.launch("sum_over_chosen_keys", warps=WARPS):
            sum_over_chosen_keys(inputs, (chosen, cu, sequences), dq, scale, BLOCK, WARPS)
    else:
        with pv.launch("add_query_parts"):
            add_query_parts(q_parts, lists, dq, scale)

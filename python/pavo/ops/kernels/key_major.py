"""Selected attention in the order of Flash Sparse Attention, in the notation of `selection.py`.

A block keeps one piece of keys, and gathers the queries that chose it. So the tensor cores are full
whatever G is. The price is a partial result for each part, which a second launch merges.
"""

import pavo as pv

from .bands import LOG2_E, ROWS, D, F, G, H
from .lists import (
    COPIES,
    HEIGHT,
    add_parts,
    declare_parts,
    gather,
    over_parts,
    own_steps,
    piece_ring,
    places_of,
    send_piece,
    tokens_at,
)
from .products import pass_over
from .selection import FLOOR, TOP, WIDTH, B, T, has_scores, invert, tag_operands


@pv.inline
def attend_to_pieces(operands, lists, keys_of, outputs, scale, pad):
    (q, k, v), (parts, logs) = operands, outputs
    pieces = piece_ring(2 if D < 256 else 1)
    queries = pv.pipe(3, data=pv.shared(F, (HEIGHT, D), swizzle=128))
    staging = pv.shared(F, (COPIES, ROWS, D), swizzle=128)
    staged_logs = pv.shared(pv.f32, (COPIES, ROWS))

    for h, g, tile in pv.grid(H, G, lists.tiles, persistent=True, schedule="dynamic"):
        size = lists.size[h, tile]
        if size == 0:
            continue
        start, stop = keys_of(h, tile)
        with pv.role("load", warps=4):
            send_piece(pieces, k[:, h], v[:, h], start, stop)
            for first in range(0, size, HEIGHT):
                tokens, is_used = tokens_at(lists, h, tile, pad, first + pv.arange(HEIGHT)[:, None])
                gather(queries.acquire().data, q[:, h, g], tokens, is_used)
                queries.commit()

        with pv.role("math", warps=4, copies=COPIES) as copy:
            piece, (own, steps) = pieces.wait(), own_steps(size, copy)
            for step in range(own):
                first = step * HEIGHT + ROWS * copy
                query = queries.wait().data.tile((ROWS * copy, 0), (ROWS, D))
                scores = pv.wgmma(query, piece.keys.T)
                tokens, _ = tokens_at(lists, h, tile, pad, first + pv.arange(ROWS))
                seen = pv.maximum(pv.minimum(tokens + 1, stop) - start, 0)
                is_seen = pv.arange(WIDTH)[None, :] < pv.minimum(seen, WIDTH)[:, None]
                pv.wgmma_wait()
                queries.release()

                scores = pv.where(is_seen, scores * (scale * LOG2_E), -pv.inf)
                top = pv.maximum(pv.max(scores, axis=1), FLOOR)
                weights = pv.exp2(scores - top[:, None])
                acc = pv.wgmma(weights.to(F), piece.values)
                total = pv.maximum(pv.sum(weights, axis=1), 1e-30)
                pv.tma_store_wait()
                pv.sync()
                pv.wgmma_wait()
                pv.store(staged_logs[copy], top + pv.log2(total))
                pv.store(staging[copy], acc * (1 / total)[:, None])
                pv.sync()
                position = tile * pad + first
                pv.tma_store(parts[h, g].tile((position, 0), (ROWS, D)), staging[copy])
                pv.tma_store(logs[h, g].tile(position, ROWS), staged_logs[copy])
            pass_over(queries, steps - own)
            pieces.release()


@pv.inline
def merge_parts(parts, logs, lists, o, lse):
    height, count = 1024 // D, lists.place.shape[2]
    for h, g, item in pv.grid(H, G, pv.cdiv(T, height)):
        tokens = height * item + pv.arange(height)[:, None]

        def logs_at(place):
            return pv.load(logs[h, g, place], mask=place >= 0, other=-pv.inf)

        def logs_from(first):
            return logs_at(places_of(lists, h, tokens, first + pv.arange(16)[None, :]))

        top, total = pv.full((height, 1), FLOOR, pv.f32), pv.zeros((height, 1))
        for first in range(0, count, 16):
            top = pv.maximum(top, pv.max(logs_from(first), axis=1, keepdims=True))
        for first in range(0, count, 16):
            total += pv.sum(pv.exp2(logs_from(first) - top), axis=1, keepdims=True)
        log = top + pv.log2(pv.maximum(total, 1e-30))
        pv.store(lse[h, g, tokens], log, mask=tokens < T)
        acc = add_parts(parts[h, g], lists, h, tokens, lambda place: pv.exp2(logs_at(place) - log))
        pv.store(o[:, h, g].tile((height * item, 0), acc.shape), acc)


@pv.program
def forward(
    q: pv.In[F, T, H, G, D],
    k: pv.In[F, T, H, D],
    v: pv.In[F, T, H, D],
    chosen: pv.In[pv.i32, H, T, TOP],
    cu: pv.In[pv.i32, B + 1],
    o: pv.Out[F, T, H, G, D],
    lse: pv.Out[pv.f32, H, G, T],
    scale: pv.f32,
    BLOCK: pv.Const = 64,
    PAD: pv.Const = 1024,
):
    """`lse` is in base 2."""
    tag_operands(q, k, v)
    _, lists, keys_of, seen = invert(chosen, cu, BLOCK, PAD)

    parts = pv.scratch(F, (H, G, lists.tiles * PAD, D))
    logs = pv.scratch(pv.f32, (H, G, lists.tiles * PAD))
    declare_parts(
        lists,
        PAD,
        seen,
        parts,
        lambda t, h, g, d: pv.Tag(query=t, head=h, member=g, d=d),
        lambda t, h, g, j, d: pv.Tag(query=t, head=h, member=g, key=j, d=d),
    )
    declare_parts(
        lists,
        PAD,
        seen,
        logs,
        lambda t, h, g: pv.Tag(query=t, head=h, member=g),
        lambda t, h, g, j: pv.Tag(query=t, head=h, member=g, key=j),
    )
    has_scores(parts)
    with pv.launch("attend_to_pieces"):
        attend_to_pieces((q, k, v), lists, keys_of, (parts, logs), scale, PAD)

    def merged(t, h, g, d):
        return over_parts(lists, h, t, lambda p: pv.Tag(query=t, head=h, member=g, part=p, d=d))

    def merged_log(h, g, t):
        return over_parts(lists, h, t, lambda p: pv.Tag(query=t, head=h, member=g, part=p))

    pv.ensures(o, merged)
    pv.ensures(lse, merged_log)
    with pv.launch("merge_parts"):
        merge_parts(parts, logs, lists, o, lse)

"""The launches of `selected_backward.py` that work in key-major order, as `lists.py` describes."""

import pavo as pv

from .bands import LOG2_E, ROWS, D, F, G, H, store_rows
from .gradient_sums import STATS
from .lists import (
    COPIES,
    HEIGHT,
    add_parts,
    gather,
    own_steps,
    piece_ring,
    send_piece,
    tokens_at,
)
from .products import pass_over
from .selection import WIDTH, T, piece_number, pieces_in

SPAN = min(D, 128)  # The columns of the gradients for which a warpgroup has registers.


@pv.inline
def sum_over_listed_queries(inputs, lists, keys_of, outputs, scale, pad):
    """Each warpgroup's share of a piece's `dk` and `dv`, and the parts of `dq` unless None.

    The scores are transposed, so that they can be left operands from registers.
    """
    (q, k, v, do, stats), (k_shares, v_shares, q_parts) = inputs, outputs
    pieces = piece_ring(1)
    queries, grads = [pv.shared(F, (HEIGHT, D), swizzle=128) for _ in (q, do)]
    ring = pv.pipe(2, queries=queries, grads=grads, stats=pv.shared(pv.f32, (HEIGHT, STATS)))
    staging = pv.shared(F, (COPIES, ROWS, SPAN), swizzle=128)
    slopes = None if q_parts is None else pv.shared(F, (COPIES, WIDTH, ROWS), swizzle=128)

    for h, g, tile, half in pv.grid(
        H, G, lists.tiles, D // SPAN, persistent=True, schedule="dynamic"
    ):
        size, column = lists.size[h, tile], half * SPAN if D > SPAN else 0
        if size == 0:
            continue
        start, stop = keys_of(h, tile)
        with pv.role("load", warps=4, registers=56):

            def send_queries(step):
                offsets = step * HEIGHT + pv.arange(HEIGHT)[:, None]
                for_rows, for_stats = [tokens_at(lists, h, tile, pad, offsets) for _ in (0, 1)]
                slot = ring.acquire()
                gather(slot.queries, q[:, h, g], *for_rows)
                gather(slot.grads, do[:, h, g], *for_rows)
                gather(slot.stats, stats[:, h, g], *for_stats)
                ring.commit()

            send_queries(0)
            send_piece(pieces, k[:, h], v[:, h], start, stop)
            for step in range(1, pv.cdiv(size, HEIGHT)):
                send_queries(step)

        with pv.role("math", warps=4, copies=COPIES, registers=224) as copy:

            def spanned(rows):
                return rows.tile((0, column), (ROWS, SPAN))

            def stat(slot, which):
                return pv.load(slot.stats[:, which].tile(ROWS * copy, ROWS))[None, :]

            def store(target, row, values):
                store_rows(target, row, values.to(F), staging, copy, column)

            piece, (own, steps) = pieces.wait(), own_steps(size, copy)
            k_sums, v_sums = pv.zeros((WIDTH, SPAN)), pv.zeros((WIDTH, SPAN))
            for step in range(own):
                first, slot = step * HEIGHT + ROWS * copy, ring.wait()
                query, grad = [
                    x.tile((ROWS * copy, 0), (ROWS, D)) for x in (slot.queries, slot.grads)
                ]
                scores = pv.wgmma(piece.keys, query.T)
                tokens, _ = tokens_at(lists, h, tile, pad, first + pv.arange(ROWS)[None, :])
                j = start + pv.arange(WIDTH)[:, None]
                pv.wgmma_wait()
                is_seen = pv.where(j < stop, j, T).to(pv.i32) <= tokens
                scores = pv.where(is_seen, scores * (scale * LOG2_E) - stat(slot, 0), -pv.inf)
                dp = pv.wgmma(piece.values, grad.T)
                p = pv.exp2(scores)
                pv.wgmma_wait()
                ds = (p * (dp - stat(slot, 1))).to(F)
                if q_parts is not None:
                    pv.store(slopes[copy], ds)
                v_sums = pv.wgmma(p.to(F), spanned(grad), v_sums)
                if q_parts is None:
                    k_sums = pv.wgmma(ds, spanned(query), k_sums)
                else:
                    pv.sync()
                    k_sums = pv.wgmma(slopes[copy], spanned(query), k_sums)
                    pv.wgmma_wait(1)
                    part = pv.wgmma(slopes[copy].T, spanned(piece.keys))
                pv.wgmma_wait(0 if q_parts is None else 1)
                ring.release()
                if q_parts is not None:
                    pv.wgmma_wait()
                    store(q_parts[h, g], tile * pad + first, part)
            pass_over(ring, steps - own)
            pieces.release()
            store(k_shares[h, g, COPIES * tile + copy], 0, k_sums * scale)
            store(v_shares[h, g, COPIES * tile + copy], 0, v_sums)


@pv.inline
def add_query_parts(parts, lists, dq, scale):
    height = 1024 // D
    for h, g, item in pv.grid(H, G, pv.cdiv(T, height)):
        tokens = height * item + pv.arange(height)[:, None]
        acc = add_parts(parts[h, g], lists, h, tokens, lambda _: scale)
        pv.store(dq[:, h, g].tile((height * item, 0), acc.shape), acc)


@pv.inline
def add_shares(shares, selection, outputs, block):
    """`dk` and `dv` are the sums of the shares of a piece's tiles, for all the group's heads."""
    (cu, sequences, lists), height = selection, 1024 // D
    columns = pv.arange(D)[None, :]
    for h, item, band in pv.grid(H, sequences.tiles(block), block // height):
        b, number = sequences.tile(item, block)
        first = cu[b] + number * block + band * height
        if first >= cu[b + 1]:
            continue
        own = item * pieces_in(block) + band * height // WIDTH
        offsets = pv.arange(height)[:, None]
        rows = band * height % WIDTH + offsets
        sums = [pv.zeros((height, D)) for _ in shares]
        for tile in range(lists.first[h, own], lists.first[h, own + 1]):
            for g in range(G):
                for share in [COPIES * tile + copy for copy in pv.static_range(COPIES)]:
                    terms = [pv.load(each[h, g, share, rows, columns]) for each in shares]
                    sums = sums[0] + terms[0], sums[1] + terms[1]
        for x in (0, 1):
            pv.store(
                outputs[x][first + offsets, h, columns], sums[x], mask=first + offsets < cu[b + 1]
            )


@pv.inline
def shares_of_key(cu, sequences, lists, h, j, block):
    """The shares of the tiles that list the tokens for key `j`, and its row in them."""
    b = sequences.find(j)
    number, offset = (j - cu[b]) // block, (j - cu[b]) % block
    own = piece_number(cu, b, number, offset // WIDTH, block)
    return range(COPIES * lists.first[h, own], COPIES * lists.first[h, own + 1]), offset % WIDTH

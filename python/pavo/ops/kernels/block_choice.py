"""Native Sparse Attention's choice of blocks, from the attention that compressed keys are paid.

Entry e of a sequence stands for the WINDOW tokens from `e * STRIDE` on, and a query sees it once
they are all past. A block's score adds up the probabilities of the entries, over the group's heads,
once for each stride that the entry shares with the block.
"""

import pavo as pv

from .bands import LOG2_E, ROWS, D, F, G, H
from .selection import TOP, B, T

ENTRIES, BLOCKS = pv.dims("ENTRIES", "BLOCKS")
FORCED = 3e38


@pv.inline
def score_blocks(inputs, sequences, scores, scale, sizes):
    (q, keys, lse, cu, starts), (window, stride, block) = inputs, sizes
    in_window, in_block = window // stride, block // stride
    count = min(32, (128 - in_window + 1) // in_block)  # The blocks of one step.
    width = pv.cdiv(count * in_block + in_window - 1, 16) * 16
    assert count >= 1, "a block and a window can span at most 128 strides"
    held = pv.shared(F, (width, D), swizzle=128)
    shares = pv.shared(pv.bf16, (width, 32), swizzle=64)

    tiles = sequences.tiles(ROWS)
    for h, item in pv.grid(H, tiles):
        b, tile = sequences.tile(tiles - 1 - item, ROWS)
        if tile * ROWS >= cu[b + 1] - cu[b]:
            continue
        first_stride = pv.arange(width)[:, None] - in_window + 1
        strides = pv.arange(32)[None, :] * in_block
        shared = pv.minimum(first_stride + in_window, strides + in_block)
        shared -= pv.maximum(first_stride, strides)
        overlaps = (strides < first_stride + in_window) & (first_stride < strides + in_block)
        pv.store(shares, pv.where(overlaps, shared.to(pv.f32), 0.0))

        own = tile * ROWS + pv.arange(ROWS)[:, None]
        tokens, columns = cu[b] + own, pv.arange(D)[None, :]
        is_token = tokens < cu[b + 1]
        for first in range(0, (tile * ROWS + ROWS - 1) // block + 1, count):
            e = first * in_block + first_stride
            pv.sync()
            is_entry = (e >= 0) & (e * stride + window <= cu[b + 1] - cu[b])
            pv.store(held, pv.load(keys[starts[b] + e, h, columns], mask=is_entry))
            pv.sync()
            e = first * in_block + pv.arange(width)[None, :] - in_window + 1
            is_seen = (e >= 0) & (e * stride + window - 1 <= own)
            paid = pv.zeros((ROWS, width))
            for g in range(G):
                logits = pv.wgmma(pv.load(q[tokens, h, g, columns], mask=is_token), held.T)
                log = pv.load(lse[tokens, h, g], mask=is_token) * LOG2_E
                pv.wgmma_wait()
                paid += pv.exp2(logits * (scale * LOG2_E) - log)
            pooled = pv.wgmma(pv.where(is_seen, paid, 0.0).to(pv.bf16), shares)
            pv.wgmma_wait()
            offsets = pv.arange(32)[None, :]
            is_kept = is_token & (offsets < count) & (first + offsets <= own // block)
            pv.store(scores[h, tokens, first + offsets], pooled, mask=is_kept)


@pv.inline
def keep_best(scores, cu, sequences, chosen, forced, block):
    """Each round takes the best block after the last, and the earliest among equals."""
    for h, item in pv.grid(H, sequences.tiles(4)):
        b, tile = sequences.tile(item, 4)
        if 4 * tile >= cu[b + 1] - cu[b]:
            continue
        tokens = cu[b] + 4 * tile + pv.arange(4)[:, None]
        is_token, own = tokens < cu[b + 1], (tokens - cu[b]) // block
        last, last_number = pv.full((4, 1), 3.4e38, pv.f32), pv.zeros((4, 1), pv.i32)
        for choice in range(TOP):
            best, best_number = pv.full((4, 128), -1.0, pv.f32), pv.zeros((4, 128), pv.i32)
            for first in range(0, (4 * tile + 3) // block + 1, 128):
                number = (first + pv.arange(128)[None, :]).to(pv.i32)
                value = pv.load(scores[h, tokens, number], mask=is_token & (number <= own))
                value = pv.where((number < forced[0]) | (number > own - forced[1]), FORCED, value)
                is_next = (value < last) | ((value == last) & (number > last_number))
                is_better = is_next & (value > best) & (number <= own)
                best = pv.where(is_better, value, best)
                best_number = pv.where(is_better, number, best_number)
            last = pv.max(best, axis=1, keepdims=True)
            last_number = pv.min(
                pv.where(best == last, best_number, 2**31 - 1), axis=1, keepdims=True
            ).to(pv.i32)
            is_found = (last >= 0) & (last_number >= 0) & (last_number <= own)
            pv.store(
                chosen[h, tokens, choice],
                pv.where(is_found, last_number, -1).to(pv.i32),
                mask=is_token,
            )


@pv.program
def choose_blocks(
    q: pv.In[F, T, H, G, D],
    keys: pv.In[F, ENTRIES, H, D],
    lse: pv.In[pv.f32, T, H, G],
    cu: pv.In[pv.i32, B + 1],
    starts: pv.In[pv.i32, B],
    longest: pv.In[pv.u8, BLOCKS],
    chosen: pv.Out[pv.i32, H, T, TOP],
    scale: pv.f32,
    first_blocks: pv.i32,
    last_blocks: pv.i32,
    WINDOW: pv.Const = 32,
    STRIDE: pv.Const = 16,
    BLOCK: pv.Const = 64,
):
    """Sequence b has its entries from `starts[b]` on. `longest` only has a length: any's blocks."""
    sequences = pv.offsets(cu, T)

    def own_block(t):
        return (t - cu[sequences.find(t)]) // BLOCK

    def entries_of(t, number):
        b = sequences.find(t)
        first = max((number * BLOCK - WINDOW) // STRIDE + 1, 0)
        stop = min((number + 1) * BLOCK // STRIDE, (t - cu[b] + 1 - WINDOW) // STRIDE + 1)
        return range(starts[b] + first, starts[b] + stop)

    def paid_to(h, t, number):
        return [pv.Tag(query=t, head=h, entry=entry) for entry in entries_of(t, number)]

    def paid_by_heads(h, t, number):
        return [
            pv.Tag(query=t, head=h, member=g, entry=entry)
            for entry in entries_of(t, number)
            for g in range(G)
        ]

    pv.requires(all(cu[b + 1] - cu[b] <= BLOCKS * BLOCK for b in range(B)))
    pv.requires(all(0 <= starts[b] for b in range(B)))
    pv.requires(all(starts[b] + (cu[b + 1] - cu[b] - WINDOW) // STRIDE < ENTRIES for b in range(B)))
    pv.tag(q, lambda t, h, g, c: pv.Tag(query=t, head=h, member=g, c=c))
    pv.tag(lse, lambda t, h, g: pv.Tag(query=t, head=h, member=g))
    pv.tag(keys, lambda e, h, c: pv.Tag(entry=e, head=h, c=c))

    scores = pv.scratch(pv.f32, (H, T, BLOCKS))
    pv.writes(scores, lambda h, t, number: number <= own_block(t))
    if WINDOW + BLOCK > 2 * STRIDE:
        pv.ensures(scores, paid_to)
        pv.ensures(scores, lambda *_: [pv.Tag(member=g) for g in range(G)], inner=True)
    else:  # A block is one entry, so the sum over the heads is the outermost.
        pv.ensures(scores, paid_by_heads)
    with pv.launch("score_blocks"):
        score_blocks((q, keys, lse, cu, starts), sequences, scores, scale, (WINDOW, STRIDE, BLOCK))

    pv.ensures(
        all(
            -1 <= chosen[h, t, s] <= own_block(t)
            for h in range(H)
            for t in range(T)
            for s in range(TOP)
        )
    )
    with pv.launch("keep_best"):
        keep_best(scores, cu, sequences, chosen, (first_blocks, last_blocks), BLOCK)

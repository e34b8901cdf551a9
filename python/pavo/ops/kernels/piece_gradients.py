"""The launches of `selected_backward.py` that work in the order of `key_major.py`."""

import pavo as pv

from .bands import LOG2_E, ROWS, D, F, G, H
from .gradient_sums import STATS
from .key_major import entries, gather, scatter
from .selection import WIDTH, T, add_parts, fetch_keys, piece_number, pieces_in

SPAN = min(D, 128)  # The columns of the gradients for which a block has registers.


@pv.inline
def sum_over_listed_queries(inputs, lists, keys_of, outputs, scale, pad):
    """One tile's share of a piece's `dk` and `dv`, and the parts of `dq` unless those are None.

    The scores are transposed, so that they can be left operands from registers.
    """
    (q, k, v, do, stats), (k_parts, v_parts, q_parts) = inputs, outputs
    keys, values = [pv.shared(F, (WIDTH, D), swizzle=128) for _ in (k, v)]
    queries, grads = [pv.shared(F, (2, ROWS, D), swizzle=128) for _ in (q, do)]
    numbers = pv.shared(pv.f32, (2, ROWS, STATS))
    slopes = None if q_parts is None else pv.shared(F, (WIDTH, ROWS), swizzle=128)

    for h, g, tile, half in pv.grid(H, G, lists.tiles, D // SPAN):
        if lists.size[h, tile] == 0:
            continue
        (start, stop), read = keys_of(h, tile), entries(lists, h, tile, pad)
        steps, rows = pv.cdiv(lists.size[h, tile], ROWS), pv.arange(ROWS)[:, None]
        first = half * SPAN if D > SPAN else 0

        def own(buffer):
            return buffer.tile((0, first), (len(buffer), SPAN))

        def read_tokens(step):
            return read(lists.row, step, rows), read(lists.row, step, rows)

        def fetch(stage, tokens):
            gather(queries[stage], q[:, h, g], tokens[0])
            gather(grads[stage], do[:, h, g], tokens[0])
            gather(numbers[stage], stats[:, h, g], tokens[1])

        fetch(0, read_tokens(0))
        fetch_keys(keys, k, h, start, stop)
        fetch_keys(values, v, h, start, stop)
        pv.copy_commit()

        k_sums, v_sums = pv.zeros((WIDTH, SPAN)), pv.zeros((WIDTH, SPAN))
        for step in range(steps):
            ahead, stage = read_tokens(step + 1), step % 2
            pv.copy_wait()
            pv.sync()
            if step + 1 < steps:
                fetch((step + 1) % 2, ahead)
            pv.copy_commit()
            scores = pv.wgmma(keys, queries[stage].T)
            dp = pv.wgmma(values, grads[stage].T)
            tokens, _ = read(lists.row, step, pv.arange(ROWS)[None, :])
            j = start + pv.arange(WIDTH)[:, None]
            log, mean = [pv.load(numbers[stage, :, e])[None, :] for e in (0, 1)]
            pv.wgmma_wait(1)
            is_seen = (j <= tokens) & (j < stop)
            p = pv.exp2(pv.where(is_seen, scores * (scale * LOG2_E) - log, -pv.inf))
            v_sums = pv.wgmma(p.to(F), own(grads[stage]), v_sums)
            pv.wgmma_wait(1)
            ds = (p * (dp - mean)).to(F)
            if q_parts is not None:
                pv.store(slopes, ds)
            k_sums = pv.wgmma(ds, own(queries[stage]), k_sums)
            if q_parts is not None:
                pv.sync()
                part = pv.wgmma(slopes.T, own(keys))
            pv.wgmma_wait()
            if q_parts is not None:
                scatter(q_parts[h, g], first, part * scale, own(grads[stage]), lists, read, step)
        pv.store(own(k_parts[h, g, tile]), k_sums * scale)
        pv.store(own(v_parts[h, g, tile]), v_sums)


@pv.inline
def add_query_parts(parts, wanted, dq):
    height = 1024 // D
    for h, g, item in pv.grid(H, G, pv.cdiv(T, height)):
        rows = height * item + pv.arange(height)[:, None]
        acc = add_parts(parts[h, g], wanted[h], rows, lambda *_: 1.0)
        pv.store(dq[:, h, g].tile((height * item, 0), acc.shape), acc)


@pv.inline
def add_tiles(shares, selection, outputs, block):
    """`dk` and `dv` are the sums of the shares of a piece's tiles, for all the group's heads."""
    (cu, sequences, lists), height = selection, 512 // D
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
                sums = [sums[x] + pv.load(shares[x][h, g, tile, rows, columns]) for x in (0, 1)]
        for x in (0, 1):
            pv.store(outputs[x][first + offsets, h, columns], sums[x], mask=first + offsets < cu[b + 1])


@pv.inline
def tiles_of_key(cu, sequences, lists, h, j, block):
    """The tiles that list the tokens for key `j`, and its row in their shares."""
    b = sequences.find(j)
    number, offset = (j - cu[b]) // block, (j - cu[b]) % block
    own = piece_number(cu, b, number, offset // WIDTH, block)
    return range(lists.first[h, own], lists.first[h, own + 1]), offset % WIDTH

"""Selected attention in the order of Flash Sparse Attention, in the notation of `selection.py`.

A block of threads keeps one piece of keys, and gathers the queries that chose it, 64 at a time. So
the tensor cores are full whatever G is. The price is a partial result for each part, to be merged.
"""

import pavo as pv

from .bands import LOG2_E, ROWS, D, F, G, H
from .selection import (
    FLOOR,
    TOP,
    WIDTH,
    B,
    T,
    add_parts,
    fetch_keys,
    has_scores,
    invert,
    is_wanted,
    keys_of_tile,
    pieces_in,
    tag_operands,
)


@pv.inline
def entries(lists, h, tile, pad):
    """Returns a function that gives a step's tokens or parts, and which of them there are."""

    def read(tensor, step, offsets):
        is_used = step * ROWS + offsets < lists.size[h, tile]
        return pv.load(tensor[h, tile * pad + step * ROWS + offsets], mask=is_used), is_used

    return read


@pv.inline
def gather(target, source, tokens_and_mask):
    tokens, is_used = tokens_and_mask
    pv.copy_async(target, source[tokens, pv.arange(target.shape[1])[None, :]], mask=is_used)


@pv.inline
def scatter(target, first, values, staging, lists, read, step):
    """Stores each row at its token and part, in whole lines. The products must be done with `staging`."""
    rows = pv.arange(ROWS)[:, None]
    (tokens, is_used), (parts, _) = read(lists.row, step, rows), read(lists.column, step, rows)
    pv.sync()
    pv.store(staging, values.to(F))
    pv.sync()
    columns = first + pv.arange(values.shape[1])[None, :]
    pv.store(target[tokens, parts, columns], pv.load(staging), mask=is_used)


@pv.inline
def attend_to_pieces(operands, lists, keys_of, outputs, scale, pad):
    (q, k, v), (parts, logs) = operands, outputs
    keys, values = [pv.shared(F, (WIDTH, D), swizzle=128) for _ in (k, v)]
    queries = pv.shared(F, (2, ROWS, D), swizzle=128)

    for h, g, tile in pv.grid(H, G, lists.tiles):
        if lists.size[h, tile] == 0:
            continue
        (start, stop), read = keys_of(h, tile), entries(lists, h, tile, pad)
        steps, rows = pv.cdiv(lists.size[h, tile], ROWS), pv.arange(ROWS)[:, None]
        gather(queries[0], q[:, h, g], read(lists.row, 0, rows))
        fetch_keys(keys, k, h, start, stop)
        fetch_keys(values, v, h, start, stop)
        pv.copy_commit()

        for step in range(steps):
            ahead = read(lists.row, step + 1, rows)
            tokens, is_used = read(lists.row, step, rows)
            places, _ = read(lists.column, step, rows)
            pv.copy_wait()
            pv.sync()
            scores = pv.wgmma(queries[step % 2], keys.T)
            if step + 1 < steps:
                gather(queries[(step + 1) % 2], q[:, h, g], ahead)
            pv.copy_commit()
            pv.wgmma_wait()

            is_seen = pv.arange(WIDTH)[None, :] < pv.minimum(tokens + 1, stop) - start
            scores = pv.where(is_seen, scores * (scale * LOG2_E), -pv.inf)
            top = pv.maximum(pv.max(scores, axis=1, keepdims=True), FLOOR)
            weights = pv.exp2(scores - top)
            acc = pv.wgmma(weights.to(F), values)
            total = pv.maximum(pv.sum(weights, axis=1, keepdims=True), 1e-30)
            pv.store(logs[h, g, tokens, places], top + pv.log2(total), mask=is_used)
            pv.wgmma_wait()
            scatter(parts[h, g], 0, acc * (1 / total), queries[step % 2], lists, read, step)


@pv.inline
def merge_parts(parts, logs, wanted, o, lse):
    height = 1024 // D
    for h, g, item in pv.grid(H, G, pv.cdiv(T, height)):
        rows = height * item + pv.arange(height)[:, None]

        def logs_of(part, is_used):
            return pv.load(logs[h, g, rows, part], mask=is_used, other=-pv.inf)

        def logs_from(first):
            some = first + pv.arange(16)[None, :]
            return logs_of(some, is_wanted(wanted[h], rows, some))

        top, total = pv.full((height, 1), FLOOR, pv.f32), pv.zeros((height, 1))
        for first in range(0, logs.shape[3], 16):
            top = pv.maximum(top, pv.max(logs_from(first), axis=1, keepdims=True))
        for first in range(0, logs.shape[3], 16):
            total += pv.sum(pv.exp2(logs_from(first) - top), axis=1, keepdims=True)
        log = top + pv.log2(pv.maximum(total, 1e-30))
        pv.store(lse[h, g, rows], log, mask=rows < T)

        def weigh(part, is_used):
            return pv.exp2(logs_of(part, is_used) - log)

        acc = add_parts(parts[h, g], wanted[h], rows, weigh)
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
    sequences, wanted, lists, seen = invert(chosen, cu, BLOCK, PAD)
    count = TOP * pieces_in(BLOCK)

    def part_term(h, g, t, j, d):
        return pv.Tag(query=t, head=h, member=g, key=j, d=d)

    parts, logs = pv.scratch(F, (H, G, T, count, D)), pv.scratch(pv.f32, (H, G, T, count))
    for each in (parts, logs):
        pv.writes(each, lambda h, g, t, part, *_: wanted[h, t, part] >= 0)
        pv.tag(each, lambda h, g, t, part, *_: pv.Tag(part=part))
        has_scores(each)
    pv.ensures(parts, lambda h, g, t, p, d: pv.Tag(query=t, head=h, member=g, d=d))
    pv.ensures(logs, lambda h, g, t, p: pv.Tag(query=t, head=h, member=g))
    pv.ensures(parts, lambda h, g, t, p, d: [part_term(h, g, t, j, d) for j in seen(h, t, p)])
    pv.ensures(
        logs, lambda h, g, t, p: [pv.Tag(query=t, head=h, member=g, key=j) for j in seen(h, t, p)]
    )

    def keys_of(h, tile):
        return keys_of_tile(sequences, cu, lists, h, tile, BLOCK)

    with pv.launch("attend_to_pieces"):
        attend_to_pieces((q, k, v), lists, keys_of, (parts, logs), scale, PAD)

    def over_parts(t, h, tag):
        return [tag(part) for part in range(count) if wanted[h, t, part] >= 0]

    pv.ensures(
        o, lambda t, h, g, d: over_parts(t, h, lambda p: pv.Tag(query=t, head=h, member=g, part=p, d=d))
    )
    pv.ensures(
        lse, lambda h, g, t: over_parts(t, h, lambda p: pv.Tag(query=t, head=h, member=g, part=p))
    )
    with pv.launch("merge_parts"):
        merge_parts(parts, logs, wanted, o, lse)

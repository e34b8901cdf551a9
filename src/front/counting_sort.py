"""The launches of `pv.group_by`, whose results `ir/grouping.h` describes. They are not proved.

The entries are cut into chunks. An entry's position is where its group starts, plus the group's
entries in earlier chunks, plus its rank in its own. So the sort is stable, and repeats exactly.
"""

import pavo as pv

STEP = 128  # The entries that a block ranks at once, one a thread.
MOST_CHUNKS = 256


@pv.inline
def counting_sort(keys, count, pad, groups):
    batched = len(keys.shape) == 3
    batches, (rows, columns) = keys.shape[0] if batched else 1, keys.shape[-2:]
    entries = rows * columns
    chunks = min(pv.cdiv(entries, STEP), MOST_CHUNKS)
    span = pv.cdiv(entries, STEP * MOST_CHUNKS) * STEP

    def of(tensor, b):
        return tensor[b] if batched else tensor

    def key_at(b, n):
        """Or -1, for an entry that is left out."""
        key = pv.load(of(keys, b)[n // columns, n % columns], mask=n < entries, other=-1)
        return pv.where((key >= 0) & (key < count), key, -1).to(pv.i32)

    ranks = pv.scratch(pv.i32, (batches, entries))
    seen = pv.scratch(pv.i32, (batches, chunks, count))
    with pv.launch("rank_entries", warps=STEP // 32):
        recent = pv.shared(pv.i32, (STEP,))
        for b, chunk in pv.grid(batches, chunks):
            thread, counts = pv.thread_id(), seen[b, chunk]
            for g in range(thread, count, STEP):
                counts[g] = 0
            for start in range(chunk * span, min((chunk + 1) * span, entries), STEP):
                key = key_at(b, start + thread)
                pv.sync()
                recent[thread] = key
                rank = pv.load(counts[key], mask=key >= 0)
                pv.sync()
                for other in pv.static_range(STEP - 1):
                    rank += ((recent[other] == key) & (other < thread)).to(pv.i32)
                pv.atomic_add(counts[key], 1, mask=key >= 0)
                pv.store(ranks[b, start + thread], rank.to(pv.i32), mask=key >= 0)

    before = pv.scratch(pv.i32, (batches, chunks, count))
    totals = pv.scratch(pv.i32, (batches, count))
    with pv.launch("add_chunks", warps=8):
        for b, piece in pv.grid(batches, pv.cdiv(count, 8)):
            corner, shape = (0, 8 * piece), (MOST_CHUNKS, 8)
            own = pv.load(seen[b].tile(corner, shape))
            pv.store(before[b].tile(corner, shape), (pv.cumsum(own) - own).to(pv.i32))
            pv.store(totals[b].tile(8 * piece, 8), pv.sum(own, axis=0).to(pv.i32))

    with pv.launch("add_groups", warps=8):
        for b in pv.grid(batches):
            used = 0
            for g in range(0, count + 1, 1024):
                tiles = pv.cdiv(pv.load(totals[b].tile(g, 1024)), pad)
                starts = used + pv.cumsum(tiles) - tiles
                pv.store(of(groups.first, b).tile(g, 1024), starts.to(pv.i32))
                used += pv.sum(tiles)

    with pv.launch("place_entries", warps=8):
        for b, piece in pv.grid(batches, pv.cdiv(max(entries, groups.tiles), 256)):
            n, first = 256 * piece + pv.thread_id(), of(groups.first, b)
            key, position = key_at(b, n), -1
            if key >= 0:
                rank = before[b, n // span, key] + ranks[b, n]
                position = first[key] * pad + rank
                of(groups.row, b)[position] = n // columns
                of(groups.column, b)[position] = n % columns
                if rank % pad == 0:
                    of(groups.group, b)[position // pad] = key
                    of(groups.size, b)[position // pad] = min(totals[b, key] - rank, pad).to(pv.i32)
            if n < entries:
                of(groups.place, b)[n // columns, n % columns] = position.to(pv.i32)
            if first[count] <= n < groups.tiles:
                of(groups.group, b)[n] = -1
                of(groups.size, b)[n] = 0

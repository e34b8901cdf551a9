"""The launches of `scaled_moe.py`. As in `scaled_matmul.py`, each block has its own accumulator."""

import pavo as pv

from .experts import (
    BAND,
    HIDDEN,
    INTER,
    F,
    fetch_gate_and_up,
    gather_tokens,
    gathering_roles,
    swiglu,
    tile_at,
    tile_grid,
    work_on_used_bands,
)
from .products import (
    declare_staging,
    fetch_operands,
    loading_role,
    multiplying_role,
    stages_that_fit,
    store_by_panels,
    tile_shape,
)

BLOCK = 128
PIECE = 64  # The columns of the result that share a weight's scale.
LARGEST = 448.0  # Of f8e4m3.

# As in `products.TILINGS`.
TILINGS = (
    (64, 256, BLOCK, 2, False, (1, 1), 2),
    (64, 256, BLOCK, 2, False, (2, 1), 2),
    (64, 256, BLOCK, 2, False, (1, 2), 2),
    (64, 128, BLOCK, 3, False, (1, 1), 1),
    (64, 128, BLOCK, 3, False, (1, 2), 1),
    (64, 128, BLOCK, 2, False, (1, 1), 1),
    (64, 128, BLOCK, 2, False, (1, 2), 2),
    (64, 128, BLOCK, 1, False, (1, 1), 1),
    (64, 128, BLOCK, 3, False, (2, 1), 1),
)


@pv.inline
def quantise(source, rounded, scales, is_written):
    for i, block in pv.grid(pv.cdiv(len(source), 32), len(scales)):
        if not is_written(32 * i):
            continue
        corner, shape = (32 * i, BLOCK * block), (32, BLOCK)
        values = pv.load(source.tile(corner, shape)).to(pv.f32)
        is_inside = corner[1] + pv.arange(BLOCK)[None, :] < source.shape[1]
        largest = pv.max(pv.where(is_inside, pv.abs(values), -pv.inf), axis=1)
        scale = pv.maximum(largest, 1e-30) * (1 / LARGEST)
        pv.store(rounded.tile(corner, shape), values / scale[:, None])
        pv.store(scales[block].tile(corner[0], 32), scale)


@pv.inline
def declare_scaled_ring(tiling, reserved):
    height, width = tile_shape(tiling)
    return pv.pipe(
        stages_that_fit(tiling, reserved + 4096),
        a=pv.shared(pv.f8e4m3, (height, BLOCK), swizzle=128),
        b=pv.shared(pv.f8e4m3, (width, BLOCK), swizzle=128),
        scales=pv.shared(pv.f32, (height,)),
    )


@pv.inline
def multiply_by_blocks(ring, row, steps, scales, bands):
    """A band of rows, in pieces. `bands` has the row of `scales` for each piece."""
    totals = [pv.zeros((BAND, PIECE)) for _ in bands]
    for step in range(steps):
        of_columns = [pv.load(scales[band, step]) for band in bands]
        slot, updated = ring.wait(), ()
        of_rows = pv.load(slot.scales.tile(row, BAND))[:, None]
        for pair in pv.static_range(0, len(bands), 2):
            columns = slot.b.tile((pair * PIECE, 0), (2 * PIECE, BLOCK))
            both = pv.wgmma(slot.a.tile((row, 0), (BAND, BLOCK)), columns.T)
            pv.wgmma_wait(0)
            if pair + 2 == len(bands):
                ring.release()
            for x, part in ((pair, both[:, :PIECE]), (pair + 1, both[:, PIECE:])):
                pv.assert_tags(lambda t, u: t.band == u.w_band, part, of_columns[x])
                updated += (totals[x] + part * (of_rows * of_columns[x]),)
        totals = updated
    return totals


@pv.inline
def project_up(tokens_and_scales, weights_and_scales, routes, h, pad, tiling, ragged):
    (x, x_scale), (w1, w1_scale) = tokens_and_scales, weights_and_scales
    height, width = tile_shape(tiling)
    staging, reserved = declare_staging(tiling, F)
    ring = declare_scaled_ring(tiling, reserved)
    steps, pieces = pv.cdiv(HIDDEN, BLOCK), width // 2 // PIECE
    loader, multiplier = gathering_roles(tiling)

    for i, j in tile_grid(routes, pad, tiling, pv.cdiv(INTER, width // 2)):
        top, column = i * height, j * (width // 2)
        expert, used = tile_at(routes, pad, top)
        if expert < 0:
            continue
        with loader:
            rows = pv.arange(height)
            tokens = pv.load(routes.row[top + rows[:, None]], mask=rows[:, None] < used)
            scaled = pv.load(routes.row[top + rows], mask=rows < used)
            for step in range(steps):
                slot = ring.acquire()
                fetch_gate_and_up(slot.b, w1[expert], tiling, column, step * BLOCK)
                gather_tokens(slot.a, x, tokens, rows[:, None] < used, step * BLOCK)
                pv.copy_async(slot.scales, x_scale[step, scaled], mask=rows < used)
                ring.commit()
        with multiplier as copy:

            def band_of(half, piece):
                n = half * INTER + column + piece * PIECE
                n += pv.arange(PIECE)[None, :] if ragged else 0
                return pv.minimum(n, 2 * INTER - 1) // BLOCK

            def work(row, _):
                bands = [band_of(half, x) for half in (0, 1) for x in pv.static_range(pieces)]
                sums = multiply_by_blocks(ring, row, steps, w1_scale[expert], bands)
                values = [swiglu(sums[x], sums[pieces + x]) for x in pv.static_range(pieces)]
                store_by_panels(h, (top + row, column), values, staging, copy, True, lambda x: x)

            work_on_used_bands(ring, tiling, copy, steps, used, work)


@pv.inline
def project_down(gated_and_scales, weights_and_scales, routes, parts, pad, tiling):
    (h, h_scale), (w2, w2_scale) = gated_and_scales, weights_and_scales
    height, width = tile_shape(tiling)
    staging, reserved = declare_staging(tiling, F)
    ring = declare_scaled_ring(tiling, reserved)
    steps = pv.cdiv(INTER, BLOCK)

    for i, j in tile_grid(routes, pad, tiling, pv.cdiv(HIDDEN, width)):
        top, column = i * height, j * width
        expert, used = tile_at(routes, pad, top)
        if expert < 0:
            continue
        with loading_role(tiling, accumulators=2):
            for step in range(steps):
                slot = ring.acquire()
                fetch_operands(slot, tiling, h, w2[expert], (top, column), step * BLOCK, whole=True)
                pv.tma_load(slot.scales, h_scale[step].tile(top, height))
                ring.commit()
        with multiplying_role(tiling, accumulators=2) as copy:

            def work(row, _):
                firsts = [column + n // BLOCK * BLOCK for n in pv.static_range(0, width, PIECE)]
                bands = [min(n, HIDDEN - 1) // BLOCK for n in firsts]
                sums = multiply_by_blocks(ring, row, steps, w2_scale[expert], bands)
                store_by_panels(parts, (top + row, column), sums, staging, copy, True, lambda x: x)

            work_on_used_bands(ring, tiling, copy, steps, used, work)

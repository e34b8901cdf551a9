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
)
from .products import (
    declare_staging,
    fetch_operands,
    loading_role,
    multiplying_role,
    pass_over,
    stages_that_fit,
    store_by_panels,
    tile_shape,
)

BLOCK = 128
PIECE = 64  # The columns of the result that share a weight's scale.
LARGEST = 448.0  # Of f8e4m3.

# As in `products.TILINGS`. Only the first two give `project_up` whole blocks to round.
TILINGS = (
    (BAND, 256, BLOCK, 2, False, (1, 1), 2),
    (BAND, 256, BLOCK, 1, False, (1, 1), 2),
    (BAND, 128, BLOCK, 1, False, (1, 1), 1),
)


@pv.inline
def scale_of(pieces, column, columns, ragged=True):
    """For rows of equal tiles from `column` on: what brings those below `columns` into range."""

    def sizes(x):
        width = pieces[x].shape[1]
        is_inside = column + x * width + pv.arange(width)[None, :] < columns
        return pv.where(is_inside, pv.abs(pieces[x]), -pv.inf) if ragged else pv.abs(pieces[x])

    largest = sizes(0)
    for x in pv.static_range(1, len(pieces)):
        largest = pv.maximum(largest, sizes(x))
    return pv.maximum(pv.max(largest, axis=1), 1e-30) * (1 / LARGEST)


@pv.inline
def quantise_tokens(x, rounded, scales):
    for i, block in pv.grid(pv.cdiv(len(x), 32), len(scales)):
        corner, shape = (32 * i, BLOCK * block), (32, BLOCK)
        values = pv.load(x.tile(corner, shape)).to(pv.f32)
        scale = scale_of([values], corner[1], HIDDEN)
        pv.store(rounded.tile(corner, shape), values * (1 / scale)[:, None])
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
def project_up(inputs, routes, outputs, pad, tiling, ragged):
    (x, x_scale, w1, w1_scale), (h, h_scale) = inputs, outputs
    height, pieces = tile_shape(tiling)[0], BLOCK // PIECE
    staging = pv.shared(pv.f8e4m3, (tiling[3], BAND, BLOCK), swizzle=128)
    ring = declare_scaled_ring(tiling, height * BLOCK)
    steps = pv.cdiv(HIDDEN, BLOCK)
    loader, multiplier = gathering_roles(tiling)

    for i, j in tile_grid(routes, pad, tiling, pv.cdiv(INTER, BLOCK)):
        top, column = i * height, j * BLOCK
        expert, used = tile_at(routes, pad, top)
        if used <= 0:
            continue
        with loader:
            rows = pv.arange(height)
            tokens = pv.load(routes.row[top + rows[:, None]], mask=rows[:, None] < used)
            scaled = pv.load(routes.row[top + rows], mask=rows < used)
            for step in range(steps):
                slot = ring.acquire()
                fetch_gate_and_up(slot.b, w1[expert], column, step * BLOCK)
                gather_tokens(slot.a, x, tokens, rows[:, None] < used, step * BLOCK)
                pv.copy_async(slot.scales, x_scale[step, scaled], mask=rows < used)
                ring.commit()
        with multiplier as copy:

            def band_of(half, piece):
                n = half * INTER + column + piece * PIECE
                n += pv.arange(PIECE)[None, :] if ragged else 0
                return pv.minimum(n, 2 * INTER - 1) // BLOCK

            row = BAND * copy
            if row < used:
                bands = [band_of(half, x) for half in (0, 1) for x in pv.static_range(pieces)]
                sums = multiply_by_blocks(ring, row, steps, w1_scale[expert], bands)
                values = [swiglu(sums[x], sums[pieces + x]) for x in pv.static_range(pieces)]
                scale = scale_of(values, column, INTER, ragged)
                pv.tma_store_wait()
                pv.sync()
                for n in pv.static_range(pieces):
                    target = staging[copy].tile((0, n * PIECE), (BAND, PIECE))
                    pv.store(target, values[n] * (1 / scale)[:, None])
                pv.sync()
                pv.tma_store(h.tile((top + row, column), (BAND, BLOCK)), staging[copy])
                pv.store(h_scale[j].tile(top + row, BAND), scale)
            else:
                pass_over(ring, steps)


@pv.inline
def project_down(inputs, routes, parts, pad, tiling):
    h, h_scale, w2, w2_scale = inputs
    height, width = tile_shape(tiling)
    staging, reserved = declare_staging(tiling, F)
    ring = declare_scaled_ring(tiling, reserved)
    steps = pv.cdiv(INTER, BLOCK)

    for i, j in tile_grid(routes, pad, tiling, pv.cdiv(HIDDEN, width)):
        top, column = i * height, j * width
        expert, used = tile_at(routes, pad, top)
        if used <= 0:
            continue
        with loading_role(tiling, accumulators=2):
            for step in range(steps):
                slot = ring.acquire()
                fetch_operands(slot, tiling, h, w2[expert], (top, column), step * BLOCK, whole=True)
                pv.tma_load(slot.scales, h_scale[step].tile(top, height))
                ring.commit()
        with multiplying_role(tiling, accumulators=2) as copy:
            row = BAND * copy
            if row < used:
                firsts = [column + n // BLOCK * BLOCK for n in pv.static_range(0, width, PIECE)]
                bands = [min(n, HIDDEN - 1) // BLOCK for n in firsts]
                sums = multiply_by_blocks(ring, row, steps, w2_scale[expert], bands)
                store_by_panels(parts, (top + row, column), sums, staging, copy, True, lambda x: x)
            else:
                pass_over(ring, steps)

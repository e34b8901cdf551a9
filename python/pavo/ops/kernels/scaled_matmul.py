"""Products of 8-bit matrices with scales: `a @ b.T`.

The tensor cores sum 8-bit products with only about 14 bits. So each block of 128 along k has an
accumulator of its own, which is then added to the total in f32.
"""

import pavo as pv

from .products import (
    declare_staging,
    fetch_operands,
    first_row,
    loading_role,
    multiplying_role,
    role_registers,
    stages_that_fit,
    store_by_panels,
    tile_shape,
)

E = pv.dtypes("E", pv.f8e4m3, pv.f8e5m2)
F = pv.dtypes("F", pv.bf16, pv.f16)
M, N, K = pv.dims("M", "N", "K")
BLOCK = 128

# As in `products.TILINGS`, with a step of one block. The first has no registers to spare for
# the blocks' scales.
TILINGS = (
    (64, 256, BLOCK, 2, False, (2, 1), 2),
    (64, 128, BLOCK, 2, False, (1, 1), 2),
    (64, 128, BLOCK, 1, False, (1, 1), 2),
    (64, 128, BLOCK, 3, False, (1, 2), 1),
)


@pv.inline
def multiply_by_blocks(ring, tiling, row, column, steps, scale_b):
    """A warpgroup's sums from `row` of the tile on, in pieces of BLOCK columns."""
    pieces = tiling[1] // BLOCK
    totals = [pv.zeros((64, BLOCK)) for _ in range(pieces)]
    for step in range(steps):
        if scale_b is not None:
            bands = [min(column + x * BLOCK, N - 1) // BLOCK for x in range(pieces)]
            of_bands = [scale_b[band, step] for band in bands]
        slot, updated = ring.wait(), ()
        if scale_b is not None:
            of_rows = pv.load(slot.scales.tile(row, 64))[:, None]
        for x in pv.static_range(pieces):
            columns = slot.b.tile((x * BLOCK, 0), (BLOCK, BLOCK))
            part = pv.wgmma(slot.a.tile((row, 0), (64, BLOCK)), columns.T)
            pv.wgmma_wait(0)
            if x == pieces - 1:
                ring.release()
            updated += (totals[x] + (part if scale_b is None else part * (of_rows * of_bands[x])),)
        totals = updated
    return totals


@pv.inline
def scaled_product(a, b, c, tiling, aligned, scale_a, scale_b, finish):
    """The scales are those of the blocks, or None."""
    height, width = tile_shape(tiling)
    staging, reserved = declare_staging(tiling, F)
    left, right = (
        pv.shared(E, (height, BLOCK), swizzle=128),
        pv.shared(E, (width, BLOCK), swizzle=128),
    )
    if scale_a is None:
        ring = pv.pipe(stages_that_fit(tiling, reserved), a=left, b=right)
    else:
        scales = pv.shared(pv.f32, (height,))
        ring = pv.pipe(stages_that_fit(tiling, reserved + 4096), a=left, b=right, scales=scales)
    steps = pv.cdiv(K, BLOCK)
    is_lean = role_registers(tiling, accumulators=2)[0] == 24

    for i, j in pv.grid(
        pv.cdiv(M, height), pv.cdiv(N, width), persistent=True, group=8, cluster=tiling[5]
    ):
        top, column = i * height, j * width
        with loading_role(tiling, accumulators=2):
            for step in range(steps):
                slot = ring.acquire()
                fetch_operands(slot, tiling, a, b, (top, column), step * BLOCK, whole=is_lean)
                if scale_a is not None:
                    pv.tma_load(slot.scales, scale_a[step].tile(top, height))
                ring.commit()
        with multiplying_role(tiling, accumulators=2) as copy:
            row = first_row(tiling, copy)
            pieces = multiply_by_blocks(ring, tiling, row, column, steps, scale_b)
            store_by_panels(c, (top + row, column), pieces, staging, copy, aligned, finish)


@pv.kernel
def tensor_scaled(
    a: pv.In[E, M, K],
    b: pv.In[E, N, K],
    scale_a: pv.In[pv.f32, 1],
    scale_b: pv.In[pv.f32, 1],
    c: pv.Out[F, M, N],
    TILING: pv.Const = 0,
    ALIGNED: pv.Const = True,
):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(b, lambda n, k: pv.Tag(n=n, k=k))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(K)])

    scale = scale_a[0] * scale_b[0]
    scaled_product(a, b, c, TILINGS[TILING], ALIGNED, None, None, lambda x: x * scale)


@pv.kernel
def block_scaled(
    a: pv.In[E, M, K],
    b: pv.In[E, N, K],
    scale_a: pv.In[pv.f32, pv.cdiv(K, BLOCK), M],
    scale_b: pv.In[pv.f32, pv.cdiv(N, BLOCK), pv.cdiv(K, BLOCK)],
    c: pv.Out[F, M, N],
    TILING: pv.Const = 3,
    ALIGNED: pv.Const = True,
):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(b, lambda n, k: pv.Tag(n=n, k=k))
    pv.tag(scale_a, lambda block, m: pv.Tag(row=m, a_block=block))
    pv.tag(scale_b, lambda band, block: pv.Tag(band=band, b_block=block))
    pv.ensures(
        c,
        lambda m, n: [
            pv.Tag(m=m, n=n, k=k, row=m, band=n // BLOCK, a_block=k // BLOCK, b_block=k // BLOCK)
            for k in range(K)
        ],
    )
    scaled_product(a, b, c, TILINGS[TILING], ALIGNED, scale_a, scale_b, lambda x: x)

"""Products of 8-bit matrices with scales."""

import pavo as pv
from .products import (
    TILINGS, declare_ring, declare_staging, first_row, load_operands, loading_role, multiply,
    multiplying_role, store_by_panels, tile_shape,
)

E = pv.f8e4m3
F = pv.bf16
M, N, K = pv.dims("M", "N", "K")
BLOCK = 128


@pv.inline
def multiply_by_blocks(ring, tiling, copy, steps, scales):
    rows, columns = tiling[0], tiling[1]
    width = BLOCK if columns % BLOCK == 0 else columns
    piece = BLOCK if width == BLOCK else 64
    top = first_row(tiling, copy)
    totals = [[pv.zeros((64, piece)) for _ in range(columns // piece)] for _ in range(rows // 64)]
    ahead = scales(0, piece)
    for step in range(steps):
        (of_rows, of_columns), ahead = ahead, scales(step + 1, piece)
        slot = ring.wait()
        updated = ()
        for y in pv.static_range(rows // 64):
            line = ()
            for x in pv.static_range(0, columns, width):
                part = pv.wgmma(
                    slot.a.tile((top + 64 * y, 0), (64, BLOCK)), slot.b.tile((x, 0), (width, BLOCK)).T
                )
                pv.wgmma_wait(0)
                if y == rows // 64 - 1 and x + width == columns:
                    ring.release()
                for left in pv.static_range(0, width, piece):
                    at = (x + left) // piece
                    factor = of_rows[y] * of_columns[at]
                    line += (totals[y][at] + part[:, left : left + piece] * factor,)
            updated += (line,)
        totals = updated
    return totals


@pv.kernel
def tensor_scaled(
    a: pv.In[E, M, K],
    b: pv.In[E, N, K],
    scale_a: pv.In[pv.f32, 1],
    scale_b: pv.In[pv.f32, 1],
    c: pv.Out[F, M, N],
    group: pv.i32 = 8,
    TILING: pv.Const = 6,
    PERIOD: pv.Const = 4,
):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(b, lambda n, k: pv.Tag(n=n, k=k))
    pv.ensures(c, lambda m, n: [pv.Tag(m=m, n=n, k=k) for k in range(K)])

    tiling = TILINGS[TILING]
    height, width = tile_shape(tiling)
    staging, reserved = declare_staging(tiling, F)
    ring = declare_ring(tiling, E, 1, False, False, reserved)
    steps = pv.cdiv(K, tiling[2])

    for i, j in pv.grid(
        pv.cdiv(M, height), pv.cdiv(N, width), persistent=True, group=group, cluster=tiling[5]
    ):
        with loading_role(tiling):
            corner = i * height, j * width
            load_operands(ring, tiling, a, b, corner, 0, steps, tiling[2], False, False)
        with multiplying_role(tiling) as copy:
            scale = scale_a[0] * scale_b[0]
            if PERIOD == 0:
                pieces = [[multiply(ring, tiling, copy, steps, False, False)]]
            elif PERIOD == 1:
                pieces = multiply_by_blocks(ring, tiling, copy, steps, lambda s, p: ((1.0, 1.0), (1.0, 1.0, 1.0)))
            else:
                total = pv.zeros((tiling[0], width))
                for _ in range(steps // PERIOD):
                    total += multiply(ring, tiling, copy, PERIOD, False, False)
                if steps % PERIOD > 0:
                    total += multiply(ring, tiling, copy, steps % PERIOD, False, False)
                pieces = [[total]]
            row = i * height + first_row(tiling, copy)
            store_by_panels(c, (row, j * width), pieces, staging[copy], True, lambda x: x * scale)


@pv.kernel
def block_scaled(
    a: pv.In[E, M, K],
    b: pv.In[E, N, K],
    scale_a: pv.In[pv.f32, M, pv.cdiv(K, BLOCK), 1],
    scale_b: pv.In[pv.f32, pv.cdiv(N, BLOCK), pv.cdiv(K, BLOCK), 1],
    c: pv.Out[F, M, N],
    group: pv.i32 = 8,
    TILING: pv.Const = 0,
):
    pv.tag(a, lambda m, k: pv.Tag(m=m, k=k))
    pv.tag(b, lambda n, k: pv.Tag(n=n, k=k))
    pv.tag(scale_a, lambda m, block, _: pv.Tag(row=m, a_block=block))
    pv.tag(scale_b, lambda band, block, _: pv.Tag(band=band, b_block=block))
    pv.ensures(
        c,
        lambda m, n: [
            pv.Tag(m=m, n=n, k=k, row=m, band=n // BLOCK, a_block=k // BLOCK, b_block=k // BLOCK)
            for k in range(K)
        ],
    )

    tiling = TILINGS[TILING]
    height, width = tile_shape(tiling)
    staging, reserved = declare_staging(tiling, F)
    ring = declare_ring(tiling, E, 1, False, False, reserved)
    steps = pv.cdiv(K, BLOCK)

    for i, j in pv.grid(
        pv.cdiv(M, height), pv.cdiv(N, width), persistent=True, group=group, cluster=tiling[5]
    ):
        with loading_role(tiling):
            corner = i * height, j * width
            load_operands(ring, tiling, a, b, corner, 0, steps, BLOCK, False, False)
        with multiplying_role(tiling) as copy:
            row = i * height + first_row(tiling, copy)

            def scales(step, piece):
                block = min(step, steps - 1)
                last_band = pv.cdiv(N, BLOCK) - 1
                return (
                    [pv.load(scale_a[:, block].tile((row + y, 0), (64, 1))) for y in range(0, tiling[0], 64)],
                    [scale_b[min((j * width + x) // BLOCK, last_band), block, 0] for x in range(0, width, piece)],
                )

            pieces = multiply_by_blocks(ring, tiling, copy, steps, scales)
            store_by_panels(c, (row, j * width), pieces, staging[copy], True, lambda x: x)

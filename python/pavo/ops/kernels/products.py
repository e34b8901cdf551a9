"""What the matrix products share: tilings, the ring of operands, and the way out for a tile."""

import pavo as pv

SHARED_BYTES = 226 * 1024

# A block has `copies` warpgroups, each with `rows` x `columns` of the result in its registers. They
# share one tile, or with `turns` take a tile each. A step reads `depth` bytes along k. Each
# warpgroup's result leaves through a ring of `panels`.
TILINGS = (
    # rows, columns, depth, copies, turns, cluster, panels
    (64, 256, 128, 2, False, (2, 1), 2),
    (64, 256, 128, 2, False, (1, 1), 2),
    (128, 192, 128, 2, True, (2, 1), 1),
    (128, 192, 128, 2, True, (1, 1), 1),
    (128, 128, 128, 2, True, (1, 1), 2),
    (64, 192, 128, 2, False, (2, 1), 1),
    (64, 192, 128, 2, False, (1, 1), 1),
    (64, 224, 128, 2, False, (1, 1), 4),
    (64, 160, 128, 2, False, (1, 1), 5),
    (64, 128, 128, 2, False, (1, 1), 2),
    (64, 96, 128, 2, False, (1, 1), 3),
    (64, 64, 128, 2, False, (1, 1), 1),
    (64, 128, 128, 1, False, (1, 1), 2),
    (64, 64, 256, 1, False, (1, 1), 1),
    (64, 64, 256, 1, False, (2, 1), 1),
    (64, 32, 256, 1, False, (1, 1), 1),
    (64, 128, 256, 1, False, (1, 1), 2),
    (64, 96, 256, 1, False, (1, 1), 3),
    (64, 192, 128, 3, False, (1, 1), 1),
    (64, 128, 128, 3, False, (1, 1), 1),
    (64, 64, 128, 3, False, (1, 1), 1),
)


@pv.inline
def tile_shape(tiling):
    rows, columns, _, copies, turns, _, _ = tiling
    return (rows if turns else rows * copies), columns


@pv.inline
def declare_staging(tiling, dtype):
    _, columns, _, copies, _, _, panels = tiling
    wide = 64 if columns % 64 == 0 else 32
    staging = pv.shared(dtype, (copies, panels, 64, wide), swizzle=2 * wide)
    return staging, copies * panels * 64 * wide * 2


@pv.inline
def stages_that_fit(tiling, reserved):
    height, width = tile_shape(tiling)
    return min(10, (SHARED_BYTES - reserved) // ((height + width) * tiling[2]))


@pv.inline
def declare_ring(tiling, dtype, a_across, b_across, reserved):
    """For 16-bit factors. One that lies `across` has k down its rows."""
    height, width = tile_shape(tiling)
    depth = tiling[2] // 2
    return pv.pipe(
        stages_that_fit(tiling, reserved),
        a=pv.shared(dtype, (depth, height) if a_across else (height, depth), swizzle=128),
        b=pv.shared(dtype, (depth, width) if b_across else (width, depth), swizzle=128),
    )


@pv.inline
def fetch_rows(target, source, first, k):
    """TMA is slow to fill in zeros, so rows past the end stay unwritten. Their sums are clipped."""
    rows, depth = target.shape
    piece = 8 if rows <= 32 else 16
    if len(source) - first > rows - piece:
        pv.tma_load(target, source.tile((first, k), (rows, depth)))
    else:
        for part in range(pv.cdiv(len(source) - first, piece)):
            box = source.tile((first + piece * part, k), (piece, depth))
            pv.tma_load(target.tile((piece * part, 0), (piece, depth)), box)


@pv.inline
def fetch_operands(
    slot, tiling, a, b, corner, k, a_across=False, b_across=False, axis=0, whole=False
):
    """`axis` is the grid's axis for the rows of tiles. `whole` boxes take fewer registers."""
    down, across = tiling[5]
    for target, source, first, is_across, multicast in (
        (slot.a, a, corner[0], a_across, axis + 1 if across > 1 else None),
        (slot.b, b, corner[1], b_across, axis if down > 1 else None),
    ):
        if is_across or multicast is not None or whole:
            origin = (k, first) if is_across else (first, k)
            pv.tma_load(target, source.tile(origin, target.shape), multicast=multicast)
        else:
            fetch_rows(target, source, first, k)


@pv.inline
def role_registers(tiling, accumulators=1):
    """The loader's and the multipliers'. The loader has few to spare with 24."""
    rows, columns, _, copies, _, _, _ = tiling
    if copies == 3:
        return 32, 160
    return (24, 240) if rows * columns * accumulators > 64 * 256 else (40, 232)


@pv.inline
def loading_role(tiling, accumulators=1):
    return pv.role("load", warps=4, registers=role_registers(tiling, accumulators)[0])


@pv.inline
def multiplying_role(tiling, accumulators=1):
    registers = role_registers(tiling, accumulators)[1]
    return pv.role("math", warps=4, copies=tiling[3], registers=registers, alternate=tiling[4])


@pv.inline
def load_operands(ring, tiling, a, b, corner, first, steps, a_across, b_across, axis=0):
    """Fills the ring with 16-bit factors, from step `first` on."""
    for step in range(steps):
        k = (first + step) * (tiling[2] // 2)
        fetch_operands(ring.acquire(), tiling, a, b, corner, k, a_across, b_across, axis)
        ring.commit()


@pv.inline
def first_row(tiling, copy):
    """Where a warpgroup's rows start in the tile."""
    return 0 if tiling[4] else copy * tiling[0]


@pv.inline
def multiply_slot(slot, row, rows, a_across, b_across, acc):
    a = slot.a.T if a_across else slot.a
    b = slot.b if b_across else slot.b.T
    return pv.wgmma(a.tile((row, 0), (rows, a.shape[1])), b, acc)


@pv.inline
def multiply(ring, tiling, copy, steps, a_across, b_across):
    """A warpgroup's rows of the product of the next `steps` slots, at least one."""
    return multiply_rows(ring, first_row(tiling, copy), tiling[0], steps, a_across, b_across)


@pv.inline
def multiply_rows(ring, row, rows, steps, a_across=False, b_across=False):
    acc = multiply_slot(ring.wait(), row, rows, a_across, b_across, None)
    for _ in range(1, steps):
        acc = multiply_slot(ring.wait(), row, rows, a_across, b_across, acc)
        pv.wgmma_wait(1)
        ring.release()
    pv.wgmma_wait(0)
    ring.release()
    return acc


@pv.inline
def pass_over(ring, steps):
    """Lets the next slots go by unread."""
    for _ in range(steps):
        ring.wait()
        ring.release()


@pv.inline
def store_by_panels(c, corner, pieces, staging, copy, aligned, finish):
    """Stores `finish` of a row of equal tiles in `c`, a panel at a time through `staging`.

    TMA takes the panels if the rows of `c` are `aligned`, and otherwise the threads do.
    """
    rows, columns = pieces[0].shape
    _, buffers, _, wide = staging.shape
    across = len(pieces) * columns // wide
    count = rows // 64 * across
    for panel in pv.static_range(count):
        down, right = panel // across * 64, panel % across * wide
        piece, left = pieces[right // columns], right % columns
        values = finish(piece[down : down + 64, left : left + wide])
        buffer = staging[copy, panel % buffers]
        target = c.tile((corner[0] + down, corner[1] + right), (64, wide))
        if aligned:
            # Unless the buffers divide the count, a tile does not start on the oldest.
            pv.tma_store_wait(0 if panel == 0 and count % buffers != 0 else buffers - 1)
        pv.sync()
        pv.store(buffer, values)
        pv.sync()
        if aligned:
            pv.tma_store(target, buffer)
        else:
            pv.store(target, pv.load(buffer))

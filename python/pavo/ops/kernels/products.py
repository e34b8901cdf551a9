"""What the matrix products share: their tilings, the ring of operands, and the way out for a tile."""

import pavo as pv

SHARED_BYTES = 226 * 1024

# A block has `copies` warpgroups, each with `rows` x `columns` of the result in its registers. They
# share one tile, or with `turns` take a tile each. A step reads `depth` bytes along k.
# fmt: off
TILINGS = (
    # rows, columns, depth, copies, turns, cluster, panels
    (64, 256, 128, 2, False, (2, 1), 2),  # 0
    (64, 256, 128, 2, False, (1, 1), 2),  # 1
    (64, 256, 128, 2, False, (1, 2), 2),  # 2
    (128, 128, 128, 2, False, (1, 2), 2),  # 3
    (64, 256, 128, 3, False, (2, 1), 2),  # 4
    (128, 192, 128, 2, False, (1, 2), 2),  # 5
    (64, 192, 128, 2, False, (2, 1), 1),  # 6
    (128, 192, 128, 2, True, (2, 1), 1),  # 7
    (128, 128, 128, 2, True, (2, 1), 2),  # 8
    (128, 128, 128, 2, True, (1, 1), 2),  # 9
    (64, 128, 128, 2, False, (1, 1), 2),  # 10
    (64, 64, 128, 2, False, (1, 1), 1),  # 11
    (64, 128, 128, 1, False, (1, 1), 2),  # 12
    (64, 128, 128, 1, False, (2, 1), 2),  # 13
    (64, 64, 128, 1, False, (1, 1), 1),  # 14
    (64, 64, 256, 1, False, (2, 1), 1),  # 15
    (64, 128, 256, 1, False, (1, 1), 2),  # 16
    (64, 128, 256, 2, False, (1, 1), 2),  # 17
    (64, 64, 256, 2, False, (1, 2), 1),  # 18
    (64, 128, 128, 2, False, (1, 2), 2),  # 19
    (64, 64, 256, 1, False, (1, 1), 1),  # 20
    (64, 192, 128, 2, False, (1, 1), 1),  # 21
    (64, 256, 128, 2, True, (2, 1), 1),  # 22
    (64, 256, 128, 2, False, (2, 1), 4),  # 23
    (64, 128, 128, 2, True, (1, 1), 2),  # 24
    (64, 192, 128, 2, False, (2, 1), 3),  # 25
    (64, 128, 128, 3, False, (2, 1), 1),  # 26
    (64, 224, 128, 2, False, (2, 1), 4),  # 27
    (64, 160, 128, 2, False, (2, 1), 5),  # 28
    (64, 96, 128, 2, False, (1, 1), 3),  # 29
    (64, 32, 256, 1, False, (1, 1), 1),  # 30
)
# fmt: on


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
def declare_ring(tiling, dtype, size, a_across, b_across, reserved):
    """As many stages as fit. A factor that lies `across` has k down its rows."""
    height, width = tile_shape(tiling)
    depth = tiling[2] // size
    return pv.pipe(
        min(10, (SHARED_BYTES - reserved) // ((height + width) * depth * size)),
        a=pv.shared(dtype, (depth, height) if a_across else (height, depth), swizzle=128),
        b=pv.shared(dtype, (depth, width) if b_across else (width, depth), swizzle=128),
    )


@pv.inline
def fetch(target, source, first, k, across, multicast, streaming=False):
    origin = (k, first) if across else (first, k)
    pv.tma_load(target, source.tile(origin, target.shape), multicast=multicast, streaming=streaming)


@pv.inline
def loading_role(tiling):
    return pv.role("load", warps=4, registers=40 if tiling[3] == 1 else 24)


@pv.inline
def multiplying_role(tiling):
    _, _, _, copies, turns, _, _ = tiling
    registers = 160 if copies == 3 else 240
    return pv.role("math", warps=4, copies=copies, registers=registers, alternate=turns)


@pv.inline
def load_operands(ring, tiling, a, b, corner, first, steps, depth, a_across, b_across, axis=0, stream=0):
    """Fills the ring from step `first` on. `axis` is the grid's axis for the rows of tiles."""
    cluster = tiling[5]
    for step in range(steps):
        slot = ring.acquire()
        k = (first + step) * depth
        fetch(slot.a, a, corner[0], k, a_across, axis + 1 if cluster[1] > 1 else None)
        if stream > 0:
            fetch(slot.b, b, corner[1], k, b_across, axis if cluster[0] > 1 else None, True)
        else:
            fetch(slot.b, b, corner[1], k, b_across, axis if cluster[0] > 1 else None)
        ring.commit()


@pv.inline
def first_row(tiling, copy):
    """Where a warpgroup's rows start in the tile."""
    return 0 if tiling[4] else copy * tiling[0]


@pv.inline
def multiply_slot(slot, row, rows, a_across, b_across, acc):
    a = slot.a.T if a_across else slot.a
    return pv.wgmma(a.tile((row, 0), (rows, a.shape[1])), slot.b if b_across else slot.b.T, acc)


@pv.inline
def multiply(ring, tiling, copy, steps, a_across, b_across):
    """A warpgroup's rows of the product of the next `steps` slots, at least one."""
    row, rows = first_row(tiling, copy), tiling[0]
    acc = multiply_slot(ring.wait(), row, rows, a_across, b_across, None)
    for _ in range(1, steps):
        acc = multiply_slot(ring.wait(), row, rows, a_across, b_across, acc)
        pv.wgmma_wait(1)
        ring.release()
    pv.wgmma_wait(0)
    ring.release()
    return acc


@pv.inline
def store_by_panels(c, corner, pieces, staging, aligned, finish):
    """Stores `finish` of a matrix of equal tiles in `c`, a panel at a time through `staging`.

    TMA takes the panels if the rows of `c` are `aligned`, and otherwise the threads do.
    """
    rows, columns = pieces[0][0].shape
    buffers, _, wide = staging.shape
    across = len(pieces[0]) * columns // wide
    count = len(pieces) * rows // 64 * across
    for panel in pv.static_range(count):
        down, right = panel // across * 64, panel % across * wide
        piece, y, x = pieces[down // rows][right // columns], down % rows, right % columns
        values = finish(piece[y : y + 64, x : x + wide])
        buffer = staging[panel % buffers]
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

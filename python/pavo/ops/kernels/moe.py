"""A mixture-of-experts layer with 16-bit weights, in the notation of `experts.py`."""

import pavo as pv

from .experts import (
    BAND,
    HIDDEN,
    INTER,
    ROUTES,
    E,
    F,
    T,
    add_routes,
    fetch_gate_and_up,
    gather_tokens,
    gathering_roles,
    route,
    swiglu,
    tile_at,
    tile_grid,
)
from .products import (
    declare_ring,
    declare_staging,
    fetch_operands,
    loading_role,
    multiply_rows,
    multiplying_role,
    pass_over,
    store_by_panels,
    tile_shape,
)

DEPTH = 64

# As in `products.TILINGS`.
TILINGS = (
    (BAND, 256, 2 * DEPTH, 2, False, (1, 1), 2),
    (BAND, 128, 2 * DEPTH, 1, False, (1, 1), 1),
    (BAND, 64, 2 * DEPTH, 1, False, (1, 1), 1),
)


@pv.inline
def project_up(x, w1, routes, h, pad, tiling):
    height, width = tile_shape(tiling)
    staging, reserved = declare_staging(tiling, F)
    ring = declare_ring(tiling, F, False, False, reserved)
    steps = pv.cdiv(HIDDEN, DEPTH)
    loader, multiplier = gathering_roles(tiling)

    for i, j in tile_grid(routes, pad, tiling, pv.cdiv(INTER, width // 2)):
        top, column = i * height, j * (width // 2)
        expert, used = tile_at(routes, pad, top)
        if used <= 0:
            continue
        with loader:
            rows = pv.arange(height)[:, None]
            tokens = pv.load(routes.row[top + rows], mask=rows < used)
            for step in range(steps):
                slot = ring.acquire()
                fetch_gate_and_up(slot.b, w1[expert], column, step * DEPTH)
                gather_tokens(slot.a, x, tokens, rows < used, step * DEPTH)
                ring.commit()
        with multiplier as copy:
            row = BAND * copy
            if row < used:
                acc = multiply_rows(ring, row, BAND, steps)
                values = swiglu(acc[:, : width // 2], acc[:, width // 2 :])
                store_by_panels(h, (top + row, column), [values], staging, copy, True, lambda x: x)
            else:
                pass_over(ring, steps)


@pv.inline
def project_down(h, w2, routes, parts, pad, tiling):
    height, width = tile_shape(tiling)
    staging, reserved = declare_staging(tiling, F)
    ring = declare_ring(tiling, F, False, False, reserved)
    steps = pv.cdiv(INTER, DEPTH)

    for i, j in tile_grid(routes, pad, tiling, pv.cdiv(HIDDEN, width)):
        top, column = i * height, j * width
        expert, used = tile_at(routes, pad, top)
        if used <= 0:
            continue
        with loading_role(tiling):
            for step in range(steps):
                slot = ring.acquire()
                fetch_operands(slot, tiling, h, w2[expert], (top, column), step * DEPTH, whole=True)
                ring.commit()
        with multiplying_role(tiling) as copy:
            row = BAND * copy
            if row < used:
                acc = multiply_rows(ring, row, BAND, steps)
                store_by_panels(parts, (top + row, column), [acc], staging, copy, True, lambda x: x)
            else:
                pass_over(ring, steps)


@pv.program
def moe(
    x: pv.In[F, T, HIDDEN],
    w1: pv.In[F, E, 2 * INTER, HIDDEN],
    w2: pv.In[F, E, HIDDEN, INTER],
    weights: pv.In[pv.f32, T, ROUTES],
    ids: pv.In[pv.i32, T, ROUTES],
    y: pv.Out[F, T, HIDDEN],
    UP: pv.Const = 0,
    DOWN: pv.Const = 0,
    PAD: pv.Const = 128,
    AT_ONCE: pv.Const = 4,
):
    def first_weight(e, n, k):
        gate, up = pv.Tag(expert=e, i=n, k=k, gate=1), pv.Tag(expert=e, i=n - INTER, k=k, up=1)
        return gate if n < INTER else up

    pv.tag(x, lambda t, k: pv.Tag(token=t, k=k))
    pv.tag(w1, first_weight)
    pv.tag(w2, lambda e, n, i: pv.Tag(expert=e, n=n, i=i))
    routes, is_used, is_written, source = route(ids, PAD)

    h = pv.scratch(F, (routes.tiles * PAD, INTER))
    pv.writes(h, lambda r, i: is_written(r))
    pv.ensures(h, lambda r, i: pv.Tag(gate=1, up=1) if is_used(r) else 0.0)
    pv.ensures(
        h,
        lambda r, i: [
            pv.Tag(token=source(r)[0], expert=source(r)[1], i=i, k=k)
            for k in range(HIDDEN)
            if is_used(r)
        ],
    )
    with pv.launch("project_up"):
        project_up(x, w1, routes, h, PAD, TILINGS[UP])

    parts = pv.scratch(F, (routes.tiles * PAD, HIDDEN))
    pv.writes(parts, lambda r, n: is_written(r))
    pv.ensures(
        parts,
        lambda r, n: [
            pv.Tag(token=source(r)[0], expert=source(r)[1], n=n, i=i)
            for i in range(INTER)
            if is_used(r)
        ],
    )
    with pv.launch("project_down"):
        project_down(h, w2, routes, parts, PAD, TILINGS[DOWN])

    add_routes(routes, parts, weights, ids, y, AT_ONCE)

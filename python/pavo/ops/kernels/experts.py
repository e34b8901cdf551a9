"""What the mixture-of-experts programs share: the routes, their tiles, and the final sum.

Each of T tokens has ROUTES routes, to some of E experts. `pv.group_by` gives each route a position,
in tiles of one expert, and what passes between the launches has a row for each position.
"""

import pavo as pv

from .products import tile_shape

T, ROUTES, E, HIDDEN, INTER = pv.dims("T", "ROUTES", "E", "HIDDEN", "INTER")
F = pv.dtypes("F", pv.bf16, pv.f16)
BAND = 64  # The rows of a warpgroup. A band of nothing but padding is skipped.


@pv.inline
def route(ids, pad):
    """Returns the groups, and functions of a position for the contract."""
    routes = pv.group_by(ids, E, pad=pad)

    def is_used(r):
        return r % pad < routes.size[r // pad]

    def is_written(r):
        return r % pad // BAND * BAND < routes.size[r // pad]

    def source(r):
        return routes.row[r], routes.group[r // pad]

    return routes, is_used, is_written, source


@pv.inline
def tile_at(routes, pad, top):
    """The expert of the positions from `top` on, and how many of them are used, if any."""
    return routes.group[top // pad], routes.size[top // pad] - top % pad


@pv.inline
def tile_grid(routes, pad, tiling, columns):
    height = tile_shape(tiling)[0]
    rows = routes.tiles * (pad // height)
    return pv.grid(rows, columns, persistent=True, schedule="dynamic", group=8)


@pv.inline
def gathering_roles(tiling):
    """A loader that gathers needs more registers than one that only starts TMA."""
    loader = pv.role("load", warps=4, registers=56)
    return loader, pv.role("math", warps=4, copies=tiling[3], registers=224)


@pv.inline
def gather_tokens(target, source, tokens, is_used, k):
    columns = k + pv.arange(target.shape[1])[None, :]
    pv.copy_async(target, source[tokens, columns], mask=is_used & (columns < HIDDEN))


@pv.inline
def fetch_gate_and_up(target, weights, column, k):
    """The rows for the same columns of the result, from both halves of an expert's `w1`."""
    shape = len(target) // 2, target.shape[1]
    for half in (0, 1):
        box = weights.tile((half * INTER + column, k), shape)
        pv.tma_load(target.tile((half * shape[0], 0), shape), box)


@pv.inline
def swiglu(gate, up):
    """The sigmoid is the square of a root, which needs none of a division's checks of range."""
    root = pv.rsqrt(1 + pv.exp(-gate))
    return gate * (root * root) * up


@pv.inline
def add_routes(routes, parts, weights, ids, y, at_once):
    """Each token adds its routes in their order, `at_once` of them loaded together."""

    def route_tag(t, s):
        is_routed = 0 <= ids[t, s] < E
        return pv.Tag(token=t, route=s, expert=ids[t, s]) if is_routed else pv.garbage

    pv.tag(weights, route_tag)
    pv.ensures(
        y,
        lambda t, n: [
            pv.Tag(token=t, route=s, expert=ids[t, s], n=n)
            for s in range(ROUTES)
            if 0 <= ids[t, s] < E
        ],
    )

    with pv.launch("add_routes"):
        for t, piece in pv.grid(T, pv.cdiv(HIDDEN, 1024)):
            n, total = 1024 * piece + pv.arange(1024), pv.zeros((1024,))
            for first in range(0, ROUTES, at_once):
                for s in [first + each for each in pv.static_range(at_once)]:
                    place = pv.load(routes.place[t, s], mask=s < ROUTES, other=-1)
                    part = pv.load(parts[place, n], mask=(place >= 0) & (n < HIDDEN))
                    total += pv.load(weights[t, s], mask=place >= 0) * part
            pv.store(y[t].tile(1024 * piece, 1024), total)

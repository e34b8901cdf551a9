"""A mixture-of-experts layer on MI300X, with the contract of `pavo.ops.fused_moe`'s program.

`pv.group_by` gives each route a position, in tiles of one expert. The first product gathers its
tokens with direct-to-LDS loads, and ends in SwiGLU.
"""

import pavo as pv
from gemm import run_ring

T, ROUTES, E, HIDDEN, INTER = pv.dims("T", "ROUTES", "E", "HIDDEN", "INTER")
F = pv.dtypes("F", pv.bf16, pv.f16)
BN, BK, STAGES = 64, 32, 4


@pv.inline
def project(source, rows, is_used, experts, column):
    """Those rows of `source` times BN rows, from `column` on, of each matrix in `experts`."""
    height, depth = rows.shape[0], source.shape[1]
    xs = pv.shared(F, (STAGES, height, BK), swizzle=64)
    ws = [pv.shared(F, (STAGES, BN, BK), swizzle=64) for _ in experts]
    each = pv.static_range(len(experts))

    def fetch(step, stage):
        k = step * BK + pv.arange(BK)[None, :]
        pv.copy_async(xs[stage], source[rows, k], mask=is_used & (k < depth))
        for n in each:
            pv.copy_async(ws[n][stage], experts[n].tile((column, step * BK), (BN, BK)))

    def consume(stage, sums):
        x = pv.load(xs[stage])
        return [pv.mma(x, pv.load(ws[n][stage]).T, sums[n]) for n in each]

    zeros = [pv.zeros((height, BN)) for _ in experts]
    return run_ring(pv.cdiv(depth, BK), STAGES, fetch, consume, zeros)


@pv.program
def moe_mfma(
    x: pv.In[F, T, HIDDEN],
    w1: pv.In[F, E, 2 * INTER, HIDDEN],
    w2: pv.In[F, E, HIDDEN, INTER],
    weights: pv.In[pv.f32, T, ROUTES],
    ids: pv.In[pv.i32, T, ROUTES],
    y: pv.Out[F, T, HIDDEN],
    BM: pv.Const[32, 64, 128] = 64,
):
    def is_routed(t, s):
        return 0 <= ids[t, s] < E

    def route(t, s):
        return pv.Tag(token=t, route=s, expert=ids[t, s])

    def gate_or_up(e, n, k):
        if_gate = pv.Tag(expert=e, i=n, k=k, gate=1)
        return if_gate if n < INTER else pv.Tag(expert=e, i=n - INTER, k=k, up=1)

    pv.tag(x, lambda t, k: pv.Tag(token=t, k=k))
    pv.tag(w1, gate_or_up)
    pv.tag(w2, lambda e, n, i: pv.Tag(expert=e, n=n, i=i))
    pv.tag(weights, lambda t, s: route(t, s) if is_routed(t, s) else pv.garbage)
    pv.ensures(
        y,
        lambda t, n: [
            pv.Tag(token=t, route=s, expert=ids[t, s], n=n)
            for s in range(ROUTES)
            if is_routed(t, s)
        ],
    )

    routes = pv.group_by(ids, E, pad=BM)
    h = pv.scratch(F, (routes.tiles * BM, INTER))
    parts = pv.scratch(F, (routes.tiles * BM, HIDDEN))

    def is_used(r):
        return r % BM < routes.size[r // BM]

    def gated_terms(r, i):
        token, expert = routes.row[r], routes.group[r // BM]
        return [pv.Tag(token=token, expert=expert, i=i, k=k) for k in range(HIDDEN)]

    def part_terms(r, n):
        token, expert = routes.row[r], routes.group[r // BM]
        return [pv.Tag(token=token, expert=expert, n=n, i=i) for i in range(INTER)]

    def used_rows(tile):
        rows = pv.arange(BM)[:, None]
        return tile * BM + rows, rows < routes.size[tile]

    pv.writes(h, lambda r, i: is_used(r))
    pv.ensures(h, lambda r, i: pv.Tag(gate=1, up=1))
    pv.ensures(h, gated_terms)
    with pv.launch("project_up", warps=8):
        for tile, j in pv.grid(routes.tiles, pv.cdiv(INTER, BN), group=8):
            if routes.size[tile] <= 0:
                continue
            rows, used = used_rows(tile)
            both = w1[routes.group[tile]]
            tokens = pv.load(routes.row[rows], mask=used)
            gate, up = project(x, tokens, used, (both[:INTER], both[INTER:]), j * BN)
            i = j * BN + pv.arange(BN)[None, :]
            pv.store(h[rows, i], gate * pv.sigmoid(gate) * up, mask=used & (i < INTER))

    pv.writes(parts, lambda r, n: is_used(r))
    pv.ensures(parts, part_terms)
    with pv.launch("project_down", warps=8):
        for tile, j in pv.grid(routes.tiles, pv.cdiv(HIDDEN, BN), group=8):
            if routes.size[tile] <= 0:
                continue
            rows, used = used_rows(tile)
            (acc,) = project(h, rows, used, (w2[routes.group[tile]],), j * BN)
            n = j * BN + pv.arange(BN)[None, :]
            pv.store(parts[rows, n], acc, mask=used & (n < HIDDEN))

    with pv.launch("add_routes"):
        for t, piece in pv.grid(T, pv.cdiv(HIDDEN, 1024)):
            n, total = 1024 * piece + pv.arange(1024), pv.zeros((1024,))
            for s in range(ROUTES):
                place = routes.place[t, s]
                if place >= 0:
                    total += weights[t, s] * pv.load(parts[place, n], mask=n < HIDDEN)
            pv.store(y[t].tile(1024 * piece, 1024), total)

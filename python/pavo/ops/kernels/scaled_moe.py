"""A mixture-of-experts layer with 8-bit weights, in the notation of `experts.py`.

A weight's scale covers BLOCK x BLOCK elements. The activations are rounded to 8 bits before each
product, with a scale for each BLOCK columns of a row.
"""

import pavo as pv

from .experts import HIDDEN, INTER, ROUTES, E, F, T, add_routes, route
from .scaled_experts import BLOCK, TILINGS, project_down, project_up, quantise_tokens

HIDDEN_BLOCKS, INTER_BLOCKS = pv.cdiv(HIDDEN, BLOCK), pv.cdiv(INTER, BLOCK)


@pv.program
def scaled_moe(
    x: pv.In[F, T, HIDDEN],
    w1: pv.In[pv.f8e4m3, E, 2 * INTER, HIDDEN],
    w2: pv.In[pv.f8e4m3, E, HIDDEN, INTER],
    w1_scale: pv.In[pv.f32, E, pv.cdiv(2 * INTER, BLOCK), HIDDEN_BLOCKS],
    w2_scale: pv.In[pv.f32, E, HIDDEN_BLOCKS, INTER_BLOCKS],
    weights: pv.In[pv.f32, T, ROUTES],
    ids: pv.In[pv.i32, T, ROUTES],
    y: pv.Out[F, T, HIDDEN],
    UP: pv.Const = 0,
    DOWN: pv.Const = 0,
    PAD: pv.Const = 128,
    AT_ONCE: pv.Const = 4,
    RAGGED: pv.Const = False,
):
    """If RAGGED, the halves of `w1` may end anywhere in a block."""

    def first_weight(e, n, k):
        band, i = n // BLOCK, n if n < INTER else n - INTER
        gate = pv.Tag(expert=e, band=band, i=i, i_block=i // BLOCK, k=k, gate=1)
        up = pv.Tag(expert=e, band=band, i=i, i_block=i // BLOCK, k=k, up=1)
        return gate if n < INTER else up

    pv.requires(RAGGED or INTER % BLOCK == 0)
    pv.tag(x, lambda t, k: pv.Tag(token=t, k=k, k_block=k // BLOCK))
    pv.tag(w1, first_weight)
    pv.tag(w2, lambda e, n, i: pv.Tag(expert=e, band=n // BLOCK, n=n, i=i))
    for scales in (w1_scale, w2_scale):
        pv.tag(scales, lambda e, band, block: pv.Tag(w_expert=e, w_band=band, w_block=block))
    routes, is_used, is_written, source = route(ids, PAD)
    positions = routes.tiles * PAD

    x8, x_scale = pv.scratch(pv.f8e4m3, (T, HIDDEN)), pv.scratch(pv.f32, (HIDDEN_BLOCKS, T))
    pv.tag(x_scale, lambda block, t: pv.Tag(a_row=t, a_block=block))
    pv.ensures(x8, lambda t, k: pv.Tag(token=t, k=k, k_block=k // BLOCK))
    pv.ensures(
        x_scale,
        lambda block, t: [
            pv.Tag(token=t, k=k) for k in range(block * BLOCK, min((block + 1) * BLOCK, HIDDEN))
        ],
        over="max",
    )
    with pv.launch("quantise_tokens"):
        quantise_tokens(x, x8, x_scale)

    def gated(r, i):
        token, expert = source(r)
        return pv.Tag(token=token, expert=expert, i=i, i_block=i // BLOCK, gate=1, up=1)

    def up_term(r, i, k):
        (token, e), block = source(r), k // BLOCK
        return pv.Tag(i=i, k=k, a_row=token, a_block=block, w_expert=e, w_block=block)

    def largest_gated(block, r):
        return pv.Tag(token=source(r)[0], i_block=block) if is_used(r) else pv.Tag()

    h8 = pv.scratch(pv.f8e4m3, (positions, INTER))
    h_scale = pv.scratch(pv.f32, (INTER_BLOCKS, positions))
    pv.tag(h_scale, lambda block, r: pv.Tag(h_row=r, a_block=block))
    pv.writes(h8, lambda r, i: is_written(r))
    pv.writes(h_scale, lambda block, r: is_written(r))
    pv.ensures(h8, lambda r, i: gated(r, i) if is_used(r) else 0.0)
    pv.ensures(h8, lambda r, i: [up_term(r, i, k) for k in range(HIDDEN) if is_used(r)])
    pv.ensures(h_scale, largest_gated)
    with pv.launch("project_up"):
        project_up((x8, x_scale, w1, w1_scale), routes, (h8, h_scale), PAD, TILINGS[UP], RAGGED)

    def down_term(r, n, i):
        (token, e), block = source(r), i // BLOCK
        return pv.Tag(
            token=token, expert=e, n=n, i=i, h_row=r, a_block=block, w_expert=e, w_block=block
        )

    parts = pv.scratch(F, (positions, HIDDEN))
    pv.writes(parts, lambda r, n: is_written(r))
    pv.ensures(parts, lambda r, n: [down_term(r, n, i) for i in range(INTER) if is_used(r)])
    with pv.launch("project_down"):
        project_down((h8, h_scale, w2, w2_scale), routes, parts, PAD, TILINGS[DOWN])

    add_routes(routes, parts, weights, ids, y, AT_ONCE)

"""Rotary position embedding: each pair of a head's features is turned by its position's angle."""

import pavo as pv

B, S, H, HALF = pv.dims("B", "S", "H", "HALF")
F = pv.dtypes("F", pv.bf16, pv.f16, pv.f32)
A = pv.dtypes("A", pv.bf16, pv.f16, pv.f32)


@pv.kernel(warps="WARPS")
def rope(
    x: pv.In[F, B, S, H, 2 * HALF],
    cos: pv.In[A, B, S, HALF],
    sin: pv.In[A, B, S, HALF],
    y: pv.Out[F, B, S, H, 2 * HALF],
    INTERLEAVED: pv.Const = False,
    REVERSE: pv.Const = False,
    TOKENS: pv.Const = 1,
    HEADS: pv.Const = 16,
    PAIRS: pv.Const = 64,
    WARPS: pv.Const = 4,
):
    def pair_of(d):
        return d // 2 if INTERLEAVED else (d if d < HALF else d - HALF)

    def side_of(d):
        return d % 2 if INTERLEAVED else (0 if d < HALF else 1)

    pv.tag(x, lambda b, s, h, d: pv.Tag(b=b, s=s, h=h, pair=pair_of(d), side=side_of(d)))
    for table in (cos, sin):
        pv.tag(table, lambda b, s, pair: pv.Tag(b=b, s=s, pair=pair))
    pv.ensures(
        y, lambda b, s, h, d: [pv.Tag(b=b, s=s, h=h, pair=pair_of(d), side=e) for e in range(2)]
    )

    for b, i, j, k in pv.grid(B, pv.cdiv(S, TOKENS), pv.cdiv(H, HEADS), pv.cdiv(HALF, PAIRS)):
        s = i * TOKENS + pv.arange(TOKENS)[:, None, None]
        h = j * HEADS + pv.arange(HEADS)[None, :, None]
        pair = k * PAIRS + pv.arange(PAIRS)[None, None, :]
        sides = (2 * pair, 2 * pair + 1) if INTERLEAVED else (pair, pair + HALF)
        known = (s < S) & (pair < HALF)
        inside = known & (h < H)

        low, high = [pv.load(x[b, s, h, d], mask=inside).to(pv.f32) for d in sides]
        cosine, sine = [pv.load(table[b, s, pair], mask=known) for table in (cos, sin)]
        if REVERSE:
            sine = -sine
        pv.store(y[b, s, h, sides[0]], low * cosine - high * sine, mask=inside)
        pv.store(y[b, s, h, sides[1]], high * cosine + low * sine, mask=inside)

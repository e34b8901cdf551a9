"""Rotary position embedding: each pair of a head's features is turned by its position's angle."""

import pavo as pv

B, S, H, HALF, ANGLES = pv.dims("B", "S", "H", "HALF", "ANGLES")
F = pv.dtypes("F", pv.bf16, pv.f16, pv.f32)
A = pv.dtypes("A", pv.bf16, pv.f16, pv.f32)


@pv.kernel(warps="WARPS")
def rope(
    x: pv.In[F, B, S, H, 2 * HALF],
    cos: pv.In[A, B, S, ANGLES],
    sin: pv.In[A, B, S, ANGLES],
    y: pv.Out[F, B, S, H, 2 * HALF],
    INTERLEAVED: pv.Const = False,
    PER_FEATURE: pv.Const = False,
    TRANSPOSED: pv.Const = False,
    TOKENS: pv.Const = 1,
    HEADS: pv.Const = 16,
    PAIRS: pv.Const = 64,
    WARPS: pv.Const = 4,
):
    def pair_of(d):
        return d // 2 if INTERLEAVED else d % HALF

    def feature(pair, side):
        return 2 * pair + side if INTERLEAVED else pair + side * HALF

    def angle_tag(b, s, a):
        return pv.Tag(b=b, s=s, pair=(a // 2 if INTERLEAVED else (a if a < HALF else a - HALF)) if PER_FEATURE else a)

    def pair2(d):
        return d // 2 if INTERLEAVED else (d if d < HALF else d - HALF)

    def side2(d):
        return d % 2 if INTERLEAVED else (0 if d < HALF else 1)

    pv.requires(ANGLES == (2 * HALF if PER_FEATURE else HALF))
    pv.tag(x, lambda b, s, h, d: pv.Tag(b=b, s=s, h=h, pair=pair2(d), side=side2(d)))
    pv.tag(cos, angle_tag)
    pv.tag(sin, angle_tag)
    pv.ensures(
        y, lambda b, s, h, d: [pv.Tag(b=b, s=s, h=h, pair=pair2(d), side=e) for e in range(2)]
    )

    for b, i, j, k in pv.grid(B, pv.cdiv(S, TOKENS), pv.cdiv(H, HEADS), pv.cdiv(HALF, PAIRS)):
        s = i * TOKENS + pv.arange(TOKENS)[:, None, None]
        h = j * HEADS + pv.arange(HEADS)[None, :, None]
        pair = k * PAIRS + pv.arange(PAIRS)[None, None, :]
        known = (s < S) & (pair < HALF)

        def both_sides(table):
            if PER_FEATURE:
                return [pv.load(table[b, s, feature(pair, e)], mask=known) for e in (0, 1)]
            once = pv.load(table[b, s, pair], mask=known)
            return once, once

        low, high = [
            pv.load(x[b, s, h, feature(pair, e)], mask=known & (h < H)).to(pv.f32) for e in (0, 1)
        ]
        cos_low, cos_high = both_sides(cos)
        sin_low, sin_high = both_sides(sin)
        if TRANSPOSED:
            sin_low, sin_high = -sin_high, -sin_low
        pv.store(y[b, s, h, feature(pair, 0)], low * cos_low - high * sin_low, mask=known & (h < H))
        pv.store(y[b, s, h, feature(pair, 1)], high * cos_high + low * sin_high, mask=known & (h < H))
